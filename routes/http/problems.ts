// Every failure leaves as application/problem+json, with a code from the catalogue.
import type { ServerResponse } from 'node:http'
import type { FastifyError, FastifyReply, FastifyRequest } from 'fastify'
import { HcomdError, type Problem, quote } from '../../src/contract/errors.js'
import { REQUEST_ID_HEADER } from './request-log.js'
import type { App } from './app.js'

/** Logs what is our own fault, since the client sees none of its text. */
export function errorForClient(thrown: unknown, request: FastifyRequest): HcomdError {
  const { statusCode = 500, message } = thrown as FastifyError
  if (!(thrown instanceof HcomdError) && statusCode < 500) {
    return new HcomdError(statusCode === 415 ? 'UNSUPPORTED_MEDIA_TYPE' : 'INVALID_REQUEST', message)
  }
  const error = HcomdError.from(thrown)
  const level = request.raw.socket.destroyed ? 'debug' : 'error'
  if (error.code === 'INTERNAL') request.log[level]({ err: error.cause ?? error }, 'a request failed')
  return error
}

/** For `Connection: close`, Node would close under a client that is still sending, which then never reads the answer. */
function closeOnlyAfterBody(response: ServerResponse): void {
  if (response.shouldKeepAlive) return
  response.shouldKeepAlive = true
  const { req } = response
  const close = () => req.socket.destroySoon()
  response.once('finish', () => (req.complete ? close() : req.once('end', close)))
}

/** Sets the status and headers, and leaves the body to the caller. */
export function startErrorReply(error: HcomdError, request: FastifyRequest, reply: FastifyReply): Problem {
  const problem = error.toProblem()
  // Fastify would close on a refused body, and a client that is still sending would lose this answer.
  reply.removeHeader('connection')
  if (!request.raw.complete) closeOnlyAfterBody(reply.raw)
  request.raw.resume()
  if (problem.code === 'UNAUTHORIZED') reply.header('www-authenticate', 'Bearer')
  if (problem.code === 'BUSY') reply.header('retry-after', '1')
  reply.code(problem.status).header(REQUEST_ID_HEADER, request.id)
  return problem
}

export function sendError(error: HcomdError, request: FastifyRequest, reply: FastifyReply): void {
  const problem = startErrorReply(error, request, reply)
  void reply.type('application/problem+json').send(JSON.stringify(problem))
}

export function sendProblem(thrown: unknown, request: FastifyRequest, reply: FastifyReply): void {
  sendError(errorForClient(thrown, request), request, reply)
}

export function refuseUnknownRoute({ method, url }: FastifyRequest): never {
  throw new HcomdError(
    'NOT_FOUND',
    `there is no route ${method} ${quote(url.split('?')[0])}; /docs lists them`,
  )
}

export function answerWithProblems(app: App): void {
  app.setErrorHandler(sendProblem)
  app.setNotFoundHandler(refuseUnknownRoute)
}
