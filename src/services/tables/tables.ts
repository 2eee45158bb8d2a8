import type { BaseLogger } from 'pino'
import type { SwapRequest, TableDefinition, TableInfo, TablePatch } from '../../../schemas/tables.js'
import type { Budget, Hold } from '../../base/budget.js'
import type { Caller } from '../../base/caller.js'
import type { Catalog, Entry } from '../../base/catalog/catalog.js'
import { onAll } from '../../base/cluster/all-ranks.js'
import type { Cluster, Method } from '../../base/cluster/cluster.js'
import { idempotencyOf } from '../../base/idempotency/keys.js'
import type { DataFolder } from '../../base/storage/data-folder.js'
import type { VectorDtype } from '../../contract/dtypes.js'
import type { HcomdError } from '../../contract/errors.js'
import { type RankPlace, type Region, type Regions, requireRange } from '../regions/regions.js'
import { type Arrays, refuseOtherTensors } from './arrays.js'
import { type TableSpec, specOf } from './definition.js'
import { Deliveries } from './deliveries.js'
import { Descriptions } from './descriptions.js'
import { FeatureGradients, type FeatureGradientRequest } from './feature-gradients.js'
import { type FeatureRequest, featureReadsOf, featureTensorNames, withValuePosition } from './features.js'
import type { FoundRows } from './found-rows.js'
import { Gradients } from './gradients.js'
import { type LocalTable, type TableCollection, localTable, shardOf } from './local-table.js'
import { Lookups } from './lookups.js'
import { NameResolver, type Names } from './names.js'
import { Nearest } from './nearest.js'
import { Owners } from './owners.js'
import {
  type LookupCall,
  type LookupRequest,
  type PreparedLookup,
  lookupOf,
  prepareLookup,
} from './prepared-lookup.js'
import { Reporter } from './reports.js'
import { type ScanForm, type ScanRequest, Scans } from './scans.js'
import { type Replicas, TableParts } from './table-parts.js'
import { Upkeep } from './upkeep.js'
import { type WriteRequest, Writes } from './writes.js'
import { type Reach, reaches } from '../../base/rights/reach.js'

/** What a lookup with `output` put in the region. */
export interface Placed {
  rowCount: number
  dtype: VectorDtype
  bytes: number
  found?: boolean[]
  unavailableRanks?: number[]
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
  /** A lookup's way to the tables that its names stand for. */
  readonly names: NameResolver
  readonly owners: Owners
  readonly lookups: Lookups
  readonly nearest: Nearest
  readonly deliveries: Deliveries
  readonly #descriptions: Descriptions
  readonly #writes: Writes
  readonly #featureGradients: FeatureGradients
  readonly #scans: Scans
  readonly #discardLost: Method<string, void>
  readonly #requireServed: Method<{ id: string; shard: number }, void>

  constructor(
    private readonly cluster: Cluster,
    catalog: Catalog,
    folder: DataFolder,
    private readonly regions: Regions,
    replicas: Replicas | undefined,
    log: BaseLogger,
  ) {
    const replication = replicas?.replication
    const parts = new TableParts(cluster, folder, replicas, (table) => upkeep.review(table))
    const collection = (this.collection = catalog.define('table', parts))
    const reporter = new Reporter(cluster, collection, ({ drivers }, shard) =>
      replication?.catchUps.lags.get(drivers![shard]!),
    )
    this.#descriptions = new Descriptions(reporter)
    const upkeep: Upkeep = new Upkeep(cluster, collection, this.#descriptions, log)
    if (replication) {
      const replaceCopy = parts.replaceCopy.bind(parts)
      replication.holder = { reporter, replaceCopy, acceptsOlder: folder.isAcceptedOlder }
      replication.on('primary', ({ table }) => upkeep.review(table))
    }
    const owners = (this.owners = new Owners(cluster, replication))
    this.lookups = new Lookups(cluster, collection, owners)
    this.nearest = new Nearest(cluster, collection, this.lookups, owners)
    this.deliveries = new Deliveries(cluster, collection, owners)
    this.names = new NameResolver(collection, (tables, key) => this.deliveries.knowledgeOf(tables, key))
    const gradients = new Gradients(this.deliveries)
    this.#writes = new Writes(this.deliveries, gradients)
    this.#featureGradients = new FeatureGradients(gradients, this.lookups)
    this.#scans = new Scans(cluster, collection, this.lookups, owners)
    this.#discardLost = cluster.method('table.discardLost', (id: string) =>
      collection.whileSettled(() => parts.discardLost(localTable(collection, id))),
    )
    this.#requireServed = cluster.method(
      'table.requireServed',
      ({ id, shard }) => void shardOf(localTable(collection, id), shard),
    )
  }

  get budget(): Budget {
    return this.cluster.budget
  }

  async put(name: string, definition: TableDefinition): Promise<{ table: TableInfo; created: boolean }> {
    const spec = specOf(definition, this.cluster.worldSize)
    const { entry, created } = await this.collection.put(name, spec, definition.leaseMs)
    return { table: await this.#describe(entry), created }
  }

  async patch(name: string, fields: TablePatch): Promise<TableInfo> {
    return this.#describe(await this.collection.patch(name, fields))
  }

  /** Asks no other rank. */
  specOf(name: string): TableSpec {
    return this.collection.get(name).spec
  }

  describe(name: string): Promise<TableInfo> {
    return this.#describe(this.collection.get(name))
  }

  list(reach: Reach): Promise<TableInfo[]> {
    return this.#descriptions.all(this.collection.list().filter(({ name }) => reaches(reach, name)))
  }

  drop(name: string): Promise<void> {
    return this.collection.drop(name)
  }

  async rename(name: string, to: string, replace = false): Promise<TableInfo> {
    return this.#describe(await this.collection.rename(name, to, replace))
  }

  /** Gives the table that each name has afterwards. */
  async swap({ pairs, ids }: SwapRequest, key?: string): Promise<{ ids: Record<string, string> }> {
    const idempotency = idempotencyOf(key, () => [JSON.stringify([pairs, Object.entries(ids ?? {}).sort()])])
    const swapped = await this.collection.swap({ pairs, ids, idempotency })
    return { ids: Object.fromEntries(pairs.flat().map((name, at) => [name, swapped[at]!])) }
  }

  /** A rank that is down may still have its shard, so it is left alone. */
  async discardLost(name: string): Promise<TableInfo> {
    const entry = this.collection.get(name)
    const up = this.cluster.ranks.filter((rank) => this.cluster.stateOf(rank) === 'up')
    await onAll(up, (rank) => this.#discardLost(rank, entry.id))
    return this.#describe(entry)
  }

  async lookup(table: LocalTable, request: LookupRequest, call: LookupCall): Promise<FoundRows> {
    const startMs = performance.now()
    const lookup = await prepareLookup(table, request, call)
    return this.#count(lookup, startMs, await this.lookups.run(lookup))
  }

  async lookupFeatures(tables: LocalTable[], request: FeatureRequest, call: LookupCall): Promise<FoundRows> {
    const startMs = performance.now()
    const reads = await featureReadsOf(tables, request)
    refuseOtherTensors(request, featureTensorNames(request))
    const lookup = lookupOf(reads, call, request, true)
    try {
      return this.#count(lookup, startMs, await this.lookups.run(lookup))
    } catch (error) {
      throw withValuePosition(error, reads)
    }
  }

  async lookupInto(
    table: LocalTable,
    request: LookupRequest,
    caller: Caller,
    output: RankPlace,
  ): Promise<Placed> {
    const startMs = performance.now()
    const { rank, offset = 0 } = output
    const region = this.regions.getWithRank(output.region, rank)
    const lookup = await prepareLookup(table, request, { caller })
    const placed = { rowCount: lookup.rowCount, dtype: lookup.dtype, bytes: lookup.rowsBytes }
    requireRange(region, offset, placed.bytes)
    const direct = region.spec.location === 'device' && (await this.placer?.place(lookup, region, output))
    if (direct)
      return this.#count(lookup, startMs, {
        ...placed,
        found: direct.found && Array.from(direct.found, Boolean),
      })
    const result = await this.lookups.run(lookup)
    let written = false
    try {
      await this.regions.write(region, rank, offset, result.rows)
      written = true
      return this.#count(lookup, startMs, { ...placed, ...result.marks })
    } finally {
      result.release(written)
    }
  }

  async write(call: Names, request: WriteRequest): Promise<{ written: number }> {
    const written = await this.names.on(call, ([table]) =>
      this.#writes.write(table!, request, call.idempotencyKey),
    )
    this.totals.rowsWritten += written
    return { written }
  }

  async applyFeatureGradients(call: Names, request: FeatureGradientRequest): Promise<{ written: number }> {
    const written = await this.names.on(call, (tables) =>
      this.#featureGradients.apply(tables, request, call.idempotencyKey),
    )
    this.totals.rowsWritten += written
    return { written }
  }

  async delete(call: Names, request: Arrays): Promise<{ deleted: number }> {
    const deleted = await this.names.on(call, ([table]) =>
      this.#writes.delete(table!, request, call.idempotencyKey),
    )
    this.totals.rowsDeleted += deleted
    return { deleted }
  }

  /**
   * Gives any failure of a write or delete its outcome, wherever it was refused. A refusal that the first try may
   * not have met says nothing of the earlier tries under its key, so the shards are asked. `call` lacks names that were not read.
   */
  async withOutcome(error: HcomdError, call: Names): Promise<HcomdError> {
    const key = call.idempotencyKey
    if ((error.facts.outcome ?? 'none') !== 'none') return error
    // The token may have lost its right since an earlier try, and may not learn what the shards know.
    if (key !== undefined && (error.code === 'UNAUTHORIZED' || error.code === 'FORBIDDEN'))
      return error.with({ outcome: 'unknown' })
    const mayBeNew = error.retryable || error.code === 'NOT_FOUND' || error.code === 'KEY_NOT_FOUND'
    if (key === undefined || !mayBeNew) return error.with({ outcome: 'none' })
    const isUnknownTo = async (tables: LocalTable[]) =>
      (await this.deliveries.knowledgeOf(tables, key)).every((known) => known === false)
    const isNowhere = async () =>
      error.code === 'NOT_FOUND'
        ? // The table may have any name by now.
          isUnknownTo(this.collection.list().map(({ id }) => localTable(this.collection, id)))
        : call.names.length > 0 && this.names.on(call, isUnknownTo)
    return error.with({ outcome: (await isNowhere().catch(() => false)) ? 'none' : 'unknown' })
  }

  scan(name: string, request: ScanRequest, form: ScanForm, caller: Caller, hold: Hold): Promise<Buffer> {
    return this.names.on({ names: [name] }, ([table]) => this.#scans.run(table!, request, form, caller, hold))
  }

  /** With replicas it waits through a failover, as a lookup would. */
  async #describe(entry: Entry<TableSpec>): Promise<TableInfo> {
    const { id } = entry
    const [info] = await this.#descriptions.all([entry])
    const table = info!.rowCount === undefined ? this.collection.partOf(id) : undefined
    if (!table?.drivers) return info!
    await Promise.allSettled(
      table.primaries.map((_, shard) =>
        this.owners.one({ table, shard }, (rank) => this.#requireServed(rank, { id, shard })),
      ),
    )
    return (await this.#descriptions.all([entry]))[0]!
  }

  /** Every lookup that succeeds, by whatever way it came. */
  #count<Result>({ rowCount, rowsBytes, reads }: PreparedLookup, startMs: number, result: Result): Result {
    for (const { table, keys } of reads) {
      table.totals.lookups++
      table.totals.keys += keys.count
    }
    this.onLookup?.(performance.now() - startMs)
    this.totals.rowsRead += rowCount
    this.totals.bytesRead += rowsBytes
    return result
  }
}
