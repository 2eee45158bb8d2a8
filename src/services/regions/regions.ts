// Named, registered memory of one size on each of its ranks. Only the owner touches a part.
import type { RegionDefinition, RegionInfo } from '../../../schemas/regions.js'
import type { Device, DeviceMemory } from '../../base/addon/device.js'
import { Block } from '../../base/addon/memory.js'
import type { Catalog, Collection, Entry } from '../../base/catalog/catalog.js'
import type { Cluster, DataMethod } from '../../base/cluster/cluster.js'
import { HcomdError, invalid } from '../../contract/errors.js'

export interface RegionSpec {
  bytes: number
  ranks: number[]
  location: 'host' | 'device'
}

export type Region = Entry<RegionSpec>

export interface RankPlace {
  rank: number
  region: string
  offset?: number
}

interface PartRange {
  id: string
  offset: number
  length?: number
}

export function requireRange({ name, spec }: Region, offset: number, length: number): void {
  if (offset <= spec.bytes && length <= spec.bytes - offset) return
  const detail = `${length} bytes at offset ${offset} do not fit in the region ${name}, which has ${spec.bytes}`
  throw new HcomdError('OUT_OF_RANGE', detail)
}

function infoOf({ name, id, spec }: Region): RegionInfo {
  return { name, id, ...spec }
}

export class Regions {
  readonly #regions: Collection<RegionSpec, Block | DeviceMemory>
  readonly #read: DataMethod<PartRange, null>
  readonly #write: DataMethod<PartRange, null>

  constructor(
    private readonly cluster: Cluster,
    catalog: Catalog,
    private readonly device?: Device,
  ) {
    this.#regions = catalog.define('region', {
      ranksOf: ({ ranks }) => ranks,
      create: ({ spec }): Promise<Block | DeviceMemory> =>
        spec.location === 'device'
          ? this.#requireDevice().allocate(spec.bytes)
          : Block.allocate(cluster.runtime, spec.bytes),
      release: (part) => part.release(),
      repairable: true,
    })
    this.#read = cluster.dataMethod('region.read', async ({ id, offset, length }) => ({
      result: null,
      payload: await this.localPart({ id }).read(offset, length!),
    }))
    this.#write = cluster.dataMethod('region.write', async ({ id, offset }, bytes) => {
      await this.localPart({ id }).write(offset, bytes)
      return { result: null }
    })
  }

  async put(name: string, definition: RegionDefinition): Promise<{ region: RegionInfo; created: boolean }> {
    const { bytes, ranks = this.cluster.ranks, location = 'host' } = definition
    const stranger = ranks.findIndex((rank) => rank >= this.cluster.worldSize)
    if (stranger >= 0) {
      throw invalid(
        `ranks[${stranger}] is ${ranks[stranger]}, but the ranks are 0 to ${this.cluster.worldSize - 1}`,
      )
    }
    if (location === 'device') this.#requireDevice()
    const spec = { bytes, ranks: ranks.toSorted((a, b) => a - b), location }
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

  describe(name: string): RegionInfo {
    return infoOf(this.get(name))
  }

  list(): RegionInfo[] {
    return this.#regions.list().map(infoOf)
  }

  drop(name: string): Promise<void> {
    return this.#regions.drop(name)
  }

  /** This rank must be one of the region's. */
  localPart({ id }: Pick<Region, 'id'>): Block | DeviceMemory {
    const part = this.#regions.partOf(id)
    if (part) return part
    const { rank } = this.cluster
    const name = this.#regions.withId(id)?.name
    if (name === undefined)
      throw new HcomdError('NOT_FOUND', 'the region was dropped while this request was using it')
    const detail = `rank ${rank} restarted and lost its part of the region ${name}; PUT the region again to zero that part`
    throw new HcomdError('DATA_LOST', detail, { ranks: [rank] })
  }

  /** One message; streams.ts cuts larger ranges. */
  async read(region: Region, rank: number, offset: number, length: number): Promise<Uint8Array> {
    requireRange(region, offset, length)
    return (await this.#read(rank, { id: region.id, offset, length })).payload
  }

  async write(region: Region, rank: number, offset: number, bytes: Uint8Array): Promise<void> {
    requireRange(region, offset, bytes.byteLength)
    await this.#write(rank, { id: region.id, offset }, bytes)
  }

  #requireDevice(): Device {
    if (this.device) return this.device
    throw new HcomdError('UNSUPPORTED', 'device regions need the hccl engine; this cluster runs on host')
  }
}
