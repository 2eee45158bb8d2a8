// What the log says of requests. It takes no header, query or body from them, so it cannot hold a token.
import { randomBytes } from 'node:crypto'
import type { IncomingMessage } from 'node:http'
import type { FastifyRequest } from 'fastify'
import { type ErrorCode, HcomdError, errorCatalogue } from '../../src/contract/errors.js'
import type { App } from './server.js'

export const REQUEST_ID_HEADER = 'x-request-id'
const WARNING_INTERVAL_MS = 5000
/** The routes that create, drop or rename something by name. */
const CATALOG_ROUTE = /^\/v1\/\w+\/:name(\/rename|\/fusion)?$/

const idPrefix = randomBytes(3).toString('hex')
let requestCount = 0

/** A caller's own id is kept if it is plain enough for a log and a header. */
export function requestIdOf({ headers }: IncomingMessage): string {
  const given = headers[REQUEST_ID_HEADER]
  return typeof given === 'string' && /^[\w.:-]{1,128}$/.test(given) ? given : `${idPrefix}-${++requestCount}`
}

function nameOf({ method, url }: FastifyRequest): string {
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

export function logRequests(app: App): void {
  logFailures(app)
  const everyRequest = ['debug', 'trace'].includes(app.log.level)
  app.addHook('onResponse', (request, reply, done) => {
    const { statusCode: status } = reply
    const { method } = request
    // A PUT that answers 200 found things as they were, as each renewal of a lease does.
    const changing = method === 'PUT' ? status === 201 : method !== 'GET' && status < 300
    const changed = changing && CATALOG_ROUTE.test(request.routeOptions.url ?? '')
    if (changed || everyRequest) {
      const elapsedMs = Number(reply.elapsedTime.toFixed(2))
      request.log[changed ? 'info' : 'debug']({ status, elapsedMs }, nameOf(request))
    }
    done()
  })
}
