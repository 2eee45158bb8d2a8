import { execFile } from 'node:child_process'
import { join } from 'node:path'
import { promisify } from 'node:util'
import t from 'tap'
import {
  batchOf,
  DIM,
  gradientsOf,
  initialWeights,
  LEARNING_RATE,
  ROWS,
} from '../../dist/examples/training/model.js'
import { startCluster } from '../support/cluster.js'
import { cleanEnv, ROOT } from '../support/processes.js'

const STEPS = 100

/** On whole batches, in float64, without hcomd. */
function trainAlone() {
  let weights = [...initialWeights()]
  const table = Array.from({ length: ROWS }, () => Array(DIM).fill(0))
  const losses = []
  for (let step = 0; step < STEPS; step++) {
    const batch = batchOf(step)
    const ids = batch.flatMap((example) => example.ids)
    const gradients = gradientsOf(
      batch,
      weights,
      ids.flatMap((id) => table[id]),
    )
    weights = weights.map((weight, at) => weight - LEARNING_RATE * gradients.weights[at])
    gradients.rows.forEach(
      (slope, at) => (table[ids[Math.floor(at / DIM)]][at % DIM] -= LEARNING_RATE * slope),
    )
    losses.push(gradients.loss)
  }
  return { weights, table, losses }
}

const largestGap = (values, expected) =>
  Math.max(...expected.map((value, at) => Math.abs(value - values[at])))

t.test('three workers reach the weights and embeddings of one process', async (t) => {
  const cluster = await startCluster(t, { ranks: 3 })
  await cluster.allUp()
  const train = [join(ROOT, 'dist/examples/training/train.js'), cluster.urls[1], STEPS]
  const { stdout } = await promisify(execFile)(process.execPath, train, { env: cleanEnv() })
  const workers = stdout
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line))
  const { vectors } = await cluster.ranks[0].must('POST', '/v1/tables/training-example/lookup', {
    keys: [...Array(ROWS).keys()],
  })

  const { weights, table, losses } = trainAlone()
  t.ok(losses.at(-1) < losses[0] / 2, `it learns: the loss falls from ${losses[0]} to ${losses.at(-1)}`)
  t.strictSame(
    workers.map((worker) => worker.weights),
    Array(3).fill(workers[0].weights),
    'the workers agree exactly',
  )
  for (const gap of [largestGap(workers[0].weights, weights), largestGap(vectors.flat(), table.flat())]) {
    t.ok(gap < 1e-4, `within rounding: ${gap}`)
  }
})
