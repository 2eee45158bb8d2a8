// The tables of each folder in test/fixtures, and how they were written: most rows lie in checkpoints, and the
// last changes in the journals.
import { until } from '../support/cluster.js'
import { checkpointsIn } from './folders.js'

const ROWS = 401
const sample = (name, definition, keyOf) => ({
  path: `/v1/tables/${name}`,
  definition: { dim: 7, ...definition },
  keyOf,
})

export const samples = [
  sample('index', { keyType: 'index', rows: ROWS }, String),
  sample('ids', { keyType: 'uint64', dtype: 'float16' }, (row) => String(2n ** 64n - 1n - BigInt(row) ** 5n)),
  sample('words', { keyType: 'string', dtype: 'bfloat16' }, (row) => `wörd number ${row}`),
]

const vectorOf = (row) => Array.from({ length: 7 }, (_, column) => (row + column) % 200)
const rows = Array.from({ length: ROWS }, (_, row) => row)
const ADDED = [0, 1, 2, 3]
const DELETED = [4, 5, 6]

export function expectedRows({ keyOf, definition }) {
  const kept = rows.filter((row) => definition.keyType === 'index' || !DELETED.includes(row))
  return new Map(
    kept.map((row) => [keyOf(row), vectorOf(row).map((value) => value + Number(ADDED.includes(row)))]),
  )
}

export function addToSample(rank, { path, keyOf }) {
  const body = { keys: ADDED.map(keyOf), vectors: ADDED.map(() => Array(7).fill(1)), mode: 'add' }
  return rank.must('POST', `${path}/write`, body, { 'idempotency-key': 'the add' })
}

export async function writeSamples(cluster) {
  const [rank] = cluster.ranks
  for (const { path, definition, keyOf } of samples) {
    await rank.must('PUT', path, definition)
    const body = { keys: rows.map(keyOf), vectors: rows.map(vectorOf) }
    for (let repeat = 0; repeat < 3; repeat++) await rank.must('POST', `${path}/write`, body)
  }
  await until(
    'the checkpoints',
    () => checkpointsIn(cluster.dataDir).length === samples.length * cluster.size,
  )
  for (const sample of samples) {
    await addToSample(rank, sample)
    if (!sample.definition.rows)
      await rank.must('POST', `${sample.path}/delete`, { keys: DELETED.map(sample.keyOf) })
  }
}
