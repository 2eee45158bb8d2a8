// The Fastify instance that all routes share, set up to keep the contract where its defaults would not.
import { IncomingMessage } from 'node:http'
import type { TypeBoxTypeProvider } from '@fastify/type-provider-typebox'
import websocket from '@fastify/websocket'
import Fastify, { type FastifyBaseLogger, type FastifyServerOptions, LogController } from 'fastify'
import type { Budget } from '../../src/base/budget.js'
import { PEER_MESSAGE_BYTES } from '../../src/base/cluster/dial.js'
import { type AccessOptions, guardAccess } from './access.js'
import type { App } from './app.js'
import { readBodies } from './bodies.js'
import { pacePipelines } from './pipelining.js'
import { boundConnections } from './connections.js'
import { answerWithProblems, refuseUnreadable, sendProblem } from './problems.js'
import { logRequests, requestIdOf } from './request-log.js'
import { noCompilers, validateStrictly } from './validation.js'
import { limits } from '../../src/contract/limits.js'

/** Java's HTTP client offers an upgrade to HTTP/2 on ordinary requests, which Node would hand to the WebSocket server. */
class Request extends IncomingMessage {
  declare private offersUpgrade: boolean

  get upgrade(): boolean {
    return this.offersUpgrade && this.headers.upgrade?.toLowerCase() === 'websocket'
  }

  set upgrade(offered: boolean) {
    this.offersUpgrade = offered
  }
}

/** Also for the instance behind the pages. */
export function sharedOptions(log: FastifyBaseLogger): FastifyServerOptions {
  return {
    loggerInstance: log,
    logController: new LogController({ disableRequestLogging: true }),
    genReqId: requestIdOf,
    // Long enough that a name past its limit gets the schema's message.
    routerOptions: { maxParamLength: 16_384 },
    schemaController: noCompilers,
    frameworkErrors: sendProblem,
  }
}

export async function createServer(
  log: FastifyBaseLogger,
  access: AccessOptions,
  budget: Budget,
  tls?: { cert: string; key: string },
): Promise<App> {
  const http = { IncomingMessage: Request }
  const app = Fastify({
    ...sharedOptions(log),
    // The two kinds of server differ in nothing that a route sees.
    ...(tls ? ({ https: { ...http, cert: tls.cert, key: tls.key } } as object) : { http }),
    forceCloseConnections: true,
    keepAliveTimeout: limits.keepAliveMs,
    clientErrorHandler: refuseUnreadable,
  }).withTypeProvider<TypeBoxTypeProvider>()
  await app.register(websocket, {
    options: { maxPayload: PEER_MESSAGE_BYTES },
    errorHandler(error, socket, request) {
      request.log.debug({ err: error }, 'a WebSocket failed')
      socket.terminate()
    },
  })
  app.decorate('budget', budget)
  pacePipelines(app)
  answerWithProblems(app)
  logRequests(app)
  boundConnections(app, tls !== undefined)
  guardAccess(app, access)
  readBodies(app)
  validateStrictly(app)
  return app
}
