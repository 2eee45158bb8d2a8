import type { FastifyReply } from 'fastify'
import { probeMessage, receiveMessage, sendMessage } from '../schemas/messages.js'
import { limits } from '../src/contract/limits.js'
import type { Messages } from '../src/messages/messages.js'
import { RAW_TYPE } from './http/bodies.js'
import type { App } from './http/server.js'

/** Aborts when the client has left. */
function departureOf({ raw }: FastifyReply): AbortSignal {
  if (raw.req.socket.destroyed) return AbortSignal.abort()
  const left = new AbortController()
  raw.req.socket.once('close', abort)
  raw.once('finish', () => raw.req.socket.off('close', abort))
  function abort(): void {
    left.abort()
  }
  return left.signal
}

export function messageRoutes(app: App, messages: Messages): void {
  app.post(
    '/v1/messages',
    { schema: sendMessage, config: { rawBody: 'bytes', bodyLimit: 'messageBytes' } },
    async ({ query, body }, reply) => {
      await messages.send(query, (body as Buffer | undefined) ?? new Uint8Array())
      return reply.code(204).send(null)
    },
  )

  app.post('/v1/messages/probe', { schema: probeMessage }, ({ body }, reply) =>
    messages.probe(body, departureOf(reply)),
  )

  app.post('/v1/messages/receive', { schema: receiveMessage }, async ({ body, raw: { socket } }, reply) => {
    const left = departureOf(reply)
    const { status, payload, settle } = await messages.receive(body, left)
    if (left.aborted) settle(false)
    left.addEventListener('abort', () => settle(false))
    // Node also reports a reply as finished when its last write has failed.
    reply.raw.prependOnceListener('finish', () => settle(!socket.destroyed && !socket.errored))
    reply.raw.setTimeout(limits.bodyIdleMs)
    return reply
      .type(RAW_TYPE)
      .headers({ 'hcomd-message-id': status.id, 'hcomd-source': status.source, 'hcomd-tag': status.tag })
      .send(payload as never)
  })
}
