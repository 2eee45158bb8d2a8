// This rank's copy of the catalog: it takes any newer one that a peer has, and keeps its parts in step.
import { EventEmitter } from 'node:events'
import type { BaseLogger } from 'pino'
import type { Cluster, Method } from '../cluster/cluster.js'
import { HcomdError, StartError } from '../../contract/errors.js'
import type { Parts } from './parts.js'
import { Serial } from './serial.js'
import { EMPTY_SNAPSHOT, type Entry, type Snapshot, type SnapshotStore } from './snapshot.js'

interface Offer {
  snapshot: Snapshot
  /** The sender knows that nothing has been decided since. */
  current: boolean
  storedVersion: number
}

export class Replica extends EventEmitter<{ change: [] }> {
  readonly kinds = new Map<string, Parts>()
  /** Whether this rank started without a catalog. */
  readonly startedEmpty: boolean
  snapshot: Snapshot
  current = false
  /** Whether a peer whose copy is current has been met. */
  metCurrent = false
  /** The version that each rank is known to have on disk. */
  readonly storedVersions: number[]
  #restored = false
  #byName = new Map<string, Map<string, Entry>>()
  /** Parts made for an entry that rank 0 has not yet committed. */
  readonly #prepared = new Map<string, Entry>()
  readonly #erased = new Set<string>()
  readonly #queue = new Serial()
  readonly #exchange: Method<Offer, Offer>

  constructor(
    private readonly cluster: Cluster,
    private readonly store: SnapshotStore,
    private readonly log: BaseLogger,
  ) {
    super()
    this.snapshot = store.loadCatalog() ?? EMPTY_SNAPSHOT
    this.startedEmpty = this.snapshot.clusterId === null
    this.storedVersions = cluster.ranks.map((rank) => (rank === cluster.rank ? this.snapshot.version : 0))
    this.#exchange = cluster.method('catalog.exchange', async (offer: Offer, from) => {
      // The caller sees a mismatch for itself in the reply.
      if (this.#sameCluster(offer, from)) await this.#consider(offer, from)
      return this.#offer()
    })
    cluster.membership.catchUp = (rank) => this.exchangeWith(rank)
    // Rank 0 may have died while it was telling the others of a change.
    cluster.on('state', (rank, state) => rank === 0 && state === 'down' && void this.exchangeWithAll())
  }

  named(kind: string): ReadonlyMap<string, Entry> | undefined {
    return this.#byName.get(kind)
  }

  /** Reads what is stored and changes no file. */
  restore(): Promise<void> {
    return this.#queue.run(async () => {
      for (const entry of this.snapshot.entries) await this.kinds.get(entry.kind)?.restore(entry)
      this.#publish(this.snapshot)
      this.#restored = true
    })
  }

  async exchangeWith(rank: number): Promise<void> {
    const offer = await this.#exchange(rank, this.#offer(), { whileStarting: true })
    if (!this.#sameCluster(offer, rank)) throw new HcomdError('CONFLICT', 'it belongs to another cluster')
    await this.#consider(offer, rank)
  }

  /** A rank that is out of reach catches up when it is next met. */
  async exchangeWithAll(): Promise<void> {
    await Promise.allSettled(this.cluster.membership.others.map(({ rank }) => this.exchangeWith(rank)))
  }

  /** Waits for the catalogs that have been offered so far to take effect. */
  async idle(): Promise<void> {
    await this.#queue.run(() => {})
  }

  async prepare(entry: Entry): Promise<void> {
    await this.idle()
    if (!this.snapshot.entries.some(({ id }) => id === entry.id)) this.#prepared.set(entry.id, entry)
    await this.kinds.get(entry.kind)!.create(entry)
  }

  /** Rank 0 only. Nothing changes unless it is on disk. */
  commit(snapshot: Snapshot): Promise<void> {
    return this.#queue.run(async () => {
      await this.#save(snapshot)
      await this.#apply(snapshot)
    })
  }

  /** Undoes `prepare` for entries that were never committed. */
  abandonPrepared(): Promise<void> {
    return this.#queue.run(async () => {
      for (const { kind, id } of this.#prepared.values()) {
        this.#prepared.delete(id)
        await this.kinds.get(kind)!.erase(id)
      }
    })
  }

  /** Also finishes what a crash interrupted. */
  eraseDropped(): Promise<void> {
    return this.#queue.run(() => this.#eraseDropped())
  }

  #offer(): Offer {
    const storedVersion = this.storedVersions[this.cluster.rank]!
    return { snapshot: this.snapshot, current: this.current, storedVersion }
  }

  /** Of two ranks that disagree, the one that has not joined yet stops; if neither has, rank 0 is right. */
  #sameCluster({ snapshot: { clusterId }, current }: Offer, from: number): boolean {
    const own = this.snapshot.clusterId
    if (own === null || clusterId === null || own === clusterId) return true
    if (!this.current && (current || from === 0)) {
      const message =
        `${this.store.path} belongs to cluster ${own}, but rank ${from} is in cluster ${clusterId}. ` +
        "Point --data-dir at this cluster's folder, or move this one away to start the rank empty."
      this.cluster.membership.emit('fatal', new StartError(message))
    }
    return false
  }

  async #consider(offer: Offer, from: number): Promise<void> {
    this.storedVersions[from] = offer.storedVersion
    const considered = this.#queue.run(async () => {
      if (offer.snapshot.version > this.snapshot.version) await this.#adopt(offer.snapshot)
      this.metCurrent ||= offer.current
    })
    considered.catch((error: unknown) => {
      if (error instanceof StartError) this.cluster.membership.emit('fatal', error)
    })
    // Restoring may take minutes, and this rank answers no client until it has caught up.
    if (this.#restored) await considered
  }

  async #adopt(snapshot: Snapshot): Promise<void> {
    // Rank 0 has it on disk, and offers it again after a restart.
    await this.#save(snapshot).catch((err: unknown) => this.log.error({ err }, 'the catalog was not stored'))
    await this.#apply(snapshot)
  }

  async #save(snapshot: Snapshot): Promise<void> {
    await this.store.saveCatalog(snapshot)
    this.storedVersions[this.cluster.rank] = snapshot.version
  }

  async #apply(next: Snapshot): Promise<void> {
    const gone = new Map(this.snapshot.entries.map((entry) => [entry.id, entry]))
    for (const entry of next.entries) {
      if (gone.delete(entry.id) || this.#prepared.delete(entry.id)) continue
      await this.kinds.get(entry.kind)?.restore(entry)
    }
    this.#publish(next)
    for (const { kind, id } of gone.values()) await this.kinds.get(kind)?.release(id)
    await this.#eraseDropped()
  }

  async #eraseDropped(): Promise<void> {
    const dropped = this.snapshot.tombstones
    for (const { kind, id } of dropped) if (!this.#erased.has(id)) await this.kinds.get(kind)?.erase(id)
    this.#erased.clear()
    for (const { id } of dropped) this.#erased.add(id)
  }

  #publish(snapshot: Snapshot): void {
    this.snapshot = snapshot
    this.#byName = new Map([...this.kinds.keys()].map((kind) => [kind, new Map<string, Entry>()]))
    for (const entry of snapshot.entries) this.#byName.get(entry.kind)?.set(entry.name, entry)
    this.emit('change')
  }
}
