// What metrics and logs cost: the lookup benchmark on ranks as they ship, beside ranks without either.
import { Client } from '../src/client/index.js'
import { type ClusterOptions, startCluster } from './cluster.js'
import type { Suite } from './harness.js'
import { ROWS, lookupLoad } from './lookup.js'
import { type BenchTable, loadTable } from './rows.js'

const table: BenchTable = { name: 'index', keyType: 'index', rows: ROWS }

export const suite: Suite = async (bench) => {
  async function serve(options: ClusterOptions): Promise<string> {
    const [url] = (await startCluster(bench, options)).urls
    await loadTable(new Client(url), table, { durable: false })
    return url!
  }
  const observed = await serve({ args: ['--log-level', 'info'] })
  const bare = await serve({
    args: ['--log-level', 'silent'],
    nodeArgs: ['--import', import.meta.resolve('./unobserved.js')],
  })

  for (const keys of [1024, 128, 16]) {
    const name = `lookup of ${keys} keys with metrics and logs`
    if (!bench.wants(name)) continue
    const [ours, peer] = [lookupLoad(bench, observed, table, keys), lookupLoad(bench, bare, table, keys)]
    for (const warmUp of [ours, peer]) await warmUp()
    await bench.compare({
      name,
      unit: 'rows/s',
      ours,
      peerName: 'without',
      peer,
      bar: 0.95,
      rounds: 2 * bench.rounds,
    })
  }
}
