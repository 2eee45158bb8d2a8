// The images that this rank has in memory. It lets go of each as soon as the ledger no longer names it.
import type { Caller } from '../../base/caller.js'
import type { Cluster } from '../../base/cluster/cluster.js'
import type { EventLog } from '../../base/events/event-log.js'
import { HcomdError } from '../../contract/errors.js'
import type { Image } from './image.js'
import { dropped, type Ledger, type WeightsSpec } from './ledger.js'

interface Holding {
  name: string
  images: Map<string, Image>
  /** The newest kept version whose image is here. */
  version: number | null
}

export class Holdings {
  /** By the weights' id. */
  readonly #held = new Map<string, Holding>()
  readonly #waiters = new Set<() => void>()
  #freeing: Promise<unknown> = Promise.resolve()

  constructor(
    private readonly cluster: Cluster,
    private readonly ledger: Ledger,
    private readonly events: EventLog,
  ) {
    ledger.entries.onChange(() => {
      for (const id of this.#held.keys()) this.#review(id)
      this.wake()
    })
  }

  find(id: string, image: string): Image | undefined {
    return this.#held.get(id)?.images.get(image)
  }

  imagesOf(id: string): string[] {
    return [...(this.#held.get(id)?.images.keys() ?? [])]
  }

  /** By the weights' id. */
  versions(): Record<string, number | null> {
    return Object.fromEntries([...this.#held].map(([id, { version }]) => [id, version]))
  }

  versionOf(id: string): number | null {
    return this.#held.get(id)?.version ?? null
  }

  /** A rank that is not one of the weights' holds an image only while it publishes it. */
  wants(id: string, image: string): boolean {
    const spec = this.ledger.entries.withId(id)?.spec
    return (
      spec !== undefined && [...spec.pending, ...this.#keptHere(spec)].some((each) => each.image === image)
    )
  }

  /** Throws if the version has been abandoned or pushed out, or the weights dropped. */
  requireWanted(id: string, image: string): void {
    if (this.wants(id, image)) return
    if (!this.ledger.entries.withId(id)) throw dropped()
    throw new HcomdError('CONFLICT', 'the version was given up while it was on its way')
  }

  /** The same, for a peer's word, which may have overtaken rank 0's. */
  async learnOf(id: string, image: string): Promise<void> {
    if (!this.wants(id, image)) await this.ledger.entries.catchUp()
    this.requireWanted(id, image)
  }

  /** Takes over the caller's pin, also when it throws. */
  async add(id: string, name: string, image: Image): Promise<void> {
    if (this.find(id, name) || !this.wants(id, name)) {
      await image.unpin()
      return this.requireWanted(id, name)
    }
    if (!this.#held.has(id))
      this.#held.set(id, { name: this.ledger.withId(id).name, images: new Map(), version: null })
    this.#held.get(id)!.images.set(name, image)
    this.#review(id)
    this.wake()
  }

  /** Once the memory of all that it has let go of is free. */
  async freed(): Promise<void> {
    await this.#freeing
  }

  /** Resolves when the ledger or the holdings have changed, after `ms`, or when the caller has left. */
  nextChange(ms: number, caller: Caller): Promise<void> {
    let wake!: () => void
    const changed = new Promise<void>((resolve) => (wake = resolve))
    const timer = setTimeout(wake, ms)
    this.#waiters.add(wake)
    return caller.whileWaiting(changed, wake).finally(() => {
      clearTimeout(timer)
      this.#waiters.delete(wake)
    })
  }

  wake(): void {
    for (const wake of this.#waiters) wake()
  }

  #keptHere({ ranks, versions }: WeightsSpec): WeightsSpec['versions'] {
    return ranks.includes(this.cluster.rank) ? versions : []
  }

  #review(id: string): void {
    const holding = this.#held.get(id)!
    const { name, images } = holding
    for (const [imageName, image] of images) {
      if (this.wants(id, imageName)) continue
      images.delete(imageName)
      this.#freeing = Promise.all([this.#freeing, image.unpin()]).then(() => {})
    }
    if (images.size === 0) this.#held.delete(id)
    const spec = this.ledger.entries.withId(id)?.spec
    const version = (spec && this.#keptHere(spec).findLast(({ image }) => images.has(image))?.version) ?? null
    if (version === holding.version) return
    holding.version = version
    this.events.announce({ type: 'weights', name, rank: this.cluster.rank, version })
  }
}
