// The slowest hundredth of lookups at a tenth of peak load, alone and beside other work; and a table ten times as large.
import { once } from 'node:events'
import { readdirSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import { Client } from '../src/client/index.js'
import { HCOMD, startCluster } from './cluster.js'
import { type Bench, type Suite, quantile } from './harness.js'
import { writeMatrix } from './import.js'
import { ROWS, lookupLoad } from './lookup.js'
import { PACED_KEYS, pacedLookups } from './paced-lookups.js'
import { type BenchTable, loadTable } from './rows.js'

const BAR_MS = 10
const ROUND_MS = 3000
const ALLREDUCE_BYTES = 64 << 20
const SETTLE_MS = 5000
const WATCHERS = 1000
const WATCHED_BAR_MS = 20
const WATCHED_LOOKUPS_PER_SECOND = 2000

async function tailLatency(bench: Bench): Promise<void> {
  const { urls, dataDir } = await startCluster(bench)
  const [url] = urls as [string]
  const client = new Client(url)
  const table: BenchTable = { name: 'rows', keyType: 'index', rows: ROWS }
  await loadTable(client, table)
  const file = writeMatrix(bench, 2 * ROWS)
  await bench.run('sync', [file])
  await client.request('PUT', '/v1/regions/gradients', { bytes: ALLREDUCE_BYTES })
  await sleep(SETTLE_MS)
  const perSecond = (await lookupLoad(bench, url, table, PACED_KEYS)()) / PACED_KEYS / 10
  const during = pacedLookups(url, table, perSecond)

  const shard = join(dataDir, 'rank-0/tables', (await client.table('rows').describe()).id)
  const isCheckpointing = () => readdirSync(shard).some((name) => name.endsWith('.tmp'))
  const cases: Record<string, () => Promise<number[]>> = {
    alone: () => during(sleep(ROUND_MS)),
    async 'during an import'() {
      const latencies = await during(
        bench.run(process.execPath, [HCOMD, 'import', 'other', file, '--url', url]),
      )
      await client.table('other').drop()
      return latencies
    },
    async 'during a checkpoint'() {
      // Rewriting half of it makes one due once the writes pause.
      await loadTable(client, table, { firstRows: ROWS / 2 })
      let checkpointing = false
      const watch = async () => {
        while (!(checkpointing = isCheckpointing())) await sleep(5)
        while ((checkpointing = isCheckpointing())) await sleep(5)
      }
      return during(watch(), () => checkpointing)
    },
    'during allreduces of 64 MiB'() {
      const body = {
        op: 'allreduce',
        dtype: 'float32',
        count: ALLREDUCE_BYTES / 4,
        input: { region: 'gradients' },
      }
      const repeat = async (untilMs: number) => {
        while (performance.now() < untilMs) await client.request('POST', '/v1/collectives?wait=true', body)
      }
      return during(repeat(performance.now() + ROUND_MS))
    },
  }
  bench.report('p99 load', 'requests/s', [perSecond])
  for (const [name, measure] of Object.entries(cases)) {
    const p99s: number[] = []
    for (let round = 0; round < bench.rounds; round++) p99s.push(quantile(await measure(), 0.99))
    bench.report(`p99 of ${PACED_KEYS} keys, ${name}`, 'ms', p99s, BAR_MS)
  }
}

async function besideWatchers(bench: Bench, name: string): Promise<void> {
  const [url] = (await startCluster(bench)).urls as [string]
  const table: BenchTable = { name: 'rows', keyType: 'index', rows: ROWS }
  await loadTable(new Client(url), table, { durable: false })
  const tenthOfPeak = Math.round((await lookupLoad(bench, url, table, PACED_KEYS)()) / PACED_KEYS / 10)
  const script = fileURLToPath(new URL('watchers.js', import.meta.url))
  for (const perSecond of [tenthOfPeak, WATCHED_LOOKUPS_PER_SECOND]) {
    const during = pacedLookups(url, table, perSecond)
    const [alone, watched]: [number[], number[]] = [[], []]
    for (let round = 0; round < bench.rounds; round++) {
      alone.push(quantile(await during(sleep(ROUND_MS)), 0.99))
      const watchers = bench.spawn(process.execPath, [script, url, WATCHERS, ROUND_MS])
      const ended = once(watchers, 'close')
      await Promise.race([once(watchers.stdout!, 'data'), ended])
      watched.push(quantile(await during(sleep(ROUND_MS)), 0.99))
      if ((await ended)[0] !== 0) throw new Error('the watchers did not get their events')
      // The rank is still closing their sockets.
      await sleep(1000)
    }
    bench.report(`${name}, ${perSecond} requests/s`, 'ms', watched, WATCHED_BAR_MS)
    bench.report('the same without watchers or events', 'ms', alone)
  }
}

async function tenTimesTheRows(bench: Bench, name: string): Promise<void> {
  const [url] = (await startCluster(bench)).urls as [string]
  const loadOn = async (rows: number) => {
    const table: BenchTable = { name: `rows${rows}`, keyType: 'uint64', rows }
    await loadTable(new Client(url), table, { durable: false })
    return lookupLoad(bench, url, table, 1024)
  }
  await bench.compare({
    name,
    unit: 'rows/s',
    ours: await loadOn(10 * ROWS),
    peerName: '1M rows',
    peer: await loadOn(ROWS),
  })
}

export const suite: Suite = async (bench) => {
  if (bench.wants('p99')) await tailLatency(bench)
  await bench.cleanUp()
  const watched = `p99 of ${PACED_KEYS} keys, beside ${WATCHERS} watchers`
  if (bench.wants(watched)) await besideWatchers(bench, watched)
  await bench.cleanUp()
  const name = '1024 uint64 keys of 10M rows'
  if (bench.wants(name)) await tenTimesTheRows(bench, name)
}
