// What the journal and the checkpoints take of the disk, with the journal's slack scaled down with the tables.
import { renameSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { startCluster, until } from '../support/cluster.js'
import { tempDir } from '../support/processes.js'
import { makeTable, refused } from '../tables/forms.js'
import { bytesIn, checkpointsIn, segmentsIn } from './folders.js'
import { overwrite } from './overwrite.js'

const MiB = 2 ** 20
const [SIZE, SLACK, RESERVE] = [8 * MiB, 2 * MiB, MiB]
const cluster = await startCluster(t, { ranks: 1, limits: { journalSlackBytes: SLACK } })
const [rank] = cluster.ranks
const seldom = await makeTable(rank, { dim: 1, keyType: 'index', rows: 50_000 }, [7], [[7]])
const seldomFolder = join(rank.dataDir, 'tables', (await rank.must('GET', seldom)).id)
const busy = await makeTable(rank, { dim: 1024, keyType: 'index', rows: SIZE / 4096 })
const seldomRow = () => rank.post(`${seldom}/lookup`, { keys: [7] })

await t.test('writers keep the disk within its bound, and it comes back when they stop', async (t) => {
  let peak = 0
  const statuses = await overwrite(rank, busy, SIZE, 20, () => (peak = Math.max(peak, bytesIn(rank.dataDir))))
  t.strictSame(statuses, [200])
  t.ok(peak < 3 * SIZE + SLACK + RESERVE + 2 * MiB, `${peak} bytes at most`)
  await until('the space to return', () => bytesIn(rank.dataDir) < 1.3 * SIZE + RESERVE)
  t.strictSame(checkpointsIn(seldomFolder), [], 'a table that is seldom written is not rewritten')
})

await t.test('the entries of a table whose folder is away are kept for its return', async (t) => {
  const away = join(tempDir(), 'away')
  await rank.kill()
  renameSync(seldomFolder, away)
  await rank.start()
  refused(t, await seldomRow(), 410, 'DATA_LOST')
  const [first] = segmentsIn(rank.dataDir)
  await overwrite(rank, busy, SIZE, 2)
  await until('its segment to go', () => !segmentsIn(rank.dataDir).includes(first))
  await rank.kill()
  renameSync(away, seldomFolder)
  await rank.start()
  t.strictSame((await seldomRow()).body, { vectors: [[7]] })
})

await t.test('a drop gives all back, and small keyed writes leave little more than their keys', async (t) => {
  await rank.must('DELETE', busy)
  await until('the space to return', () => bytesIn(rank.dataDir) < RESERVE + 10_000)
  const counter = await makeTable(rank, { dim: 1, keyType: 'uint64' })
  const add = (key) =>
    rank.must(
      'POST',
      `${counter}/write`,
      { keys: [0], vectors: [[1]], mode: 'add' },
      { 'idempotency-key': `k${key}` },
    )
  for (let key = 0; key < 2000; key += 20)
    await Promise.all(Array.from({ length: 20 }, (_, i) => add(key + i)))
  await until('a checkpoint', () => bytesIn(rank.dataDir) < RESERVE + 15_000 + 2000 * 32)
  await rank.kill()
  await rank.start()
  await Promise.all([add(0), add(1999)])
  t.strictSame(await rank.must('POST', `${counter}/lookup`, { keys: [0] }), { vectors: [[2000]] })
})

await t.test('a table takes no descriptor', async (t) => {
  await rank.kill()
  const limited = { prefix: ['sh', '-c', 'ulimit -n 64 && exec "$@"', 'sh'] }
  await rank.start(limited)
  const tables = []
  while (tables.length < 40)
    tables.push(await makeTable(rank, { dim: 1, keyType: 'uint64' }, [0], [[tables.length]]))
  await rank.kill()
  await rank.start(limited)
  t.strictSame(await rank.must('POST', `${tables[39]}/lookup`, { keys: [0] }), { vectors: [[39]] })
})
