// A gibibyte from a worker's own memory until a worker on each of four ranks holds it, beside Gloo's broadcast.
import { setTimeout as sleep } from 'node:timers/promises'
import { Client } from '../src/client/index.js'
import { startCluster } from './cluster.js'
import { type Bench, quantile, type Suite } from './harness.js'
import { gloo, memoryMiB, MiB } from './jobs.js'
import { lookupLoad } from './lookup.js'
import { PACED_KEYS, pacedLookups } from './paced-lookups.js'
import type { PythonProgram } from './python.js'
import { type BenchTable, loadTable } from './rows.js'
import { startWorkers } from './workers.js'

const BYTES = 1024 * MiB
/** The header's, which the worker pads. */
const HEAD_BYTES = 4096
/** Until the kept versions are all there, and each new one pushes one out. */
const WARM_UP_RUNS = 3
const RUNS = 5
const CONTROL_MS = 2000

class Training {
  #version = 0
  isPublishing = false

  constructor(private readonly workers: PythonProgram[]) {}

  async prepare(): Promise<void> {
    await this.workers[0]!.call('train', BYTES, this.#version + 1)
  }

  /** Gives its time in ms. The workers then hold the version. */
  async publish(): Promise<number> {
    const version = ++this.#version
    this.isPublishing = true
    const [startedMs, ...heldMs] = await Promise.all([
      this.workers[0]!.call<number>('publish'),
      ...this.workers.map((worker) => worker.call<number>('hold', version)),
    ])
    this.isPublishing = false
    return Math.max(...heldMs) - startedMs
  }

  async release(checks: boolean): Promise<void> {
    if (checks) await Promise.all(this.workers.map((worker) => worker.call('check', this.#version)))
    await Promise.all(this.workers.map((worker) => worker.call('release')))
  }

  /** Every page of each version is checked, and every byte of the last. */
  async run(runs: number): Promise<number[]> {
    const times: number[] = []
    for (let run = 1; run <= runs; run++) {
      await this.prepare()
      times.push(await this.publish())
      await this.release(run === runs)
    }
    return times
  }
}

async function compare(bench: Bench, name: string, serverIds: string[], bar: number): Promise<void> {
  const { urls, processes } = await startCluster(bench, { serverIds })
  const client = new Client(urls[0])
  await client.weights('policy').create({ durable: false })
  await client.region('stage').create({ bytes: HEAD_BYTES + BYTES, ranks: [0], attachable: true })
  const workers = startWorkers(bench, urls)
  const training = new Training(workers)

  const allMiB = () => [...processes, ...workers].reduce((total, { pid }) => total + memoryMiB(pid!), 0)
  await training.prepare()
  const beforeMiB = allMiB()
  bench.report(`${name}, the first version`, 'ms', [await training.publish()])
  const copies = new Set(serverIds).size
  const share = ((allMiB() - beforeMiB) * MiB) / BYTES / copies
  bench.report(`${name}, memory of a server`, 'times its size', [share], 1.1)
  await training.release(true)

  await bench.compare({
    name,
    unit: 'ms',
    ours: async () => quantile((await training.run(WARM_UP_RUNS + RUNS)).slice(WARM_UP_RUNS), 0.5),
    peerName: "torch's broadcast on Gloo",
    peer: gloo(bench, 'gloo_large.py', urls.length, ['broadcast', urls.length, BYTES, RUNS]),
    bar,
  })

  const table: BenchTable = { name: 'rows', keyType: 'index', rows: 200_000 }
  await loadTable(client, table, { durable: false })
  const peakLoad = lookupLoad(bench, urls[0]!, table, PACED_KEYS)
  await peakLoad() // Warms the JIT.
  const perSecond = (await peakLoad()) / PACED_KEYS / 10
  const during = pacedLookups(urls[0]!, table, perSecond)
  const alone: number[] = []
  const meanwhile: number[] = []
  for (let round = 0; round < bench.rounds; round++) {
    alone.push(quantile(await during(sleep(CONTROL_MS)), 0.99))
    meanwhile.push(quantile(await during(training.run(RUNS), () => training.isPublishing), 0.99))
  }
  bench.report(`${name}, a tenth of the peak of ${PACED_KEYS}-key lookups`, 'requests/s', [perSecond])
  bench.report(`${name}, their p99 alone`, 'ms', alone)
  bench.report(`${name}, their p99 meanwhile`, 'ms', meanwhile, 15)
}

export const suite: Suite = async (bench) => {
  for (const [name, serverIds, bar] of [
    ['1 GiB to 4 workers on one server', ['a', 'a', 'a', 'a'], 0.7],
    ['1 GiB to 4 workers on two servers', ['a', 'a', 'b', 'b'], 1],
  ] as const) {
    if (bench.wants(name)) await compare(bench, name, [...serverIds], bar)
    await bench.cleanUp()
  }
}
