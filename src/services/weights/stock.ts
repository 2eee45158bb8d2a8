// What the ranks tell each other of the images that they have.
import type { Cluster, Method } from '../../base/cluster/cluster.js'
import { HcomdError, unavailable } from '../../contract/errors.js'
import type { Metadata } from '../../contract/safetensors.js'
import type { Holdings } from './holdings.js'
import type { ImageFiles } from './image-files.js'
import type { Ledger, Version, WeightsEntry } from './ledger.js'

/** A rank that takes longer is counted as down. */
const ANSWER_TIMEOUT_MS = 2000

export interface Inventory {
  rank: number
  version: number | null
  inMemory: string[]
  onDisk: string[]
  /** The image that it is catching up on. */
  fetching?: string
}

export class Stock {
  /** By the weights' id, what this rank is catching up on. */
  readonly fetching = new Map<string, string>()
  readonly inventoryOf: Method<string, Inventory>
  readonly #versionsOn: Method<null, Record<string, number | null>>
  readonly #metadataOn: Method<{ id: string; image: string }, Metadata | undefined>

  constructor(
    private readonly cluster: Cluster,
    ledger: Ledger,
    holdings: Holdings,
    files: ImageFiles,
  ) {
    this.inventoryOf = cluster.method('weights.inventory', (id: string) => {
      const spec = ledger.entries.withId(id)?.spec
      const stored = spec?.durable ? spec.versions.map(({ image }) => image) : []
      return {
        rank: cluster.rank,
        version: holdings.versionOf(id),
        inMemory: holdings.imagesOf(id),
        onDisk: stored.filter((image) => files.mayHave(id, image)),
        fetching: this.fetching.get(id),
      }
    })
    this.#versionsOn = cluster.method('weights.versions', () => holdings.versions())
    this.#metadataOn = cluster.method('weights.metadata', ({ id, image }) =>
      holdings.find(id, image)?.metadata(),
    )
  }

  /** Of the weights' ranks that answer. */
  async survey({ id, spec }: WeightsEntry): Promise<Inventory[]> {
    const ask = (rank: number) => this.inventoryOf(rank, id, { timeoutMs: ANSWER_TIMEOUT_MS }).catch(() => [])
    return (await Promise.all(spec.ranks.map(ask))).flat()
  }

  /** By rank, and then by the weights' id. */
  versions(): Promise<Record<string, number | null>[]> {
    const ask = (rank: number) =>
      this.#versionsOn(rank, null, { timeoutMs: ANSWER_TIMEOUT_MS }).catch(() => ({}))
    return Promise.all(this.cluster.ranks.map(ask))
  }

  /** Undefined if no rank in `inventories` has the image. */
  async metadataOf(id: string, image: string, inventories: Inventory[]): Promise<Metadata | undefined> {
    const holders = inventories.filter(({ inMemory }) => inMemory.includes(image)).map(({ rank }) => rank)
    const rank = holders.includes(this.cluster.rank) ? this.cluster.rank : holders[0]
    if (rank === undefined) return undefined
    return this.#metadataOn(rank, { id, image }, { timeoutMs: ANSWER_TIMEOUT_MS }).catch(() => undefined)
  }

  /** For a kept version that this rank lacks. It is lost only once every rank has said that it has none. */
  async whyMissing(
    entry: WeightsEntry,
    { version, image }: Pick<Version, 'version' | 'image'>,
    trouble?: string,
  ): Promise<HcomdError> {
    const inventories = await this.survey(entry)
    const subject = `version ${version} of the weights ${entry.name}`
    if (inventories.some(({ inMemory, onDisk }) => inMemory.includes(image) || onDisk.includes(image)))
      return unavailable([this.cluster.rank], `still fetching ${subject}${trouble ? ` (${trouble})` : ''}`)
    const silent = entry.spec.ranks.filter((rank) => !inventories.some((each) => each.rank === rank))
    if (silent.length > 0) return unavailable(silent, `not up, and no other rank has ${subject}`)
    const cause = entry.spec.durable
      ? 'its files are missing or damaged'
      : 'it was not durable, and they have restarted'
    return new HcomdError('DATA_LOST', `no rank has ${subject} any more: ${cause}; publish it again`)
  }
}
