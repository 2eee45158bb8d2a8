// The Python package beside what a Python program would use instead: redis-py, torch's own embeddings, and Gloo.
import { delimiter, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { Client } from '../src/client/index.js'
import { startCluster } from './cluster.js'
import { type Bench, ROUND_SECONDS, type Suite } from './harness.js'
import { MiB, warmedUp } from './jobs.js'
import { PYTHON, startPython } from './python.js'
import { Redis } from './redis.js'
import { type BenchTable, loadTable } from './rows.js'

const PACKAGE = fileURLToPath(new URL('../../python', import.meta.url))
const TABLE: BenchTable = { name: 'rows', keyType: 'uint64', rows: 1_000_000 }
const KEYS = 1024

async function lookups(bench: Bench): Promise<void> {
  const name = `Python: lookup of ${KEYS} keys`
  if (!bench.wants(name)) return
  const [url] = (await startCluster(bench)).urls
  await loadTable(new Client(url), TABLE, { durable: false })
  const redis = await Redis.start(bench, TABLE.rows)
  const python = process.env.BENCH_REDIS_PYTHON ?? PYTHON
  const program = startPython(bench, 'from-python/lookups.py', [url!, redis.port, TABLE.rows, KEYS], python)
  const rate = (side: string) => () => program.call<number>(side, ROUND_SECONDS)
  await rate('hcomd')()
  await bench.compare({
    name,
    unit: 'rows/s',
    ours: rate('hcomd'),
    peerName: 'redis-py',
    peer: rate('redis'),
    bar: 5,
  })
}

async function embeddings(bench: Bench): Promise<void> {
  const name = "Python: a step's embeddings"
  if (!bench.wants(name)) return
  const [url] = (await startCluster(bench)).urls
  for (const tables of ['memory', 'durable']) {
    const program = startPython(bench, 'from-python/embeddings.py', [url!, tables])
    const ms = (side: string) => () => program.call<number>(side, ROUND_SECONDS)
    const sides = { ours: ms('hcomd'), peerName: 'torch', peer: ms('torch') }
    await bench.compare({
      name: tables === 'durable' ? `${name}, durable` : name,
      unit: 'ms',
      ...sides,
      bar: 1.5,
    })
    await program.stop()
  }
}

async function allReduces(bench: Bench): Promise<void> {
  const cases = [
    { name: 'Python: all_reduce of 25 MiB', memory: 'ordinary', bytes: 25 * MiB, bar: 0.6 },
    {
      name: 'Python: all_reduce of 25 MiB from the allocator',
      memory: 'allocator',
      bytes: 25 * MiB,
      bar: 0.5,
    },
    { name: 'Python: all_reduce of 1 MiB', memory: 'ordinary', bytes: MiB, bar: 1 },
    { name: 'Python: all_reduce of 4 KiB', memory: 'ordinary', bytes: 4096, bar: 1.5 },
  ].filter(({ name }) => bench.wants(name))
  if (cases.length === 0) return
  const { urls } = await warmedUp(await startCluster(bench))
  const store = join(bench.tempDir(), 'store')
  const workers = urls.map((url, rank) => startPython(bench, 'from-python/all_reduce.py', [url, rank, store]))
  const ms =
    (...command: unknown[]) =>
    async () =>
      Math.max(...(await Promise.all(workers.map((worker) => worker.call<number>(...command)))))
  await ms('hcomd', 'ordinary', 4096, 2000)()
  for (const { name, memory, bytes, bar } of cases) {
    const runs = bytes <= MiB ? 300 : 30
    const sides = { ours: ms('hcomd', memory, bytes, runs), peer: ms('gloo', 'ordinary', bytes, runs) }
    await bench.compare({ name, unit: 'ms', peerName: 'Gloo', ...sides, bar })
  }
}

export const suite: Suite = async (bench) => {
  process.env.PYTHONPATH = [PACKAGE, process.env.PYTHONPATH].filter(Boolean).join(delimiter)
  for (const part of [lookups, embeddings, allReduces]) {
    await part(bench)
    await bench.cleanUp()
  }
}
