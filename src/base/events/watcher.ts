// One client of /v1/events. It is a position in the log and at most 192 KiB that the kernel has not taken: a slow
// one skips progress that is out of date, and is closed once the log has moved past it.
import type { Writable } from 'node:stream'
import type { WebSocket } from 'ws'
import type { Event } from '../../../schemas/events.js'
import type { Job } from '../../../schemas/jobs.js'
import { hasEnded } from '../../contract/collectives.js'
import type { Budget, Hold } from '../budget.js'
import type { EventLog } from './event-log.js'
import { type Batch, batchAfter } from './frames.js'
import { type Reach, reachesEvent } from '../rights/reach.js'

const PAUSE_AT_BYTES = 64 * 1024
const TRY_AGAIN_LATER = 1013

/** A job as it was at some time after the event `seq`. */
export interface Present {
  job: Job
  seq: number
}

export interface Watch {
  socket: WebSocket
  /** The connection under `socket`, which takes many frames in one write. */
  stream: Writable
  after?: number
  present?: Present
  reach: Reach
}

/** What the watchers of a rank share. */
export interface Source {
  log: EventLog
  budget: Budget
  /** `batchAfter` for those that skip nothing. */
  wholeBatchAfter(seq: number): Batch
  /** Asks for a call of `send`, later. */
  enqueue(watcher: Watcher): void
}

export class Watcher {
  #sent: number
  /** Up to this `seq`, events happened while the client was not reading. */
  #missedUntil = 0
  #paused = false
  readonly #unsent: Hold

  constructor(
    private readonly source: Source,
    private readonly watch: Watch,
  ) {
    const { log, budget } = source
    const { socket, after, present } = watch
    const resumed = present?.seq ?? (after === undefined ? log.lastSeq : log.resumeAfter(after))
    this.#sent = resumed ?? log.lastSeq
    this.#unsent = budget.take('replyBytesInFlight')
    socket.on('close', () => this.#unsent.release())
    if (present) socket.send(JSON.stringify({ seq: this.#sent, type: 'job', job: present.job }))
    if (resumed === undefined) socket.send(JSON.stringify({ seq: this.#sent, type: 'gap' }))
  }

  /** At most one system call. */
  send(): void {
    const { log, budget } = this.source
    const { socket, stream, present, reach } = this.watch
    if (this.#sent === log.lastSeq || socket.readyState !== socket.OPEN) return
    if (!log.at(this.#sent + 1))
      return socket.close(TRY_AGAIN_LATER, 'too slow: reconnect, and read the present state')
    if (this.#paused) this.#missedUntil = log.lastSeq
    this.#paused = stream.writableLength > PAUSE_AT_BYTES
    if (this.#paused) return

    const { bytes, lastSeq } =
      present || reach || this.#sent < this.#missedUntil
        ? batchAfter(log, this.#sent, ({ event, superseded }) =>
            superseded && event.seq <= this.#missedUntil ? false : this.#wants(event),
          )
        : this.source.wholeBatchAfter(this.#sent)
    if (bytes.length > 0) {
      if (budget.refusal(this.#unsent.share, bytes.length))
        return socket.close(TRY_AGAIN_LATER, 'busy: reconnect with after')
      stream.write(bytes, this.#onWritten)
      this.#unsent.resize(stream.writableLength)
    }
    this.#sent = lastSeq
    if (lastSeq < log.lastSeq) this.source.enqueue(this)
  }

  readonly #onWritten = (): void => {
    const { destroyed, writableLength } = this.watch.stream
    this.#unsent.resize(destroyed ? 0 : writableLength)
    if (this.#paused) this.source.enqueue(this)
  }

  /** The present state came straight from the job's rank, and may be ahead of the log. */
  #wants(event: Event): boolean {
    if (!this.watch.present) return reachesEvent(this.watch.reach, event)
    const { id, state, elapsedMs } = this.watch.present.job
    if (event.type !== 'job' || event.job.id !== id || hasEnded(state)) return false
    return hasEnded(event.job.state) || event.job.elapsedMs > elapsedMs
  }
}
