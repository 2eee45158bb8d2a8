// What becomes of trained, small and expiring rows over time: kills, lost shards, expiry, eviction and compaction.
import { readFileSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import t from 'tap'
import { bytesOf } from '../../dist/src/contract/dtypes.js'
import { checkpointsIn } from '../storage/folders.js'
import { startCluster, until } from '../support/cluster.js'
import { makeTable, postTensors, refused, scanAll, tensor } from './forms.js'
import { Samples, assertSameRows, nameOfNew, range, referenceTable } from './samples.js'
import { TRAINED, trainOnce } from './training.js'
import { waysInto } from './ways.js'

/** How long after its time a row may still be there. */
const LATE_MS = 1500

const cluster = await startCluster(t)
const [first, last] = cluster.ranks
const describe = (path) => first.must('GET', path)
const write = (path, keys, more) =>
  first.must('POST', `${path}/write`, { keys, vectors: keys.map(() => [1]), ...more })
const keysIn = async (path) => (await scanAll(first, path)).map(([key]) => Number(key)).sort((a, b) => a - b)
const untilRows = (path, isWanted) =>
  until(`${path} to have ${isWanted}`, async () => isWanted((await describe(path)).rowCount))

t.test('optimizer state, initial rows, times and swaps outlive a kill', async (t) => {
  const samples = new Samples(1)
  const tables = []
  for (const fields of TRAINED) tables.push(await referenceTable(first, fields))
  const small = await referenceTable(first, { dtype: 'int4', keyType: 'index', dim: 6 })
  small.set(3, samples.rows(1, 6)[0])
  await first.must('POST', `/v1/tables/${small.name}/write`, { keys: [3], vectors: [small.vectorOf(3)] })
  small.set(3, small.vectorOf(3))

  let step = 0
  const train = async (steps) => {
    const ways = await waysInto(t, cluster.ranks)
    while (steps-- > 0) await trainOnce(samples, ways, tables, ++step)
  }
  await train(40)
  // A column that is added makes a checkpoint due.
  const hashed = tables.filter(({ definition }) => definition.keyType !== 'index')
  for (const { name } of hashed) await last.must('PATCH', `/v1/tables/${name}`, { maxRows: 1000 })
  const timedFiles = () =>
    checkpointsIn(cluster.dataDir).filter((file) => readFileSync(file).includes('writtenAt'))
  await until('checkpoints with times', () => timedFiles().length === 2 * hashed.length)
  await train(20)

  const aging = await makeTable(first, { dim: 1, keyType: 'uint64', ttlMs: 3_600_000 })
  await write(aging, range(20))
  const pair = [aging.split('/').at(-1), await nameOfNew(first, { dim: 1, keyType: 'uint64' })]
  const swap = () => last.must('POST', '/v1/swaps', { pairs: [pair] }, { 'idempotency-key': 'the swap' })
  const swapped = await swap()

  await cluster.kill()
  const killedAt = Date.now()
  await sleep(LATE_MS)
  await cluster.start()
  await cluster.allUp()
  await train(30)
  for (const table of [...tables, small]) t.ok((await assertSameRows(last, table)) > 10)

  t.strictSame(await swap(), swapped, 'a retry does not undo the swap')
  const aged = `/v1/tables/${pair[1]}`
  t.equal((await describe(aged)).rowCount, 20)
  // Had the restart made them young again, they would outlive this by as long as it took.
  const ttlMs = Date.now() - killedAt
  await first.must('PATCH', aged, { ttlMs })
  await untilRows(aged, (rows) => rows === 0)
  t.ok(Date.now() - killedAt < ttlMs + LATE_MS, 'rows keep their age')
  for (const { name } of [...tables, small]) await first.must('DELETE', `/v1/tables/${name}`)
})

t.test('a row expires by its last write, and never early', async (t) => {
  const ttlMs = 1500
  const path = await makeTable(first, { dim: 1, keyType: 'uint64', ttlMs, optimizer: { type: 'sgd', lr: 1 } })
  const startedAt = Date.now()
  await write(path, range(40))
  const kept = range(12)
  await until('the others to expire', async () => {
    for (const [at, mode] of ['set', 'add', 'gradient'].entries())
      await write(path, kept.slice(4 * at, 4 * at + 4), { mode })
    await first.must('POST', `${path}/lookup`, { keys: range(40), missing: 'zeros' })
    const { rowCount } = await describe(path)
    if (rowCount < 40 && Date.now() < startedAt + ttlMs) throw new Error('a row expired early')
    return rowCount === kept.length
  })
  await first.must('PATCH', path, { ttlMs: null })
  t.strictSame(await keysIn(path), kept)
  await first.must('PATCH', path, { ttlMs: 1 })
  await untilRows(path, (rows) => rows === 0)
})

t.test('past maxRows, the rows that were written longest ago go', async (t) => {
  const path = await makeTable(first, { dim: 1, keyType: 'uint64', maxRows: 1000 })
  for (const start of [0, 400, 800, 0, 1200]) {
    await write(
      path,
      range(400, (at) => start + at),
    )
    await sleep(2)
  }
  await untilRows(path, (rows) => rows <= 1000)
  const keys = await keysIn(path)
  const hundreds = (from) => keys.filter((key) => key >= from && key < from + 400).length
  t.strictSame([0, 400, 1200].map(hundreds), [400, 0, 400])
  t.ok(keys.length > 950, `${keys.length} are left`)
  await first.must('PATCH', path, { maxRows: 1 })
  await untilRows(path, (rows) => rows === 1)
})

t.test('deleted rows give their memory back, under a scan', async (t) => {
  const [rows, dim] = [40_000, 256]
  const optimizer = { type: 'rowwise-adagrad', lr: 1, eps: 1e-30 }
  const path = await makeTable(first, { dim, keyType: 'uint64', durable: false, optimizer })
  const sharedKiB = () =>
    Number(/RssShmem:\s*(\d+)/.exec(readFileSync(`/proc/${last.pid}/status`, 'utf8'))[1])
  const descend = (keys, gradient) => {
    const data = bytesOf(new Float32Array(keys.length * dim).fill(gradient))
    const vectors = { dtype: 'F32', shape: [keys.length, dim], data }
    return postTensors(first, `${path}/write?mode=gradient`, { keys: tensor('U64', keys), vectors })
  }
  await descend(range(rows), 3)
  const [full, fullKiB] = [await describe(path), sharedKiB()]
  const kept = range(rows / 50, (at) => 50 * at)
  const page = await first.must('POST', `${path}/scan`, { limit: 1000 })
  await first.must('POST', `${path}/delete`, { keys: range(rows).filter((key) => key % 50 !== 0) })
  await until('the compaction', async () => (await describe(path)).bytes < full.bytes / 20)
  t.ok(
    fullKiB - sharedKiB() > 8 << 10,
    'the kernel has it back too, but for huge pages that are partly in use',
  )

  const rest = await first.must('POST', `${path}/scan`, { cursor: page.next })
  const scanned = [...page.keys, ...rest.keys].map(Number).filter((key) => key % 50 === 0)
  t.strictSame(
    scanned.sort((a, b) => a - b),
    kept,
  )
  await descend(kept, 4)
  const { vectors } = await last.must('POST', `${path}/lookup`, { keys: kept })
  t.ok(
    vectors.flat().every((value) => Math.abs(value + 3 / 3 + 4 / 5) < 1e-6),
    'state moved with its rows',
  )
})

t.test('a shard that is away gives zeros on request, and one that is lost can be given up', async (t) => {
  const init = { type: 'constant', value: 7 }
  const definition = { dim: 1, keyType: 'index', rows: 2, init, optimizer: { type: 'adagrad', lr: 1 } }
  const make = (durable) => nameOfNew(first, { ...definition, durable }, [0, 1], [[1], [2]])
  const tables = [await make(true), await make(false)]
  const batch = { tables, values: [0, 1, 0, 1], lengths: [2, 2], pooling: 'mean' }

  async function checkWithout(ranks, code) {
    for (const way of (await waysInto(t, ranks)).all) {
      const options = { missing: 'init', unavailable: 'zeros' }
      const marks = { unavailableRanks: [1], found: [true, false] }
      t.has(await way('lookup', tables[1], { keys: [0, 1], ...options }), { vectors: [[1], [0]], ...marks })
      t.has(await way('features/lookup', undefined, { ...batch, unavailable: 'zeros' }), {
        vectors: [[0.5, 0.5]],
        ...marks,
        found: [true, false, true, false],
      })
      t.strictSame((await way('lookup', tables[0], { keys: [0], ...options })).unavailableRanks, [])
      await t.rejects(way('features/lookup', undefined, batch), { code })
      await t.rejects(way('nearest', tables[0], { keys: [0] }), { code })
    }
  }
  await last.kill()
  await first.sees(1, 'down')
  await checkWithout([first], 'RANK_UNAVAILABLE')
  const step = await first.post('/v1/features/gradient', { ...batch, gradients: [[1, 1]] })
  t.has(step.body, { code: 'RANK_UNAVAILABLE', outcome: 'none' })
  t.equal((await first.must('POST', `/v1/tables/${tables[0]}/discard-lost`)).shards[1].state, 'unavailable')

  rmSync(join(last.dataDir, 'tables', (await describe(`/v1/tables/${tables[0]}`)).id), { recursive: true })
  await last.start()
  await cluster.allUp()
  await checkWithout(cluster.ranks, 'DATA_LOST')
  refused(
    t,
    await first.post(`/v1/tables/${tables[0]}/write`, { keys: [1], vectors: [[1]] }),
    410,
    'DATA_LOST',
    /discard-lost/,
  )

  for (const name of [...tables, ...tables])
    t.has(await first.must('POST', `/v1/tables/${name}/discard-lost`), { rowCount: 2 })
  await first.must('POST', '/v1/features/gradient', { ...batch, gradients: [[1, 1]] })
  t.strictSame(await last.must('POST', '/v1/features/lookup', batch), { vectors: [[3, 3]] })
  await last.kill()
  await last.start()
  t.strictSame(await last.must('POST', `/v1/tables/${tables[0]}/lookup`, { keys: [0, 1] }), {
    vectors: [[0], [6]],
  })
})
