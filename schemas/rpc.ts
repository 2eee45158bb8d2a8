import { type Static, Type } from 'typebox'
import { IdempotencyKey, Name, Problem, Strict } from './basics.js'

const Id = Type.Union([Type.Number(), Type.String({ maxLength: 255 })], {
  title: 'a number or a string of at most 255 characters',
  description: "The client's own, repeated in the reply",
})

export const RpcRequest = Strict({
  id: Id,
  call: Type.Enum([
    'lookup',
    'write',
    'delete',
    'nearest',
    'features/lookup',
    'features/gradient',
    'swap',
    'collective',
    'transfer',
    'join',
  ]),
  table: Type.Optional(Name),
  key: Type.Optional(
    Type.String({ ...Name, description: 'Of a join, whose `body` has the fields of its query' }),
  ),
  body: Type.Optional(
    Type.Unsafe<object>({
      type: 'object',
      description:
        "The JSON body of the call's HTTP route; in a binary frame, without the arrays that are tensors",
    }),
  ),
  tableIds: Type.Optional(
    Type.Array(Type.String(), { description: 'The condition that HTTP has in hcomd-table-id' }),
  ),
  idempotencyKey: Type.Optional(IdempotencyKey),
})
export type RpcRequest = Static<typeof RpcRequest>

const RpcReply = Type.Union([
  Type.Object({
    id: Id,
    tableIds: Type.Optional(Type.Array(Type.String(), { description: 'The tables that answered a lookup' })),
    result: Type.Unsafe<object>({
      type: 'object',
      description: "The HTTP route's reply; for a job, once it has ended",
    }),
  }),
  Type.Object({
    id: Type.Union([Id, Type.Null()], { description: 'Null if it could not be read' }),
    error: Problem,
  }),
])

export const callOverSocket = {
  operationId: 'callOverSocket',
  summary: 'WebSocket: lookups, writes, collectives, joins and transfers, many at a time',
  description:
    'The client sends the messages of `x-client-message`. A text frame is JSON. A binary frame is safetensors, ' +
    'with that JSON under the metadata key `request`; a reply that carries tensors has the same form.',
  tags: ['WebSockets'],
  'x-client-message': RpcRequest,
  response: {
    101: {
      description: 'One reply per request, in any order',
      content: { 'application/json': { schema: RpcReply } },
    },
  },
}
