// What rights cost: the lookup benchmark under a token that has names, beside ranks that ask for no token.
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { Client } from '../src/client/index.js'
import { startCluster } from './cluster.js'
import type { Suite } from './harness.js'
import { ROWS, lookupLoad } from './lookup.js'
import { type BenchTable, loadTable } from './rows.js'

const table: BenchTable = { name: 'index', keyType: 'index', rows: ROWS }
const TOKENS = 100

export const suite: Suite = async (bench) => {
  const file = join(bench.tempDir(), 'tokens.json')
  const tokens = Array.from({ length: TOKENS }, (_, at) => ({
    name: `team ${at}`,
    token: `token-${at}`,
    access: 'admin',
    names: [`team-${at}-*`, table.name],
  }))
  writeFileSync(file, JSON.stringify(tokens))
  const { token } = tokens.at(-1)!
  const [guarded, open] = [
    (await startCluster(bench, { args: ['--tokens', file] })).urls[0]!,
    (await startCluster(bench)).urls[0]!,
  ]
  for (const url of [guarded, open]) await loadTable(new Client(url, { token }), table, { durable: false })

  for (const keys of [1024, 16]) {
    const name = `lookup of ${keys} keys with rights`
    if (!bench.wants(name)) continue
    const [ours, peer] = [
      lookupLoad(bench, guarded, table, keys, token),
      lookupLoad(bench, open, table, keys),
    ]
    for (const warmUp of [ours, peer]) await warmUp()
    await bench.compare({
      name,
      unit: 'rows/s',
      ours,
      peerName: 'without a token',
      peer,
      bar: 0.97,
      rounds: 2 * bench.rounds,
    })
  }
}
