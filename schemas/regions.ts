import { type Static, Type } from 'typebox'
import { AttachTicket, Pin } from './attachments.js'
import { Binary, Items, Name, Named, NoContent, Rank, Size, Strict } from './basics.js'

const Location = Type.Enum(['host', 'device'], { default: 'host' })

export const RegionDefinition = Strict({
  bytes: Type.Integer({ minimum: 0, maximum: Number.MAX_SAFE_INTEGER, description: 'On each of its ranks' }),
  ranks: Type.Optional(Type.Array(Rank, { minItems: 1, uniqueItems: true, description: 'By default, all' })),
  location: Type.Optional(Location),
  attachable: Type.Optional(
    Type.Boolean({ default: false, description: "Processes on a rank's machine may map its part" }),
  ),
  key: Type.Optional(
    Type.String({
      writeOnly: true,
      description:
        "With `location: device`: this rank's part is a worker's own memory on its NPU. The key from aclrtIpcMemGetExportKey, in hex. It is never stored or shown",
    }),
  ),
  offset: Type.Optional(
    Type.Integer({ ...Size, description: 'With `key`: where the part starts in the exported allocation' }),
  ),
})
export type RegionDefinition = Static<typeof RegionDefinition>

export const RegionInfo = Type.Object({
  name: Type.String(),
  id: Type.String(),
  bytes: Type.Integer(),
  ranks: Type.Array(Type.Integer()),
  location: Location,
  attachable: Type.Optional(Type.Boolean({ description: 'Left out unless it is true' })),
  imported: Type.Optional(
    Type.Boolean({ description: "Its parts are workers' memory. Left out unless it is true" }),
  ),
})
export type RegionInfo = Static<typeof RegionInfo>

export const RegionPut = Type.Object({
  ...RegionInfo.properties,
  generation: Type.Optional(Type.String({ description: "With `key`: of this rank's part, for joins" })),
})
export type RegionPut = Static<typeof RegionPut>

const PartState = Type.Enum(['up', 'unavailable', 'lost'])
export type PartState = Static<typeof PartState>

export const RegionStatus = Type.Object({
  ...RegionInfo.properties,
  parts: Type.Array(Type.Object({ rank: Type.Integer(), state: PartState })),
  pins: Type.Optional(Type.Array(Pin, { description: 'Of an attachable region' })),
})
export type RegionStatus = Static<typeof RegionStatus>

const RegionReset = Type.Object({
  ranks: Type.Array(Type.Integer(), { description: 'Those whose parts were lost, and are now zeros' }),
})

export const RegionTicket = Type.Object({
  ...AttachTicket.properties,
  generation: Type.String({
    description: 'Give it in a join, which then fails if the part is no longer this one',
  }),
})
export type RegionTicket = Static<typeof RegionTicket>

const tags = ['Regions']
const Part = Strict({ name: Name, rank: Rank })
const Bytes = { content: { 'application/octet-stream': { schema: Binary } } }

export const listRegions = {
  operationId: 'listRegions',
  summary: 'List the regions',
  tags,
  response: { 200: Items(RegionInfo) },
}

export const putRegion = {
  operationId: 'putRegion',
  summary: "Create a zero-filled region, or one in workers' device memory",
  description:
    'Repeating it changes nothing: a lost part stays lost until it is reset. With `key`, each worker sends it to its own rank.',
  tags,
  params: Named,
  body: RegionDefinition,
  response: { 200: RegionPut, 201: RegionPut },
}

export const getRegion = {
  operationId: 'getRegion',
  summary: 'Describe a region',
  tags,
  params: Named,
  response: { 200: RegionStatus },
}

export const attachRegion = {
  operationId: 'attachRegion',
  summary: "Get a ticket with which a process on this rank's machine maps this rank's part",
  tags,
  params: Named,
  response: { 200: RegionTicket },
}

export const resetRegion = {
  operationId: 'resetRegion',
  summary: 'Give every lost part back as zeros',
  description: 'Other parts keep their bytes. Ranks that are down are left out.',
  tags,
  params: Named,
  response: { 200: RegionReset },
}

export const resetRegionPart = {
  operationId: 'resetRegionPart',
  summary: "Give one rank's lost part back as zeros",
  description: 'A part that is not lost keeps its bytes. It needs no other rank.',
  tags,
  params: Part,
  response: { 200: RegionReset },
}

export const dropRegion = {
  operationId: 'dropRegion',
  summary: 'Drop a region',
  description: "Workers' device memory may be freed once this has succeeded.",
  tags,
  params: Named,
  response: { 204: NoContent },
}

export const writeRegion = {
  operationId: 'writeRegion',
  summary: "Write bytes into one rank's part, streamed",
  tags,
  params: Part,
  querystring: Strict({ offset: Type.Optional(Size) }),
  body: Bytes,
  response: { 204: NoContent },
}

export const readRegion = {
  operationId: 'readRegion',
  summary: "Read bytes of one rank's part, streamed",
  tags,
  params: Part,
  querystring: Strict({ offset: Type.Optional(Size), length: Type.Optional(Size) }),
  response: { 200: { description: 'The bytes; by default, to the end', ...Bytes } },
}
