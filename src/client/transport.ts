import { randomUUID } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import { Agent } from 'undici'
import { HcomdError, type Problem, errorCatalogue, invalid, quote } from '../contract/errors.js'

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
  method: 'GET' | 'PUT' | 'POST' | 'DELETE'
  path: string
  query?: Record<string, string | number | boolean | undefined>
  body?: { type: string; data: Uint8Array | string }
  accept?: string
  /**
   * `safe` may run twice. `keyed` may too, under one idempotency key. `unsent` is repeated only when it
   * never left this machine. `never` is for a request that means something else on another rank.
   */
  repeat: 'safe' | 'keyed' | 'unsent' | 'never'
  idempotencyKey?: string
  /** How long the rank may rightly take to answer. */
  waitMs?: number
}

const FIRST_PAUSE_MS = 100
const LONGEST_PAUSE_MS = 2000
const CONNECT_TIMEOUT_MS = 5000
const NEVER_SENT = new Set(['ECONNREFUSED', 'ENOTFOUND', 'EHOSTUNREACH', 'UND_ERR_CONNECT_TIMEOUT'])

function parseUrl(text: string): URL {
  const url = URL.parse(text)
  if (url?.protocol === 'http:' || url?.protocol === 'https:') return url
  throw invalid(`${quote(text)} is not a rank's URL; write it like http://127.0.0.1:7700`)
}

export function errorOfReply(url: URL, status: number, body: Buffer): HcomdError {
  try {
    const problem = JSON.parse(body.toString()) as Problem
    if (Object.hasOwn(errorCatalogue, problem.code)) return HcomdError.fromProblem(problem)
  } catch {
    // Not a rank's answer: a proxy's, or another service's.
  }
  const code = status >= 502 && status <= 504 ? 'RANK_UNAVAILABLE' : 'INTERNAL'
  return new HcomdError(
    code,
    `${url.origin} answered ${status} ${quote(body.toString())}; is it an hcomd rank?`,
  )
}

export function noAnswer(url: URL, cause: unknown): HcomdError {
  const { message, code } = cause as NodeJS.ErrnoException
  const detail = `no answer from ${url.origin} (${message || code}); is hcomd running there?`
  return new HcomdError('RANK_UNAVAILABLE', detail, {}, { cause })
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

  /** The reply's body, in memory of its own. */
  async send(call: Call): Promise<Buffer<ArrayBuffer>> {
    const headers = { ...this.headers }
    if (call.body) headers['content-type'] = call.body.type
    if (call.accept) headers.accept = call.accept
    if (call.repeat === 'keyed') headers['idempotency-key'] = call.idempotencyKey ?? randomUUID()

    let mayHaveLanded = false
    for (let attempt = 0; ; attempt++) {
      const url = call.repeat === 'never' ? this.#urls[0]! : this.url
      try {
        return await this.#sendOnce(url, call, headers)
      } catch (error) {
        if (!(error instanceof HcomdError)) throw error
        const { code, cause, facts } = error
        const unsent = NEVER_SENT.has((cause as NodeJS.ErrnoException | undefined)?.code ?? '')
        const repeatable = call.repeat === 'unsent' ? unsent : call.repeat !== 'never'
        // A job that failed is over: its key would only fetch the same failure again.
        const retry = repeatable && errorCatalogue[code].retryable && facts.jobId === undefined
        mayHaveLanded ||= call.repeat !== 'safe' && cause !== undefined && !unsent
        if (!retry || attempt >= this.retries)
          throw mayHaveLanded ? error.with({ outcome: 'unknown' }) : error
        mayHaveLanded ||= facts.outcome === 'partial' || facts.outcome === 'unknown'
        await this.moveOn(url, attempt, call.signal)
      }
    }
  }

  async json<T>(call: Call): Promise<T> {
    const reply = await this.send(call)
    try {
      return (reply.length > 0 ? JSON.parse(reply.toString()) : undefined) as T
    } catch {
      throw errorOfReply(this.url, 200, reply)
    }
  }

  async #sendOnce(url: URL, call: Call, headers: Record<string, string>): Promise<Buffer<ArrayBuffer>> {
    let status: number
    let body: Buffer<ArrayBuffer>
    try {
      const reply = await this.#agent.request({
        origin: url.origin,
        path: this.target(url, call.path, call.query),
        method: call.method,
        headers,
        body: call.body?.data,
        signal: call.signal,
        headersTimeout: this.timeoutMs + (call.waitMs ?? 0),
        bodyTimeout: this.timeoutMs,
      })
      status = reply.statusCode
      body = Buffer.from(await reply.body.arrayBuffer())
    } catch (cause) {
      call.signal?.throwIfAborted()
      throw noAnswer(url, cause)
    }
    if (status >= 300) throw errorOfReply(url, status, body)
    return body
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
  return { type: 'application/json', data }
}

export function rawBody(data: Uint8Array): NonNullable<Call['body']> {
  return { type: 'application/octet-stream', data }
}
