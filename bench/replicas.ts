// Three ranks with two copies: how long a fault holds requests up, and what the second copy costs.
import { rmSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { Client } from '../src/client/index.js'
import { type BenchCluster, freePort, startCluster } from './cluster.js'
import { writeLoad } from './durability.js'
import type { Bench, Suite } from './harness.js'
import { ROWS, lookupLoad } from './lookup.js'
import { longestPauseMs } from './pauses.js'
import { type BenchTable, ROW_BYTES, checkLookup, loadTable } from './rows.js'
import { ValkeyCluster } from './valkey-cluster.js'

const COUNTERS = Array.from({ length: 30 }, (_, key) => key)
const SETTLE_MS = 4000

async function startReplicated(bench: Bench, serverIds: string[]): Promise<BenchCluster> {
  const [url, peerUrl] = [`http://127.0.0.1:${await freePort()}`, `http://127.0.0.1:${await freePort()}`]
  const flags = ['--listen-client-urls', url, '--advertise-client-urls', url, '--listen-peer-urls', peerUrl]
  bench.spawn('etcd', ['--data-dir', bench.tempDir(), ...flags], { stdio: 'ignore' })
  return startCluster(bench, { serverIds, args: ['--etcd', url, '--replicas', '2'] })
}

async function untilWhole(client: Client): Promise<void> {
  const isWhole = async () =>
    (await client.tables()).every(({ shards }) =>
      shards.every(({ rank, copies }, shard) => rank === shard && copies.every(({ inSync }) => inSync)),
    )
  while (!(await isWhole())) await sleep(50)
}

/** Lookups and keyed adds through rank 2, none of which may fail or be lost. */
async function pauseMeter(
  cluster: BenchCluster,
): Promise<(fault: () => Promise<void> | void) => Promise<number>> {
  const client = new Client(cluster.urls[2], { retries: 0 })
  const table = client.table('counters')
  await table.create({ dim: 1, keyType: 'index', rows: COUNTERS.length })
  const ones = new Float32Array(COUNTERS.length).fill(1)
  let added = 0
  return async (fault) => {
    await untilWhole(client)
    const add = () => table.write(COUNTERS, ones, { mode: 'add' }).then(() => added++)
    const pauseMs = await longestPauseMs([add, () => table.lookup(COUNTERS).then(() => sleep(1))], fault)
    const { vectors } = await table.lookup(COUNTERS)
    if (vectors.some((count) => count !== added)) throw new Error(`${added} adds gave ${vectors.join()}`)
    return pauseMs
  }
}

async function compareFailovers(bench: Bench): Promise<void> {
  const valkey = await ValkeyCluster.start(bench)
  const peer = { unit: 'ms', peerName: 'Valkey Cluster' }
  for (const [where, serverIds] of Object.entries({
    'three servers': ['a', 'b', 'c'],
    'one server': ['a', 'a', 'a'],
  })) {
    const cluster = await startReplicated(bench, serverIds)
    const pauseMsOf = await pauseMeter(cluster)
    const signal = (name: NodeJS.Signals) => () => void cluster.processes[0]!.kill(name)
    await bench.compare({
      name: `failover: a rank is killed, ${where}`,
      ours: () => pauseMsOf(signal('SIGKILL')).finally(() => cluster.restart(0)),
      peer: () => valkey.pauseMs('SIGKILL'),
      ...peer,
    })
    if (where === 'three servers') {
      await bench.compare({
        name: 'failover: a rank is frozen',
        ours: () => pauseMsOf(signal('SIGSTOP')).finally(signal('SIGCONT')),
        peer: () => valkey.pauseMs('SIGSTOP'),
        ...peer,
      })
      const rolling: number[] = []
      while (rolling.length < bench.rounds)
        rolling.push(await pauseMsOf(() => cluster.restart(0).then(() => cluster.restart(1))))
      bench.report('failover: a rolling restart', 'ms', rolling, 200)
    }
    await cluster.stop()
  }
  bench.report('failover: acknowledged writes that Valkey lost', 'writes', valkey.lostWrites)
}

async function compareRates(bench: Bench): Promise<void> {
  const table: BenchTable = { name: 'rows', keyType: 'uint64', rows: ROWS }
  const [two, one] = [await startReplicated(bench, ['a', 'a', 'a']), await startCluster(bench, { ranks: 3 })]
  for (const { urls } of [two, one]) await loadTable(new Client(urls[0]), table)
  await sleep(2 * SETTLE_MS)
  const labels = { unit: 'rows/s', peerName: 'one copy, without etcd' }
  for (const keys of [16, 1024]) {
    const [ours, peer] = [two, one].map(({ urls }) => lookupLoad(bench, urls[0]!, table, keys))
    await bench.compare({
      name: `rates: lookups of ${keys} keys`,
      ours: ours!,
      peer: peer!,
      bar: 0.9,
      ...labels,
    })
  }
  const [ours, peer] = [two, one].map(({ urls }) => writeLoad(bench, urls[0]!, table))
  await bench.compare({
    name: 'rates: durable writes of 1024 rows',
    ours: ours!,
    peer: peer!,
    bar: 0.4,
    ...labels,
  })
}

/** Each rank holds two thirds of the table. */
async function compareRebuild(bench: Bench): Promise<void> {
  const cluster = await startReplicated(bench, ['a', 'b', 'c'])
  const client = new Client(cluster.urls[0])
  const table: BenchTable = { name: 'rows', keyType: 'index', rows: (1.5 * 2 ** 30) / ROW_BYTES }
  await loadTable(client, table)
  await sleep(4 * SETTLE_MS)
  const secondsToReady = async (wipes: boolean) => {
    await untilWhole(client)
    await bench.stop(cluster.processes[1]!)
    const folder = join(cluster.dataDir, 'rank-1')
    if (wipes) rmSync(folder, { recursive: true })
    else
      await bench.run('find', [
        folder,
        '-type',
        'f',
        '-exec',
        'dd',
        'if={}',
        'iflag=nocache',
        'count=0',
        'status=none',
        ';',
      ])
    const startMs = performance.now()
    await cluster.restart(1)
    const seconds = (performance.now() - startMs) / 1000
    await untilWhole(client)
    await checkLookup(client, table, 100_000)
    return seconds
  }
  await bench.compare({
    name: 'rebuild: 1 GiB from peers',
    unit: 's',
    ours: () => secondsToReady(true),
    peerName: 'a restart from disk',
    peer: () => secondsToReady(false),
    bar: 5,
  })
}

export const suite: Suite = async (bench) => {
  for (const [name, run] of Object.entries({
    failover: compareFailovers,
    rates: compareRates,
    rebuild: compareRebuild,
  })) {
    if (bench.wants(name)) await run(bench)
    await bench.cleanUp()
  }
}
