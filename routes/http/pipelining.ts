// Requests that a client sends before it has read its earlier replies. Only a few of them are worked on at once.
import type { IncomingMessage, ServerResponse } from 'node:http'
import type { Socket } from 'node:net'
import type { Budget, Hold } from '../../src/base/budget.js'
import { HcomdError } from '../../src/contract/errors.js'
import { limits } from '../../src/contract/limits.js'
import type { App } from './app.js'
import { declaredBytesOf } from './bodies.js'

const AT_ONCE = 16
/** Node's objects for a request, beside the part of its body that has come. */
const REQUEST_BYTES = 4096
const MOST_BUFFERED_BYTES = 128 << 10

/** One connection's responses that are queued behind the one being sent. */
class Pipeline {
  readonly #responses = new Set<ServerResponse>()
  /** The last of them, whose requests have not been looked at. */
  readonly #waiting = new Map<ServerResponse, Hold>()

  constructor(
    socket: Socket,
    private readonly budget: Budget,
    private readonly dispatch: (response: ServerResponse) => void,
  ) {
    // Node closes the response that it was sending but not these. Buffers, joins and the drain wait for that event.
    socket.once('close', () => {
      for (const hold of this.#waiting.values()) hold.release()
      this.#waiting.clear()
      for (const response of this.#responses) response.destroy().emit('close')
    })
  }

  /** Throws BUSY if the request can neither start nor wait. */
  add(response: ServerResponse): void {
    this.#responses.add(response)
    response.once('socket', () => this.#advance(response))
    if (this.#waiting.size === 0 && this.#responses.size <= AT_ONCE) return this.dispatch(response)
    if (this.#waiting.size >= limits.pipelinedRequests) {
      const detail = `${limits.pipelinedRequests} requests wait on this connection (pipelinedRequests); read replies first`
      throw new HcomdError('BUSY', detail)
    }
    const { req } = response
    const bodyBytes = req.headers['transfer-encoding'] ? Infinity : (declaredBytesOf(req) ?? 0)
    const buffered = Math.min(bodyBytes, MOST_BUFFERED_BYTES)
    const headBytes = req.rawHeaders.reduce((bytes, text) => bytes + text.length, 0)
    this.#waiting.set(response, this.budget.take('bodyBytesInFlight', REQUEST_BYTES + headBytes + buffered))
  }

  #advance(sending: ServerResponse): void {
    this.#responses.delete(sending)
    for (const [response, hold] of this.#waiting) {
      if (response !== sending && this.#responses.size - this.#waiting.size >= AT_ONCE) return
      this.#waiting.delete(response)
      hold.release()
      // Node is still handing the socket to `sending`.
      process.nextTick(this.dispatch, response)
    }
  }
}

export function pacePipelines(app: App): void {
  const pipelines = new WeakMap<Socket, Pipeline>()
  const refusals = new WeakMap<IncomingMessage, Error>()
  const dispatch = (response: ServerResponse) => app.routing(response.req, response)

  app.server
    .removeAllListeners('request')
    .on('request', (request: IncomingMessage, response: ServerResponse) => {
      if (response.socket) return dispatch(response)
      const { socket } = request
      if (!pipelines.has(socket)) pipelines.set(socket, new Pipeline(socket, app.budget, dispatch))
      try {
        pipelines.get(socket)!.add(response)
      } catch (error) {
        // Refusals that queue up unsent are also what makes Node stop reading.
        refusals.set(request, error as Error)
        app.routing(request, response)
      }
    })
  app.addHook('onRequest', ({ raw }, reply, done) => done(reply.raw.socket ? undefined : refusals.get(raw)))
}
