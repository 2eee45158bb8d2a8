// Each folder in test/fixtures was written by the first release of its format. Never rewrite one.
import { cpSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { startCluster } from '../support/cluster.js'
import { ROOT, tempDir } from '../support/processes.js'
import { scanAll } from '../tables/forms.js'
import { filesIn } from './folders.js'
import { addToSample, expectedRows, samples } from './sample-tables.js'
import { definitions, writeStep, writeTrained } from './trained-tables.js'

/** The ranks' clocks show the time when the fixture was written, when its idempotency keys still count. */
function startOn(t, fixture, writtenAt, change = () => {}) {
  const dataDir = tempDir()
  cpSync(join(ROOT, `test/fixtures/${fixture}`), dataDir, { recursive: true })
  change(dataDir)
  const shift = Date.parse(writtenAt) - Date.now()
  const setClock = `{const{now}=Date;Date.now=()=>now()+(${shift})}`
  return startCluster(t, { dataDir, env: { NODE_OPTIONS: `--import=data:text/javascript,${setClock}` } })
}

async function checkWhole(t, { ranks: [first, second] }) {
  for (const sample of samples) await addToSample(second, sample)
  for (const sample of samples) {
    const expected = expectedRows(sample)
    t.match(await first.must('GET', sample.path), { ...sample.definition, rowCount: expected.size })
    t.strictSame(new Map(await scanAll(first, sample.path)), expected)
    const { vectors } = await second.must('POST', `${sample.path}/lookup`, { keys: [...expected.keys()] })
    t.strictSame(vectors, [...expected.values()], 'keys still hash to the ranks that hold them')
  }
  t.match(await second.must('GET', '/v1/regions/weights'), { bytes: 4096, ranks: [1] })
  t.match(await second.must('GET', '/v1/groups/pair'), {
    size: 2,
    algorithm: 'ring',
    deterministic: true,
    fusion: { byIndex: [2, 5] },
  })
}

t.test('format 1 opens whole, with its idempotency keys', async (t) => {
  const away = join(tempDir(), 'tables')
  const cluster = await startOn(t, 'format-1', '2026-12-25T21:30Z', (dataDir) =>
    renameSync(join(dataDir, 'rank-1/tables'), away),
  )
  const [, second] = cluster.ranks
  t.equal((await second.post('/v1/tables/index/lookup', { keys: [1] })).status, 410)
  await cluster.kill()
  renameSync(away, join(second.dataDir, 'tables'))
  await cluster.start()
  await t.test('after the migration, also of tables that were away at first', (t) => checkWhole(t, cluster))
  t.strictSame(
    filesIn(cluster.dataDir).filter((file) => file.endsWith('.mdb')),
    [],
  )

  await cluster.ranks[0].must('POST', '/v1/tables/index/write', { keys: [1], vectors: [Array(7).fill(0)] })
  await second.kill('SIGTERM')
  rmSync(second.dataDir, { recursive: true })
  cpSync(join(ROOT, 'test/fixtures/format-1/rank-1'), second.dataDir, { recursive: true })
  t.match(
    await second.spawn().ended,
    { code: 1, stderr: /gone back in time/ },
    "one rank's backup is not current",
  )
})

t.test('a file of format 1 with a damaged header is named, and no older state is migrated', async (t) => {
  const [rank] = (await startCluster(t, { start: false })).ranks
  cpSync(join(ROOT, 'test/fixtures/format-1/rank-0'), rank.dataDir, { recursive: true })
  const file = join(rank.dataDir, 'catalog/data.mdb')
  const whole = readFileSync(file)
  for (const [field, at, value] of [
    ['the size of a page', 48, 0xbd001000],
    ['the last page', 148, 2 ** 16],
    ['the newer commit', 152, 0],
    ['the older commit', 4096 + 152, 15],
  ]) {
    const bytes = Buffer.from(whole)
    bytes.writeUInt32LE(value, at)
    writeFileSync(file, bytes)
    t.match(await rank.spawn().ended, { code: 1, stderr: `${file} is damaged: its header` }, field)
  }
})

t.test('format 2 opens whole, with its idempotency keys', async (t) =>
  checkWhole(t, await startOn(t, 'format-2', '2026-12-29T05:55Z')),
)

t.test('stored tables train on like new ones, from the same initial rows', async (t) => {
  const [first, second] = (await startOn(t, 'training-1', '2027-01-01T07:54Z')).ranks
  await writeTrained(first, 'new')
  for (const prefix of ['stored', 'new']) await writeStep(second, prefix, 6, 10)
  for (const [name, definition] of Object.entries(definitions)) {
    const rowsOf = async (prefix) => new Map(await scanAll(first, `/v1/tables/${prefix}-${name}`))
    const rowCount = definition.rows ?? 290
    t.has(await second.must('GET', `/v1/tables/stored-${name}`), { ...definition, rowCount })
    t.strictSame(await rowsOf('stored'), await rowsOf('new'), name)
  }
})
