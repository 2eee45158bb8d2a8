import { randomUUID } from 'node:crypto'
import type { Readable } from 'node:stream'
import { setTimeout as sleep } from 'node:timers/promises'
import { Agent } from 'undici'
import { HcomdError, invalid, quote } from '../contract/errors.js'
import { TABLE_ID_HEADER } from '../contract/table-ids.js'
import { exchange, type Reply, type ReplyHeaders } from './exchange.js'
import { errorOfReply, foreignReply, noAnswer, outcomeOf } from './failures.js'

export interface ClientOptions {
  token?: string
  /** For https: the certificate authority to trust, in PEM, instead of the system's. */
  ca?: string | Buffer
  /** Further tries of a request that is safe to repeat. Default 5, which waits about 3 s in all. */
  retries?: number
  /** How long a rank may stay silent, beyond any wait that the request itself asks for. Default 90 s. */
  timeoutMs?: number
}

export interface CallOptions {
  signal?: AbortSignal
}

export interface Call extends CallOptions {
  method: 'GET' | 'PUT' | 'POST' | 'PATCH' | 'DELETE'
  path: string
  query?: Record<string, string | number | boolean | undefined>
  /** A function gives a stream anew for each try. */
  body?: { type: string; data: Uint8Array | string | (() => Readable) }
  /** The type of a rank's reply, if it has a body and that is not JSON. */
  accept?: string
  /**
   * `read` changes nothing. `safe` is a change that may run twice. `keyed` may too, under one idempotency key. `unsent`
   * is repeated only when it never left this machine. `never` is for a request that means something else on another rank.
   */
  repeat: 'read' | 'safe' | 'keyed' | 'unsent' | 'never'
  idempotencyKey?: string
  tableIds?: readonly string[]
  /** How long the rank may rightly take to answer. */
  waitMs?: number
}

const FIRST_PAUSE_MS = 100
const LONGEST_PAUSE_MS = 2000
const CONNECT_TIMEOUT_MS = 5000
const JSON_TYPE = 'application/json'
export const RAW_TYPE = 'application/octet-stream'

/** Gives what a reply's body says, and throws if that is not what a rank would send. */
type Decode<T> = (body: Buffer<ArrayBuffer>, headers: ReplyHeaders) => T
export type { ReplyHeaders }

function parseUrl(text: string): URL {
  const url = URL.parse(text)
  if (url?.protocol === 'http:' || url?.protocol === 'https:') return url
  throw invalid(`${quote(text)} is not a rank's URL; write it like http://127.0.0.1:7700`)
}

/** HTTP to one of several ranks: it stays with a rank that answers, and moves on from one that fails. */
export class Transport {
  readonly retries: number
  readonly ca: ClientOptions['ca']
  readonly headers: Record<string, string>
  readonly #urls: URL[]
  readonly timeoutMs: number
  readonly #agent: Agent
  #current = 0

  constructor(urls: readonly string[], { token, ca, retries = 5, timeoutMs = 90_000 }: ClientOptions) {
    if (urls.length === 0) throw invalid("a client needs at least one rank's URL")
    this.#urls = urls.map(parseUrl)
    this.timeoutMs = timeoutMs
    this.retries = retries
    this.ca = ca
    this.#agent = new Agent({ connect: { ca, timeout: CONNECT_TIMEOUT_MS } })
    this.headers = token ? { authorization: `Bearer ${token}` } : {}
  }

  get url(): URL {
    return this.#urls[this.#current]!
  }

  /** The path and query on `url`, which may have a proxy's prefix. */
  target(url: URL, path: string, query: Call['query'] = {}): string {
    const search = new URLSearchParams()
    for (const [name, value] of Object.entries(query))
      if (value !== undefined) search.set(name, String(value))
    return `${url.pathname.replace(/\/$/, '')}${path}${search.size > 0 ? `?${search.toString()}` : ''}`
  }

  /** Leaves `failed` for the next rank, unless a concurrent request has done so, and backs off. */
  async moveOn(failed: URL, attempt: number, signal?: AbortSignal): Promise<void> {
    if (this.url === failed) this.#current = (this.#current + 1) % this.#urls.length
    const pauseMs = Math.min(FIRST_PAUSE_MS * 2 ** attempt, LONGEST_PAUSE_MS)
    await sleep(pauseMs * (0.75 + Math.random() / 2), undefined, { signal })
  }

  /** `decode` gets the reply's body, in memory of its own. A change that fails has an `outcome`, if there is any doubt. */
  async send<T>(call: Call, decode: Decode<T>): Promise<T> {
    const headers = { ...this.headers }
    if (call.body) headers['content-type'] = call.body.type
    if (call.accept) headers.accept = call.accept
    if (call.tableIds) headers[TABLE_ID_HEADER] = call.tableIds.join()
    if (call.repeat === 'keyed') headers['idempotency-key'] = call.idempotencyKey ?? randomUUID()

    let mayHaveLanded = false
    for (let attempt = 0; ; attempt++) {
      const url = call.repeat === 'never' ? this.#urls[0]! : this.url
      try {
        return await this.#sendOnce(url, call, headers, decode)
      } catch (error) {
        if (!(error instanceof HcomdError)) throw error
        const found = outcomeOf(error)
        const repeatable = call.repeat === 'unsent' ? found === 'unsent' : call.repeat !== 'never'
        // A job that failed is over: its key would only fetch the same failure again.
        const retry = repeatable && error.retryable && error.facts.jobId === undefined
        if (!retry || attempt >= this.retries) {
          if (call.repeat === 'read') throw error
          if (mayHaveLanded || found === 'unknown') throw error.with({ outcome: 'unknown' })
          // The caller's own key may have been sent before.
          throw found === 'unsent' ? error.with({ outcome: call.idempotencyKey ? 'unknown' : 'none' }) : error
        }
        mayHaveLanded ||= found === 'partial' || found === 'unknown'
        await this.moveOn(url, attempt, call.signal)
      }
    }
  }

  /** `field` is one that a rank's reply always has. Without it, a reply may also be empty. */
  json<T>(call: Call, field?: keyof T): Promise<T> {
    return this.send(call, (body) => {
      const value = (body.length > 0 ? JSON.parse(body.toString()) : undefined) as T
      if (field && value?.[field] === undefined) throw new Error(`it has no ${String(field)}`)
      return value
    })
  }

  /** For a call that a rank answers with 204. */
  done(call: Call): Promise<void> {
    return this.send(call, (body) => {
      if (body.length > 0) throw new Error('it has a body')
    })
  }

  async #sendOnce<T>(url: URL, call: Call, headers: Record<string, string>, decode: Decode<T>): Promise<T> {
    const request = {
      origin: url.origin,
      path: this.target(url, call.path, call.query),
      method: call.method,
      headers,
      body: typeof call.body?.data === 'function' ? call.body.data() : call.body?.data,
      headersTimeout: this.timeoutMs + (call.waitMs ?? 0),
      bodyTimeout: this.timeoutMs,
    }
    let reply: Reply
    try {
      reply = await exchange(this.#agent, request, call.signal)
    } catch (cause) {
      call.signal?.throwIfAborted()
      throw noAnswer(url, cause)
    }
    const { status, headers: replyHeaders, body } = reply
    if (status >= 300) throw errorOfReply(url, status, body)
    try {
      const type = String(replyHeaders['content-type'])
      if (status !== 204 && !type.startsWith(call.accept ?? JSON_TYPE)) throw new Error(`its type is ${type}`)
      return decode(body, replyHeaders)
    } catch (cause) {
      throw foreignReply(url, status, body, cause)
    }
  }

  async close(): Promise<void> {
    await this.#agent.destroy()
  }
}

/** Bigints go as decimal strings and non-finite floats by name, as the API reads them. */
export function jsonBody(value: unknown): NonNullable<Call['body']> {
  const data = JSON.stringify(value, (_, item: unknown) =>
    typeof item === 'bigint' || (typeof item === 'number' && !Number.isFinite(item)) ? String(item) : item,
  )
  return { type: JSON_TYPE, data }
}

export function rawBody(data: Uint8Array): NonNullable<Call['body']> {
  return { type: RAW_TYPE, data }
}
