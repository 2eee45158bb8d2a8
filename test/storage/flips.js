// Flips one bit of a data folder at a time, and opens it as a rank does. `node test/storage/flips.js` tries every byte.
import assert from 'node:assert/strict'
import { cpSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { join, relative } from 'node:path'
import { mock } from 'node:test'
import { fileURLToPath } from 'node:url'
import { isDeepStrictEqual } from 'node:util'
import pino from 'pino'
import { Runtime } from '../../dist/src/base/addon/runtime.js'
import { Budget } from '../../dist/src/base/budget.js'
import { DataFolder } from '../../dist/src/base/storage/data-folder.js'
import { TableParts } from '../../dist/src/services/tables/table-parts.js'
import { ROOT, tempDir } from '../support/processes.js'
import { filesIn } from './folders.js'

const FIXTURE = join(ROOT, 'test/fixtures/format-2/rank-0')
const owner = { rank: 0, worldSize: 2 }
const memoryLimitBytes = 2 ** 26
const runtime = new Runtime({
  ...owner,
  hostAddress: '127.0.0.1',
  limitBytes: memoryLimitBytes,
  maxMessageBytes: 0,
})

/** The catalog, and each table's rows, state and idempotency keys. By today's clock a fixture's keys have expired. */
export function contentsOf(path) {
  const clock = mock.method(Date, 'now', () => 0)
  return read(path).finally(() => clock.mock.restore())
}

async function read(path) {
  const budget = new Budget()
  const folder = await DataFolder.open(path, {
    ...owner,
    memoryLimitBytes,
    budget,
    log: pino({ level: 'silent' }),
  })
  const hooks = new TableParts({ ...owner, runtime, budget, readiness: {} }, folder, undefined, () => {})
  const contents = [folder.loadCatalog()]
  for (const entry of folder.loadCatalog().entries.filter(({ kind }) => kind === 'table')) {
    const table = await hooks.restore(entry)
    const shard = table.shards.get(0)
    contents.push(await shard.memory.scanRecords(0, 1e9), shard.knows('the add'))
    await hooks.release(table)
  }
  return contents
}

/** Tries every `step`th byte of each file. Gives, by file, how many flips were `named`, `harmless` or `wrong`. */
export async function flipBits(step) {
  const scratch = tempDir()
  let copies = 0
  async function openCopy(change) {
    // A folder stays locked for the life of its process.
    const path = join(scratch, String(copies++))
    cpSync(FIXTURE, path, { recursive: true })
    change(path)
    return contentsOf(path).finally(() => rmSync(path, { recursive: true }))
  }
  const expected = await openCopy(() => {})
  assert.ok(expected.includes(true), 'the fixture has no idempotency key')
  const totals = {}
  for (const file of filesIn(FIXTURE)) {
    const name = relative(FIXTURE, file)
    totals[name] = { named: 0, harmless: 0, wrong: 0 }
    for (let at = statSync(file).size - 1; at >= 0; at -= step) {
      const bytes = readFileSync(file)
      bytes[at] ^= 1 << (at % 8)
      const verdict = await openCopy((path) => writeFileSync(join(path, name), bytes)).then(
        (contents) => (isDeepStrictEqual(contents, expected) ? 'harmless' : 'wrong'),
        (error) => (error.name === 'StartError' && error.message.includes(scratch) ? 'named' : 'wrong'),
      )
      totals[name][verdict]++
    }
  }
  return totals
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const totals = await flipBits(Number(process.argv[2] ?? 1))
  console.table(totals)
  process.exit(Object.values(totals).some(({ wrong }) => wrong > 0) ? 1 : 0)
}
