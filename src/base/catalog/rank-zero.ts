// Without etcd: rank 0 keeps the catalog, and its disk is the truth.
import { setTimeout as sleep } from 'node:timers/promises'
import type { BaseLogger } from 'pino'
import { StartError, unavailable } from '../../contract/errors.js'
import type { Cluster } from '../cluster/cluster.js'
import type { Authority } from './authority.js'
import type { CatalogCopy } from './copy.js'
import { Fence } from './fence.js'
import { type Entry, type Snapshot, newId } from './snapshot.js'

const JOIN_POLL_MS = 20
const WAITING_NOTICE_MS = 5000

export class RankZero implements Authority {
  readonly keeper = 0
  readonly #fence: Fence
  readonly #startedWithCatalog: boolean

  constructor(
    private readonly cluster: Cluster,
    private readonly copy: CatalogCopy,
    private readonly log: BaseLogger,
  ) {
    if (copy.snapshot.seed !== undefined)
      throw new StartError(
        `${copy.path} belongs to a cluster that uses etcd, which alone knows whether its rows are current; pass --etcd. ` +
          'To do without etcd, run hcomd backup, and hcomd restore into a new cluster.',
      )
    this.#fence = new Fence(cluster, copy)
    this.#startedWithCatalog = copy.snapshot.clusterId !== null
    // Rank 0 may have died while it was telling the others of a change, and the vouching is now theirs.
    cluster.membership.on('parted', ({ rank }) => {
      if (rank === 0) queueMicrotask(() => void copy.exchangeWithAll())
    })
  }

  async join(): Promise<void> {
    const notice = setTimeout(() => this.log.warn(this.#waitingFor()), WAITING_NOTICE_MS)
    while (!this.cluster.membership.settled || !this.#mayJoin()) await sleep(JOIN_POLL_MS)
    clearTimeout(notice)
    await this.copy.idle()
    if (this.copy.snapshot.clusterId === null) await this.copy.commit({ clusterId: newId() })
  }

  /** It may have died in the middle of a change. */
  async start(): Promise<void> {
    if (this.cluster.rank === 0) await this.#fence.lift()
  }

  whenCurrent(): undefined {}

  get mayLag(): boolean {
    return this.copy.snapshot.changing !== undefined
  }

  async catchUp(): Promise<void> {
    await this.copy.exchangeWithAll()
  }

  async reachKeeper<T>(call: (keeper: number) => Promise<T>): Promise<T> {
    if (this.cluster.rank !== 0 && this.cluster.stateOf(0) !== 'up')
      throw unavailable([0]).with({ outcome: 'none' })
    return call(0)
  }

  async confirmKeeper(): Promise<void> {}

  async commit(change: Partial<Snapshot>): Promise<void> {
    await this.copy.commit(change)
    await this.copy.exchangeWithAll()
  }

  commitFenced(entries: Entry[], holders: readonly number[], change: () => Partial<Snapshot>): Promise<void> {
    return this.#fence.commit(entries, holders, change)
  }

  async fenced(): Promise<void> {}

  /** A rank 0 with an empty disk cannot tell a new cluster from one whose catalog an absent rank holds. */
  #mayJoin(): boolean {
    const { others } = this.cluster.membership
    if (others.some(({ session }) => session?.vouched)) return true
    if (this.cluster.rank !== 0) return false
    return this.#startedWithCatalog || others.every(({ session }) => session?.caughtUp)
  }

  #waitingFor(): string {
    return this.cluster.rank === 0
      ? 'rank 0 has no stored catalog, and waits to meet every rank before it serves'
      : 'waiting to learn the current catalog from rank 0 or, while that is down, from a rank that is up'
  }
}
