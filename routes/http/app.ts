// The type of the Fastify instance, and what a route may say of itself.
import type { TypeBoxTypeProvider } from '@fastify/type-provider-typebox'
import type {
  FastifyBaseLogger,
  FastifyInstance,
  RawReplyDefaultExpression,
  RawRequestDefaultExpression,
  RawServerDefault,
} from 'fastify'
import type { Budget } from '../../src/base/budget.js'

export type BodyLimit = 'jsonBodyBytes' | 'binaryBodyBytes' | 'messageBytes'

export type App = FastifyInstance<
  RawServerDefault,
  RawRequestDefaultExpression,
  RawReplyDefaultExpression,
  FastifyBaseLogger,
  TypeBoxTypeProvider
>

declare module 'fastify' {
  interface FastifyInstance {
    budget: Budget
  }

  interface FastifyContextConfig {
    /** Needs no token. */
    open?: boolean
    /** Also answers while this rank starts or drains. */
    always?: boolean
    /** The body, of any content type, reaches the handler as one Buffer (`encoded`: with any Content-Encoding left on) or as the unread stream. */
    rawBody?: 'bytes' | 'encoded' | 'stream'
    /** In place of the limit of the body's type. */
    bodyLimit?: BodyLimit
  }
}
