// A way around Fastify for requests that only read. Its hooks, parsing and validation cost more than a small
// lookup does, and depend only on the request's head. So a connection that repeats a head which has passed
// them goes straight to the answer. If that fails, Fastify gets the request untouched and reports the error.
import type { IncomingMessage, ServerResponse } from 'node:http'
import type { Socket } from 'node:net'
import { type Answer, releaseWhenSent } from './answers.js'
import type { App } from './app.js'
import type { FastifyRequest } from 'fastify'
import type { Token } from '../../src/base/rights/tokens.js'

export interface ShortcutOptions {
  isRevoked: (token: Token) => boolean
  /** Throws unless this rank is serving. */
  admit: (response: ServerResponse) => Promise<void> | undefined
  onServed: (elapsedMs: number) => void
}

interface Known {
  url: string | undefined
  /** Names and values in turn. */
  headers: string[]
  lengthAt: number
  /** Whose rights the head has passed. */
  token: Token
  answer: (body: Buffer) => Promise<Answer>
}

function repeats({ method, url, rawHeaders }: IncomingMessage, known: Known): boolean {
  if (method !== 'POST' || url !== known.url || rawHeaders.length !== known.headers.length) return false
  return rawHeaders.every((text, at) => text === known.headers[at] || at === known.lengthAt)
}

export class Shortcut {
  readonly #known = new WeakMap<Socket, Known>()

  constructor(
    private readonly app: App,
    private readonly options: ShortcutOptions,
  ) {
    // At these levels each request has a line in the log, which Fastify's hooks write.
    if (['debug', 'trace'].includes(app.log.level)) return
    app.entrance.handle = (request, response) => {
      const known = this.#known.get(request.socket)
      if (known && repeats(request, known) && !options.isRevoked(known.token))
        void this.#serve(request, response, known)
      else app.routing(request, response)
    }
  }

  /** For a POST that has just succeeded. `answer` may be run twice for one request. */
  learn({ raw: { socket, url, rawHeaders: headers }, token }: FastifyRequest, answer: Known['answer']): void {
    const lengthAt =
      headers.findIndex((text, at) => at % 2 === 0 && text.toLowerCase() === 'content-length') + 1
    if (lengthAt > 0) this.#known.set(socket, { url, headers, lengthAt, token, answer })
  }

  async #serve(request: IncomingMessage, response: ServerResponse, known: Known): Promise<void> {
    // Node runs microtasks once it has buffered the part of the body that came with the head.
    await Promise.resolve()
    const length = Number(request.rawHeaders[known.lengthAt])
    if (length === 0 || request.readableLength !== length) return this.app.routing(request, response)
    const startMs = performance.now()
    const body = request.read() as Buffer
    request.unshift(body)
    let answer: Answer
    try {
      const admitting = this.options.admit(response)
      if (admitting) await admitting
      answer = await known.answer(body)
    } catch {
      return response.destroyed ? undefined : this.app.routing(request, response)
    }
    request.resume()
    response.writeHead(200, { 'content-length': answer.bytes.length, ...answer.headers }).end(answer.bytes)
    releaseWhenSent(response, answer)
    this.options.onServed(performance.now() - startMs)
  }
}
