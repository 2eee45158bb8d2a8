// The embeddings of a recommendation model's step, over HTTP, beside torch's in its own process.
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { Client, type TableDefinition } from '../src/client/index.js'
import { startCluster } from './cluster.js'
import { type Bench, type Suite, ROUND_SECONDS, msPerCall } from './harness.js'
import { startPython } from './python.js'
import { DIM, randomFloats } from './rows.js'

const TABLES = 26
const ROWS = 1_000_000
const SAMPLES = 2048
const BAG_IDS = 3
const BATCH_IDS = TABLES * SAMPLES * BAG_IDS
const BATCHES = 64
const ZIPF_EXPONENT = 1.05
const LR = 0.01
/** A prime, so that the popular ids lie all over a table. */
const STRIDE = 611_953
const MEMORY_LIMIT = '8GiB'

const NAMES = Array.from({ length: TABLES }, (_, at) => `feature-${at}`)
const LENGTHS = new Int32Array(TABLES * SAMPLES).fill(BAG_IDS)

/** By inverting the power law's continuous distribution. */
function zipfIds(count: number): BigUint64Array {
  const power = 1 - ZIPF_EXPONENT
  return new BigUint64Array(count).map(() => {
    const place = Math.floor((1 + Math.random() * (ROWS ** power - 1)) ** (1 / power))
    return BigInt((place * STRIDE) % ROWS)
  })
}

/** Tables on ranks of their own, whose answers have been checked. */
async function startModel(bench: Bench, ids: BigUint64Array, fields: Partial<TableDefinition>) {
  const cluster = await startCluster(bench, { args: ['--memory-limit', MEMORY_LIMIT] })
  const client = new Client(cluster.urls[0])
  const init = { type: 'uniform', low: -0.05, high: 0.05 } as const
  for (const [seed, name] of NAMES.entries())
    await client
      .table(name)
      .create({ dim: DIM, keyType: 'index', rows: ROWS, init: { ...init, seed }, ...fields })
  const features = client.features(NAMES)
  const gradients = randomFloats(SAMPLES * TABLES * DIM)
  const lastBag = ids.subarray(BATCH_IDS - BAG_IDS, BATCH_IDS)
  const rowsOfLastBag = async () => (await client.table(NAMES.at(-1)!).lookup(lastBag)).vectors

  const first = ids.subarray(0, BATCH_IDS)
  const before = await rowsOfLastBag()
  const sum = Array.from(lastBag, (_, at) => before[at * DIM]!).reduce((a, b) => a + b)
  const { vectors } = await features.lookup(first, LENGTHS)
  if (!(Math.abs(vectors.at(-DIM)! - sum) < 1e-6)) throw new Error('wrong pooled sum')
  if (fields.optimizer) {
    // Adagrad's first step is as long as the learning rate.
    await features.gradient(first, LENGTHS, gradients)
    const moved = Math.abs((await rowsOfLastBag())[0]! - before[0]!)
    if (!(Math.abs(moved - LR) < 1e-6)) throw new Error('wrong step')
  }

  let turn = 0
  async function step(): Promise<void> {
    const from = (++turn % BATCHES) * BATCH_IDS
    const values = ids.subarray(from, from + BATCH_IDS)
    await features.lookup(values, LENGTHS)
    if (fields.optimizer) await features.gradient(values, LENGTHS, gradients)
  }
  for (let batch = 0; batch < BATCHES; batch++) await step()
  return { measure: () => msPerCall(step), stop: () => cluster.stop() }
}

export const suite: Suite = async (bench) => {
  const ids = zipfIds(BATCHES * BATCH_IDS)
  const idsFile = join(bench.tempDir(), 'ids')
  writeFileSync(idsFile, ids)
  const startTorch = (work: 'lookup' | 'train') => {
    const torch = startPython(bench, 'peers/torch_features.py', [
      idsFile,
      TABLES,
      ROWS,
      DIM,
      SAMPLES,
      BAG_IDS,
    ])
    return { measure: () => torch.call<number>(work, ROUND_SECONDS), stop: () => torch.stop() }
  }

  const lookup = `lookup of ${TABLES} tables`
  if (bench.wants(lookup)) {
    const [model, torch] = [await startModel(bench, ids, { durable: false }), startTorch('lookup')]
    await torch.measure()
    const sides = { ours: model.measure, peerName: 'torch', peer: torch.measure }
    await bench.compare({ name: lookup, unit: 'ms', ...sides, bar: 2 })
    await Promise.all([model.stop(), torch.stop()])
  }

  // With Adagrad's state each side takes 13 GB, so they cannot take turns.
  const training = `Adagrad step of ${TABLES} tables`
  if (!bench.wants(training)) return
  async function roundsOf({ measure, stop }: ReturnType<typeof startTorch>): Promise<number[]> {
    const figures: number[] = []
    while (figures.length < bench.rounds) figures.push(await measure())
    await stop()
    return figures
  }
  const optimizer = { type: 'adagrad', lr: LR } as const
  const inMemory = await roundsOf(await startModel(bench, ids, { optimizer, durable: false }))
  const inTorch = await roundsOf(startTorch('train'))
  bench.reportBeside({ name: training, unit: 'ms', peerName: 'torch', bar: 0.7 }, inMemory, inTorch)
  const durable = await roundsOf(await startModel(bench, ids, { optimizer }))
  bench.reportBeside(
    { name: `${training}, durable`, unit: 'ms', peerName: 'not durable', bar: 2.5 },
    durable,
    inMemory,
  )
}
