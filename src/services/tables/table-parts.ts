// Makes, restores and frees this rank's copies of a table's shards, as the catalog and replication ask.
import type { TablePatch } from '../../../schemas/tables.js'
import { ShardMemory } from '../../base/addon/shards.js'
import { TableReader } from '../../base/addon/tables.js'
import type { Entry } from '../../base/catalog/catalog.js'
import type { PartHooks } from '../../base/catalog/parts.js'
import type { Cluster } from '../../base/cluster/cluster.js'
import type { Position } from '../../base/replication/protocol.js'
import type { DataFolder } from '../../base/storage/data-folder.js'
import { VolatileLog } from '../../base/storage/write-log.js'
import { HcomdError, StartError } from '../../contract/errors.js'
import { type TableSpec, patched, repeats, requireCopiesFit, requireWhole } from './definition.js'
import type { LocalTable } from './local-table.js'
import { placementOf, serversOf } from './placement.js'
import { LocalCopy } from './replicas/local-copy.js'
import type { Replication } from './replicas/replication.js'
import type { ShardDriver } from './replicas/shard-driver.js'
import { Shard } from './shard.js'

export interface Replicas {
  replication: Replication
  /** For a table that does not say. */
  usual: number
}

/** Where a copy's rows come from: the folder, nowhere, or pages of another copy that stands at a position. */
type Source = { stored: Entry } | { position?: Position }

export class TableParts implements PartHooks<TableSpec, LocalTable> {
  readonly repeats = repeats
  readonly #replication: Replication | undefined

  /** `onChange` is for a table that has a new shard or a new spec. */
  constructor(
    private readonly cluster: Cluster,
    private readonly folder: DataFolder,
    private readonly replicas: Replicas | undefined,
    private readonly onChange: (table: LocalTable) => void,
  ) {
    this.#replication = replicas?.replication
  }

  ranksOf(): readonly number[] {
    return this.cluster.ranks
  }

  complete(spec: TableSpec): TableSpec {
    requireWhole(spec)
    return this.#placed({ ...spec, replicas: spec.replicas ?? this.replicas?.usual })
  }

  /** With etcd, a rank that is down gets its copies when it is back. */
  creatorsOf(spec: TableSpec): readonly number[] {
    const { ranks, worldSize } = this.cluster
    if (!this.#replication) return ranks
    const up = ranks.filter((rank) => this.cluster.stateOf(rank) === 'up')
    this.cluster.requireUp(
      placementOf(spec, worldSize).find((wanted) => !wanted.some((rank) => up.includes(rank))) ?? [],
    )
    return up
  }

  async beforeCommit({ id, spec }: Entry<TableSpec>, ranks: readonly number[]): Promise<void> {
    await this.#replication?.founder.create(id, placementOf(spec, this.cluster.worldSize), ranks)
  }

  async afterDrop(id: string): Promise<void> {
    await this.#replication?.records.deleteAll(id)
  }

  create(entry: Entry<TableSpec>): Promise<LocalTable> {
    return this.#open(entry, true, async (table) => {
      for (const number of this.#placedHere(table)) await this.#openShard(table, number, {})
    })
  }

  async restore(entry: Entry<TableSpec>): Promise<LocalTable> {
    const { cluster, folder } = this
    // A checkpoint mixes moments, so replaying on top of it can need a little more than any one of them did.
    cluster.runtime.allowOverdraft(folder.hasFitted && !cluster.readiness.hasJoined)
    try {
      return await this.#open(entry, false, async (table) => {
        if (!entry.spec.durable) return
        const stored = this.#replication
          ? [...table.primaries.keys()].filter((number) => folder.hasShard(entry.id, number))
          : this.#placedHere(table).filter((number) => folder.findShard(entry, number))
        for (const number of stored) await this.#openShard(table, number, { stored: entry })
      })
    } catch (error) {
      if (!(error instanceof HcomdError)) throw error
      throw new StartError(`cannot restore the table ${entry.name}: ${error.message}`)
    } finally {
      cluster.runtime.allowOverdraft(false)
    }
  }

  /** Makes this rank's lost shards anew. Calls must not overlap with any other change to the table's parts. */
  async discardLost(table: LocalTable): Promise<void> {
    if (this.#replication) return this.#replication.discardLost(table)
    const lost = this.#placedHere(table).filter((number) => !table.shards.has(number))
    if (lost.length === 0) return
    // What the folder still has of them must not come back at the next start.
    if (table.shards.size === 0) await this.erase(table.id)
    for (const number of lost) await this.#openShard(table, number, {})
    this.onChange(table)
  }

  /** The driver lets go of its copy at once. */
  async replaceCopy(driver: ShardDriver, next?: Position | 'whole'): Promise<void> {
    const { table, number, copy } = driver
    driver.hold(undefined)
    await copy?.shard.close()
    await this.folder.eraseShard(table.id, number)
    if (next) await this.#openShard(table, number, next === 'whole' ? {} : { position: next })
  }

  patch(spec: TableSpec, fields: unknown): TableSpec {
    return this.#placed(patched(spec, fields as TablePatch))
  }

  async grow({ shards }: LocalTable, { timed }: TableSpec): Promise<void> {
    for (const shard of timed ? shards.values() : [])
      await shard.betweenWrites(() => shard.memory.keepTimes())
  }

  update(table: LocalTable, spec: TableSpec): void {
    const former = table.spec
    table.spec = spec
    if (spec.replicas !== former.replicas) table.placement = placementOf(spec, this.cluster.worldSize)
    if (spec.ttlMs !== former.ttlMs || spec.maxRows !== former.maxRows) this.onChange(table)
    this.#replication?.follow(table)
  }

  async release(table: LocalTable): Promise<void> {
    await this.#replication?.release(table)
    for (const shard of table.shards.values()) await shard.close()
  }

  erase(id: string): Promise<void> {
    return this.folder.eraseTable(id)
  }

  /** The servers are noted once, as copies would move if they changed. */
  #placed(spec: TableSpec): TableSpec {
    requireCopiesFit(spec, this.cluster.worldSize, this.#replication !== undefined)
    return (spec.replicas ?? 1) > 1 ? { servers: serversOf(this.cluster), ...spec } : spec
  }

  #placedHere({ placement }: LocalTable): number[] {
    return [...placement.keys()].filter((number) => placement[number]!.includes(this.cluster.rank))
  }

  async #open(
    { id, spec }: Entry<TableSpec>,
    isNew: boolean,
    openShards: (table: LocalTable) => Promise<void>,
  ): Promise<LocalTable> {
    const placement = placementOf(spec, this.cluster.worldSize)
    const primaries = placement.map(([first]) => first!)
    const reader = new TableReader(this.cluster.runtime, id, spec)
    primaries.forEach((rank, shard) => reader.setPrimary(shard, rank))
    const totals = { lookups: 0, keys: 0, absentKeys: 0, evictedRows: 0 }
    const table: LocalTable = { id, spec, placement, primaries, reader, shards: new Map(), totals }
    table.drivers = this.#replication?.driversFor(table, isNew)
    try {
      await openShards(table)
    } catch (error) {
      await this.release(table)
      throw error
    }
    this.onChange(table)
    return table
  }

  async #openShard(table: LocalTable, number: number, source: Source): Promise<void> {
    const { folder, cluster } = this
    const { stored, position } = { stored: undefined, position: undefined, ...source }
    const driver = table.drivers?.[number]
    const memory = await ShardMemory.create(table.reader, number, (stored ?? position) !== undefined)
    let shard: Shard | undefined
    try {
      if (table.spec.timed) await memory.keepTimes()
      const restored = stored && (await folder.restoreShard(stored, number, memory, driver !== undefined))
      const log = table.spec.durable
        ? (restored?.log ?? (await folder.createShard(table, number, memory, position)))
        : new VolatileLog(cluster.budget)
      shard = new Shard(memory, log)
      if (!driver) return void table.shards.set(number, shard)
      const pending = restored?.pending
      const copy = new LocalCopy(shard, folder, { position, pending })
      if (pending) await copy.reserve([pending])
      driver.hold(copy)
    } catch (error) {
      await (shard ? shard.close() : memory.release())
      throw error
    }
  }
}
