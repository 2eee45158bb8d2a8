import { on } from 'node:events'
import { buffer } from 'node:stream/consumers'
import { WebSocket } from 'ws'
import { HcomdError } from '../contract/errors.js'
import { errorOfReply, noAnswer } from './failures.js'
import type { CallOptions, Transport } from './transport.js'
import type { ClusterEvent } from './types.js'

const LONGEST_PING_INTERVAL_MS = 5000

interface EventOptions extends CallOptions {
  job?: string
  onOpen?: () => void
}

/** The events that one socket gives. It ends only by throwing, or when the caller leaves. */
export async function* eventsFrom(
  transport: Transport,
  url: URL,
  { job, signal, onOpen }: EventOptions,
): AsyncGenerator<ClusterEvent, never> {
  const { headers, ca } = transport
  const socket = new WebSocket(url.origin + transport.target(url, '/v1/events', { job }), { headers, ca })
  socket.on('error', () => {}).on('open', () => onOpen?.())
  socket.on('unexpected-response', (_, reply) => {
    const refusal = buffer(reply).then((body) => errorOfReply(url, reply.statusCode!, body))
    void refusal.catch((error: Error) => error).then((error) => socket.emit('error', error))
  })
  // A job may rightly be silent for long, so only an unanswered ping shows that the rank is gone.
  let answered = true
  socket.on('open', () => (answered = true)).on('pong', () => (answered = true))
  const pinging = setInterval(
    () => {
      if (!answered) return socket.terminate()
      answered = false
      if (socket.readyState === socket.OPEN) socket.ping()
    },
    Math.min(transport.timeoutMs / 2, LONGEST_PING_INTERVAL_MS),
  ).unref()
  try {
    for await (const [text] of on(socket, 'message', { signal, close: ['close'] })) {
      yield JSON.parse(String(text)) as ClusterEvent
    }
    throw new Error('the socket closed')
  } catch (error) {
    signal?.throwIfAborted()
    throw error instanceof HcomdError ? error : noAnswer(url, error)
  } finally {
    clearInterval(pinging)
    socket.terminate()
  }
}
