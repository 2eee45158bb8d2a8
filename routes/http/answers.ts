import type { ServerResponse } from 'node:http'
import type { FastifyReply } from 'fastify'

/** A reply whose bytes are pooled, or counted in the budget, until they have left. */
export interface Answer {
  headers: Record<string, string | number>
  bytes: Buffer
  /** `reusable` is false if the socket may still be reading the bytes. May be repeated. */
  release: (reusable: boolean) => void
}

function releaseWhenSent(response: ServerResponse, { release }: Answer): void {
  if (response.destroyed) release(false)
  // At once where it can be, so that the next reply gets a buffer that is still in cache.
  else if (response.writableFinished) release(true)
  else response.on('close', () => release(response.writableFinished))
}

/** Calls `then` once, when the reply has left or its client has. */
export function whenGone({ raw }: FastifyReply, then: () => void): void {
  if (raw.destroyed) then()
  else raw.once('close', then)
}

export function sendAnswer(reply: FastifyReply, answer: Answer): FastifyReply {
  releaseWhenSent(reply.raw, answer)
  return reply.headers(answer.headers).send(answer.bytes)
}

/** Makes an answer of what `held` holds, and releases that if it cannot. */
export async function answerFrom<Held extends { release(reusable: boolean): void }>(
  held: Held,
  make: (held: Held) => Promise<Omit<Answer, 'release'>> | Omit<Answer, 'release'>,
): Promise<Answer> {
  try {
    const { headers, bytes } = await make(held)
    return { headers, bytes, release: (reusable) => held.release(reusable) }
  } catch (error) {
    held.release(true)
    throw error
  }
}
