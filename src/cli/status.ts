import { Command } from 'commander'
import type { ClusterInfo, TableInfo } from '../client/index.js'
import { clientOf } from './client.js'
import { columns } from './columns.js'
import { type ClientFlags, option, withClientOptions } from './options.js'
import { formatSize } from './sizes.js'

function size(count: number | undefined): string {
  return count === undefined ? '-' : formatSize(count)
}

function rankLines({ ranks }: ClusterInfo): string {
  const rows = ranks.map(({ rank, url, serverId, link, memory, state, reason }) => [
    rank,
    url,
    serverId ?? '-',
    link ?? '-',
    memory ? `${size(memory.usedBytes)} of ${size(memory.limitBytes)}` : '-',
    reason ? `${state}: ${reason}` : state,
  ])
  return columns([['RANK', 'URL', 'SERVER', 'LINK', 'MEMORY', 'STATE'], ...rows])
}

function tableLines(tables: TableInfo[]): string {
  const rows = tables.map(({ name, keyType, dim, dtype, rowCount, bytes, shards }) => {
    const troubles = shards
      .filter(({ state }) => state !== 'up')
      .map(({ rank, state }) => `rank ${rank} ${state}`)
    return [name, keyType, dim, dtype, rowCount ?? '-', size(bytes), troubles.join(', ') || 'up']
  })
  return columns([['TABLE', 'KEYS', 'DIM', 'DTYPE', 'ROWS', 'MEMORY', 'SHARDS'], ...rows])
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
