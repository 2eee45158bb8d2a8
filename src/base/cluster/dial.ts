// The higher rank of each pair dials the lower one.
import { once } from 'node:events'
import { connect } from 'node:net'
import { WebSocket } from 'ws'
import { limits } from '../../contract/limits.js'
import { Refusal } from './handshake.js'

export const PEER_PATH = '/v1/peer'
/** Inline collectives carry their values on the control link. */
export const PEER_MESSAGE_BYTES = 2 * limits.jsonBodyBytes

/** Errors by which OpenSSL turns a certificate down, or finds no TLS at the other end. */
const TLS_FAILURE = /CERT|SIGNATURE|SSL|TLS|EPROTO/

/** `ca` is what the peer's certificate must be signed by; by default, one of Node's authorities. */
export async function dial(url: URL, timeoutMs: number, ca: string | undefined): Promise<WebSocket> {
  const socket = new WebSocket(new URL(PEER_PATH, url.origin.replace(/^http/, 'ws')), {
    handshakeTimeout: timeoutMs,
    perMessageDeflate: false,
    maxPayload: PEER_MESSAGE_BYTES,
    ca,
  })
  // Every error is followed by 'close', which ends the session.
  socket.on('error', () => {})
  await once(socket, 'open').catch((error: NodeJS.ErrnoException) => {
    if (TLS_FAILURE.test(error.code ?? '')) {
      const remedy = 'check its --tls-cert, which must name that host, and the --tls-ca here'
      throw new Refusal(`no TLS with ${url.origin}: ${error.message.trim()}; ${remedy}`)
    }
    if (!error.message.startsWith('Unexpected server response')) throw error
    throw new Refusal(`${url.origin} does not answer as a rank (${error.message}); check --peers`)
  })
  return socket
}

export function addressOf(url: URL): { host: string; port: number } {
  const port = Number(url.port || (url.protocol === 'https:' ? 443 : 80))
  return { host: url.hostname.replace(/^\[|\]$/g, ''), port }
}

/** Tells a starting rank whether a higher one is there, and so is about to dial it. */
export async function isListening(url: URL, timeoutMs: number): Promise<boolean> {
  const socket = connect(addressOf(url))
  try {
    await once(socket, 'connect', { signal: AbortSignal.timeout(timeoutMs) })
    return true
  } catch {
    return false
  } finally {
    socket.destroy()
  }
}
