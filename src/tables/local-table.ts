import { ShardMemory } from '../addon/shards.js'
import { TableReader } from '../addon/tables.js'
import type { Collection, Entry } from '../catalog/catalog.js'
import type { PartHooks } from '../catalog/parts.js'
import type { Cluster } from '../cluster/cluster.js'
import { HcomdError } from '../contract/errors.js'
import { VolatileLog } from '../storage/write-log.js'
import type { TableSpec } from './definition.js'
import { Shard } from './shard.js'

/** A table as one rank holds it. */
export interface LocalTable {
  id: string
  spec: TableSpec
  reader: TableReader
  /** Undefined if this rank came back without it. */
  shard: Shard | undefined
}

export type TableCollection = Collection<TableSpec, LocalTable>

export function tableHooks(cluster: Cluster): PartHooks<TableSpec, LocalTable> {
  const readerOf = ({ id, spec }: Entry<TableSpec>) => new TableReader(cluster.runtime, id, spec)
  return {
    ranksOf: () => cluster.ranks,
    async create(entry) {
      const reader = readerOf(entry)
      const shard = new Shard(await ShardMemory.create(reader), new VolatileLog())
      return { id: entry.id, spec: entry.spec, reader, shard }
    },
    restore: (entry) =>
      Promise.resolve({ id: entry.id, spec: entry.spec, reader: readerOf(entry), shard: undefined }),
    release: async ({ shard }) => shard?.close(),
  }
}

export function localTable(tables: TableCollection, id: string): LocalTable {
  const table = tables.partOf(id)
  if (!table) throw new HcomdError('NOT_FOUND', 'the table was dropped while this request was using it')
  return table
}

export function shardOf({ shard, spec }: LocalTable, rank: number): Shard {
  if (shard) return shard
  const cause = spec.durable ? 'its data folder was emptied' : 'it restarted and the table is not durable'
  const detail = `rank ${rank} lost its rows of this table, as ${cause}; drop the table or import it with --replace`
  throw new HcomdError('DATA_LOST', detail, { ranks: [rank] })
}
