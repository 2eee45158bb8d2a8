import type { FastifyReply } from 'fastify'
import { probeMessage, receiveMessage, sendMessage } from '../schemas/messages.js'
import type { Messages } from '../src/services/messages/messages.js'
import { RAW_TYPE } from './http/bodies.js'
import type { App } from './http/app.js'

/** Aborts when the client has left, or has had its reply. */
function departureOf({ raw }: FastifyReply): AbortSignal {
  const left = new AbortController()
  if (raw.req.socket.destroyed) left.abort()
  raw.once('close', () => left.abort())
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
    return reply
      .type(RAW_TYPE)
      .headers({ 'hcomd-message-id': status.id, 'hcomd-source': status.source, 'hcomd-tag': status.tag })
      .send(payload as never)
  })
}
