// What one rank knows of one shard, whichever role it has.
import {
  type Effect,
  type Log,
  type LogEntry,
  type Message,
  type Revised,
  type ShardRecord,
  type Surroundings,
  timing,
} from './protocol.js'

/** For how long an answer from etcd shows that it is within reach. */
const FRESH_MS = 300

export class Core<Data> {
  now = 0
  /** When a tick may next change something, apart from changes in the surroundings. */
  wakeAt = Infinity
  effects: Effect<Data>[] = []
  /** What is being logged or applied. */
  onDisk: LogEntry<Data> | undefined
  learning = false
  /** Sent, and may land for as long as etcd has its revision. */
  swapping: Revised | undefined
  #asking = false
  #answeredAt = -Infinity
  #failedAt = -Infinity

  constructor(
    readonly around: Surroundings,
    public revised: Revised,
    public log: Log<Data> | undefined,
  ) {}

  get record(): ShardRecord {
    return this.revised.record
  }

  get isInSync(): boolean {
    const { around, log } = this
    return this.record.inSync.some(
      (copy) => copy.rank === around.rank && copy.incarnation === log?.incarnation,
    )
  }

  /** Every wait goes through this, so that a copy with none needs no ticks. */
  reached(time: number): boolean {
    if (this.now < time) this.wakeAt = Math.min(this.wakeAt, time)
    return this.now >= time
  }

  /** Whether trouble that began at `since` has lasted for `patienceMs`. */
  hasLasted(since: number, patienceMs: number): boolean {
    return this.reached(since + patienceMs + (this.around.isOutnumbered ? timing.deferMs : 0))
  }

  send(to: number, message: Message<Data>): void {
    this.effects.push({ type: 'send', to, message })
  }

  startOnDisk(type: 'log' | 'apply', entry: LogEntry<Data>): void {
    this.onDisk = entry
    this.effects.push({ type, entry })
  }

  /** For steps that stop a shard until a swap is answered. Asks etcd, if it has not just answered. */
  etcdIsInReach(): boolean {
    if (this.now < this.#answeredAt + FRESH_MS) return true
    this.ask({ type: 'read' })
    return false
  }

  swap(change: Partial<ShardRecord>): void {
    const mostInSync = Math.max(this.record.mostInSync, change.inSync?.length ?? 0)
    this.swapping = { revision: this.revised.revision, record: { ...this.record, ...change, mostInSync } }
  }

  ask(effect: Effect<Data> & { type: 'read' | 'swap' }): void {
    if (this.#asking || !this.reached(this.#failedAt + timing.retryMs)) return
    this.#asking = true
    this.effects.push(effect)
  }

  noteAnswer(hasRecord: boolean): void {
    this.#asking = false
    if (hasRecord) this.#answeredAt = this.now
    else this.#failedAt = this.now
  }
}
