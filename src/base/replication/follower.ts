// Every other role, for one term: a backup logs what the primary sends and takes over when it is gone, a learner
// catches up, and a rank that should have no copy only knows the record.
import type { Core } from './core.js'
import { type Append, type Lease, type Message, timing } from './protocol.js'

function reachOf({ entry, committed }: Append<unknown>): number {
  return entry?.seq ?? committed
}

export class Follower<Data> {
  /** The furthest append that is not answered yet. */
  #inbox: Append<Data> | undefined
  /** That of its latest ack. */
  #promise: Lease | undefined
  /** The primary is known to serve no more, so no lease need be waited out. */
  #released: 'yielded' | 'ended' | undefined
  #troubledSince: number | undefined
  #joinAt = -Infinity

  /** Until `heedUntil` it takes the primary to be there: an earlier process of this rank may have promised it so. */
  constructor(
    private readonly core: Core<Data>,
    private heedUntil: number,
  ) {}

  onLogged(ok: boolean): void {
    if (!ok && this.#inbox) this.#refuse(this.#inbox)
  }

  onLearned(ok: boolean): void {
    this.#joinAt = this.core.now + (ok ? 0 : timing.leaseMs)
  }

  onLost(rank: number, ended: boolean): void {
    if (rank !== this.core.record.primary) return
    // An ack would name the next era, whose leases may go to another process.
    this.#inbox = undefined
    if (ended) this.#released = 'ended'
  }

  onMessage(from: number, message: Message<Data>): void {
    const { core } = this
    if (from !== core.record.primary || core.learning) return
    if (message.type === 'yield') this.#released = 'yielded'
    if (message.type === 'append' && (!this.#inbox || reachOf(message) >= reachOf(this.#inbox)))
      this.#inbox = message
    if (message.type !== 'behind' || core.isInSync || core.onDisk) return
    core.learning = true
    this.#inbox = undefined
    core.effects.push({ type: 'learn', from, term: message.term })
  }

  advance(): void {
    const { core } = this
    const { around, record, log } = core
    // A swap of this rank's may end the term, so it promises nothing meanwhile.
    if (core.learning || core.swapping) return
    if (this.#inbox && !core.onDisk) this.#take(this.#inbox)
    if (core.isInSync && this.#mayTakeOver()) {
      const inSync = record.inSync.filter(
        ({ rank }) => rank !== record.primary || rank === around.rank || this.#released === 'yielded',
      )
      return core.swap({ term: record.term + 1, primary: around.rank, inSync })
    }
    const wantsAppends = core.isInSync ? !this.#promise : around.wanted.includes(around.rank)
    if (!wantsAppends || record.primary === around.rank || around.isLeaving(around.rank)) return
    if (!core.reached(this.#joinAt)) return
    core.reached((this.#joinAt = core.now + timing.retryMs))
    const own = log && { incarnation: log.incarnation, applied: log.applied }
    core.send(record.primary, { type: 'join', term: record.term, log: own })
  }

  /** The append stays in the inbox while the disk works on it. */
  #take(append: Append<Data>): void {
    const { core } = this
    const { term, incarnation, committed, entry } = append
    if (core.log?.incarnation !== incarnation) return this.#refuse(append)
    const { applied, pending } = core.log
    if (pending?.seq === committed) return core.startOnDisk('apply', pending)
    if (applied.seq < committed) return this.#refuse(append)
    const seq = pending?.term === term ? pending.seq : applied.seq
    if (entry && entry.seq > seq) return core.startOnDisk('log', entry)

    const { primary } = core.record
    this.#inbox = undefined
    this.#promise = { rank: primary, era: core.around.eraFor(primary) }
    this.heedUntil = Math.max(this.heedUntil, core.now + timing.graceMs)
    if (this.#released === 'ended') this.#released = undefined
    core.send(primary, { type: 'ack', term, incarnation, seq, applied: applied.seq, era: this.#promise.era })
  }

  #refuse({ term, incarnation }: Append<Data>): void {
    this.#inbox = undefined
    this.core.send(this.core.record.primary, { type: 'refuse', term, incarnation })
  }

  #mayTakeOver(): boolean {
    const { core } = this
    const { around, now } = core
    if (core.record.primary === around.rank) return core.reached(this.heedUntil)
    if (around.isLeaving(around.rank)) return false
    if (this.#released === 'yielded') return true
    const promise = this.#released ? undefined : this.#promise
    // In this order: what is left of an era can grow until it is over.
    const isRenewable = promise && around.eraFor(promise.rank) === promise.era
    const endsAt = Math.max(this.heedUntil, now + (promise ? around.grantedMs(promise) : 0))
    if (!this.#released && !core.reached(endsAt)) {
      this.#troubledSince = undefined
      return false
    }
    if (!core.hasLasted((this.#troubledSince ??= now), isRenewable ? timing.graceMs : 0)) return false
    if (!core.etcdIsInReach()) return false
    if (isRenewable) core.effects.push({ type: 'revoke', ...promise })
    return !isRenewable
  }
}
