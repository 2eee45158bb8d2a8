// Who may ask. This runs before every request and every WebSocket upgrade.
import { hash, timingSafeEqual } from 'node:crypto'
import type { IncomingHttpHeaders, ServerResponse } from 'node:http'
import { isLoopback } from '../../src/base/cluster/loopback.js'
import { HcomdError, quote } from '../../src/contract/errors.js'
import type { App } from './app.js'

export interface AccessOptions {
  token: string | undefined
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

function refuseForeignOrigin({ origin, host }: IncomingHttpHeaders): void {
  if (origin === undefined || (host !== undefined && URL.parse(origin)?.host === host.toLowerCase())) return
  throw new HcomdError('FORBIDDEN', `pages from ${quote(origin)} may not call this rank; only its own may`)
}

export function guardAccess(app: App, { token, admit }: AccessOptions): void {
  const digestOf = (text: string) => hash('sha256', text, 'buffer')
  const expected = token === undefined ? undefined : digestOf(token)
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

  app.addHook('onRequest', (request, reply, done) => {
    const { headers } = request.raw
    const { open, always } = request.routeOptions.config
    refuseForeignOrigin(headers)
    if (!expected) refuseForeignHost(headers)
    else if (
      !open &&
      !tokensOffered(headers, request.ws).some((given) => timingSafeEqual(digestOf(given), expected))
    ) {
      throw new HcomdError('UNAUTHORIZED', 'send this cluster\'s token as "Authorization: Bearer TOKEN"')
    }
    if (always || request.is404) return done()
    const refuse = (error: unknown) => {
      // Under a key, an earlier try may have landed.
      const isOnlyTry = request.method !== 'GET' && headers['idempotency-key'] === undefined
      done(HcomdError.from(error).with(isOnlyTry ? { outcome: 'none' } : {}))
    }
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
