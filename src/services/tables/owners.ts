// Takes work to the ranks that serve some shards. With replicas it waits through a failover, and goes on to the new primary.
import { setTimeout as sleep } from 'node:timers/promises'
import { onAll } from '../../base/cluster/all-ranks.js'
import type { Cluster } from '../../base/cluster/cluster.js'
import { timing } from '../../base/replication/protocol.js'
import { HcomdError, unavailable } from '../../contract/errors.js'
import { limits } from '../../contract/limits.js'
import { type ShardOf, byOwner } from './local-table.js'
import type { Replication } from './replicas/replication.js'

export interface Errand<Item, Result> {
  call: (rank: number, own: Item[]) => Promise<Result>
  /** Whether a call that may have had its effect can be made again. */
  mayRepeat: boolean
  onDone?: (own: Item[], result: Result) => void
  /** For each failure, also one that is then tried again. */
  onError?: (own: Item[], error: HcomdError) => void
  /** In place of throwing. */
  giveUp?: (rank: number, own: Item[], error: HcomdError) => void
}

interface UnderWay {
  rank: number
  own: readonly ShardOf[]
  abandon: (error: HcomdError) => void
}

const LONGEST_PAUSE_MS = 25
/** This rank may have missed the news by then. */
const REREAD_AFTER_MS = 250
/** A rank that is likely cut off sends its clients elsewhere sooner. */
const OUTNUMBERED_MS = 2 * timing.leaseMs + timing.deferMs

export class Owners {
  readonly #underWay = new Set<UnderWay>()

  constructor(
    private readonly cluster: Cluster,
    private readonly replication: Replication | undefined,
  ) {
    replication?.on('change', () => this.#abandonSilent())
  }

  /** Throws if waiting would not help some of them. */
  requireReachable(items: Iterable<ShardOf>): void {
    const groups = byOwner(items)
    this.cluster.requireUp(
      [...groups.keys()].filter((rank) => !groups.get(rank)!.every((item) => this.#mayRecover(item))),
    )
  }

  /** Each owner gets one call for all its items. It waits for them all, even when one fails. */
  async each<Item extends ShardOf, Result>(
    items: Iterable<Item>,
    errand: Errand<Item, Result>,
    since = performance.now(),
  ): Promise<void> {
    const groups = byOwner(items)
    await onAll([...groups.keys()], async (rank) => {
      const own = groups.get(rank)!
      try {
        const result = await this.once(rank, own, errand.call)
        errand.onDone?.(own, result)
      } catch (error) {
        await this.#recover(rank, own, errand, HcomdError.from(error), since)
      }
    })
  }

  /** For a read of one shard. */
  async one<Result>(item: ShardOf, call: (rank: number) => Promise<Result>): Promise<Result> {
    let result: Result | undefined
    await this.each([item], { call, mayRepeat: true, onDone: (_, done) => (result = done) })
    return result!
  }

  /** One try. It ends early if the rank has fallen silent and another has taken one of the shards. */
  once<Item extends ShardOf, Result>(
    rank: number,
    own: Item[],
    call: Errand<Item, Result>['call'],
  ): Promise<Result> {
    if (rank === this.cluster.rank) return call(rank, own)
    if (this.cluster.stateOf(rank) !== 'up')
      return Promise.reject(unavailable([rank]).with({ outcome: 'none' }))
    if (!this.replication) return call(rank, own)
    return new Promise((resolve, abandon) => {
      const underWay = { rank, own, abandon }
      this.#underWay.add(underWay)
      void call(rank, own)
        .then(resolve, abandon)
        .finally(() => this.#underWay.delete(underWay))
    })
  }

  #mayRecover({ table, shard }: ShardOf): boolean {
    const driver = table.drivers?.[shard]
    if (!driver || driver.closed) return false
    const ranks = driver.latest?.record.inSync.map(({ rank }) => rank) ?? driver.wanted
    return ranks.some((rank) => rank === this.cluster.rank || this.cluster.stateOf(rank) === 'up')
  }

  async #recover<Item extends ShardOf, Result>(
    rank: number,
    own: Item[],
    errand: Errand<Item, Result>,
    error: HcomdError,
    since: number,
  ): Promise<void> {
    errand.onError?.(own, error)
    const { code, facts } = error
    const waitedMs = performance.now() - since
    const mayWait =
      code === 'RANK_UNAVAILABLE' &&
      facts.ranks?.includes(rank) &&
      (errand.mayRepeat || facts.outcome === 'none') &&
      waitedMs < (this.replication?.isOutnumbered ? OUTNUMBERED_MS : limits.failoverMs)
    const hopeful = mayWait ? own.filter((item) => this.#mayRecover(item)) : []
    if (hopeful.length < own.length) {
      // The names may have other tables by now.
      const isDropped =
        own.some(({ table, shard }) => table.drivers?.[shard]!.closed) &&
        (errand.mayRepeat || facts.outcome === 'none')
      if (isDropped)
        throw new HcomdError('NOT_FOUND', 'the table was dropped while this request was using it')
      // An outcome is of one try, and only the caller knows that of them all.
      const final = error.with({ outcome: undefined })
      if (!errand.giveUp) throw final
      errand.giveUp(
        rank,
        own.filter((item) => !hopeful.includes(item)),
        final,
      )
    }
    if (hopeful.length === 0) return
    if (waitedMs > REREAD_AFTER_MS) this.replication!.rereadSoon()
    if (hopeful.some(({ table, shard }) => table.primaries[shard] === rank))
      await sleep(Math.min(1 + waitedMs / 8, LONGEST_PAUSE_MS))
    await this.each(hopeful, errand, since)
  }

  #abandonSilent(): void {
    for (const underWay of this.#underWay) {
      const { rank, own, abandon } = underWay
      if (own.every(({ table, shard }) => table.primaries[shard] === rank) || this.replication!.hears(rank))
        continue
      this.#underWay.delete(underWay)
      abandon(unavailable([rank], 'silent, and another has taken its place'))
    }
  }
}
