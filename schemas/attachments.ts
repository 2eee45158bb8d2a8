import { type Static, Type } from 'typebox'
import { Items } from './basics.js'

export const AttachTicket = Type.Object({
  socket: Type.String({ description: "The path of a Unix socket on this rank's machine" }),
  ticket: Type.String({
    description: 'Send it there, with a newline, within `attachTicketMs`. It works once',
  }),
  rank: Type.Integer(),
  bytes: Type.Integer(),
})
export type AttachTicket = Static<typeof AttachTicket>

export const Pin = Type.Object(
  {
    kind: Type.Enum(['region', 'weights']),
    name: Type.String(),
    id: Type.String({ description: 'Tells it from a later one of the same name' }),
    version: Type.Optional(Type.Integer()),
    rank: Type.Integer(),
    bytes: Type.Integer(),
    pid: Type.Integer({
      description: 'Of the process that connected; 0 if the rank cannot see its PID namespace',
    }),
    uid: Type.Integer(),
    since: Type.String({ description: 'ISO 8601' }),
  },
  { description: 'A process that has memory attached' },
)
export type Pin = Static<typeof Pin>

export const listAttachments = {
  operationId: 'listAttachments',
  summary: 'List who has memory attached on the ranks in reach, also memory that has been dropped',
  tags: ['Regions'],
  response: { 200: Items(Pin) },
}
