// Rank 0's way to rename, swap, patch or drop, so that once it answers no rank serves the entries as they were.
//
// It first publishes which entries are `changing`. A rank that knows that serves them only while it hears from
// rank 0. So a rank that is lost before this step refuses the change, and one lost after it is waited out.
import { setTimeout as sleep } from 'node:timers/promises'
import type { Cluster } from '../cluster/cluster.js'
import { Departures } from '../cluster/departures.js'
import { HcomdError } from '../../contract/errors.js'
import type { CatalogCopy } from './copy.js'
import type { Entry, Snapshot } from './snapshot.js'

function inTheWay(ranks: number[], { kind, name }: Entry): HcomdError {
  const [who, it] =
    ranks.length === 1 ? [`rank ${ranks[0]} is`, 'it'] : [`ranks ${ranks.join(', ')} are`, 'each']
  const detail =
    `${who} out of reach and may still be serving the ${kind} ${name}, so nothing was changed; retry when ${it} ` +
    `is up. If ${it} is gone for good, start a rank with its --rank and an empty --data-dir in its place`
  return new HcomdError('RANK_UNAVAILABLE', detail, { ranks })
}

export class Fence {
  readonly #departures: Departures

  constructor(
    private readonly cluster: Cluster,
    private readonly copy: CatalogCopy,
  ) {
    this.#departures = new Departures(cluster)
  }

  /** Commits `change` to `entries`, of which `holders` have parts. If it throws, nothing has changed. */
  async commit(entries: Entry[], holders: readonly number[], change: () => Partial<Snapshot>): Promise<void> {
    const { cluster, copy } = this
    const { peers, silenceMs } = cluster.membership
    const inSession = (rank: number) => rank === 0 || peers[rank]!.session !== undefined
    await this.#requireReached(entries[0]!, holders, inSession, inSession)

    await copy.commit({ changing: entries.map(({ kind, id, name }) => ({ kind, id, name })) })
    try {
      const { version } = copy.snapshot
      const told = await copy.exchangeWithAll()
      const stored = (rank: number) => copy.storedVersions[rank]! >= version
      await this.#requireReached(entries[0]!, holders, stored, (rank) => rank === 0 || told.has(rank))
      await copy.commit(change())
    } catch (error) {
      await this.lift()
      throw error
    }

    const sessions = peers.map(({ session }) => session)
    const told = await copy.exchangeWithAll()
    const untold = await this.#notGone(holders.filter((rank) => rank !== 0 && !told.has(rank)))
    for (const session of untold.map((rank) => sessions[rank])) {
      if (session) cluster.membership.onLost(session, 'it did not take a change of the catalog')
    }
    if (untold.length > 0) await sleep(silenceMs)
  }

  /** Ends a change that was not made. On a full disk the fence stays until the next commit, which is safe. */
  async lift(): Promise<void> {
    if (!this.copy.snapshot.changing) return
    await this.copy.commit({}).catch(() => {})
    await this.copy.exchangeWithAll()
  }

  /**
   * A holder that has not stored the fence takes its catalog from any rank when it restarts. Then all must
   * know of the fence, and not the holders alone.
   */
  async #requireReached(
    entry: Entry,
    holders: readonly number[],
    stored: (rank: number) => boolean,
    knows: (rank: number) => boolean,
  ): Promise<void> {
    if (holders.every((rank) => stored(rank) && knows(rank))) return
    const missing = await this.#notGone(this.cluster.ranks.filter((rank) => !knows(rank)))
    if (missing.length === 0) return
    const missingHolders = missing.filter((rank) => holders.includes(rank))
    throw inTheWay(missingHolders.length > 0 ? missingHolders : missing, entry)
  }

  async #notGone(ranks: number[]): Promise<number[]> {
    const gone = await Promise.all(ranks.map((rank) => this.#departures.isGone(rank)))
    return ranks.filter((_, at) => !gone[at])
  }
}
