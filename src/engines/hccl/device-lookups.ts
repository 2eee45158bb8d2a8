// Lookups into a device region, for which the device itself reads rows from their owners' host memory.
//
// The region's rank asks each owner that it has a route to where the rows are. They land in the pool, and go on
// into the region only once the owner has confirmed that its shard did not change meanwhile. The other owners'
// rows are looked up as usual and copied to the pool first. Whatever goes wrong leaves it to an ordinary lookup.
import { piece, whole, withDeadline } from '../../base/addon/device.js'
import type { Memory } from '../../base/addon/operations.js'
import { locateRows, shardsOf } from '../../base/addon/remote-access.js'
import { type Keys, NO_KEYS, newAnswer, vectorBytesOf } from '../../base/addon/layout.js'
import type { Answers } from '../../base/addon/lookups.js'
import { Caller } from '../../base/caller.js'
import { onAll } from '../../base/cluster/all-ranks.js'
import type { Cluster, DataMethod, Method } from '../../base/cluster/cluster.js'
import { bytesOf, isQuantized, viewAs } from '../../contract/dtypes.js'
import { HcomdError } from '../../contract/errors.js'
import { limits } from '../../contract/limits.js'
import type { DevicePlacer, Tables } from '../../services/tables/tables.js'
import type { ProvenRoute } from './peer-routes.js'
import type { RemoteAccess } from './remote-access.js'
import type { RankPlace, Region, Regions } from '../../services/regions/regions.js'
import { type LocalTable, localTable } from '../../services/tables/local-table.js'
import { type PreparedLookup, lookupOf } from '../../services/tables/prepared-lookup.js'

interface Order {
  table: string
  count: number
  marksFound: boolean
  region: string
  offset: number
}

/** An owner whose rows the device reads. */
interface Source {
  shard: number
  route: ProvenRoute
  sequence: number
  /** For its keys, in their order; zero for an absent one. */
  addresses: Float64Array
  /** How many of them have been read. */
  taken: number
}

/** Stands in for an owner's answer: it says which keys were found, and leaves their rows zero. */
function blankAnswer({ addresses }: Source, rowBytes: number): Uint8Array {
  const answer = newAnswer(addresses.length * rowBytes, addresses.length)
  answer.rows.fill(0)
  addresses.forEach((address, key) => (answer.found[key] = address === 0 ? 0 : 1))
  return answer.whole
}

/** For the source's rows among the keys that `shards` stands for, each to its place in the pool. */
function takeItems(source: Source, shards: Uint32Array, rowBytes: number): Float64Array {
  const items: number[] = []
  shards.forEach((shard, row) => {
    const address = shard === source.shard ? source.addresses[source.taken++]! : 0
    if (address !== 0) items.push(address, row * rowBytes, rowBytes)
  })
  return new Float64Array(items)
}

/** An ordinary lookup waits for another copy to take over. */
function unlessOwnerIsLost(error: unknown): undefined {
  if (error instanceof HcomdError && error.code === 'RANK_UNAVAILABLE') return undefined
  throw error
}

export class DeviceLookups implements DevicePlacer {
  readonly #place: DataMethod<Order, { placed: boolean }>
  readonly #locate: DataMethod<{ table: string; shard: number; count: number }, { sequence?: number }>
  readonly #sequenceOf: Method<{ table: string; shard: number }, { sequence?: number }>

  constructor(
    private readonly cluster: Cluster,
    private readonly service: Tables,
    regions: Regions,
    private readonly remote: RemoteAccess,
  ) {
    const tables = service.collection
    this.#place = cluster.dataMethod('table.placeOnDevice', async (order: Order, bytes) => {
      const table = localTable(tables, order.table)
      const rowsBytes = order.count * vectorBytesOf(table.spec)
      const target = await regions.writablePart(order.region, order.offset, rowsBytes)
      const placed = await cluster.budget.during('replyBytesInFlight', rowsBytes, () =>
        this.#fill(table, { count: order.count, bytes }, order, target).catch(unlessOwnerIsLost),
      )
      return { result: { placed: placed !== undefined }, payload: placed?.found }
    })
    this.#locate = cluster.dataMethod('table.locate', async ({ table, shard, count }, bytes) => {
      const { sequence, addresses } = await locateRows(localTable(tables, table).reader, shard, {
        count,
        bytes,
      })
      return { result: { sequence }, payload: bytesOf(addresses) }
    })
    this.#sequenceOf = cluster.method('table.sequence', async ({ table, shard }) => ({
      sequence: (await locateRows(localTable(tables, table).reader, shard, NO_KEYS)).sequence,
    }))
  }

  /** The device only copies, so rows that have to be computed, or may be unavailable, are left to the host. */
  async place(
    { reads, missing, allowsUnavailable, marksFound }: PreparedLookup,
    region: Region,
    { rank, offset = 0 }: RankPlace,
  ): Promise<{ found?: Uint8Array } | undefined> {
    const { table, keys, pooling } = reads[0]!
    if (pooling || isQuantized(table.spec.dtype) || missing === 'init' || allowsUnavailable) return undefined
    const order = { table: table.id, count: keys.count, marksFound, region: region.id, offset }
    const { result, payload } = await this.#place(rank, order, keys.bytes)
    return result.placed ? { found: marksFound ? payload : undefined } : undefined
  }

  async #fill(
    table: LocalTable,
    keys: Keys,
    { marksFound, offset }: Order,
    target: Memory,
  ): Promise<{ found?: Uint8Array } | undefined> {
    // The device's thread may be with a job for long, and the links are free.
    if (this.remote.device.runsJob) return undefined
    const batches = await table.reader.splitByShard(keys)
    const located = await onAll([...batches.keys()], (shard) =>
      this.#sourceAt(shard, table, batches[shard]!.keys),
    )
    const sources = located.filter((source) => source !== undefined)
    if (sources.length === 0) return undefined

    const rowBytes = vectorBytesOf(table.spec)
    const answers: Answers = located.map((source) => source && blankAnswer(source, rowBytes))
    const lookup = lookupOf(
      [{ table, keys }],
      { caller: new Caller() },
      { missing: marksFound ? 'zeros' : 'error' },
    )
    const onHost = await this.service.lookups.run(lookup, answers)
    try {
      const shards = await shardsOf(table.reader, keys)
      const windowRows = Math.floor(limits.landingPoolBytes / rowBytes)
      for (let first = 0; first < keys.count; first += windowRows) {
        const rows = onHost.rows.subarray(first * rowBytes, (first + windowRows) * rowBytes)
        const window = { table, rows, shards: shards.subarray(first, first + windowRows), sources }
        if (!(await this.#fillWindow(window, target, offset + first * rowBytes))) return undefined
      }
      const found = onHost.found && new Uint8Array(onHost.found)
      onHost.release()
      return { found }
    } finally {
      onHost.release(false)
    }
  }

  async #sourceAt(shard: number, table: LocalTable, { count, bytes }: Keys): Promise<Source | undefined> {
    const rank = table.primaries[shard]!
    if (count === 0 || !(await this.remote.reach(rank))) return undefined
    const epoch = this.cluster.epochOf(rank)
    const { result, payload } = await this.#locate(rank, { table: table.id, shard, count }, bytes)
    if (result.sequence === undefined) return undefined
    const addresses = viewAs(Float64Array, payload)
    const peerBytes =
      addresses.reduce((most, address) => Math.max(most, address), 0) + vectorBytesOf(table.spec)
    const route = await this.remote.reach(rank, { peerBytes })
    if (!route || this.cluster.epochOf(rank) !== epoch) return undefined
    return { shard, route, sequence: result.sequence, addresses, taken: 0 }
  }

  /** `rows` has those that were looked up on the host, and zeros for the others. */
  #fillWindow(
    {
      table,
      rows,
      shards,
      sources,
    }: { table: LocalTable; rows: Uint8Array; shards: Uint32Array; sources: Source[] },
    target: Memory,
    offset: number,
  ): Promise<boolean> {
    const { remote } = this
    const unchanged = async ({ shard, route, sequence }: Source): Promise<boolean> =>
      (await this.#sequenceOf(route.peer, { table: table.id, shard })).sequence === sequence &&
      remote.routes.to(route.peer) === route

    return withDeadline('the lookup into device memory', limits.deviceCallMs, (signal) =>
      remote.landing.use(signal, async (pool) => {
        const inPool = piece(pool, 0, rows.length)
        const reads = sources.map((source) => takeItems(source, shards, vectorBytesOf(table.spec)))
        const readRows = reads.reduce((total, items) => total + items.length / 3, 0)
        if (readRows < shards.length) await remote.device.copy(inPool, whole(rows), signal)
        for (const [at, { route }] of sources.entries()) {
          if (remote.device.runsJob || !(await remote.move(route, 'read', reads[at]!, signal))) return false
        }
        if (!(await Promise.all(sources.map(unchanged))).every(Boolean)) return false
        await remote.device.copy(piece(target, offset, rows.length), inPool, signal)
        return true
      }),
    )
  }
}
