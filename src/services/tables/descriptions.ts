// What GET says of tables: their definitions, and their shards as the ranks see them.
import type { TableInfo } from '../../../schemas/tables.js'
import type { ShardSize } from '../../base/addon/shards.js'
import type { Entry } from '../../base/catalog/catalog.js'
import type { EventLog } from '../../base/events/event-log.js'
import type { ShardRecord } from '../../base/replication/protocol.js'
import { definitionOf, usualMinCopies } from '../../contract/table-definition.js'
import type { TableSpec } from './definition.js'
import type { TableCollection } from './local-table.js'
import { placementOf } from './placement.js'
import type { ShardDriver } from './replicas/shard-driver.js'
import type { CopyReport, Reporter } from './reports.js'

type ShardInfo = TableInfo['shards'][number]

/** Those that it should have, and those that it has yet to give up. */
function copiesOf(wanted: readonly number[], { inSync }: ShardRecord): ShardInfo['copies'] {
  const ranks = inSync.map(({ rank }) => rank)
  return [...new Set([...wanted, ...ranks])].map((rank) => ({ rank, inSync: ranks.includes(rank) }))
}

export function tellOfShard(
  events: EventLog,
  tables: TableCollection,
  { table, number, wanted, latest }: ShardDriver,
): void {
  const name = tables.withId(table.id)?.name
  const { record } = latest!
  if (name)
    events.record({
      type: 'shard',
      table: name,
      shard: number,
      rank: record.primary,
      copies: copiesOf(wanted, record),
    })
}

/** `reports` are by rank. */
function shardInfoOf(wanted: number[], reports: (CopyReport | undefined)[]): ShardInfo {
  const [latest] = reports.flatMap((report) => report?.revised ?? []).sort((a, b) => b.revision - a.revision)
  const rank = latest?.record.primary ?? wanted[0]!
  const primary = reports[rank]
  const state = primary?.serves ? 'up' : primary?.lost ? 'lost' : 'unavailable'
  const listed = latest
    ? copiesOf(wanted, latest.record)
    : wanted.map((each) => ({ rank: each, inSync: each === rank }))
  const copies = listed.map((copy) => {
    if (state === 'lost') return { ...copy, inSync: false }
    const own = reports[copy.rank]
    if (copy.inSync || !own?.size) return copy
    const lag = own.lag ?? (own.log && primary?.log && Math.max(0, primary.log.seq - own.log.seq))
    return { ...copy, lag, rowCount: own.size.rowCount }
  })
  return { rank, state, ...(state === 'up' && primary!.size), copies }
}

export class Descriptions {
  constructor(private readonly reporter: Reporter) {}

  async shardsOf(tables: { id: string; spec: TableSpec }[]): Promise<ShardInfo[][]> {
    const reports = await this.reporter.gather(tables.map(({ id }) => id))
    return tables.map(({ spec }, table) =>
      placementOf(spec, reports.length).map((wanted, shard) =>
        shardInfoOf(
          wanted,
          reports.map((ofRank) => ofRank?.[table]?.[shard]),
        ),
      ),
    )
  }

  async all(entries: Entry<TableSpec>[]): Promise<TableInfo[]> {
    return (await this.shardsOf(entries)).map((shards, at) => {
      const { name, id, spec, leaseMs } = entries[at]!
      const { dtype, durable, replicas = 1, minCopies = usualMinCopies(replicas) } = spec
      const definition = { ...definitionOf(spec), dtype, durable, replicas, minCopies, leaseMs }
      const whole = shards.every(({ state }) => state === 'up')
      const total = (field: keyof ShardSize) =>
        whole ? shards.reduce((sum, shard) => sum + shard[field]!, 0) : undefined
      return { name, id, ...definition, rowCount: total('rowCount'), bytes: total('bytes'), shards }
    })
  }
}
