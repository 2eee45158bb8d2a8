// Named, registered memory of one size on each of its ranks. Only the owner touches a part.
import type {
  PartState,
  RegionDefinition,
  RegionInfo,
  RegionPut,
  RegionStatus,
  RegionTicket,
} from '../../../schemas/regions.js'
import type { Device, DeviceMemory } from '../../base/addon/device.js'
import { Block } from '../../base/addon/memory.js'
import { Segment } from '../../base/addon/segments.js'
import type { Catalog, Collection, Entry } from '../../base/catalog/catalog.js'
import { combineFailures, onAll } from '../../base/cluster/all-ranks.js'
import type { Cluster, Method } from '../../base/cluster/cluster.js'
import { HcomdError, invalid } from '../../contract/errors.js'
import { limits } from '../../contract/limits.js'
import type { Attachments } from '../attachments/attachments.js'
import { Berth, openImport } from './berth.js'
import { RegionPart } from './part.js'
import { Pieces } from './pieces.js'

/** A rank that takes longer to say whether it has its part is shown as unavailable. */
const STATE_TIMEOUT_MS = 2000

export interface RegionSpec {
  bytes: number
  ranks: number[]
  location: 'host' | 'device'
  /** Never false, so that a definition with false equals one without. */
  attachable?: true
  /** Workers hand the parts over. Their keys stay out of the catalog. */
  imported?: true
}

export type Region = Entry<RegionSpec>

export interface RankPlace {
  rank: number
  region: string
  offset?: number
}

export function requireRange({ name, spec }: Region, offset: number, length: number): void {
  if (offset <= spec.bytes && length <= spec.bytes - offset) return
  const detail = `${length} bytes at offset ${offset} do not fit in the region ${name}, which has ${spec.bytes}`
  throw new HcomdError('OUT_OF_RANGE', detail)
}

function infoOf({ name, id, spec }: Region): RegionInfo {
  return { name, id, ...spec }
}

function dropped(): HcomdError {
  return new HcomdError('NOT_FOUND', 'the region was dropped while this request was using it')
}

export class Regions {
  readonly pieces: Pieces
  readonly #regions: Collection<RegionSpec, Berth>
  readonly #hasPart: Method<string, boolean>
  /** Says whether the part was lost. */
  readonly #resetPart: Method<string, boolean>
  readonly #giveBack: Method<string, void>

  constructor(
    private readonly cluster: Cluster,
    catalog: Catalog,
    private readonly attachments: Attachments,
    private readonly device?: Device,
  ) {
    this.#regions = catalog.define('region', {
      ranksOf: ({ ranks }) => ranks,
      create: async ({ spec }) =>
        new Berth(spec.imported ? undefined : new RegionPart(await this.#allocate(spec))),
      release: (berth) => berth.close(),
    })
    this.pieces = new Pieces(cluster, (id, generation) => this.partOf(id, generation))
    this.#hasPart = cluster.method(
      'region.hasPart',
      (id: string) => this.#regions.partOf(id)?.part !== undefined,
    )
    this.#giveBack = cluster.method('region.giveBack', (id: string) => this.#regions.partOf(id)?.giveBack())
    this.#resetPart = cluster.method('region.reset', async (id: string) => {
      if (this.#regions.partOf(id)) return false
      const region = this.#regions.withId(id)
      if (!region) throw dropped()
      await this.#regions.recreatePart(region)
      return true
    })
  }

  async put(name: string, definition: RegionDefinition): Promise<{ region: RegionPut; created: boolean }> {
    const { bytes, ranks = this.cluster.ranks, location = 'host', attachable, key, offset } = definition
    const members = this.cluster.checkRanks(ranks)
    if (attachable && location === 'device') throw invalid('only a region in host memory can be attachable')
    if (location === 'device') this.#requireDevice()
    const spec = { bytes, ranks: members, location, attachable: attachable || undefined }
    if (key !== undefined) return this.#import(name, { ...spec, imported: true }, key, offset ?? 0)
    if (offset !== undefined) throw invalid('offset needs key')
    const { entry, created } = await this.#regions.put(name, spec)
    return { region: infoOf(entry), created }
  }

  get(name: string): Region {
    return this.#regions.get(name)
  }

  getWithRank(name: string, rank: number): Region {
    const region = this.get(name)
    if (region.spec.ranks.includes(rank)) return region
    const ranks = region.spec.ranks.join(', ')
    throw new HcomdError(
      'NOT_FOUND',
      `the region ${name} has no part on rank ${rank}; its ranks are ${ranks}`,
    )
  }

  async describe(name: string): Promise<RegionStatus> {
    const region = this.get(name)
    const stateOn = (rank: number): Promise<PartState> =>
      this.#hasPart(rank, region.id, { timeoutMs: STATE_TIMEOUT_MS }).then(
        (has) => (has ? 'up' : 'lost'),
        () => 'unavailable',
      )
    const { ranks, attachable } = region.spec
    const [parts, pins] = await Promise.all([
      Promise.all(ranks.map(async (rank) => ({ rank, state: await stateOn(rank) }))),
      attachable && this.attachments.list(ranks, region.id),
    ])
    return { ...infoOf(region), parts, pins }
  }

  /** A ticket for this rank's part. */
  async attach(name: string): Promise<RegionTicket> {
    const { id } = this.getWithRank(name, this.cluster.rank)
    const part = this.partOf(id)
    const { memory: segment, generation } = part
    if (!(segment instanceof Segment)) {
      const detail = `the region ${name} is not attachable; drop it and create it with "attachable": true`
      throw new HcomdError('UNSUPPORTED', detail)
    }
    part.pin()
    const subject = { kind: 'region', name, id } as const
    return {
      ...(await this.attachments.offer({ segment, subject, unpin: () => void part.unpin() })),
      generation,
    }
  }

  /** Gives the ranks whose parts were lost and are now zeros. Without `rank`, it leaves out those that are down. */
  async reset(name: string, rank?: number): Promise<number[]> {
    const { id, spec } = rank === undefined ? this.get(name) : this.getWithRank(name, rank)
    if (spec.imported) {
      const detail = `the region ${name} is in workers' memory, which a rank cannot replace; each worker repeats its PUT`
      throw new HcomdError('UNSUPPORTED', detail)
    }
    const asked = rank === undefined ? this.#inReach(spec.ranks) : [rank]
    const failures: unknown[] = []
    const wasLost = await Promise.all(
      asked.map((each) => this.#resetPart(each, id).catch((error: unknown) => void failures.push(error))),
    )
    const ranks = asked.filter((_, at) => wasLost[at])
    if (failures.length === 0) return ranks
    const failure = combineFailures(failures)
    throw ranks.length > 0 ? failure.with({ outcome: 'partial' }) : failure
  }

  list(): RegionInfo[] {
    return this.#regions.list().map(infoOf)
  }

  /** Workers free their memory when this resolves, so no rank may be using it by then. */
  async drop(name: string): Promise<void> {
    const region = this.#regions.find(name)
    if (region?.spec.imported) {
      const options = { timeoutMs: limits.busyMs + STATE_TIMEOUT_MS }
      await onAll(this.#inReach(region.spec.ranks), (rank) => this.#giveBack(rank, region.id, options))
    }
    return this.#regions.drop(name)
  }

  /** This rank must be one of the region's. Whoever comes back to a part names the `generation` that it had. */
  partOf(id: string, generation?: string): RegionPart {
    const part = this.#regions.partOf(id)?.part
    if (part && (generation ?? part.generation) === part.generation) return part
    const { rank } = this.cluster
    const region = this.#regions.withId(id)
    if (!region) throw dropped()
    const { name, spec } = region
    if (spec.imported) {
      const detail = `rank ${rank} has not got its worker's memory for the region ${name}; the worker sends it PUT /v1/regions/${name} with its key`
      throw new HcomdError('DATA_LOST', detail, { ranks: [rank] })
    }
    const remedy = part
      ? 'it was reset while this request was using it'
      : `POST /v1/regions/${name}/ranks/${rank}/reset gives it back as zeros`
    const detail = `rank ${rank} restarted and lost its part of the region ${name}; ${remedy}`
    throw new HcomdError('DATA_LOST', detail, { ranks: [rank] })
  }

  /** This rank's part, for a client that may name the `generation` which it has mapped. */
  mappedPart({ id, name }: Region, generation: string | undefined): RegionPart {
    const part = this.partOf(id)
    if (generation === undefined || generation === part.generation) return part
    const { rank } = this.cluster
    const cause = 'the rank has restarted or the region was made anew since; attach it again'
    const detail = `the part of the region ${name} on rank ${rank} is not the one that was mapped: ${cause}`
    throw new HcomdError('DATA_LOST', detail, { ranks: [rank] })
  }

  /** For a write that does not go through `write`: gives the memory once no job is writing those bytes. */
  async writablePart(id: string, offset: number, bytes: number): Promise<Block | DeviceMemory> {
    const part = this.partOf(id)
    await part.awaitWriters(offset, bytes)
    return part.memory
  }

  /** One message; streams.ts cuts larger ranges. */
  async write(region: Region, rank: number, offset: number, bytes: Uint8Array): Promise<void> {
    requireRange(region, offset, bytes.byteLength)
    await this.pieces.write(rank, { id: region.id, offset }, bytes)
  }

  /** The key is tried first, so that a bad one makes no region and takes no part away. */
  async #import(
    name: string,
    spec: RegionSpec,
    key: string,
    offset: number,
  ): Promise<{ region: RegionPut; created: boolean }> {
    const { rank } = this.cluster
    if (spec.location !== 'device') throw invalid('key needs "location": "device"')
    if (!spec.ranks.includes(rank))
      throw invalid(`a key goes to the rank whose part it is, and ranks leaves out rank ${rank}`)
    const given = await openImport(this.#requireDevice(), key, offset, spec.bytes)
    const { entry, created, berth } = await this.#berthFor(name, spec).catch(async (error: unknown) => {
      await given.memory.release()
      throw error
    })
    const { generation } = await berth.take(given)
    return { region: { ...infoOf(entry), generation }, created }
  }

  async #berthFor(
    name: string,
    spec: RegionSpec,
  ): Promise<{ entry: Region; created: boolean; berth: Berth }> {
    const { entry, created } = await this.#regions.put(name, spec)
    await this.#regions.recreatePart(entry)
    const berth = this.#regions.partOf(entry.id)
    if (!berth) throw dropped()
    return { entry, created, berth }
  }

  #inReach(ranks: readonly number[]): number[] {
    return ranks.filter((rank) => rank === this.cluster.rank || this.cluster.stateOf(rank) === 'up')
  }

  async #allocate({ location, bytes, attachable }: RegionSpec): Promise<Block | DeviceMemory> {
    if (location === 'device') return this.#requireDevice().allocate(bytes)
    if (!attachable) return Block.allocate(this.cluster.runtime, bytes)
    const segment = await Segment.create(this.cluster.runtime, bytes)
    await segment.seal('size')
    return segment
  }

  #requireDevice(): Device {
    if (this.device) return this.device
    throw new HcomdError('UNSUPPORTED', 'device regions need the hccl engine; this cluster runs on host')
  }
}
