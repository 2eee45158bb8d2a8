// The public API of the rank that served this page. Paths are relative, so a proxy may add a prefix.
import type { ClusterEvent } from '../client/types.js'

const TOKEN_ITEM = 'hcomd-token'
const SILENCE_MS = 4000
/** Shows a rank that the request is its own page's, also behind a proxy that replaces the Host. */
export const OWN_PAGE = { 'x-forwarded-host': location.host }

/** The rank answered, with an error. */
export class Refusal extends Error {
  constructor(
    readonly status: number,
    detail: string,
  ) {
    super(detail)
  }
}

/** It is kept for this tab only. */
export function setToken(token: string): void {
  sessionStorage.setItem(TOKEN_ITEM, token)
}

export function forgetToken(): void {
  sessionStorage.removeItem(TOKEN_ITEM)
}

export function hasToken(): boolean {
  return sessionStorage.getItem(TOKEN_ITEM) !== null
}

/** With a body it is a POST. */
export async function request(path: string, body?: object): Promise<Response> {
  const headers = new Headers({ ...OWN_PAGE, ...(body && { 'content-type': 'application/json' }) })
  if (hasToken()) headers.set('authorization', `Bearer ${sessionStorage.getItem(TOKEN_ITEM)}`)
  const reply = await fetch(path, {
    method: body ? 'POST' : 'GET',
    headers,
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(SILENCE_MS),
  })
  if (reply.ok) return reply
  // A proxy's own error is no JSON, and means that the rank did not answer.
  const { detail } = (await reply.json().catch(() => Promise.reject(new TypeError(reply.statusText)))) as {
    detail: string
  }
  throw new Refusal(reply.status, detail)
}

export async function json<T>(path: string, body?: object): Promise<T> {
  return (await request(path, body)).json() as Promise<T>
}

/** A subprotocol may not hold "=" or "/", which tokens often do. */
function asSubprotocol(token: string): string {
  return `bearer.${btoa(token).replaceAll('+', '-').replaceAll('/', '_').replaceAll('=', '')}`
}

export function openEvents(onEvent: (event: ClusterEvent) => void): WebSocket {
  const token = sessionStorage.getItem(TOKEN_ITEM)
  const socket = new WebSocket('v1/events', token === null ? [] : [asSubprotocol(token)])
  socket.onmessage = ({ data }: MessageEvent<string>) => onEvent(JSON.parse(data) as ClusterEvent)
  return socket
}
