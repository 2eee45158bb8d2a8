import { ShardMemory } from '../../base/addon/shards.js'
import { TableReader } from '../../base/addon/tables.js'
import type { Collection, Entry } from '../../base/catalog/catalog.js'
import type { PartHooks } from '../../base/catalog/parts.js'
import type { Cluster } from '../../base/cluster/cluster.js'
import type { DataFolder } from '../../base/storage/data-folder.js'
import { VolatileLog, type WriteLog } from '../../base/storage/write-log.js'
import { HcomdError, StartError } from '../../contract/errors.js'
import { type TableSpec, primariesOf } from './definition.js'
import { Shard } from './shard.js'

/** A table as one rank holds it. */
export interface LocalTable {
  id: string
  spec: TableSpec
  /** By shard, its owner. */
  primaries: readonly number[]
  reader: TableReader
  /** This rank's, by number, without those that it has lost. */
  shards: Map<number, Shard>
}

export type TableCollection = Collection<TableSpec, LocalTable>

/** Undefined for a shard that is lost. */
type LogOpener = ((memory: ShardMemory) => Promise<WriteLog> | WriteLog) | undefined

async function close({ shards }: LocalTable): Promise<void> {
  for (const shard of shards.values()) await shard.close()
}

export function tableHooks(cluster: Cluster, folder: DataFolder): PartHooks<TableSpec, LocalTable> {
  async function open(
    { id, spec }: Entry<TableSpec>,
    openerOf: (shard: number) => LogOpener,
  ): Promise<LocalTable> {
    const primaries = primariesOf(spec, cluster.worldSize)
    const reader = new TableReader(cluster.runtime, id, spec, primaries)
    const table: LocalTable = { id, spec, primaries, reader, shards: new Map() }
    for (const [number, rank] of primaries.entries()) {
      const openLog = rank === cluster.rank && openerOf(number)
      if (!openLog) continue
      let memory: ShardMemory | undefined
      try {
        memory = await ShardMemory.create(reader, number)
        table.shards.set(number, new Shard(memory, await openLog(memory)))
      } catch (error) {
        await Promise.all([memory?.release(), close(table)])
        throw error
      }
    }
    return table
  }

  return {
    ranksOf: () => cluster.ranks,
    create: (entry) =>
      open(
        entry,
        (shard) => (memory) =>
          entry.spec.durable ? folder.createShard(entry, shard, memory) : new VolatileLog(cluster.budget),
      ),
    async restore(entry) {
      const openerOf = (shard: number): LogOpener =>
        entry.spec.durable && folder.findShard(entry, shard)
          ? (memory) => folder.restoreShard(entry, shard, memory)
          : undefined
      // A checkpoint mixes moments, so replaying on top of it can need a little more than any one of them did.
      cluster.runtime.allowOverdraft(folder.hasFitted && !cluster.readiness.hasJoined)
      try {
        return await open(entry, openerOf)
      } catch (error) {
        if (!(error instanceof HcomdError)) throw error
        throw new StartError(`cannot restore the table ${entry.name}: ${error.message}`)
      } finally {
        cluster.runtime.allowOverdraft(false)
      }
    },
    release: close,
    erase: (id) => folder.eraseTable(id),
  }
}

export function localTable(tables: TableCollection, id: string): LocalTable {
  const table = tables.partOf(id)
  if (!table) throw new HcomdError('NOT_FOUND', 'the table was dropped while this request was using it')
  return table
}

export function ownersOf({ primaries }: LocalTable, shards: readonly number[]): number[] {
  return [...new Set(shards.map((shard) => primaries[shard]!))]
}

/** On the shard's owner. */
export function shardOf({ shards, spec, primaries }: LocalTable, number: number): Shard {
  const shard = shards.get(number)
  if (shard) return shard
  const rank = primaries[number]!
  const detail = spec.durable
    ? `rank ${rank} started without its rows of this table. If its data folder was moved or its disk is not mounted, put the folder back and restart that rank; only if it is gone for good, drop the table or import it with --replace`
    : `rank ${rank} lost its rows of this table, as it restarted and the table is not durable; drop the table or import it with --replace`
  throw new HcomdError('DATA_LOST', detail, { ranks: [rank] })
}
