import { on } from 'node:events'
import { buffer } from 'node:stream/consumers'
import { WebSocket } from 'ws'
import { hasEnded } from '../contract/collectives.js'
import { HcomdError, type Problem, errorCatalogue } from '../contract/errors.js'
import { type CallOptions, type Transport, errorOfReply, noAnswer } from './transport.js'
import type { ClusterEvent, JobInfo } from './types.js'

const LONGEST_PING_INTERVAL_MS = 5000

/** The states that one socket gives. It ends only by throwing, or when the caller leaves. */
async function* statesFrom(
  transport: Transport,
  url: URL,
  id: string,
  signal?: AbortSignal,
): AsyncGenerator<JobInfo, never> {
  const { headers, ca } = transport
  const socket = new WebSocket(url.origin + transport.target(url, '/v1/events', { job: id }), { headers, ca })
  socket.on('error', () => {})
  socket.on('unexpected-response', (_, reply) => {
    const refusal = buffer(reply).then((body) => errorOfReply(url, reply.statusCode!, body))
    void refusal.catch((error: Error) => error).then((error) => socket.emit('error', error))
  })
  // A job may rightly be silent for long, so only an unanswered ping shows that the rank is gone.
  let answered = true
  socket.on('open', () => (answered = true)).on('pong', () => (answered = true))
  const pinging = setInterval(
    () => {
      if (!answered) return socket.terminate()
      answered = false
      if (socket.readyState === socket.OPEN) socket.ping()
    },
    Math.min(transport.timeoutMs / 2, LONGEST_PING_INTERVAL_MS),
  ).unref()
  try {
    for await (const [text] of on(socket, 'message', { signal, close: ['close'] })) {
      const event = JSON.parse(String(text)) as ClusterEvent
      if (event.type === 'job') yield event.job
    }
    throw new Error('the socket closed')
  } catch (error) {
    signal?.throwIfAborted()
    throw error instanceof HcomdError ? error : noAnswer(url, error)
  } finally {
    clearInterval(pinging)
    socket.terminate()
  }
}

/** A job by id. Any rank answers for it while the rank that accepted it lives. */
export class Job {
  readonly #transport: Transport
  readonly #path: string

  constructor(
    transport: Transport,
    readonly id: string,
  ) {
    this.#transport = transport
    this.#path = `/v1/jobs/${encodeURIComponent(id)}`
  }

  describe({ signal }: CallOptions = {}): Promise<JobInfo> {
    return this.#transport.json({ method: 'GET', path: this.#path, repeat: 'safe', signal })
  }

  /** Gives the job once it has ended. One that had ended already keeps its state. */
  cancel({ signal }: CallOptions = {}): Promise<JobInfo> {
    return this.#transport.json({ method: 'POST', path: `${this.#path}/cancel`, repeat: 'safe', signal })
  }

  /**
   * The job's present state and each later one, up to its last; then it throws the job's error, if any.
   * After a dropped socket it goes on from the present state, on the next rank.
   */
  async *progress({ signal }: CallOptions = {}): AsyncGenerator<JobInfo, void> {
    const transport = this.#transport
    let latest: JobInfo | undefined
    for (let attempt = 0; !latest || !hasEnded(latest.state); attempt++) {
      const { url } = transport
      try {
        for await (latest of statesFrom(transport, url, this.id, signal)) {
          attempt = 0
          yield latest
          if (hasEnded(latest.state)) break
        }
      } catch (error) {
        const retryable = error instanceof HcomdError && errorCatalogue[error.code].retryable
        if (!retryable || attempt >= transport.retries) throw error
        await transport.moveOn(url, attempt, signal)
      }
    }
    if (latest.error) throw HcomdError.fromProblem(latest.error as unknown as Problem)
  }
}
