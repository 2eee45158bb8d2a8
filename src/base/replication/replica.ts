// One rank's part in one shard's protocol: it hands events to its role, and changes the role with the record.
import { Core } from './core.js'
import { Follower } from './follower.js'
import { Leader } from './leader.js'
import {
  type Effect,
  type Event,
  type Lease,
  type Log,
  type Message,
  type Revised,
  type Surroundings,
  timing,
} from './protocol.js'

export interface Start<Data> {
  /** Read from etcd by this process. */
  revised: Revised
  log: Log<Data> | undefined
  /** This process made the copy. */
  isNew: boolean
  now: number
}

export class Replica<Data> {
  readonly #core: Core<Data>
  #role: Leader<Data> | Follower<Data>
  /** A write that has no answer yet. */
  #proposal: { leader: Leader<Data>; since: number; applied: boolean } | undefined

  /** Tick it next. */
  constructor(around: Surroundings, { revised, log, isNew, now }: Start<Data>) {
    const core = (this.#core = new Core(around, revised, log))
    core.now = now
    this.#role = this.#newFollower()
    // A takeover by an earlier process may still be on its way to etcd. A new revision makes it void.
    if (!isNew && core.isInSync && revised.record.primary !== around.rank) core.swap({})
  }

  get revised(): Revised {
    return this.#core.revised
  }

  get log(): Readonly<Log<Data>> | undefined {
    return this.#core.log
  }

  get isInSync(): boolean {
    return this.#core.isInSync
  }

  /** Nothing is being done to its copy. */
  get isIdle(): boolean {
    return !this.#core.onDisk && !this.#core.learning
  }

  get wakeAt(): number {
    return this.#core.wakeAt
  }

  /** The copy is current while this rank holds all of these. */
  get leases(): Lease[] | undefined {
    return this.#leader?.leases
  }

  get takesWrites(): boolean {
    return this.#leader?.opened === true && !this.#leader.inFlight && !this.#proposal
  }

  get hasEnoughCopies(): boolean {
    return this.#core.record.inSync.length >= this.#core.around.minCopies
  }

  /** Whether that rank may be given committed entries, and may wipe its copy for them. */
  mayTeach(rank: number, term: number): boolean {
    return this.#leader?.opened === true && term === this.#core.record.term && !this.#leader.obeys(rank)
  }

  step(event: Event<Data>, now: number): Effect<Data>[] {
    const core = this.#core
    Object.assign(core, { now, wakeAt: Infinity, effects: [] })
    this.#handle(event)
    this.#stepDownIfResigned()
    this.#answerIfSettled()
    this.#role.advance()
    if (this.#stepDownIfResigned()) this.#role.advance()
    if (core.swapping) core.ask({ type: 'swap', revised: core.swapping })
    return core.effects
  }

  get #leader(): Leader<Data> | undefined {
    return this.#role instanceof Leader ? this.#role : undefined
  }

  #handle(event: Event<Data>): void {
    const core = this.#core
    const role = this.#role
    switch (event.type) {
      case 'message':
        return this.#onMessage(event.from, event.message)
      case 'propose':
        this.#proposal = { leader: this.#leader!, since: core.now, applied: false }
        return this.#leader!.begin(event.data)
      case 'answered':
        core.noteAnswer(event.revised !== undefined)
        return event.revised && this.#onRecord(event.revised)
      case 'record':
        return this.#onRecord(event.revised)
      case 'logged':
        if (event.ok) core.log!.pending = core.onDisk
        core.onDisk = undefined
        return role.onLogged(event.ok)
      case 'applied': {
        const { term, seq } = core.onDisk!
        core.log = { incarnation: core.log!.incarnation, applied: { term, seq } }
        core.onDisk = undefined
        if (this.#proposal) this.#proposal.applied = true
        return this.#leader?.onApplied()
      }
      case 'learned':
        core.learning = false
        core.log = event.log
        return role instanceof Follower ? role.onLearned(event.ok) : undefined
      case 'lost':
        return role.onLost(event.rank, event.ended)
    }
  }

  #onMessage(from: number, message: Message<Data>): void {
    const { term } = this.#core.record
    if (message.term === term) this.#role.onMessage(from, message)
    else if (message.term > term) this.#core.ask({ type: 'read' })
  }

  #onRecord(revised: Revised): void {
    const core = this.#core
    const { record: former, swapping } = core
    if (revised.revision <= core.revised.revision) return
    core.revised = revised
    core.swapping = undefined
    const { term, primary } = revised.record
    if (term === former.term) return this.#leader?.onRecord(former.inSync)
    // Only this process's own takeover is known to have waited out the last primary.
    const hasWon = term === swapping?.record.term && primary === core.around.rank && core.isInSync
    this.#role = hasWon ? new Leader(core) : this.#newFollower()
  }

  #newFollower(): Follower<Data> {
    const { record, around, now } = this.#core
    return new Follower(this.#core, now + (record.primary === around.rank ? 0 : timing.leaseMs))
  }

  #stepDownIfResigned(): boolean {
    const pauseMs = this.#leader?.resignedForMs
    if (pauseMs !== undefined) this.#role = new Follower(this.#core, this.#core.now + pauseMs)
    return pauseMs !== undefined
  }

  /** Never while the disk works on the write, so whoever proposed it can hold the shard still until then. */
  #answerIfSettled(): void {
    const core = this.#core
    const proposal = this.#proposal
    if (!proposal || core.onDisk) return
    const { applied, leader, since } = proposal
    if (!applied && leader === this.#role && !core.reached(since + timing.answerMs)) return
    this.#proposal = undefined
    core.effects.push({ type: 'answer', acknowledged: applied && this.hasEnoughCopies })
  }
}
