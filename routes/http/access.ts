// Who may ask. This runs before every request and every WebSocket upgrade.
import type { IncomingHttpHeaders, ServerResponse } from 'node:http'
import type { Socket } from 'node:net'
import type { FastifyRequest, RouteOptions } from 'fastify'
import { isLoopback } from '../../src/base/cluster/loopback.js'
import { invariant } from '../../src/base/invariant.js'
import { ANYONE, type Token, type Tokens } from '../../src/base/rights/tokens.js'
import { HcomdError, quote } from '../../src/contract/errors.js'
import { logChange, readsFields, requireRight, rights } from '../rights.js'
import type { App } from './app.js'
import { nameOf } from './request-log.js'
import { JSON_TYPE } from './bodies.js'

export interface AccessOptions {
  /** Undefined if none is asked for. */
  tokens: Tokens | undefined
  /** Throws unless this rank is serving. `response` is undefined for a WebSocket. */
  admit: (response: ServerResponse | undefined) => Promise<void> | undefined
}

const ENCODED_TOKEN = 'bearer.'

/** A browser's WebSocket cannot set a header. As a subprotocol the token goes as it is, or in base64url. */
function tokensOffered(headers: IncomingHttpHeaders, upgrading: boolean): string[] {
  const bearer = /^Bearer +(.+)$/i.exec(headers.authorization ?? '')
  if (bearer || !upgrading) return bearer?.slice(1) ?? []
  const protocols = headers['sec-websocket-protocol']?.split(',').map((protocol) => protocol.trim()) ?? []
  const encoded = protocols.filter((protocol) => protocol.startsWith(ENCODED_TOKEN))
  return [
    ...protocols,
    ...encoded.map((text) => Buffer.from(text.slice(ENCODED_TOKEN.length), 'base64url').toString()),
  ]
}

/** A proxy may have replaced the Host. No other site's page can set X-Forwarded-Host, as its preflight is refused. */
function refuseForeignOrigin({ origin, host, 'x-forwarded-host': forwarded }: IncomingHttpHeaders): void {
  if (origin === undefined) return
  const own = [host, ...String(forwarded ?? '').split(',')].map((each) => each?.trim().toLowerCase())
  const from = URL.parse(origin)?.host
  if (from && own.includes(from)) return
  throw new HcomdError(
    'FORBIDDEN',
    `pages from ${quote(origin)} may not call this rank; only its own may. A proxy must pass on Host or X-Forwarded-Host`,
  )
}

const pathNameOf = ({ params }: FastifyRequest) => (params as { name?: string }).name

/** The options of a binary body are in the query. Those beside a JSON body are refused, so no name hides behind another. */
function fieldsOf({ query, body, mediaType }: FastifyRequest): Record<string, unknown> {
  return {
    ...(query as object),
    ...(mediaType === JSON_TYPE &&
      !Buffer.isBuffer(body) &&
      typeof body === 'object' &&
      !Array.isArray(body) &&
      body),
  }
}

/** A route cannot be added without a right. Only those whose right depends on their fields get a hook for that. */
function stateRight(route: RouteOptions): void {
  const { operationId: operation = '', hide } = route.schema ?? {}
  if (route.config?.open && (hide || route.websocket)) return
  const right = rights.get(operation)
  invariant(right !== undefined, `the route ${route.url} has no stated right`)
  route.config = { ...route.config, operation, open: right.access === 'open' }
  if (readsFields(operation)) {
    route.preValidation = [route.preValidation ?? []].flat().concat((request, _, done) => {
      const { token } = request
      if (right.changes) request.fields = fieldsOf(request)
      if (token.names || token.access === 'read') requireRight(token, operation, undefined, fieldsOf(request))
      done()
    })
  }
  if (!right.changes) return
  // Not once the reply has left: its client may have gone by then.
  route.onSend = [route.onSend ?? []].flat().concat((request, reply, payload, done) => {
    // A PUT that creates, and answers 200, found things as they were, as each renewal of a lease does.
    const isRepeat = reply.statusCode === 200 && request.method === 'PUT' && operation !== 'putFusion'
    if (reply.statusCode < 300 && !isRepeat)
      logChange(
        request.log,
        request.token,
        operation,
        nameOf(request),
        pathNameOf(request),
        request.fields ?? {},
      )
    done(null, payload)
  })
}

/** Each connection, with the token of its latest request. */
function closeRevoked(tokens: Tokens): (socket: Socket, token: Token) => void {
  const users = new Map<Socket, Token>()
  tokens.on('revoked', () => users.forEach((token, socket) => tokens.isRevoked(token) && socket.destroy()))
  return (socket, token) => {
    if (socket.destroyed) return
    if (!users.has(socket)) socket.once('close', () => users.delete(socket))
    users.set(socket, token)
  }
}

export function guardAccess(app: App, { tokens, admit }: AccessOptions): void {
  const noteUser = tokens && closeRevoked(tokens)
  let lastGoodHost: string | undefined

  // A page can point its own host name at 127.0.0.1; only the Host header gives that away.
  function refuseForeignHost({ host }: IncomingHttpHeaders): void {
    if (host === undefined || host === lastGoodHost) return
    if (!isLoopback(URL.parse(`http://${host}`)?.hostname ?? '')) {
      throw new HcomdError(
        'FORBIDDEN',
        `the Host is ${quote(host)}; without --token a rank answers only on loopback`,
      )
    }
    lastGoodHost = host
  }

  function identify(request: FastifyRequest): void {
    const { headers, socket } = request.raw
    const token = tokensOffered(headers, request.ws)
      .map((text) => tokens!.find(text))
      .find(Boolean)
    if (!token)
      throw new HcomdError('UNAUTHORIZED', 'send a token of this cluster as "Authorization: Bearer TOKEN"')
    noteUser!(socket, (request.token = token))
  }

  app.decorateRequest('token')
  app.decorateRequest('fields')
  app.addHook('onRoute', stateRight)
  app.addHook('onRequest', (request, reply, done) => {
    const { headers } = request.raw
    const { open, always, operation, page } = request.routeOptions.config
    const isRead = request.method === 'GET' || request.method === 'HEAD'
    const refuse = (thrown: unknown) => {
      const error = HcomdError.from(thrown)
      done(isRead ? error : error.beforeAnyChange(headers['idempotency-key']))
    }
    // A page's WebSocket has no other way to show that it is the console: it must have been given the token.
    const provesItself = tokens && request.ws && !open && headers.authorization === undefined
    if (!page && !provesItself) refuseForeignOrigin(headers)
    if (!tokens) {
      refuseForeignHost(headers)
      request.token = ANYONE
    } else if (!open) {
      identify(request)
      if (operation) requireRight(request.token, operation, pathNameOf(request))
    }
    if (always || request.is404) return done()
    let admitting: Promise<void> | undefined
    try {
      admitting = admit(request.ws ? undefined : reply.raw)
    } catch (error) {
      return refuse(error)
    }
    if (admitting) admitting.then(() => done(), refuse)
    else done()
  })
}
