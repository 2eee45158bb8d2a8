import type { TableDefinition, TableInfo } from '../../../schemas/tables.js'
import type { ShardSize } from '../../base/addon/shards.js'
import type { Catalog, Entry } from '../../base/catalog/catalog.js'
import type { Cluster, Method } from '../../base/cluster/cluster.js'
import { type TableDtype } from '../../contract/dtypes.js'
import { HcomdError } from '../../contract/errors.js'
import type { RankPlace, Region, Regions } from '../regions/regions.js'
import type { DataFolder } from '../../base/storage/data-folder.js'
import type { Arrays } from './arrays.js'
import { type TableSpec, specOf } from './definition.js'
import type { FoundRows } from './found-rows.js'
import { type LocalTable, type TableCollection, localTable, tableHooks } from './local-table.js'
import { type JsonBudget, type LookupRequest, Lookups } from './lookups.js'
import { ReplyBuffers } from './reply-buffers.js'
import { type ScanForm, type ScanRequest, Scans } from './scans.js'
import { type WriteRequest, Writes } from './writes.js'

/** What a lookup with `output` put in the region. */
export interface Placed {
  rowCount: number
  dtype: TableDtype
  bytes: number
  found?: boolean[]
}

/** An engine's way to put rows in device memory. Undefined leaves it to an ordinary lookup and a write. */
export interface DevicePlacer {
  run(
    table: LocalTable,
    request: LookupRequest,
    region: Region,
    output: RankPlace,
  ): Promise<{ rowCount: number; bytes: number; found?: Uint8Array } | undefined>
}

export class Tables {
  /** Since this rank started, for the requests that it took. */
  readonly totals = { rowsRead: 0, bytesRead: 0, rowsWritten: 0, rowsDeleted: 0 }
  /** Called for each lookup that succeeds. */
  onLookup: ((elapsedMs: number) => void) | undefined
  placer: DevicePlacer | undefined
  readonly collection: TableCollection
  readonly lookups: Lookups
  readonly #writes: Writes
  readonly #scans: Scans
  readonly #sizes: Method<string[], (ShardSize | null)[]>

  constructor(
    private readonly cluster: Cluster,
    catalog: Catalog,
    folder: DataFolder,
    private readonly regions: Regions,
  ) {
    this.collection = catalog.define('table', tableHooks(cluster, folder))
    const buffers = new ReplyBuffers()
    this.lookups = new Lookups(cluster, this.collection, buffers)
    this.#writes = new Writes(cluster, this.collection)
    this.#scans = new Scans(cluster, this.collection, this.lookups, buffers)
    this.#sizes = cluster.method('table.sizes', (ids: string[]) =>
      ids.map((id) => this.collection.partOf(id)?.shard?.memory.size ?? null),
    )
  }

  async put(name: string, definition: TableDefinition): Promise<{ table: TableInfo; created: boolean }> {
    const spec = specOf(definition, this.cluster.worldSize)
    const { entry, created } = await this.collection.put(name, spec, definition.leaseMs)
    return { table: await this.#describeOne(entry), created }
  }

  /** Asks no other rank. */
  specOf(name: string): TableSpec {
    return this.collection.get(name).spec
  }

  describe(name: string): Promise<TableInfo> {
    return this.#describeOne(this.collection.get(name))
  }

  list(): Promise<TableInfo[]> {
    return this.#describe(this.collection.list())
  }

  drop(name: string): Promise<void> {
    return this.collection.drop(name)
  }

  async rename(name: string, to: string, replace = false): Promise<TableInfo> {
    return this.#describeOne(await this.collection.rename(name, to, replace))
  }

  /** Pass a budget if the result will be printed as JSON. */
  async lookup(name: string, request: LookupRequest, budget?: JsonBudget): Promise<FoundRows> {
    const startMs = performance.now()
    const found = await this.#on(name, (table) => this.lookups.run(table, request, budget))
    this.onLookup?.(performance.now() - startMs)
    this.totals.rowsRead += found.rowCount
    this.totals.bytesRead += found.rows.length
    return found
  }

  async lookupInto(name: string, request: LookupRequest, output: RankPlace): Promise<Placed> {
    const region = this.regions.getWithRank(output.region, output.rank)
    const direct =
      region.spec.location === 'device' && (await this.#lookupByDevice(name, request, region, output))
    if (direct) return direct
    const result = await this.lookup(name, request)
    const { rowCount, dtype, rows, found } = result
    try {
      await this.regions.write(region, output.rank, output.offset ?? 0, rows)
      const placed = { rowCount, dtype, bytes: rows.length, found: found && Array.from(found, Boolean) }
      result.release()
      return placed
    } finally {
      result.release(false)
    }
  }

  async write(name: string, request: WriteRequest, idempotencyKey?: string): Promise<{ written: number }> {
    const written = await this.#change(name, (table) => this.#writes.write(table, request, idempotencyKey))
    this.totals.rowsWritten += written
    return { written }
  }

  async delete(name: string, request: Arrays): Promise<{ deleted: number }> {
    const deleted = await this.#change(name, (table) => this.#writes.delete(table, request))
    this.totals.rowsDeleted += deleted
    return { deleted }
  }

  scan(name: string, request: ScanRequest, form: ScanForm): Promise<Buffer> {
    return this.#on(name, (table) => this.#scans.run(table, request, form))
  }

  #lookupByDevice(
    name: string,
    request: LookupRequest,
    region: Region,
    output: RankPlace,
  ): Promise<Placed | undefined> {
    const startedAt = performance.now()
    return this.#on(name, async (table) => {
      const placed = await this.placer?.run(table, request, region, output)
      if (!placed) return undefined
      this.totals.rowsRead += placed.rowCount
      this.totals.bytesRead += placed.bytes
      this.onLookup?.(performance.now() - startedAt)
      return { ...placed, dtype: table.spec.dtype, found: placed.found && Array.from(placed.found, Boolean) }
    })
  }

  /** Resolves the name once. If that table is replaced before `use` is done, `use` starts over on the new one. */
  async #on<T>(name: string, use: (table: LocalTable) => Promise<T>): Promise<T> {
    for (;;) {
      const { id } = this.collection.get(name)
      try {
        return await use(localTable(this.collection, id))
      } catch (error) {
        if (!(error instanceof HcomdError) || error.code !== 'NOT_FOUND') throw error
        if (this.collection.find(name)?.id === id) await this.collection.catchUp()
        if (this.collection.find(name)?.id === id) throw error
      }
    }
  }

  async #change(name: string, use: (table: LocalTable) => Promise<number>): Promise<number> {
    try {
      return await this.#on(name, use)
    } catch (thrown) {
      const error = HcomdError.from(thrown)
      throw error.facts.outcome ? error : error.with({ outcome: 'none' })
    }
  }

  async #describeOne(entry: Entry<TableSpec>): Promise<TableInfo> {
    return (await this.#describe([entry]))[0]!
  }

  async #describe(entries: Entry<TableSpec>[]): Promise<TableInfo[]> {
    const ids = entries.map(({ id }) => id)
    const sizesByRank = await Promise.all(
      this.cluster.ranks.map((rank) => this.#sizes(rank, ids).catch(() => undefined)),
    )
    return entries.map(({ name, id, spec, leaseMs }, table) => {
      const shards = sizesByRank.map((sizes, rank): TableInfo['shards'][number] => {
        const size = sizes?.[table]
        return size ? { rank, state: 'up', ...size } : { rank, state: sizes ? 'lost' : 'unavailable' }
      })
      const whole = shards.every(({ state }) => state === 'up')
      const total = (field: keyof ShardSize) =>
        whole ? shards.reduce((sum, shard) => sum + shard[field]!, 0) : undefined
      return { name, id, ...spec, leaseMs, rowCount: total('rowCount'), bytes: total('bytes'), shards }
    })
  }
}
