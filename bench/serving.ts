// Tables as inference uses them: small rows, neighbours, and lookups beside a search or an expiry.
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { Client, type TableDefinition } from '../src/client/index.js'
import { startCluster } from './cluster.js'
import { type Bench, type Suite, ROUND_SECONDS, msPerCall, quantile } from './harness.js'
import { ROWS, lookupLoad } from './lookup.js'
import { PACED_KEYS, pacedLookups } from './paced-lookups.js'
import { PYTHON, startPython } from './python.js'
import { type BenchTable, DIM, keysOf, loadTable, randomFloats, rowRanges } from './rows.js'

const SEARCHED_DIM = 128
const NEIGHBOURS = 10
/** Each of the two ranks searches its shard on one. */
const SEARCH_THREADS = 2
const P99_BAR_MS = 10

async function bytesOfRows(bench: Bench, client: Client): Promise<void> {
  const cases: [name: string, fields: Partial<TableDefinition>, bar: number][] = [
    ['int8', { dtype: 'int8' }, 110],
    ['int4', { dtype: 'int4' }, 75],
    ['rowwise-adagrad', { optimizer: { type: 'rowwise-adagrad', lr: 1 } }, 300],
  ]
  for (const [name, fields, bar] of cases) {
    await loadTable(client, { name, keyType: 'uint64', rows: ROWS }, { durable: false, ...fields })
    bench.report(`memory of a row, ${name}`, 'B', [(await client.table(name).describe()).bytes! / ROWS], bar)
    await client.table(name).drop()
  }
}

async function loadSearched(client: Client): Promise<Float32Array> {
  const table: BenchTable = { name: 'searched', keyType: 'index', rows: ROWS }
  const all = randomFloats(ROWS * SEARCHED_DIM)
  await client.table(table.name).create({ dim: SEARCHED_DIM, keyType: 'index', rows: ROWS, durable: false })
  for (const rows of rowRanges(ROWS)) {
    const vectors = all.subarray(rows[0]! * SEARCHED_DIM, (rows.at(-1)! + 1) * SEARCHED_DIM)
    await client.table(table.name).write(keysOf(table, rows), vectors)
  }
  return all
}

type Search = (queries: number) => Promise<number[]>

async function besideFaiss(bench: Bench, rows: Float32Array, search: Search): Promise<void> {
  const file = join(bench.tempDir(), 'rows')
  writeFileSync(file, rows)
  const python = process.env.BENCH_FAISS_PYTHON ?? PYTHON
  const faiss = startPython(bench, 'peers/faiss_nearest.py', [file, SEARCHED_DIM, SEARCH_THREADS], python)
  await faiss.call(1, NEIGHBOURS, ROUND_SECONDS)
  for (const queries of [1, 64]) {
    const ours = await search(queries)
    await bench.compare({
      name: `nearest to ${queries} of 1M x ${SEARCHED_DIM}`,
      unit: 'ms',
      ours: () => msPerCall(() => search(queries)),
      peerName: 'faiss IndexFlatIP',
      async peer() {
        const { ms, neighbours } = await faiss.call<{ ms: number; neighbours: number[] }>(
          queries,
          NEIGHBOURS,
          ROUND_SECONDS,
        )
        if (neighbours.join() !== ours.join()) throw new Error('faiss finds other neighbours')
        return ms
      },
      bar: 1.5,
    })
  }
  await faiss.stop()
}

async function tailLatency(bench: Bench, url: string, search: Search): Promise<void> {
  const client = new Client(url)
  const table: BenchTable = { name: 'rows', keyType: 'index', rows: ROWS }
  await loadTable(client, table, { durable: false })
  const during = pacedLookups(
    url,
    table,
    (await lookupLoad(bench, url, table, PACED_KEYS)()) / PACED_KEYS / 10,
  )
  const cases: Record<string, () => Promise<number[]>> = {
    'nothing else': () => during(sleep(ROUND_SECONDS * 1000)),
    'searches for 64': () => during(msPerCall(() => search(64))),
    async 'the expiry of 1M rows'() {
      const aging = client.table('aging')
      await loadTable(client, { name: aging.name, keyType: 'uint64', rows: ROWS }, { ttlMs: 3_600_000 })
      const expire = async () => {
        await aging.patch({ ttlMs: 1 })
        while ((await aging.describe()).bytes! > ROWS) await sleep(50)
      }
      const latencies = await during(expire())
      await aging.drop()
      return latencies
    },
  }
  for (const [name, measure] of Object.entries(cases)) {
    const p99s: number[] = []
    while (p99s.length < bench.rounds) p99s.push(quantile(await measure(), 0.99))
    bench.report(`p99 of ${PACED_KEYS} keys beside ${name}`, 'ms', p99s, P99_BAR_MS)
  }
}

export const suite: Suite = async (bench) => {
  const [url] = (await startCluster(bench)).urls as [string]
  const client = new Client(url)
  if (bench.wants(`memory of a row of ${DIM}`)) await bytesOfRows(bench, client)
  if (!bench.wants('nearest') && !bench.wants('p99')) return
  const rows = await loadSearched(client)
  const search: Search = async (count) => {
    const vectors = rows.subarray(0, count * SEARCHED_DIM)
    const { keys } = await client
      .table('searched')
      .nearest({ vectors, count }, { k: NEIGHBOURS, metric: 'dot' })
    return Array.from<unknown, number>(keys[0]!, Number)
  }
  if (bench.wants('nearest')) await besideFaiss(bench, rows, search)
  if (bench.wants('p99')) await tailLatency(bench, url, search)
}
