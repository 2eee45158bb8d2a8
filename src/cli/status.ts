import { Command } from 'commander'
import type { ClusterInfo } from '../client/index.js'
import { clientOf } from './client.js'
import { columns } from './columns.js'
import { type ClientFlags, option, withClientOptions } from './options.js'
import { formatSize } from './sizes.js'
import { tableLines } from './table-commands.js'

function rankLines({ ranks }: ClusterInfo): string {
  const rows = ranks.map(({ rank, url, serverId, link, memory, state, reason }) => [
    rank,
    url,
    serverId ?? '-',
    link ?? '-',
    memory ? `${formatSize(memory.usedBytes)} of ${formatSize(memory.limitBytes)}` : '-',
    reason ? `${state}: ${reason}` : state,
  ])
  return columns([['RANK', 'URL', 'SERVER', 'LINK', 'MEMORY', 'STATE'], ...rows])
}

async function status({ json, ...flags }: ClientFlags & { json?: boolean }): Promise<void> {
  const client = clientOf(flags, { retries: 0, timeoutMs: 10_000 })
  const cluster = await client.cluster()
  const serving = cluster.ranks[cluster.rank]!.state === 'up'
  const tables = serving ? await client.tables() : []
  if (json) {
    console.log(JSON.stringify({ ...cluster, tables }))
  } else {
    console.log(`Engine ${cluster.engine}, as rank ${cluster.rank} sees it\n\n${rankLines(cluster)}`)
    if (tables.length > 0) console.log(`\n${tableLines(tables)}`)
  }
  if (cluster.ranks.some(({ state }) => state !== 'up')) process.exitCode = 1
}

export function statusCommand(): Command {
  const command = new Command('status')
    .description('show the ranks and tables; exits 1 unless every rank is up')
    .addOption(option('--json', 'print JSON'))
    .addHelpText('after', '\nExample:\n  hcomd status --url http://127.0.0.1:7701')
    .action(status)
  return withClientOptions(command)
}
