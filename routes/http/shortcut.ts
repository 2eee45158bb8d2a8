// A way around Node's HTTP objects and Fastify for requests that only read. They cost more than a small lookup does, and
// what they check depends only on the request's head. So a connection that repeats a head which has passed them is
// answered straight from its bytes. All else goes to Node untouched, as does a repeat that fails, for its error.
import type { IncomingMessage, ServerResponse } from 'node:http'
import type { Socket } from 'node:net'
import type { FastifyRequest } from 'fastify'
import type { Drain } from '../../src/base/cluster/drain.js'
import type { Token } from '../../src/base/rights/tokens.js'
import { limits } from '../../src/contract/limits.js'
import type { Answer } from './answers.js'
import type { App } from './app.js'
import { KnownHead } from './known-head.js'
import { ParserFeed } from './parser-feed.js'

export interface ShortcutOptions {
  isRevoked: (token: Token) => boolean
  drain: Drain
  onServed: (elapsedMs: number) => void
}

type Answerer = (body: Buffer) => Promise<Answer>

interface Known {
  head: KnownHead
  /** Whose rights the head has passed. */
  token: Token
  answer: Answerer
}

interface Connection {
  socket: Socket
  feed: ParserFeed
  known: Known
  isServing: boolean
}

const NOTHING = Buffer.alloc(0)

let usualLines = { second: 0, text: '' }

/** What Node adds to each reply. */
function endOfHead(): string {
  const second = Math.floor(Date.now() / 1000)
  if (usualLines.second !== second) {
    const keepAlive = `timeout=${Math.floor(limits.keepAliveMs / 1000)}`
    const text = `date: ${new Date().toUTCString()}\r\nconnection: keep-alive\r\nkeep-alive: ${keepAlive}\r\n\r\n`
    usualLines = { second, text }
  }
  return usualLines.text
}

/** No header of an answer holds a client's text. */
function headOf({ headers, bytes }: Answer): string {
  let head = `HTTP/1.1 200 OK\r\ncontent-length: ${bytes.length}\r\n`
  for (const name in headers) head += `${name}: ${headers[name]}\r\n`
  return head + endOfHead()
}

export class Shortcut {
  readonly #connections = new WeakMap<Socket, Connection>()
  readonly #upgraded = new WeakSet<Socket>()
  readonly #isOpen: boolean
  /** Until their replies have left. */
  #inFlight = 0

  constructor(
    app: App,
    private readonly options: ShortcutOptions,
  ) {
    // At these levels each request has a line in the log, which Fastify's hooks write.
    this.#isOpen = !['debug', 'trace'].includes(app.log.level)
    options.drain.waitWhile(() => this.#inFlight > 0)
    app.server
      .prependListener('request', (request: IncomingMessage, response: ServerResponse) =>
        this.#connections.get(request.socket)?.feed.noteRequest(request, response),
      )
      .prependListener('upgrade', ({ socket, complete }: IncomingMessage) => {
        this.#upgraded.add(socket)
        const feed = this.#connections.get(socket)?.feed
        // A handshake has no body. Newer versions of Node would wait for the rest of one.
        if (feed && !complete) socket.destroy()
        feed?.stop()
      })
      // The timer of an idle connection runs on while a repeat is answered. With a listener, Node leaves this to it.
      .on('timeout', (socket: Socket) => this.#connections.get(socket)?.isServing || socket.destroy())
  }

  /** For a POST that has just succeeded. `answer` may be run twice for one request. */
  learn({ raw, token }: FastifyRequest, answer: Answerer): void {
    const head = this.#isOpen ? KnownHead.of(raw) : undefined
    if (!head) return
    const known = { head, token, answer }
    const connection = this.#connections.get(raw.socket)
    if (connection) connection.known = known
    // By then a socket that was resumed is flowing.
    else setImmediate(() => this.#takeOver(raw.socket, known))
  }

  #takeOver(socket: Socket, known: Known): void {
    if (this.#connections.has(socket) || this.#upgraded.has(socket) || socket.isPaused() || socket.destroyed)
      return
    const feed = new ParserFeed(socket, (chunk) => {
      if (connection.isServing) socket.pause().unshift(chunk)
      else if (feed.isIdle) void this.#serve(connection, chunk)
      else feed.pass(chunk)
    })
    const connection = { socket, feed, known, isServing: false }
    this.#connections.set(socket, connection)
  }

  /** The repeats at the start of `chunk`, one after another. What arrives meanwhile waits in the socket. */
  async #serve(connection: Connection, chunk: Buffer): Promise<void> {
    const { socket, feed, known } = connection
    const { drain, isRevoked, onServed } = this.options
    connection.isServing = true
    let start = 0
    // Behind a reply that has not left, requests go to Node, where they are counted and paced.
    while (
      start < chunk.length &&
      socket.writableLength === 0 &&
      socket.writable &&
      !isRevoked(known.token)
    ) {
      const body = known.head.find(chunk, start)
      if (!body) break
      const startMs = performance.now()
      let answer: Answer
      this.#inFlight++
      try {
        const admitting = drain.admit()
        if (admitting) await admitting
        answer = await known.answer(chunk.subarray(body[0], body[1]))
      } catch {
        this.#inFlight--
        break
      }
      this.#send(connection, answer)
      onServed(performance.now() - startMs)
      start = body[1]
    }
    connection.isServing = false
    if (!socket.writable) return
    if (socket.isPaused()) socket.resume()
    if (start < chunk.length) feed.pass(chunk.subarray(start))
  }

  #send({ socket, feed }: Connection, answer: Answer): void {
    if (!socket.writable) return this.#finish(answer, true)
    socket.cork()
    socket.write(headOf(answer), 'latin1')
    socket.write(answer.bytes)
    socket.uncork()
    if (socket.writableLength === 0) return this.#finish(answer, !socket.destroyed)
    const idleMs = socket.timeout!
    socket.setTimeout(limits.bodyIdleMs).write(NOTHING, (error) => {
      this.#finish(answer, !error && !socket.destroyed)
      if (feed.isIdle) socket.setTimeout(idleMs)
    })
  }

  #finish({ release }: Answer, reusable: boolean): void {
    this.#inFlight--
    release(reusable)
  }
}
