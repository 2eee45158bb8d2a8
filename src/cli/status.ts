import { Command } from 'commander'
import type { ClusterInfo, TableInfo } from '../client/index.js'
import { clientOf } from './client.js'
import { columns } from './columns.js'
import { type ClientFlags, option, withClientOptions } from './options.js'
import { printable } from './printing.js'
import { formatSize } from './sizes.js'
import { tableLines } from './table-commands.js'

function rankLines({ ranks }: ClusterInfo): string {
  const rows = ranks.map(({ rank, url, serverId, link, transport, memory, state, reason }) => [
    rank,
    url,
    serverId ?? '-',
    transport ? `${link} (${transport})` : (link ?? '-'),
    memory ? `${formatSize(memory.usedBytes)} of ${formatSize(memory.limitBytes)}` : '-',
    reason ? `${state}: ${reason}` : state,
  ])
  return columns([['RANK', 'URL', 'SERVER', 'LINK', 'MEMORY', 'STATE'], ...rows])
}

function copyLines(tables: TableInfo[]): string {
  const rows = tables.flatMap(({ name, shards }) =>
    shards.map(({ rank: primary, copies }, shard) => {
      const words = copies.map(({ rank, inSync, lag, rowCount }) => {
        if (inSync) return `rank ${rank} ${rank === primary ? 'primary' : 'in sync'}`
        return `rank ${rank} ${rowCount === undefined ? 'missing' : `behind (${rowCount} rows, lag ${lag ?? 'unknown'})`}`
      })
      return [name, shard, words.join(', ')]
    }),
  )
  return columns([['TABLE', 'SHARD', 'COPIES'], ...rows])
}

async function status({ json, ...flags }: ClientFlags & { json?: boolean }): Promise<void> {
  const client = clientOf(flags, { retries: 0, timeoutMs: 10_000 })
  const cluster = await client.cluster()
  const serving = cluster.ranks[cluster.rank]!.state === 'up'
  const tables = serving ? await client.tables() : []
  const replicated = tables.filter(({ shards }) => shards.some(({ copies }) => copies.length > 1))
  const { etcd } = cluster
  if (json) {
    console.log(JSON.stringify({ ...cluster, tables }))
  } else {
    console.log(`Engine ${cluster.engine}, as rank ${cluster.rank} sees it\n\n${rankLines(cluster)}`)
    if (etcd)
      console.log(
        `\netcd is ${etcd.state}${etcd.reason ? ` (${printable(etcd.reason)})` : ''}; rank ${etcd.keeper} keeps the catalog`,
      )
    if (tables.length > 0) console.log(`\n${tableLines(tables)}`)
    if (replicated.length > 0) console.log(`\n${copyLines(replicated)}`)
  }
  const isShort = replicated.some(({ shards }) =>
    shards.some(({ copies }) => copies.some(({ inSync }) => !inSync)),
  )
  if (cluster.ranks.some(({ state }) => state !== 'up') || isShort || etcd?.state === 'down')
    process.exitCode = 1
}

export function statusCommand(): Command {
  const command = new Command('status')
    .description(
      'show the ranks and tables; exits 1 unless every rank and etcd are up, and every copy in sync',
    )
    .addOption(option('--json', 'print JSON'))
    .addHelpText('after', '\nExample:\n  hcomd status --url http://127.0.0.1:7701')
    .action(status)
  return withClientOptions(command)
}
