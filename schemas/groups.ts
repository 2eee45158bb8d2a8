import { type Static, Type } from 'typebox'
import { algorithms } from '../src/contract/collectives.js'
import { limits } from '../src/contract/limits.js'
import { Items, Named, NoContent, Rank, Strict } from './basics.js'
import { HcclOptions } from './hccl.js'

export const GroupOptions = Type.Object({
  algorithm: Type.Optional(
    Type.Enum(algorithms, { description: 'On the host engine, for the ops that it applies to' }),
  ),
  deterministic: Type.Optional(
    Type.Boolean({ description: 'The same inputs give the same bits on every run, whatever the timing' }),
  ),
  hccl: Type.Optional(HcclOptions),
})
export type GroupOptions = Static<typeof GroupOptions>

export const GroupDefinition = Strict({
  ranks: Type.Array(Rank, { minItems: 1, maxItems: limits.worldSize }),
  ...GroupOptions.properties,
})
export type GroupDefinition = Static<typeof GroupDefinition>

const segments = { minItems: 1, maxItems: limits.fusionSegments }

export const Fusion = Strict({
  byIndex: Type.Optional(
    Type.Array(Type.Integer({ minimum: 0, maximum: limits.fusedTensors - 1 }), {
      ...segments,
      description: "Each segment's last gradient, rising",
    }),
  ),
  bySize: Type.Optional(
    Type.Array(Type.Number({ minimum: 0 }), {
      ...segments,
      description: "Each segment's percentage of the bytes; they sum to 100",
    }),
  ),
})
export type Fusion = Static<typeof Fusion>

// Null while a member's server is unknown, because this rank has never met it.
const Local = Type.Unsafe<number | null>({ type: ['integer', 'null'] })

export const Group = Type.Object({
  name: Type.String(),
  size: Type.Integer(),
  members: Type.Array(
    Type.Object({ groupRank: Type.Integer(), worldRank: Type.Integer(), localRank: Local, localSize: Local }),
  ),
  ...GroupOptions.properties,
  fusion: Fusion,
})
export type Group = Static<typeof Group>

const tags = ['Groups']

export const listGroups = {
  operationId: 'listGroups',
  summary: 'List the groups',
  tags,
  response: { 200: Items(Group) },
}

export const putGroup = {
  operationId: 'putGroup',
  summary: 'Create a group',
  description: 'Group order is ascending world rank.',
  tags,
  params: Named,
  body: GroupDefinition,
  response: { 200: Group, 201: Group },
}

export const getGroup = {
  operationId: 'getGroup',
  summary: 'Describe a group',
  tags,
  params: Named,
  response: { 200: Group },
}

export const dropGroup = {
  operationId: 'dropGroup',
  summary: 'Drop a group',
  tags,
  params: Named,
  response: { 204: NoContent },
}

export const putFusion = {
  operationId: 'putFusion',
  summary: "Replace a group's fusion setting",
  tags,
  params: Named,
  body: Fusion,
  response: { 200: Fusion },
}

export const getFusion = {
  operationId: 'getFusion',
  summary: "Read a group's fusion setting",
  tags,
  params: Named,
  response: { 200: Fusion },
}
