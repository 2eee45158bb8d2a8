// Makes, restores and frees this rank's shards of a table, as the catalog asks.
import type { TablePatch } from '../../../schemas/tables.js'
import { ShardMemory } from '../../base/addon/shards.js'
import { TableReader } from '../../base/addon/tables.js'
import type { Entry } from '../../base/catalog/catalog.js'
import type { PartHooks } from '../../base/catalog/parts.js'
import type { Cluster } from '../../base/cluster/cluster.js'
import type { DataFolder } from '../../base/storage/data-folder.js'
import { VolatileLog } from '../../base/storage/write-log.js'
import { HcomdError, StartError } from '../../contract/errors.js'
import { type TableSpec, patched, primariesOf, repeats, requireWhole } from './definition.js'
import type { LocalTable } from './local-table.js'
import { Shard } from './shard.js'

export class TableParts implements PartHooks<TableSpec, LocalTable> {
  readonly repeats = repeats

  /** `onChange` is for a table that has a new shard or a new spec. */
  constructor(
    private readonly cluster: Cluster,
    private readonly folder: DataFolder,
    private readonly onChange?: (table: LocalTable) => void,
  ) {}

  ranksOf(): readonly number[] {
    return this.cluster.ranks
  }

  create(entry: Entry<TableSpec>): Promise<LocalTable> {
    requireWhole(entry.spec)
    return this.#open(entry, (table, number) => this.#openShard(entry, table, number, false))
  }

  async restore(entry: Entry<TableSpec>): Promise<LocalTable> {
    const { cluster, folder } = this
    // A checkpoint mixes moments, so replaying on top of it can need a little more than any one of them did.
    cluster.runtime.allowOverdraft(folder.hasFitted && !cluster.readiness.hasJoined)
    try {
      return await this.#open(entry, async (table, number) => {
        if (entry.spec.durable && folder.findShard(entry, number))
          await this.#openShard(entry, table, number, true)
      })
    } catch (error) {
      if (!(error instanceof HcomdError)) throw error
      throw new StartError(`cannot restore the table ${entry.name}: ${error.message}`)
    } finally {
      cluster.runtime.allowOverdraft(false)
    }
  }

  /** Makes this rank's lost shards anew. Calls must not overlap with any other change to the table's parts. */
  async discardLost(entry: Entry<TableSpec>, table: LocalTable): Promise<void> {
    const lost = this.#ownShards(table).filter((number) => !table.shards.has(number))
    if (lost.length === 0) return
    // What the folder still has of them must not come back at the next start.
    if (table.shards.size === 0) await this.erase(table.id)
    for (const number of lost) await this.#openShard(entry, table, number, false)
    this.onChange?.(table)
  }

  patch(spec: TableSpec, fields: unknown): TableSpec {
    return patched(spec, fields as TablePatch)
  }

  async grow({ shards }: LocalTable, { timed }: TableSpec): Promise<void> {
    for (const shard of timed ? shards.values() : [])
      await shard.betweenWrites(() => shard.memory.keepTimes())
  }

  update(table: LocalTable, spec: TableSpec): void {
    const changed = spec.ttlMs !== table.spec.ttlMs || spec.maxRows !== table.spec.maxRows
    table.spec = spec
    if (changed) this.onChange?.(table)
  }

  async release({ shards }: LocalTable): Promise<void> {
    for (const shard of shards.values()) await shard.close()
  }

  erase(id: string): Promise<void> {
    return this.folder.eraseTable(id)
  }

  #ownShards({ primaries }: LocalTable): number[] {
    return [...primaries.keys()].filter((number) => primaries[number] === this.cluster.rank)
  }

  async #open(
    { id, spec }: Entry<TableSpec>,
    openShard: (table: LocalTable, number: number) => Promise<void>,
  ): Promise<LocalTable> {
    const primaries = primariesOf(spec, this.cluster.worldSize)
    const reader = new TableReader(this.cluster.runtime, id, spec, primaries)
    const table: LocalTable = { id, spec, primaries, reader, shards: new Map() }
    try {
      for (const number of this.#ownShards(table)) await openShard(table, number)
    } catch (error) {
      await this.release(table)
      throw error
    }
    this.onChange?.(table)
    return table
  }

  async #openShard(
    entry: Entry<TableSpec>,
    table: LocalTable,
    number: number,
    stored: boolean,
  ): Promise<void> {
    const { folder, cluster } = this
    const memory = await ShardMemory.create(table.reader, number, stored)
    try {
      if (entry.spec.timed) await memory.keepTimes()
      const log = entry.spec.durable
        ? await (stored
            ? folder.restoreShard(entry, number, memory)
            : folder.createShard(entry, number, memory))
        : new VolatileLog(cluster.budget)
      table.shards.set(number, new Shard(memory, log))
    } catch (error) {
      await memory.release()
      throw error
    }
  }
}
