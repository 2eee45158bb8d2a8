// The type of the Fastify instance, and what a route may say of itself.
import type { TypeBoxTypeProvider } from '@fastify/type-provider-typebox'
import type {
  FastifyBaseLogger,
  FastifyInstance,
  RawReplyDefaultExpression,
  RawRequestDefaultExpression,
  RawServerDefault,
} from 'fastify'
import type { Budget, Hold } from '../../src/base/budget.js'
import type { Loan } from '../../src/services/collectives/block-pool.js'
import type { Token } from '../../src/base/rights/tokens.js'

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

  interface FastifyRequest {
    /** Unless the route is open. */
    token: Token
    /** Of a change to the catalog, for the log. */
    fields?: Record<string, unknown>
    /** Counts a body that was read whole, and what is parsed from it, until the request is answered. */
    bodyHold: Hold | undefined
    /** Where the body is, if `lendBody` has given it memory. */
    bodyLoan: Loan | undefined
  }

  interface FastifyContextConfig {
    /** Needs no token. For a route of the API, routes/rights.ts says so. */
    open?: boolean
    operation?: string
    /** It holds no data, so any site may ask for it. */
    page?: boolean
    /** Also answers while this rank starts or drains. */
    always?: boolean
    /** The body, of any content type, reaches the handler as one Buffer (`encoded`: with any Content-Encoding left on) or as the unread stream. */
    rawBody?: 'bytes' | 'encoded' | 'stream' | 'stream unless JSON'
    /** Gives the memory that a long body of known length is read into, which the request keeps until it is answered. */
    lendBody?: (bytes: number) => Promise<Loan>
    /** In place of the limit of the body's type. */
    bodyLimit?: BodyLimit
  }
}
