// Tells rank 0 which absent ranks serve nobody. Silence or a refused connection proves nothing, as a firewall
// gives both. Proof is the rank's farewell, or the kernel's word to a rank on its server.
//
// A successor must be ruled out too. It serves only once it is vouched for, and a rank vouches only while it has
// no session with rank 0. So there is none if rank 0 has had every other live rank in session ever since.
import { limits } from '../../contract/limits.js'
import type { Cluster, Method } from './cluster.js'
import type { Session } from './session.js'

interface Departure {
  incarnation: string
  /** This rank had the proof itself, and the session lasted to the end. */
  ended: boolean
  /** No rank can have vouched for a successor since. */
  watched: boolean
}

export class Departures {
  /** By rank, for those that have no session now. */
  readonly #departures = new Map<number, Departure>()
  /** Sessions that have not answered since another began, and may have been dead by then. */
  readonly #unanswered = new WeakMap<Session, number>()
  readonly #sawEnd: Method<{ rank: number; incarnation: string }, boolean>

  constructor(private readonly cluster: Cluster) {
    const { membership, runtime } = cluster
    membership.on('met', (session) => this.#onMet(session))
    membership.on('parted', (session) => this.#onParted(session))
    this.#sawEnd = cluster.method('departures.sawEnd', ({ rank, incarnation }) => {
      const session = membership.peers[rank]?.session
      if (session) return session.terms.peer.incarnation === incarnation && runtime.peerDied(rank)
      const departure = this.#departures.get(rank)
      return departure?.incarnation === incarnation && departure.ended
    })
  }

  /** Rank 0 only: the rank's process has ended, and no other has begun to serve in its place. */
  async isGone(rank: number): Promise<boolean> {
    const { cluster } = this
    const departure = this.#departures.get(rank)
    if (!departure?.watched) return false
    if (departure.ended) return true
    const { incarnation } = departure
    const neighbours = cluster.ranks.filter((other) => cluster.serverIdOf(other) === cluster.serverIdOf(rank))
    const seen = await Promise.all(
      neighbours.map((other) => this.#sawEnd(other, { rank, incarnation }).catch(() => false)),
    )
    return seen.includes(true) && departure.watched && this.#departures.get(rank) === departure
  }

  #onMet(met: Session): void {
    this.#departures.delete(met.rank)
    if (this.cluster.rank !== 0) return
    for (const { session } of this.cluster.membership.others) {
      if (!session || session === met) continue
      const count = (change: number) =>
        this.#unanswered.set(session, (this.#unanswered.get(session) ?? 0) + change)
      count(1)
      session.call('control', 'ping', null, undefined, limits.peerCallMs).then(
        () => count(-1),
        () => {},
      )
    }
  }

  #onParted(session: Session): void {
    const { rank } = session
    const ended = session.saidFarewell || this.cluster.runtime.peerDied(rank)
    if (!ended) for (const departure of this.#departures.values()) departure.watched = false
    const othersCannotVouch = this.cluster.membership.others.every((peer) => {
      const departure = this.#departures.get(peer.rank)
      return peer.session !== undefined || (departure?.ended && departure.watched)
    })
    const watched = othersCannotVouch && !this.#unanswered.get(session)
    this.#departures.set(rank, { incarnation: session.terms.peer.incarnation, ended, watched })
  }
}
