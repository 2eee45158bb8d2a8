// The tables of test/fixtures/training-1, and how they were written: first into checkpoints, then into the journals.
import { until } from '../support/cluster.js'
import { range } from '../tables/samples.js'
import { checkpointsIn } from './folders.js'

const DIM = 6
const uniform = { type: 'uniform', low: -1, high: 2, seed: 1 }
const normal = { type: 'normal', mean: 1, std: 2, seed: 2 }
export const definitions = {
  adagrad: {
    keyType: 'index',
    rows: 300,
    init: uniform,
    optimizer: { type: 'adagrad', lr: 0.5, initialAccumulator: 1 },
  },
  rowwise: {
    keyType: 'uint64',
    init: normal,
    optimizer: { type: 'rowwise-adagrad', lr: 0.5 },
    maxRows: 1000,
  },
  adam: { keyType: 'string', init: normal, optimizer: { type: 'adam', lr: 0.5 }, ttlMs: 3_600_000 },
  int8: { keyType: 'uint64', dtype: 'int8' },
  int4: { keyType: 'index', rows: 300, dtype: 'int4', init: uniform },
}

export async function writeStep(rank, prefix, step, rows) {
  const vectors = range(rows, (row) => range(DIM, (column) => (((row + 3) * (column + step)) % 11) - 4.5))
  for (const [name, { optimizer }] of Object.entries(definitions)) {
    const options = optimizer && { mode: 'gradient', step }
    await rank.must('POST', `/v1/tables/${prefix}-${name}/write`, {
      keys: range(rows, String),
      vectors,
      ...options,
    })
  }
}

export async function writeTrained(rank, prefix, settle = () => {}) {
  for (const [name, definition] of Object.entries(definitions))
    await rank.must('PUT', `/v1/tables/${prefix}-${name}`, { dim: DIM, ...definition })
  for (const step of [1, 2, 3, 4]) await writeStep(rank, prefix, step, 290)
  await settle()
  await writeStep(rank, prefix, 5, 4)
}

export function writeFixture(cluster) {
  const count = Object.keys(definitions).length * cluster.size
  return writeTrained(cluster.ranks[0], 'stored', () =>
    until('the checkpoints', () => checkpointsIn(cluster.dataDir).length === count),
  )
}
