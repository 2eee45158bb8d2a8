// One client of /v1/events. It is only a position in the log, so a slow one costs no memory: it skips
// progress that is out of date, and is closed once the log has moved past it.
import type { WebSocket } from 'ws'
import type { Event } from '../../../schemas/events.js'
import type { Job } from '../../../schemas/jobs.js'
import { hasEnded } from '../../contract/collectives.js'
import type { EventLog } from './event-log.js'

const PAUSE_AT_BYTES = 64 * 1024
const TRY_AGAIN_LATER = 1013

/** A job as it was at some time after the event `seq`. */
export interface Present {
  job: Job
  seq: number
}

export class Watcher {
  #sent: number
  /** Up to this `seq`, events happened while the client was not reading. */
  #missedUntil = 0
  #paused = false

  constructor(
    private readonly socket: WebSocket,
    private readonly log: EventLog,
    after: number | undefined,
    private readonly present?: Present,
  ) {
    const resumed = present?.seq ?? (after === undefined ? log.lastSeq : log.resumeAfter(after))
    this.#sent = resumed ?? log.lastSeq
    if (present) socket.send(JSON.stringify({ seq: this.#sent, type: 'job', job: present.job }))
    if (resumed === undefined) socket.send(JSON.stringify({ seq: this.#sent, type: 'gap' }))

    const onEvent = (): void => {
      if (this.#paused) this.#missedUntil = log.lastSeq
      this.#send()
    }
    log.on('event', onEvent)
    socket.on('close', () => log.off('event', onEvent))
    this.#send()
  }

  #send(): void {
    const { socket, log } = this
    while (this.#sent < log.lastSeq && socket.readyState === socket.OPEN) {
      const logged = log.at(this.#sent + 1)
      if (!logged) return socket.close(TRY_AGAIN_LATER, 'too slow: reconnect, and read the present state')
      if (this.#paused) return
      this.#sent++
      if (!this.#wants(logged.event) || (logged.superseded && this.#sent <= this.#missedUntil)) continue
      logged.text ??= JSON.stringify(logged.event)
      this.#paused = socket.bufferedAmount > PAUSE_AT_BYTES
      socket.send(logged.text, this.#paused ? () => this.#resume() : undefined)
    }
  }

  #resume(): void {
    this.#paused = false
    this.#send()
  }

  /** The present state came straight from the job's rank, and may be ahead of the log. */
  #wants(event: Event): boolean {
    if (!this.present) return true
    const { id, state, elapsedMs } = this.present.job
    if (event.type !== 'job' || event.job.id !== id || hasEnded(state)) return false
    return hasEnded(event.job.state) || event.job.elapsedMs > elapsedMs
  }
}
