// What /v1/events carries: this rank's numbered log of what happens in the whole cluster.
import { EventEmitter } from 'node:events'
import type { Event } from '../../../schemas/events.js'
import type { Job } from '../../../schemas/jobs.js'
import type { Cluster } from '../cluster/cluster.js'
import { hasEnded } from '../../contract/collectives.js'
import { unavailable } from '../../contract/errors.js'
import { limits } from '../../contract/limits.js'

/** Peers get events in batches, so that a stream of short jobs does not wake every rank for each. */
const BATCH_MS = 10

type Unnumbered<E> = E extends unknown ? Omit<E, 'seq'> : never
export type Happening = Unnumbered<Event>

export interface Logged {
  event: Event
  /** A later event tells of the same job, so a watcher that has fallen behind can do without this one. */
  superseded: boolean
  /** Encoded when the first watcher wants it. */
  frame?: Buffer
}

export class EventLog extends EventEmitter<{ event: [event: Event] }> {
  /** From the clock, so that a `seq` from before a restart is never taken for one of this log's. */
  readonly #origin = Date.now() * 1000
  #last = this.#origin
  readonly #ring = new Array<Logged>(limits.eventHistory)
  readonly #liveJobs = new Map<string, { logged: Logged; job: Job; coordinator: number }>()
  readonly #tell: (rank: number, batch: Happening[]) => void
  #batch: Happening[] = []

  constructor(private readonly cluster: Cluster) {
    super()
    this.#tell = cluster.notice('events', (batch: Happening[], from) => {
      for (const happening of batch) this.#append(happening, from)
    })
    cluster.on('state', (rank, state) => {
      this.record({ type: 'rank', rank, state })
      // A rank that has itself stalled sees its peers as starting, and never as down.
      if (state !== 'up') this.#endJobsOf(rank)
    })
  }

  get lastSeq(): number {
    return this.#last
  }

  /** For this rank's watchers. */
  record(happening: Happening): void {
    this.#append(happening, this.cluster.rank)
  }

  /** For every rank's watchers. */
  announce(happening: Happening): void {
    this.record(happening)
    if (this.#batch.push(happening) === 1) setTimeout(() => this.#flush(), BATCH_MS).unref()
  }

  /** The `seq` after which a replay goes on, or undefined if what followed `after` is not all kept. */
  resumeAfter(after: number): number | undefined {
    const seq = after === 0 ? this.#origin : after
    return seq === this.#last || this.at(seq + 1) ? seq : undefined
  }

  at(seq: number): Logged | undefined {
    const logged = this.#ring[seq % limits.eventHistory]
    return logged?.event.seq === seq ? logged : undefined
  }

  #append(happening: Happening, from: number): void {
    const event: Event = { seq: ++this.#last, ...happening }
    const logged = (this.#ring[event.seq % limits.eventHistory] = { event, superseded: false })
    if (event.type === 'job') {
      const { job } = event
      const earlier = this.#liveJobs.get(job.id)
      if (earlier) earlier.logged.superseded = true
      if (hasEnded(job.state)) this.#liveJobs.delete(job.id)
      else this.#liveJobs.set(job.id, { logged, job, coordinator: from })
    }
    this.emit('event', event)
  }

  #flush(): void {
    const batch = this.#batch
    this.#batch = []
    for (const rank of this.cluster.ranks) if (rank !== this.cluster.rank) this.#tell(rank, batch)
  }

  /** No more will be heard of the jobs that a lost rank accepted, and their watchers must not wait for ever. */
  #endJobsOf(rank: number): void {
    for (const { job, coordinator } of this.#liveJobs.values()) {
      if (coordinator !== rank) continue
      const error = unavailable([rank], 'out of reach, and had accepted this job').with({
        jobId: job.id,
        outcome: 'unknown',
        retryable: false,
      })
      this.record({ type: 'job', job: { ...job, state: 'failed', error: error.toProblem() } })
    }
  }
}
