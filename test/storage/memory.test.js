// What fitted in the memory limit fits again after a restart.
import { readFileSync } from 'node:fs'
import t from 'tap'
import { bytesOf } from '../../dist/src/contract/dtypes.js'
import { startCluster, until } from '../support/cluster.js'
import { makeTable, postTensors, rawKeys, stringKeys } from '../tables/forms.js'
import { bytesIn, segmentsIn } from './folders.js'

const MiB = 2 ** 20
const range = (count, from = 0) => Array.from({ length: count }, (_, i) => from + i)
const startUnder = async (t, limit) =>
  (await startCluster(t, { ranks: 1, args: ['--memory-limit', limit] })).ranks[0]
const memoryOf = async (rank) => (await rank.must('GET', '/v1/cluster')).ranks[0].memory
const checkpointed = (rank) =>
  until(
    'the checkpoint',
    () =>
      bytesIn(`${rank.dataDir}/tables`) > MiB &&
      segmentsIn(rank.dataDir).every((file) => readFileSync(file).length < MiB),
  )

function write(rank, table, keyType, numbers) {
  const keys =
    keyType === 'string'
      ? stringKeys(numbers.map(String))
      : { keys: { dtype: 'U64', shape: [numbers.length], data: rawKeys(numbers) } }
  const vectors = { dtype: 'F32', shape: [numbers.length, 1], data: bytesOf(Float32Array.from(numbers)) }
  return postTensors(rank, `${table}/write`, { ...keys, vectors })
}

t.test(
  'tables of each key type that fill the limit restart under it, from journal or checkpoint',
  async (t) => {
    const rank = await startUnder(t, '12MiB')
    const tables = {}
    // Each index ends three quarters full, where it takes the least for its rows.
    for (const keyType of ['uint64', 'string']) {
      tables[keyType] = await makeTable(rank, { dim: 1, keyType })
      await write(rank, tables[keyType], keyType, range(60_000))
      await write(rank, tables[keyType], keyType, range(30_000, 60_000))
    }
    const { usedBytes, limitBytes } = await memoryOf(rank)
    const rows = (limitBytes - usedBytes) / 4
    tables.index = await makeTable(rank, { dim: 1, keyType: 'index', rows })
    await write(rank, tables.index, 'index', range(90_000))
    t.equal((await memoryOf(rank)).usedBytes, limitBytes)

    for (const source of ['journal', 'checkpoint']) {
      if (source === 'checkpoint') await checkpointed(rank)
      await rank.kill()
      await rank.start()
      t.ok((await memoryOf(rank)).usedBytes <= limitBytes * 1.005, source)
      for (const table of Object.values(tables))
        t.strictSame(await rank.must('POST', `${table}/lookup`, { keys: ['89999'] }), { vectors: [[89_999]] })
    }
    await rank.kill()
    t.match(await rank.spawn({ args: ['--memory-limit', '8MiB'] }).ended, {
      code: 1,
      stderr: /cannot restore.*--memory-limit/,
    })
  },
)

t.test('the text of deleted keys is used again, for keys of any length', async (t) => {
  const rank = await startUnder(t, '4MiB')
  const table = await makeTable(rank, { dim: 1, keyType: 'string', durable: false }, ['kept'], [[5]])
  for (let length = 100; length < 4000; length += 130) {
    const keys = range(500).map((number) => String(number).padEnd(length, '.'))
    await rank.must('POST', `${table}/write`, { keys, vectors: keys.map(() => [length]) })
    t.strictSame(await rank.must('POST', `${table}/delete`, { keys }), { deleted: 500 })
  }
  t.strictSame(await rank.must('POST', `${table}/lookup`, { keys: ['kept'] }), { vectors: [[5]] })
})

t.test('a checkpoint of long keys is read back in pieces', async (t) => {
  const rank = await startUnder(t, '32MiB')
  const keys = range(1000).map((number) => String(number).padEnd(1 + 16 * number, '.'))
  const table = await makeTable(
    rank,
    { dim: 1, keyType: 'string' },
    keys,
    keys.map((_, number) => [number]),
  )
  await checkpointed(rank)
  await rank.kill()
  await rank.start()
  t.strictSame((await rank.must('POST', `${table}/lookup`, { keys })).vectors.flat(), range(1000))
})
