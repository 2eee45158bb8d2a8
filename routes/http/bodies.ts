// Reads request bodies within the published limits: of one body, of the budget, and of a sender's silence.
import type { IncomingMessage } from 'node:http'
import type { FastifyRequest } from 'fastify'
import type { Hold } from '../../src/base/budget.js'
import { Chunks } from '../../src/contract/chunks.js'
import { HcomdError, invalid, quote } from '../../src/contract/errors.js'
import { survey } from '../../src/contract/json-survey.js'
import { parseJson } from '../../src/contract/json.js'
import { limits, requireWithin } from '../../src/contract/limits.js'
import type { Loan } from '../../src/services/collectives/block-pool.js'
import type { App, BodyLimit } from './app.js'
import { type Lend, LentChunks } from './lent-chunks.js'
import { askForBody, holdContinues } from './continue.js'

export const JSON_TYPE = 'application/json'
export const RAW_TYPE = 'application/octet-stream'

type Done = (error: Error | null, body?: Buffer, loan?: Loan) => void

/** Node reads 2 MiB from every socket in a turn, and accepts one connection. Long turns would keep newcomers out. */
const BYTES_PER_TURN = 2 << 20

/** Long JSON is looked at on its way in, so that what is past a limit is refused before the rest has come. */
const SURVEY_AT_BYTES = [256 << 10, 12 << 20]

/** A body is counted this far ahead of what has come, so that it is refused early and not when it is nearly in. */
const COUNTED_AHEAD = 8

/** A shorter body comes in a chunk or two, which cost less than waiting for other memory. */
const LENT_FROM_BYTES = 256 << 10

/** Undefined for a body in chunks, and for none. */
export function declaredBytesOf({ headers }: IncomingMessage): number | undefined {
  const text = headers['content-length']
  return text === undefined ? undefined : Number(text)
}

class BodyReader {
  #bytesThisTurn = 0
  /** Bodies that have not ended, and whether each has moved since the last sweep. */
  readonly #unfinished = new Map<Done, boolean>()

  constructor() {
    setInterval(() => this.#sweep(), limits.bodyIdleMs / 2).unref()
  }

  read(stream: IncomingMessage, limit: BodyLimit, hold: Hold, lend: Lend | undefined, done: Done): void {
    const declared = declaredBytesOf(stream) ?? 0
    const lent = lend && declared >= LENT_FROM_BYTES ? new LentChunks(declared, lend) : undefined
    const chunks = lent ?? new Chunks(declared)
    let received = 0
    const finish: Done = (error, body) => {
      if (!this.#unfinished.delete(finish)) return
      stream.off('data', onData)
      chunks.clear()
      done(error, body, lent?.loan)
    }
    const onData = (chunk: Buffer) => {
      this.#unfinished.set(finish, true)
      const { length } = chunk
      try {
        requireWithin(limit, (received += length), 'bytes of body')
        const more = Math.max(received, Math.min(declared, received * COUNTED_AHEAD)) - hold.bytes
        if (more > 0) hold.add(more)
        chunks.add(chunk)
        // Not before all of it is counted, so that a silent sender holds no more here than in the budget.
        if (hold.bytes >= declared) lent?.askForMemory(stream)
        const passes = (bytes: number) => received > bytes && received - length <= bytes
        if (limit === 'jsonBodyBytes' && SURVEY_AT_BYTES.some(passes)) survey(chunks.peek())
        if (received > length) this.#pace(stream, length)
      } catch (error) {
        finish(error as Error)
      }
    }
    this.#unfinished.set(finish, true)
    askForBody(stream)
    stream.on('data', onData)
    stream.on('end', () => finish(null, chunks.take()))
    stream.on('close', () => {
      if (this.#unfinished.has(finish)) finish(invalid('the connection closed before the body ended'))
    })
  }

  #pace(stream: IncomingMessage, bytes: number): void {
    if (this.#bytesThisTurn === 0) setImmediate(() => (this.#bytesThisTurn = 0))
    if ((this.#bytesThisTurn += bytes) <= BYTES_PER_TURN) return
    stream.pause()
    setImmediate(() => stream.resume())
  }

  #sweep(): void {
    for (const [finish, moved] of this.#unfinished) {
      if (moved) this.#unfinished.set(finish, false)
      else
        finish(
          new HcomdError('TIMEOUT', 'the body stopped arriving (bodyIdleMs); is Content-Length too large?'),
        )
    }
  }
}

/** For a route that reads its body itself. Only the sender's silence counts against `bodyIdleMs`, not the reader's. */
export function streamOf(request: IncomingMessage): {
  body: AsyncIterable<Buffer>
  bytes: number | undefined
} {
  async function* chunks(): AsyncGenerator<Buffer> {
    askForBody(request)
    request.setTimeout(limits.bodyIdleMs)
    // The socket must outlive a refusal, to carry it.
    for await (const chunk of request.iterator({ destroyOnReturn: false })) {
      request.setTimeout(0)
      try {
        yield chunk as Buffer
      } finally {
        request.setTimeout(limits.bodyIdleMs)
      }
    }
    request.setTimeout(0)
  }
  return { body: chunks(), bytes: declaredBytesOf(request) }
}

function unsupported(type: string | undefined, accepted: string[]): HcomdError {
  const given = type === undefined ? 'the body has no Content-Type' : `the Content-Type is ${quote(type)}`
  const remedy = accepted[0] === JSON_TYPE ? ` (curl: -H 'Content-Type: ${JSON_TYPE}')` : ''
  return new HcomdError(
    'UNSUPPORTED_MEDIA_TYPE',
    `${given}; this route takes ${accepted.join(' or ')}${remedy}`,
  )
}

/** Whether the body is to be parsed as JSON. Throws if the route does not take its type. */
function isJson({ mediaType }: FastifyRequest, schema: unknown): boolean {
  const content = (schema as { content?: object } | undefined)?.content ?? { [JSON_TYPE]: schema }
  if (mediaType === undefined || !Object.hasOwn(content, mediaType))
    throw unsupported(mediaType, Object.keys(content))
  return mediaType === JSON_TYPE
}

export function readBodies(app: App): void {
  const reader = new BodyReader()
  holdContinues(app.server)
  app.decorateRequest('bodyHold', undefined)
  app.decorateRequest('bodyLoan', undefined)
  // Every handler ends here, also one whose client has left. The reply may stay long, and with it the request.
  app.addHook('onSend', (request, _, payload, done) => {
    request.bodyHold?.release()
    request.bodyLoan?.release()
    request.body = request.bodyLoan = undefined
    done(null, payload)
  })
  app.removeAllContentTypeParsers()
  app.addContentTypeParser('*', (request, stream, done) => {
    const { config, schema } = request.routeOptions
    const { 'content-encoding': encoding, 'transfer-encoding': chunked } = stream.headers
    const declared = declaredBytesOf(stream) ?? 0
    if (encoding !== undefined && encoding !== 'identity' && config.rawBody !== 'encoded') {
      throw new HcomdError(
        'UNSUPPORTED_MEDIA_TYPE',
        `the Content-Encoding is ${quote(encoding)}; send the body as it is`,
      )
    }
    const mayBeJson = config.rawBody === 'stream unless JSON'
    if (config.rawBody === 'stream' || (mayBeJson && request.mediaType !== JSON_TYPE))
      return done(null, stream)
    if (request.is404 || (!schema?.body && !config.rawBody && !chunked && declared === 0)) return done(null)

    const json = mayBeJson || (!config.rawBody && isJson(request, schema?.body))
    const limit = config.bodyLimit ?? (json ? 'jsonBodyBytes' : 'binaryBodyBytes')
    requireWithin(limit, declared, 'bytes of body')
    // Refused at once if it cannot fit, but counted only as it comes, so that a silent sender holds nothing.
    const refusal = app.budget.refusal('bodyBytesInFlight', declared)
    if (refusal) throw refusal
    const hold = (request.bodyHold = app.budget.take('bodyBytesInFlight'))
    reader.read(stream, limit, hold, config.lendBody, (error, bytes, loan) => {
      request.bodyLoan = loan
      if (error || !json) return done(error, bytes)
      let body: unknown
      try {
        body = bytes!.length === 0 ? {} : parseJson(bytes!, (heapBytes) => hold.add(heapBytes))
      } catch (error) {
        return done(error as Error)
      }
      done(null, body)
    })
  })
}
