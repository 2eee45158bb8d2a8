// What the log says of requests. It takes no header, query or body from them, so it cannot hold a token.
import { randomBytes } from 'node:crypto'
import type { IncomingMessage } from 'node:http'
import type { FastifyBaseLogger, FastifyRequest } from 'fastify'
import { type ErrorCode, HcomdError, errorCatalogue } from '../../src/contract/errors.js'
import { LazyLogger } from './lazy-logger.js'
import type { App } from './app.js'

export const REQUEST_ID_HEADER = 'x-request-id'
const WARNING_INTERVAL_MS = 5000

const idPrefix = randomBytes(3).toString('hex')
let requestCount = 0

/** A caller's own id is kept if it is plain enough for a log and a header. */
export function requestIdOf({ headers }: IncomingMessage): string {
  const given = headers[REQUEST_ID_HEADER]
  return typeof given === 'string' && /^[\w.:-]{1,128}$/.test(given) ? given : `${idPrefix}-${++requestCount}`
}

export function nameOf({ method, url }: FastifyRequest): string {
  return `${method} ${url.split('?', 1)[0]!.slice(0, 256)}`
}

/** A rank that is down fails thousands of lookups a second, so each code warns once in a while, with a count. */
function logFailures(app: App): void {
  const warnings = new Map<ErrorCode, { atMs: number; skipped: number }>()
  app.addHook('onError', (request, _, error, done) => {
    if (!(error instanceof HcomdError)) return done()
    const { code, message, facts } = error
    const line = `${nameOf(request)} failed: ${message}`
    const last = warnings.get(code)
    const atMs = performance.now()
    if (errorCatalogue[code].status < 500 || request.routeOptions.config.open) {
      request.log.debug({ code, ...facts }, line)
    } else if (last && atMs - last.atMs < WARNING_INTERVAL_MS) {
      last.skipped++
      request.log.debug({ code, ...facts }, line)
    } else {
      request.log.warn({ code, ...facts, skipped: last?.skipped || undefined }, line)
      warnings.set(code, { atMs, skipped: 0 })
    }
    done()
  })
}

/** At the default level a route that carries rows has no hook of ours to run, unless it fails. */
export function logRequests(app: App): void {
  app.setChildLoggerFactory(
    (parent, bindings) => new LazyLogger(parent, bindings) as unknown as FastifyBaseLogger,
  )
  logFailures(app)
  if (!['debug', 'trace'].includes(app.log.level)) return
  app.addHook('onResponse', (request, { statusCode: status, elapsedTime }, done) => {
    request.log.debug({ status, elapsedMs: Number(elapsedTime.toFixed(2)) }, nameOf(request))
    done()
  })
}
