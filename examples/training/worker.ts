// One data-parallel worker: node worker.js RANK_URL TABLE STEPS. It prints its weights at the end.
import { Client } from 'hcomd'
import { batchOf, gradientsOf, initialWeights, LEARNING_RATE } from './model.js'

const [url, name, steps] = process.argv.slice(2) as [string, string, string]
const client = new Client(url, { token: process.env.HCOMD_TOKEN })
const table = client.table(name)
const { rank, worldSize } = await client.cluster()
let weights = initialWeights()

for (let round = 0; round < Number(steps); round++) {
  const examples = batchOf(round).filter((_, at) => at % worldSize === rank)
  const ids = examples.flatMap((example) => example.ids)
  const gradients = gradientsOf(examples, weights, (await table.lookup(ids)).vectors)

  // This returns once every worker has joined, so all have read their rows before any row changes.
  const dense = Float32Array.of(gradients.loss, ...gradients.weights)
  const [loss, ...summed] = await client.join(`${name}.dense`, dense, { op: 'allreduce', round })
  weights = weights.map((weight, at) => weight - LEARNING_RATE * summed[at]!)

  // Ids that repeat, here or on another worker, all add. The barrier keeps the next lookups behind the writes.
  await table.write(
    ids,
    gradients.rows.map((slope) => -LEARNING_RATE * slope),
    { mode: 'add' },
  )
  await client.join(`${name}.rows`, new Uint8Array(), { op: 'barrier', round })
  if (rank === 0 && round % 20 === 0) console.error(`step ${round}: loss ${loss!.toFixed(3)}`)
}
console.log(JSON.stringify({ rank, weights: [...weights] }))
