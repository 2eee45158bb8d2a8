// Every failure leaves as application/problem+json, with a code from the catalogue.
import { type IncomingMessage, STATUS_CODES, maxHeaderSize } from 'node:http'
import type { Socket } from 'node:net'
import type { FastifyError, FastifyReply, FastifyRequest } from 'fastify'
import { HcomdError, type Problem, invalid, quote } from '../../src/contract/errors.js'
import { REQUEST_ID_HEADER } from './request-log.js'
import type { App } from './app.js'
import { awaitsContinue } from './continue.js'

const PROBLEM_TYPE = 'application/problem+json'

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
function closeOnlyAfterBody(request: IncomingMessage): void {
  const { socket } = request
  const close = socket.destroySoon.bind(socket)
  socket.destroySoon = () => void (request.complete ? close() : request.once('end', close))
}

/** For what Node could not read as a request. */
export function refuseUnreadable({ code }: NodeJS.ErrnoException, socket: Socket): void {
  if (code === 'ECONNRESET' || !socket.writable) return void socket.destroy()
  const error =
    code === 'HPE_HEADER_OVERFLOW'
      ? new HcomdError('TOO_LARGE', `the request's URL and headers are past ${maxHeaderSize} bytes`, {
          status: 431,
        })
      : code === 'ERR_HTTP_REQUEST_TIMEOUT'
        ? new HcomdError('TIMEOUT', "the request's headers stopped arriving (bodyIdleMs)", { status: 408 })
        : invalid(`this is not HTTP/1.1 (${code})`)
  const body = JSON.stringify(error.toProblem())
  const head = [
    `HTTP/1.1 ${error.status} ${STATUS_CODES[error.status]}`,
    `Content-Type: ${PROBLEM_TYPE}`,
    `Content-Length: ${Buffer.byteLength(body)}`,
    'Connection: close',
  ]
  socket.write(`${head.join('\r\n')}\r\n\r\n${body}`)
  socket.destroy()
}

/** Sets the status and headers, and leaves the body to the caller. */
export function startErrorReply(error: HcomdError, request: FastifyRequest, reply: FastifyReply): Problem {
  const problem = error.toProblem()
  // Fastify would close on a refused body, and a client that is still sending would lose this answer.
  const closes = !reply.raw.shouldKeepAlive || awaitsContinue(request.raw)
  if (closes || reply.hasHeader('connection')) reply.header('connection', closes ? 'close' : 'keep-alive')
  if (!request.raw.complete && !reply.raw.shouldKeepAlive && !awaitsContinue(request.raw))
    closeOnlyAfterBody(request.raw)
  request.raw.resume()
  if (problem.code === 'UNAUTHORIZED') reply.header('www-authenticate', 'Bearer')
  if (problem.code === 'BUSY') reply.header('retry-after', '1')
  reply.code(problem.status).header(REQUEST_ID_HEADER, request.id)
  return problem
}

export function sendError(error: HcomdError, request: FastifyRequest, reply: FastifyReply): void {
  const problem = startErrorReply(error, request, reply)
  void reply.type(PROBLEM_TYPE).send(JSON.stringify(problem))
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
