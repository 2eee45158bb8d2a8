import type { TableReader } from '../../base/addon/tables.js'
import type { Collection } from '../../base/catalog/catalog.js'
import { HcomdError } from '../../contract/errors.js'
import type { TableSpec } from './definition.js'
import type { ShardDriver } from './replicas/shard-driver.js'
import type { Shard } from './shard.js'

/** A table as one rank holds it. */
export interface LocalTable {
  id: string
  /** A PATCH replaces it. */
  spec: TableSpec
  /** By shard, the ranks that should have a copy. */
  placement: number[][]
  /** By shard, its owner, as far as this rank knows. */
  primaries: number[]
  reader: TableReader
  /** This rank's copies, by number. To read or write one, go through `shardOf`. */
  shards: Map<number, Shard>
  /** Since this rank started. */
  totals: { lookups: number; keys: number; absentKeys: number; evictedRows: number }
  /** With etcd, by shard. */
  drivers?: ShardDriver[]
}

export type TableCollection = Collection<TableSpec, LocalTable>

export function localTable(tables: TableCollection, id: string): LocalTable {
  const table = tables.partOf(id)
  if (!table) throw new HcomdError('NOT_FOUND', 'the table was dropped while this request was using it')
  return table
}

/** One shard of a table, on any rank. */
export interface ShardOf {
  table: LocalTable
  shard: number
}

/** Keeps their order within each rank. */
export function byOwner<Item extends ShardOf>(items: Iterable<Item>): Map<number, Item[]> {
  const groups = new Map<number, Item[]>()
  for (const item of items) {
    const rank = item.table.primaries[item.shard]!
    if (!groups.get(rank)?.push(item)) groups.set(rank, [item])
  }
  return groups
}

/** On the shard's owner. */
export function isLost({ shards, drivers }: LocalTable, number: number): boolean {
  return drivers ? drivers[number]!.isLost : !shards.has(number)
}

/** On the shard's owner. What is read from it afterwards is not stale. */
export function shardOf(table: LocalTable, number: number): Shard {
  const { shards, spec, primaries, drivers } = table
  if (!isLost(table, number)) {
    if (drivers?.[number]!.isServed === false) throw drivers[number].notServed()
    return shards.get(number)!
  }
  const rank = primaries[number]!
  const detail = spec.durable
    ? `rank ${rank} started without its rows of this table. If its data folder was moved or its disk is not mounted, put the folder back and restart that rank; only if it is gone for good, drop the table, import it with --replace, or give those rows up with its discard-lost`
    : `rank ${rank} lost its rows of this table, as it restarted and the table is not durable; drop the table, import it with --replace, or give those rows up with its discard-lost`
  throw new HcomdError('DATA_LOST', detail, { ranks: [rank] })
}
