// This rank's copy of the catalog: it takes any newer one that a peer has, and keeps its parts in step.
import { EventEmitter } from 'node:events'
import type { BaseLogger } from 'pino'
import type { Cluster, Method } from '../cluster/cluster.js'
import { HcomdError, StartError, unavailable } from '../../contract/errors.js'
import { endRank } from '../invariant.js'
import type { Parts } from './parts.js'
import { Serial } from '../serial.js'
import { EMPTY_SNAPSHOT, type Entry, type Snapshot, type SnapshotStore } from './snapshot.js'

interface Offer {
  snapshot: Snapshot
  joined: boolean
  /** A starting rank may serve by this catalog. */
  vouched: boolean
  storedVersion: number
}

export interface Preparation {
  entry: Entry
  version: number
}

/** More commits than an absent rank can be ahead by. */
const VERSION_LEAP = 2 ** 32

export class CatalogCopy extends EventEmitter<{ change: [] }> {
  readonly kinds = new Map<string, Parts>()
  snapshot: Snapshot
  /** The version that each rank is known to have on disk. */
  readonly storedVersions: number[]
  #byName = new Map<string, Map<string, Entry>>()
  /** Parts made for an entry that the keeper has not yet committed, with the version that it had. */
  readonly #prepared = new Map<string, Preparation>()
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
    this.storedVersions = cluster.ranks.map((rank) => (rank === cluster.rank ? this.snapshot.version : 0))
    this.#exchange = cluster.method('catalog.exchange', async (offer: Offer, from) => {
      // The caller sees a mismatch for itself in the reply.
      if (this.#sameCluster(offer, from)) await this.#consider(offer, from)
      return this.#offer(from)
    })
    cluster.membership.catchUps.push((rank) => this.exchangeWith(rank))
  }

  /** Of the data folder. */
  get path(): string {
    return this.store.path
  }

  named(kind: string): ReadonlyMap<string, Entry> | undefined {
    return this.#byName.get(kind)
  }

  /** Reads what is stored and changes no file. */
  restore(): Promise<void> {
    return this.#queue.run(async () => {
      for (const entry of this.snapshot.entries) await this.kinds.get(entry.kind)?.restore(entry)
      this.#publish(this.snapshot)
      this.cluster.readiness.note('restored')
    })
  }

  async exchangeWith(rank: number): Promise<void> {
    const offer = await this.#exchange(rank, this.#offer(rank), { whileStarting: true })
    if (!this.#sameCluster(offer, rank)) throw new HcomdError('CONFLICT', 'it belongs to another cluster')
    await this.#consider(offer, rank)
  }

  /** Gives the ranks that answered. One that is out of reach catches up when it is next met. */
  async exchangeWithAll(): Promise<Set<number>> {
    const answered = new Set<number>()
    const { others } = this.cluster.membership
    await Promise.allSettled(others.map(({ rank }) => this.exchangeWith(rank).then(() => answered.add(rank))))
    return answered
  }

  /** Throws if rank 0 may have changed the entry, and answered, without this rank's hearing of it. */
  requireSure(kind: string, by: 'id' | 'name', value: string): void {
    const changing = this.snapshot.changing?.find((entry) => entry.kind === kind && entry[by] === value)
    if (!changing || this.cluster.rank === 0) return
    const { session } = this.cluster.membership.peers[0]!
    if (session?.caughtUp && session.pulse.peerStillCountsOnUs) return
    throw unavailable([0], `out of reach, and was changing the ${kind} ${changing.name}`)
  }

  /** Waits for the catalogs that have been offered so far to take effect. Later ones wait for `work`. */
  idle<T>(work?: () => Promise<T>): Promise<T> {
    return this.#queue.run(() => work?.() as Promise<T>)
  }

  async prepare(preparation: Preparation): Promise<void> {
    const { entry } = preparation
    await this.idle()
    if (!this.snapshot.entries.some(({ id }) => id === entry.id)) this.#prepared.set(entry.id, preparation)
    await this.kinds.get(entry.kind)!.create(entry)
  }

  next(change: Partial<Snapshot>): Snapshot {
    const {
      clusterId,
      seed,
      keeper,
      entries,
      tombstones,
      swaps,
      version,
      nextVersion = version + 1,
    } = this.snapshot
    return { clusterId, seed, keeper, entries, tombstones, swaps, ...change, version: nextVersion }
  }

  /** Rank 0 only, without etcd. Makes the next version, and changes nothing unless that is on disk. */
  commit(change: Partial<Snapshot>): Promise<void> {
    return this.#queue.run(async () => {
      const snapshot = this.next(change)
      await this.#save(snapshot)
      await this.#apply(snapshot)
    })
  }

  /** For a catalog that has been committed elsewhere. An older one is passed over. */
  async take(snapshot: Snapshot): Promise<void> {
    try {
      await this.#queue.run(() => (this.#isNewer(snapshot) ? this.#adopt(snapshot) : undefined))
    } catch (error) {
      if (error instanceof StartError) this.cluster.membership.emit('fatal', error)
      throw error
    }
  }

  /** Undoes `prepare` for entries that were not committed by the keeper's `version`. A later keeper's are left. */
  abandonPrepared(version: number): Promise<void> {
    return this.#queue.run(async () => {
      if (this.snapshot.version >= version) await this.#erasePrepared(version)
    })
  }

  /** Also finishes what a crash interrupted. */
  eraseDropped(): Promise<void> {
    return this.#queue.run(() => this.#eraseDropped())
  }

  /** A rank that has rank 0 in reach leaves the vouching to it, so that rank 0 knows who may be serving. */
  #offer(to: number): Offer {
    const { rank, readiness, membership } = this.cluster
    const joined = readiness.hasJoined
    const vouched = joined && (to === 0 || membership.peers[0]!.session === undefined)
    return { snapshot: this.snapshot, joined, vouched, storedVersion: this.storedVersions[rank]! }
  }

  /** Of two ranks that disagree, the one that has not joined yet stops; if neither has, rank 0 is right. */
  #sameCluster({ snapshot: { clusterId }, joined }: Offer, from: number): boolean {
    const own = this.snapshot.clusterId
    if (own === null || clusterId === null || own === clusterId) return true
    if (!this.cluster.readiness.hasJoined && (joined || from === 0)) {
      const message =
        `${this.store.path} belongs to cluster ${own}, but rank ${from} is in cluster ${clusterId}. ` +
        "Point --data-dir at this cluster's folder, or move this one away to start the rank empty."
      this.cluster.membership.emit('fatal', new StartError(message))
    }
    return false
  }

  async #consider(offer: Offer, from: number): Promise<void> {
    this.storedVersions[from] = offer.storedVersion
    const { session } = this.cluster.membership.peers[from]!
    const considered = this.take(offer.snapshot).then(() => {
      if (session && offer.vouched) session.vouched = true
    })
    considered.catch(() => {})
    // Restoring may take minutes, and this rank answers no client until it has caught up.
    if (this.cluster.readiness.stage !== 'restoring') await considered
  }

  /** At an equal version two catalogs differ only if rank 0's disk went back, and it has counted anew. */
  #isNewer({ version, entries, seed }: Snapshot): boolean {
    const own = this.snapshot
    if (version !== own.version || this.cluster.rank !== 0 || seed) return version > own.version
    return JSON.stringify(entries) !== JSON.stringify(own.entries)
  }

  async #adopt(offered: Snapshot): Promise<void> {
    // A rank 0 that has to learn its catalog must not reuse a version that only an absent rank has.
    const leap = this.cluster.rank === 0 && !offered.seed && { nextVersion: offered.version + VERSION_LEAP }
    const snapshot = { ...offered, ...leap }
    // A full disk must not stop a drop. After a restart this rank serves only by a catalog that is vouched for.
    await this.#save(snapshot).catch((err: unknown) => this.log.error({ err }, 'the catalog was not stored'))
    await this.#apply(snapshot)
  }

  /** Throws only refusals, which change nothing. After any other failure, nobody knows which catalog the disk holds. */
  async #save(snapshot: Snapshot): Promise<void> {
    await this.store.saveCatalog(snapshot).catch((error: unknown) => {
      if (error instanceof HcomdError && ['DISK_FULL', 'BUSY'].includes(error.code)) throw error
      endRank(`the catalog could not be stored in ${this.store.path}`, error)
    })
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
    // An entry is in the next version or in none, and its keeper may be gone.
    await this.#erasePrepared(next.version - 1)
  }

  async #erasePrepared(upToVersion: number): Promise<void> {
    for (const { entry, version } of this.#prepared.values()) {
      if (version > upToVersion) continue
      this.#prepared.delete(entry.id)
      await this.kinds.get(entry.kind)!.erase(entry.id)
    }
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
    for (const entry of snapshot.entries) {
      this.#byName.get(entry.kind)?.set(entry.name, entry)
      this.kinds.get(entry.kind)?.update(entry)
    }
    this.emit('change')
  }
}
