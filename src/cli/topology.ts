import { Command } from 'commander'
import { type RankTable, readRankTable, requireFitForHccl } from '../base/cluster/rank-table/rank-table.js'
import { limits } from '../contract/limits.js'
import { columns } from './columns.js'
import { counted } from './formats/rows.js'
import { option } from './options.js'

function summary({ form, ranks }: RankTable): string {
  const servers = new Set(ranks.map(({ serverId }) => serverId)).size
  const rows = ranks.map(({ rank, serverId, localRank, deviceId, hostAddress }) => [
    rank,
    serverId,
    localRank,
    deviceId,
    hostAddress ?? '-',
  ])
  return (
    `${counted(ranks.length, 'rank')} on ${counted(servers, 'server')} (form ${form})\n\n` +
    columns([['RANK', 'SERVER', 'LOCAL RANK', 'DEVICE', 'HOST'], ...rows])
  )
}

function topology(file: string, { json, engine }: { json?: boolean; engine: string }): void {
  const table = readRankTable(file)
  const { ranks, warnings } = table
  for (const warning of warnings) console.error(`hcomd: warning (an error with --engine hccl): ${warning}`)
  if (ranks.length > limits.worldSize) {
    console.error(`hcomd: warning: hcomd runs at most ${limits.worldSize} ranks (worldSize)`)
  }
  if (engine === 'hccl') requireFitForHccl(table)
  if (!json) return console.log(summary(table))
  const listed = ranks.map(({ rank, serverId, deviceId, localRank }) => ({
    rank,
    serverId,
    deviceId,
    localRank,
  }))
  console.log(JSON.stringify({ worldSize: ranks.length, ranks: listed }))
}

export function topologyCommand(): Command {
  return new Command('topology')
    .description('check an HCCL rank table and list its ranks; connects to nothing')
    .argument('<file>', 'the rank table')
    .addOption(option('--json', 'print JSON'))
    .addOption(
      option('--engine <engine>', 'with hccl, warnings are errors')
        .choices(['auto', 'host', 'hccl'])
        .default('auto'),
    )
    .addHelpText('after', '\nExample:\n  hcomd topology ranks.json --json')
    .action(topology)
}
