import { type Static, Type } from 'typebox'
import { Strict } from './basics.js'
import { Job } from './jobs.js'
import { MessageEvent } from './messages.js'
import { ShardCopies } from './tables.js'
import { WeightsEvent } from './weights.js'

const seq = Type.Integer({
  description: "Rises with each of this rank's events; give it as `after` to resume",
})

export const JobEvent = Type.Object({ seq, type: Type.Literal('job'), job: Job })

export const RankEvent = Type.Object({
  seq,
  type: Type.Literal('rank'),
  rank: Type.Integer(),
  state: Type.Enum(['starting', 'up', 'down']),
})

export const ShardEvent = Type.Object(
  {
    seq,
    type: Type.Literal('shard'),
    table: Type.String(),
    shard: Type.Integer(),
    rank: Type.Integer({ description: "The primary's" }),
    copies: ShardCopies,
  },
  { description: 'A shard has another primary, or other copies in sync' },
)

export const GapEvent = Type.Object(
  { seq, type: Type.Literal('gap') },
  { description: 'What followed `after` is no longer kept. Read the present state; live events follow.' },
)

export const Event = Type.Union([JobEvent, RankEvent, ShardEvent, WeightsEvent, MessageEvent, GapEvent])
export type Event = Static<typeof Event>

const EventQuery = Strict({
  job: Type.Optional(Type.String({ description: 'Only this job, starting with its present state' })),
  after: Type.Optional(Type.Integer({ minimum: 0, description: 'Replay what followed this `seq`' })),
})

export const watchEvents = {
  operationId: 'watchEvents',
  summary: "WebSocket: the whole cluster's jobs, ranks, shards, weights and messages, live",
  description: 'A watcher that falls behind skips progress, and is closed with 1013 if that is not enough.',
  tags: ['WebSockets'],
  querystring: EventQuery,
  response: {
    101: { description: 'Each text frame is one event', content: { 'application/json': { schema: Event } } },
  },
}
