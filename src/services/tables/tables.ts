import type { TableDefinition, TableInfo } from '../../../schemas/tables.js'
import type { ShardSize } from '../../base/addon/shards.js'
import type { Budget, Hold } from '../../base/budget.js'
import type { Caller } from '../../base/caller.js'
import type { Catalog, Entry } from '../../base/catalog/catalog.js'
import type { Cluster, Method } from '../../base/cluster/cluster.js'
import { type TableDtype } from '../../contract/dtypes.js'
import { HcomdError } from '../../contract/errors.js'
import { type RankPlace, type Region, type Regions, requireRange } from '../regions/regions.js'
import type { DataFolder } from '../../base/storage/data-folder.js'
import type { Arrays } from './arrays.js'
import { type TableSpec, primariesOf, specOf } from './definition.js'
import type { FoundRows } from './found-rows.js'
import { type LocalTable, type TableCollection, localTable, tableHooks } from './local-table.js'
import { Lookups } from './lookups.js'
import { type LookupCall, type LookupRequest, type PreparedLookup, prepareLookup } from './prepared-lookup.js'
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
  place(
    lookup: PreparedLookup,
    region: Region,
    output: RankPlace,
  ): Promise<{ found?: Uint8Array } | undefined>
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
  readonly #sizes: Method<string[], Record<number, ShardSize>[]>

  constructor(
    private readonly cluster: Cluster,
    catalog: Catalog,
    folder: DataFolder,
    private readonly regions: Regions,
  ) {
    this.collection = catalog.define('table', tableHooks(cluster, folder))
    this.lookups = new Lookups(cluster, this.collection)
    this.#writes = new Writes(cluster, this.collection)
    this.#scans = new Scans(cluster, this.collection, this.lookups)
    this.#sizes = cluster.method('table.sizes', (ids: string[]) =>
      ids.map((id) =>
        Object.fromEntries(
          Array.from(this.collection.partOf(id)?.shards ?? [], ([number, { memory }]) => [
            number,
            memory.size,
          ]),
        ),
      ),
    )
  }

  get budget(): Budget {
    return this.cluster.budget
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

  lookup(name: string, request: LookupRequest, call: LookupCall): Promise<FoundRows> {
    return this.#lookUp(name, request, call, (lookup) => this.lookups.run(lookup))
  }

  lookupInto(name: string, request: LookupRequest, caller: Caller, output: RankPlace): Promise<Placed> {
    const { rank, offset = 0 } = output
    const region = this.regions.getWithRank(output.region, rank)
    return this.#lookUp(name, request, { caller }, async (lookup) => {
      const { rowCount, dtype, rowsBytes: bytes } = lookup
      const placed = (found?: Uint8Array) => ({
        rowCount,
        dtype,
        bytes,
        found: found && Array.from(found, Boolean),
      })
      requireRange(region, offset, bytes)
      const direct = region.spec.location === 'device' && (await this.placer?.place(lookup, region, output))
      if (direct) return placed(direct.found)
      const result = await this.lookups.run(lookup)
      let written = false
      try {
        await this.regions.write(region, rank, offset, result.rows)
        written = true
        return placed(result.found)
      } finally {
        result.release(written)
      }
    })
  }

  async write(name: string, request: WriteRequest, key?: string): Promise<{ written: number }> {
    const written = await this.#on(name, (table) => this.#writes.write(table, request, key))
    this.totals.rowsWritten += written
    return { written }
  }

  async delete(name: string, request: Arrays, key?: string): Promise<{ deleted: number }> {
    const deleted = await this.#on(name, (table) => this.#writes.delete(table, request, key))
    this.totals.rowsDeleted += deleted
    return { deleted }
  }

  /**
   * Gives any failure of a write or delete its outcome, wherever it was refused. A passing refusal of a retry
   * says nothing of the earlier tries under its key, so the shards are asked.
   */
  async withOutcome(error: HcomdError, name: string, key: string | undefined): Promise<HcomdError> {
    if ((error.facts.outcome ?? 'none') !== 'none') return error
    if (key === undefined || !error.toProblem().retryable) return error.with({ outcome: 'none' })
    const asking = this.#on(name, (table) => this.#writes.outcomeOfEarlierTries(table, key))
    return error.with({ outcome: await asking.catch(() => 'unknown' as const) })
  }

  scan(name: string, request: ScanRequest, form: ScanForm, caller: Caller, hold: Hold): Promise<Buffer> {
    return this.#on(name, (table) => this.#scans.run(table, request, form, caller, hold))
  }

  /** Every lookup, by whatever way it came. */
  #lookUp<Result>(
    name: string,
    request: LookupRequest,
    call: LookupCall,
    run: (lookup: PreparedLookup) => Promise<Result>,
  ): Promise<Result> {
    const startMs = performance.now()
    return this.#on(name, async (table) => {
      const lookup = await prepareLookup(table, request, call)
      const result = await run(lookup)
      this.onLookup?.(performance.now() - startMs)
      this.totals.rowsRead += lookup.rowCount
      this.totals.bytesRead += lookup.rowsBytes
      return result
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

  async #describeOne(entry: Entry<TableSpec>): Promise<TableInfo> {
    return (await this.#describe([entry]))[0]!
  }

  async #describe(entries: Entry<TableSpec>[]): Promise<TableInfo[]> {
    const ids = entries.map(({ id }) => id)
    const sizesByRank = await Promise.all(
      this.cluster.ranks.map((rank) => this.#sizes(rank, ids).catch(() => undefined)),
    )
    return entries.map(({ name, id, spec, leaseMs }, table) => {
      const shards = primariesOf(spec, this.cluster.worldSize).map(
        (rank, shard): TableInfo['shards'][number] => {
          const sizes = sizesByRank[rank]
          const size = sizes?.[table]?.[shard]
          return size ? { rank, state: 'up', ...size } : { rank, state: sizes ? 'lost' : 'unavailable' }
        },
      )
      const { dim, keyType, rows, dtype, durable } = spec
      const whole = shards.every(({ state }) => state === 'up')
      const total = (field: keyof ShardSize) =>
        whole ? shards.reduce((sum, shard) => sum + shard[field]!, 0) : undefined
      return {
        name,
        id,
        dim,
        keyType,
        rows,
        dtype,
        durable,
        leaseMs,
        rowCount: total('rowCount'),
        bytes: total('bytes'),
        shards,
      }
    })
  }
}
