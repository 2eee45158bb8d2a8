import { setImmediate as nextTurn } from 'node:timers/promises'
import type { FastifyReply } from 'fastify'
import { probeMessage, receiveMessage, sendMessage } from '../schemas/messages.js'
import { HcomdError } from '../src/contract/errors.js'
import type { Messages } from '../src/services/messages/messages.js'
import { whenGone } from './http/answers.js'
import { RAW_TYPE } from './http/bodies.js'
import type { App } from './http/app.js'
import { followReply } from './message-replies.js'
import { requireReach } from './rights.js'

/** Aborts when the client has left, or has had its reply. */
function departureOf(reply: FastifyReply): AbortSignal {
  const left = new AbortController()
  whenGone(reply, () => left.abort())
  return left.signal
}

export function messageRoutes(app: App, messages: Messages): void {
  app.post(
    '/v1/messages',
    { schema: sendMessage, config: { rawBody: 'bytes', bodyLimit: 'messageBytes' } },
    async ({ query, body, headers }, reply) => {
      await messages.send(query, (body as Buffer | undefined) ?? new Uint8Array(), headers['idempotency-key'])
      return reply.code(204).send(null)
    },
  )

  app.post('/v1/messages/probe', { schema: probeMessage }, ({ body }, reply) =>
    messages.probe(body, departureOf(reply)),
  )

  app.post('/v1/messages/receive', { schema: receiveMessage }, async ({ body, socket, token }, reply) => {
    if (body.id !== undefined && token.names) requireReach(token, [messages.groupOf(body.id)])
    const left = departureOf(reply)
    const { status, payload, repeated, receipt } = await messages.receive(body, left)
    // A FIN may wait behind the request, as after a stall. Between these two turns the loop reads its sockets.
    await nextTurn()
    await nextTurn()
    if (left.aborted || !socket.writable) {
      receipt.settle(false)
      throw new HcomdError('CANCELLED', 'the client has left')
    }
    followReply(socket, reply.raw, receipt)
    if (repeated) void reply.header('hcomd-repeated', 'true')
    return reply
      .type(RAW_TYPE)
      .headers({ 'hcomd-message-id': status.id, 'hcomd-source': status.source, 'hcomd-tag': status.tag })
      .send(payload as never)
  })
}
