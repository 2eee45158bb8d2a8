// Ranks on different servers, over TCP on loopback, beside Open MPI and Redis; and the cost of 16 ranks.
import { Client } from '../src/client/index.js'
import { startCluster } from './cluster.js'
import { idlePercent } from './cpu.js'
import type { Bench, Suite } from './harness.js'
import { collective, memoryMiB, MiB, OpenMpi, warmedUp } from './jobs.js'
import { lookupLoad, ROWS } from './lookup.js'
import { LookupPeers } from './lookup-peers.js'
import { type BenchTable, loadTable } from './rows.js'

const TWO_SERVERS = { serverIds: ['a', 'b'] }
const KEYS = 1024

async function compareAllreduce(bench: Bench, name: string): Promise<void> {
  const mpi = await OpenMpi.build(bench)
  const cluster = await warmedUp(await startCluster(bench, TWO_SERVERS))
  const size = { bytes: 64 * MiB, runs: 15 }
  await bench.compare({
    name,
    unit: 'ms',
    ours: collective(cluster, { op: 'allreduce', dtype: 'float32' }, size),
    peerName: 'Open MPI over TCP',
    peer: mpi.collective('allreduce', size, 2, 'tcp'),
    bar: 0.7,
  })
}

async function compareLookups(bench: Bench, name: string): Promise<void> {
  const cluster = await startCluster(bench, TWO_SERVERS)
  const { urls } = cluster
  const table: BenchTable = { name: 'index', keyType: 'index', rows: ROWS }
  await loadTable(new Client(urls[0]), table, { durable: false })
  const peers = await LookupPeers.start(bench, ROWS)
  await peers.compare({ name, cluster, ours: lookupLoad(bench, urls[0]!, table, KEYS), keys: KEYS, bar: 4 })
}

async function reportSixteenRanks(bench: Bench, name: string): Promise<void> {
  const serverIds = Array.from({ length: 16 }, (_, rank) => (rank < 8 ? 'a' : 'b'))
  const started = performance.now()
  const { processes } = await startCluster(bench, { serverIds })
  bench.report(`${name}, until all are ready`, 's', [(performance.now() - started) / 1000])
  const pids = processes.map(({ pid }) => pid!)
  // The first seconds still hold the compiling and collecting that starting set off.
  await idlePercent(pids)
  bench.report(`${name}, an idle rank`, '% of a core', await idlePercent(pids))
  bench.report(`${name}, an idle rank`, 'MiB', pids.map(memoryMiB))
}

export const suite: Suite = async (bench) => {
  const cases = {
    'allreduce of 64 MiB over TCP': compareAllreduce,
    'lookup of 1024 keys, half on another server': compareLookups,
    '16 ranks on two servers': reportSixteenRanks,
  }
  for (const [name, run] of Object.entries(cases)) {
    if (bench.wants(name)) await run(bench, name)
    await bench.cleanUp()
  }
}
