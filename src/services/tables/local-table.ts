import { ShardMemory } from '../../base/addon/shards.js'
import { TableReader } from '../../base/addon/tables.js'
import type { Collection, Entry } from '../../base/catalog/catalog.js'
import type { PartHooks } from '../../base/catalog/parts.js'
import type { Cluster } from '../../base/cluster/cluster.js'
import { HcomdError, StartError } from '../../contract/errors.js'
import type { DataFolder } from '../../base/storage/data-folder.js'
import { VolatileLog, type WriteLog } from '../../base/storage/write-log.js'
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

export function tableHooks(cluster: Cluster, folder: DataFolder): PartHooks<TableSpec, LocalTable> {
  async function open(
    { id, spec }: Entry<TableSpec>,
    openLog?: (memory: ShardMemory) => Promise<WriteLog> | WriteLog,
  ): Promise<LocalTable> {
    const reader = new TableReader(cluster.runtime, id, spec)
    if (!openLog) return { id, spec, reader, shard: undefined }
    const memory = await ShardMemory.create(reader)
    try {
      return { id, spec, reader, shard: new Shard(memory, await openLog(memory)) }
    } catch (error) {
      await memory.release()
      throw error
    }
  }

  return {
    ranksOf: () => cluster.ranks,
    create: (entry) =>
      open(entry, (memory) =>
        entry.spec.durable ? folder.createShard(entry, memory) : new VolatileLog(cluster.budget),
      ),
    async restore(entry) {
      if (!folder.hasShard(entry.id)) return open(entry)
      return open(entry, (memory) => folder.restoreShard(entry, memory)).catch((error: unknown) => {
        if (!(error instanceof HcomdError)) throw error
        throw new StartError(`cannot restore the table ${entry.name}: ${error.message}`)
      })
    },
    release: async ({ shard }) => shard?.close(),
    erase: (id) => folder.eraseShard(id),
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
