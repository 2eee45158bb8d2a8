// With etcd: it has the catalog, which names its keeper. A rank that needs an absent keeper takes its place.
//
// A rank admits requests only for a while after etcd, or most ranks, have shown it that its copy is current. So once
// half of the ranks have a change, those that are out of reach can be waited out.
import { setTimeout as sleep } from 'node:timers/promises'
import type { BaseLogger } from 'pino'
import { HcomdError, StartError, unavailable } from '../../contract/errors.js'
import type { Cluster, Method } from '../cluster/cluster.js'
import { type Etcd, EtcdRefusal } from '../etcd/etcd.js'
import type { Authority } from './authority.js'
import type { CatalogCopy } from './copy.js'
import { EtcdCatalog } from './etcd-catalog.js'
import { type Entry, type Snapshot, newId } from './snapshot.js'

const CURRENT_MS = 1800
/** With a margin for drift. */
const WAIT_OUT_MS = 2000
const REFRESH_MS = 400
/** Before the peers are asked too. */
const ETCD_PATIENCE_MS = 200
const JOIN_POLL_MS = 50
const NOTICE_MS = 5000
const KEEPER_TRIES = 3

export class EtcdAuthority implements Authority {
  readonly mayLag = true
  readonly #stored: EtcdCatalog
  readonly #versionOf: Method<null, number>
  readonly #awaitsSeed: Method<null, boolean>
  #foundEmpty = false
  /** By both clocks, as the steady one stands while a machine is suspended. */
  #confirmedAt = { steady: -Infinity, wall: 0 }
  #refreshing: Promise<void> | undefined
  #fencedAt = 0

  constructor(
    private readonly cluster: Cluster,
    private readonly copy: CatalogCopy,
    private readonly etcd: Etcd,
    private readonly log: BaseLogger,
  ) {
    this.#stored = new EtcdCatalog(etcd, copy)
    this.#versionOf = cluster.method('catalog.version', () => copy.snapshot.version)
    this.#awaitsSeed = cluster.method('catalog.awaitsSeed', () => this.#foundEmpty)
  }

  get keeper(): number {
    return this.copy.snapshot.keeper ?? 0
  }

  async join(): Promise<void> {
    const notice = setInterval(() => this.log.warn(this.#waitingFor()), NOTICE_MS)
    while (!this.cluster.membership.settled) await sleep(JOIN_POLL_MS)
    for (; ; await sleep(JOIN_POLL_MS)) {
      try {
        this.#foundEmpty = !(await this.#stored.find())
        if (!this.#foundEmpty) return clearInterval(notice)
        if (this.cluster.rank === 0) await this.#seed()
      } catch (error) {
        if (!(error instanceof HcomdError) || error.code !== 'RANK_UNAVAILABLE') throw error
        if (error.cause instanceof EtcdRefusal)
          throw new StartError(`${error.message}; check --etcd and its certificates and login`)
      }
    }
  }

  async start(): Promise<void> {
    let trouble: string | undefined
    const keepCurrent = async () => {
      await this.#refresh().catch(() => {})
      if (this.etcd.trouble && !trouble)
        this.log.warn(
          { reason: this.etcd.trouble },
          'etcd cannot be used; until it can, there is no failover and no change to the catalog',
        )
      if (trouble && !this.etcd.trouble) this.log.info('etcd can be used again')
      trouble = this.etcd.trouble
      setTimeout(() => void keepCurrent(), REFRESH_MS).unref()
    }
    await keepCurrent()
  }

  whenCurrent(): Promise<void> | undefined {
    const { steady, wall } = this.#confirmedAt
    if (performance.now() - steady < CURRENT_MS && Date.now() - wall < CURRENT_MS) return undefined
    return this.#refresh().then(() => this.whenCurrent())
  }

  async catchUp(): Promise<void> {
    const [steady, wall] = [performance.now(), Date.now()]
    const fromEtcd = this.#stored.refresh()
    const fromPeers = sleep(this.etcd.trouble ? 0 : ETCD_PATIENCE_MS).then(
      async () => this.#confirmedAt.steady >= steady || this.#askMostRanks(),
    )
    await Promise.any([fromEtcd, fromPeers]).catch(() => {
      throw unavailable([this.cluster.rank], 'cut off from etcd and from most ranks')
    })
    if (steady > this.#confirmedAt.steady) this.#confirmedAt = { steady, wall }
  }

  async reachKeeper<T>(call: (keeper: number) => Promise<T>): Promise<T> {
    for (let tries = 1; ; tries++) {
      try {
        if (this.#isKeeperAbsent) await this.#takeOver()
        return await call(this.keeper)
      } catch (error) {
        const { code, facts } = HcomdError.from(error)
        if (
          code !== 'RANK_UNAVAILABLE' ||
          facts.outcome !== 'none' ||
          this.etcd.trouble ||
          tries === KEEPER_TRIES
        )
          throw error
        await this.catchUp().catch(() => {})
      }
    }
  }

  async confirmKeeper(): Promise<void> {
    await this.catchUp()
    if (this.keeper !== this.cluster.rank) throw this.#deposed()
  }

  async commit(change: Partial<Snapshot>): Promise<void> {
    if (this.keeper !== this.cluster.rank) throw this.#deposed()
    await this.#store(change)
    await this.copy.exchangeWithAll()
  }

  async commitFenced(_: Entry[], __: readonly number[], change: () => Partial<Snapshot>): Promise<void> {
    if (this.keeper !== this.cluster.rank) throw this.#deposed()
    await this.#storeFenced(change())
  }

  async fenced(): Promise<void> {
    const leftMs = this.#fencedAt - performance.now()
    if (leftMs > 0) await sleep(leftMs)
  }

  #refresh(): Promise<void> {
    return (this.#refreshing ??= this.catchUp().finally(() => (this.#refreshing = undefined)))
  }

  #askMostRanks(): Promise<void> {
    const { copy, cluster } = this
    const ask = async (rank: number) => {
      if ((await this.#versionOf(rank, null, { timeoutMs: CURRENT_MS })) > copy.snapshot.version)
        await copy.exchangeWith(rank)
    }
    return new Promise((resolve, reject) => {
      let answered = 0
      const count = () => void (2 * ++answered > cluster.worldSize && resolve())
      void Promise.allSettled(cluster.ranks.map((rank) => ask(rank).then(count))).then(() =>
        reject(new Error('too few')),
      )
    })
  }

  get #isKeeperAbsent(): boolean {
    return this.keeper !== this.cluster.rank && this.cluster.stateOf(this.keeper) !== 'up'
  }

  async #takeOver(): Promise<void> {
    // A rank that is cut off loses its peers one by one, and must not depose the keeper of those that go on.
    const answered = await this.copy.exchangeWithAll()
    if (!this.#isKeeperAbsent) return
    this.#requireHalf((rank) => answered.has(rank), 'none')
    // Fenced, as the last keeper may have answered nobody yet of its last change.
    await this.#storeFenced({ keeper: this.cluster.rank }).catch((error: unknown) => {
      throw HcomdError.from(error).with({ outcome: 'none' })
    })
    this.log.info('this rank keeps the catalog now')
  }

  #deposed(): HcomdError {
    return unavailable([this.cluster.rank], 'no longer the keeper of the catalog')
  }

  async #store(change: Partial<Snapshot>): Promise<void> {
    if (!(await this.#stored.store(this.copy.next(change), this.copy.snapshot.version))) throw this.#deposed()
  }

  async #storeFenced(change: Partial<Snapshot>): Promise<void> {
    this.#requireHalf((rank) => this.cluster.stateOf(rank) === 'up', 'none')
    await this.#store(change)
    const told = await this.copy.exchangeWithAll()
    if (this.#requireHalf((rank) => told.has(rank), 'unknown').length > 0)
      this.#fencedAt = performance.now() + WAIT_OUT_MS
  }

  /** Gives the ranks that are missing. */
  #requireHalf(has: (rank: number) => boolean, outcome: 'none' | 'unknown'): number[] {
    const { ranks, rank: self } = this.cluster
    const missing = ranks.filter((rank) => rank !== self && !has(rank))
    if (2 * missing.length > ranks.length)
      throw unavailable(missing, 'out of reach, which is most ranks').with({ outcome })
    return missing
  }

  /** Only once no rank serves by an earlier etcd, and this one has the latest of their catalogs. */
  async #seed(): Promise<void> {
    const { cluster, copy } = this
    const waiting = await Promise.all(
      cluster.ranks.map((rank) => this.#awaitsSeed(rank, null, { whileStarting: true })),
    )
    if (waiting.includes(false) || (await copy.exchangeWithAll()).size < cluster.worldSize - 1) return
    await copy.idle()
    const clusterId = copy.snapshot.clusterId ?? newId()
    if (await this.#stored.store(copy.next({ clusterId, seed: newId(), keeper: 0 })))
      this.log.info('seeded etcd')
  }

  #waitingFor(): string {
    if (this.etcd.trouble) return `waiting for etcd (${this.etcd.trouble})`
    return 'etcd has nothing of this cluster, and is seeded once every rank waits for that. Start them all, and restart any that still run'
  }
}
