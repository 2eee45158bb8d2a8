// The higher rank of each pair dials the lower one.
import { once } from 'node:events'
import { connect } from 'node:net'
import { WebSocket } from 'ws'
import { limits } from '../contract/limits.js'

export const PEER_PATH = '/v1/peer'
/** Inline collectives carry their values on the control link. */
export const PEER_MESSAGE_BYTES = 2 * limits.jsonBodyBytes

export async function dial(url: URL, timeoutMs: number): Promise<WebSocket> {
  const socket = new WebSocket(new URL(PEER_PATH, url.origin.replace(/^http/, 'ws')), {
    handshakeTimeout: timeoutMs,
    perMessageDeflate: false,
    maxPayload: PEER_MESSAGE_BYTES,
  })
  // Every error is followed by 'close', which ends the session.
  socket.on('error', () => {})
  await once(socket, 'open')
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
