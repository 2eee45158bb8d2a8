import type { FastifyReply } from 'fastify'

/** Calls `then` once, when the reply has left or its client has. */
export function whenGone({ raw }: FastifyReply, then: () => void): void {
  if (raw.destroyed) then()
  else raw.once('close', then)
}
