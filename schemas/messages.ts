import { type Static, Type } from 'typebox'
import { limits } from '../src/contract/limits.js'
import { Binary, IdempotencyHeaders, Name, NoContent, Rank, Strict } from './basics.js'

const Tag = Type.Integer({ minimum: 0, maximum: limits.messageTag })
const Group = Type.Optional(Type.With(Name, { default: 'hccl_world_group' }))

export const SendOptions = Strict({
  to: Rank,
  tag: Type.Optional(Type.With(Tag, { default: 0 })),
  group: Group,
  credits: Type.Optional(
    Type.Integer({
      minimum: 1,
      maximum: limits.messageCreditsPerTag,
      default: limits.messageCreditsPerTag,
      description: 'BUSY if this many messages of this group, source and tag are not yet received',
    }),
  ),
})
export type SendOptions = Static<typeof SendOptions>

const queryFields = {
  source: Type.Optional(Type.With(Rank, { description: 'By default, any' })),
  tag: Type.Optional(Type.With(Tag, { description: 'By default, any' })),
  group: Group,
  timeoutMs: Type.Optional(
    Type.Integer({
      minimum: 0,
      maximum: limits.jobTimeoutMs,
      default: 30_000,
      description: '0 does not wait',
    }),
  ),
}
export const MessageQuery = Strict(queryFields)
export type MessageQuery = Static<typeof MessageQuery>

export const MessageStatus = Type.Object({
  id: Type.String(),
  source: Type.Integer(),
  tag: Type.Integer(),
  bytes: Type.Integer(),
})
export type MessageStatus = Static<typeof MessageStatus>

export const MessageEvent = Type.Object({
  seq: Type.Integer(),
  type: Type.Literal('message'),
  event: Type.Enum(['sendComplete', 'receiveRequest', 'receiveComplete', 'congestionRelief']),
  group: Type.String(),
  source: Type.Integer(),
  to: Type.Integer(),
  tag: Type.Integer(),
  id: Type.Optional(Type.String()),
  bytes: Type.Optional(Type.Integer()),
})
export type MessageEvent = Static<typeof MessageEvent>

const tags = ['Messages']
const Bytes = { content: { 'application/octet-stream': { schema: Binary } } }

export const sendMessage = {
  operationId: 'sendMessage',
  summary: "Put a message from this rank in another rank's mailbox",
  tags,
  querystring: SendOptions,
  headers: IdempotencyHeaders,
  body: Bytes,
  response: { 204: NoContent },
}

export const probeMessage = {
  operationId: 'probeMessage',
  summary: 'Wait for a message, and leave it in the mailbox',
  tags,
  body: MessageQuery,
  response: { 200: MessageStatus },
}

export const receiveMessage = {
  operationId: 'receiveMessage',
  summary: 'Wait for a message, and take it',
  tags,
  body: Strict({
    ...queryFields,
    id: Type.Optional(
      Type.String({ maxLength: 64, description: 'From a probe; goes alone. Such a receive can be repeated' }),
    ),
  }),
  response: {
    200: {
      description: "The message's bytes",
      headers: {
        'hcomd-message-id': Type.String(),
        'hcomd-source': Type.Integer(),
        'hcomd-tag': Type.Integer(),
        'hcomd-repeated': Type.Optional(
          Type.Boolean({ description: 'Another receive took this message first' }),
        ),
      },
      ...Bytes,
    },
  },
}
