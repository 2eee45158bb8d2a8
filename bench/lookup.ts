// Lookups of random rows beside MGET: 2 ranks, with every request sent to one of them.
import { Client } from '../src/client/index.js'
import { bytesOf } from '../src/contract/dtypes.js'
import { startCluster } from './cluster.js'
import { idlePercent } from './cpu.js'
import type { Bench, Measure, Suite } from './harness.js'
import { httpLoad, times } from './load.js'
import { LookupPeers } from './lookup-peers.js'
import { type BenchTable, ROW_BYTES, checkLookup, keysOf, loadTable, randomRows } from './rows.js'
import { rpcLookups } from './rpc-lookups.js'

export const ROWS = 1_000_000

/** Rows per second. The prepared requests hold as many keys as the table has rows, so no cache can hold theirs. */
export function lookupLoad(
  bench: Bench,
  url: string,
  table: BenchTable,
  keys: number,
  token?: string,
): Measure {
  const client = new Client(url, { token })
  const bodies = Array.from({ length: Math.ceil(Math.min(table.rows, 4 * ROWS) / keys) }, () =>
    bytesOf(keysOf(table, randomRows(keys, table.rows))),
  )
  const load = httpLoad(bench, {
    url: `${url}/v1/tables/${table.name}/lookup`,
    contentType: 'application/octet-stream',
    token,
    bodies,
    replyBytes: keys * ROW_BYTES,
    check: () => checkLookup(client, table, Math.min(keys, 128)),
  })
  return times(keys, load)
}

export const suite: Suite = async (bench) => {
  const cluster = await startCluster(bench)
  const { urls, processes } = cluster
  const client = new Client(urls[0])
  const index: BenchTable = { name: 'index', keyType: 'index', rows: ROWS }
  const hashed: BenchTable = { name: 'uint64', keyType: 'uint64', rows: ROWS }
  for (const table of [index, hashed]) {
    await loadTable(client, table)
    const perRow = (await client.table(table.name).describe()).bytes! / ROWS
    bench.report(
      `memory, ${table.keyType} keys`,
      'B a row',
      [perRow],
      ROW_BYTES * 1.05 + (table === hashed ? 40 : 0),
    )
  }
  const peers = await LookupPeers.start(bench, ROWS)

  const cases = [
    [index, 1024, 8],
    [hashed, 1024, 4],
    [index, 128, 3],
    [index, 16, 0.7],
  ] as const
  for (const [table, keys, bar] of cases) {
    const name = `lookup of ${keys} ${table.keyType} keys`
    if (bench.wants(name))
      await peers.compare({ name, cluster, ours: lookupLoad(bench, urls[0]!, table, keys), keys, bar })
  }
  const ours = times(16, rpcLookups(urls[0]!, index, 16))
  for (const pipelined of [false, true]) {
    const name = `lookup of 16 index keys over /v1/rpc${pipelined ? ', peer pipelined' : ''}`
    if (bench.wants(name))
      await peers.compare({ name, cluster, ours, keys: 16, pipelined, bar: pipelined ? undefined : 1.2 })
  }
  if (bench.wants('idle rank'))
    bench.report('idle rank', '% of a core', await idlePercent(processes.map(({ pid }) => pid!)), 1)
}
