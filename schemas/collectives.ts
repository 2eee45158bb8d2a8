import { type Static, Type } from 'typebox'
import {
  algorithms,
  DEFAULT_TIMEOUT_MS,
  engineNames,
  opNames,
  reductions,
  transferTypes,
  WORLD_GROUP,
} from '../src/contract/collectives.js'
import { dtypeNames } from '../src/contract/dtypes.js'
import { limits } from '../src/contract/limits.js'
import { Binary, IdempotencyHeaders, Name, Strict } from './basics.js'
import { Job, Orchestration, orchestrationAsText, Values, WaitQuery } from './jobs.js'

const size = (description?: string): Type.TInteger => Type.Integer({ minimum: 0, description })
const byMember = <Item extends Type.TSchema>(item: Item, description?: string): Type.TArray<Item> =>
  Type.Array(item, { maxItems: limits.worldSize, description })
const matrix = (description: string): Type.TArray<Type.TArray<Type.TInteger>> =>
  byMember(byMember(size()), `${description}, in elements, as [from][to] in group order`)

export const Place = Strict({ region: Name, offset: Type.Optional(size('In bytes')) })
export type Place = Static<typeof Place>

const jobOptions = {
  timeoutMs: Type.Optional(
    Type.Integer({ minimum: 1, maximum: limits.jobTimeoutMs, default: DEFAULT_TIMEOUT_MS }),
  ),
  engine: Type.Optional(Type.Enum(engineNames, { description: "By default the cluster's" })),
  ...Orchestration.properties,
}

const scalars = {
  op: Type.Enum(opNames),
  dtype: Type.Optional(Type.Enum(dtypeNames, { description: 'Required, except for barrier' })),
  group: Type.Optional(Type.String({ ...Name, default: WORLD_GROUP })),
  reduce: Type.Optional(Type.Enum(reductions, { default: 'sum' })),
  root: Type.Optional(size('A world rank; for reduce, broadcast, gather and scatter')),
  from: Type.Optional(size('The world rank that sends, in sendrecv')),
  to: Type.Optional(size('The world rank that receives, in sendrecv')),
  count: Type.Optional(
    size(
      'Elements: per rank for the input of (all)gather and the output of (reduce)scatter, per pair for alltoall',
    ),
  ),
  algorithm: Type.Optional(Type.Enum(algorithms, { description: 'By default chosen by size and topology' })),
  checkFinite: Type.Optional(
    Type.Boolean({ description: "Count the NaNs and infinities in each rank's output" }),
  ),
  ...jobOptions,
}

export const Arrays = Type.Object({
  shape: Type.Optional(
    Type.Array(size(), { maxItems: 32, description: "Of one rank's input, in place of `count`" }),
  ),
  counts: Type.Optional(byMember(size(), "Each member's elements, for allgatherv and reducescatterv")),
  countMatrix: Type.Optional(matrix('For alltoallv and alltoallvc: how much is sent')),
  sendDisplacements: Type.Optional(matrix("For alltoallv: where a block starts in its sender's input")),
  recvDisplacements: Type.Optional(matrix("For alltoallv: where a block starts in its receiver's output")),
  ranges: Type.Optional(
    byMember(
      byMember(Type.Array(Strict({ offset: size(), length: size() }))),
      "For gatheralltoallv: bytes of the sender's input, as [from][to] in group order",
    ),
  ),
})

/** What all three forms say of a collective. */
export type Description = Static<Type.TObject<typeof scalars>> & Static<typeof Arrays>

export const CollectiveRequest = Strict({
  ...scalars,
  ...Arrays.properties,
  input: Type.Optional(Place),
  output: Type.Optional(Place),
  inputs: Type.Optional(byMember(Values, 'Inline: an array per member, or null where the op reads none')),
  tensors: Type.Optional(
    Type.Array(Strict({ ...Place.properties, count: size() }), {
      minItems: 1,
      description:
        "A fused allreduce: each is reduced in place, in segments cut by the group's fusion setting",
    }),
  ),
})
export type CollectiveRequest = Static<typeof CollectiveRequest>

const arraysAsText = Object.fromEntries(
  Object.keys(Arrays.properties).map((name) => [
    name,
    Type.Optional(Type.String({ description: 'As in the JSON body; a flat list may also be written 1,2,3' })),
  ]),
) as Record<keyof typeof Arrays.properties, Type.TOptional<Type.TString>>

const generation = Type.Optional(
  Type.String({
    maxLength: 100,
    description: 'From attaching the region: DATA_LOST unless the part is still that one',
  }),
)

const JoinPlaces = Type.Object({
  inputRegion: Type.Optional(
    Type.String({ ...Name, description: "In place of the body: in this rank's part" }),
  ),
  inputOffset: Place.properties.offset,
  inputGeneration: generation,
  outputRegion: Type.Optional(
    Type.String({
      ...Name,
      description: 'For allreduce, reduce and broadcast, by default where the input is',
    }),
  ),
  outputOffset: Place.properties.offset,
  outputGeneration: generation,
})
export type JoinPlaces = Static<typeof JoinPlaces>

const joinFields = {
  ...scalars,
  ...JoinPlaces.properties,
  round: Type.Integer({
    minimum: Number.MIN_SAFE_INTEGER,
    maximum: Number.MAX_SAFE_INTEGER,
    description: 'Joins of different rounds never meet; give the training step',
  }),
  signature: Type.Optional(
    Type.String({
      maxLength: limits.labelCharacters,
      description: 'Any text that the members must agree on, such as what this join is a piece of',
    }),
  ),
}

/** The body of the call `join` of /v1/rpc. */
export const JoinRequest = Strict({ ...joinFields, ...Arrays.properties })
export type JoinRequest = Static<typeof JoinRequest>

export const JoinQuery = Strict({ ...joinFields, ...arraysAsText, ...orchestrationAsText })
export type JoinQuery = Static<typeof JoinQuery>

export const TransferRequest = Strict({
  type: Type.Enum(transferTypes, { description: '`read` copies remote to local, `write` the reverse' }),
  rank: size('The rank that `local` is on'),
  items: Type.Array(Strict({ remoteRank: size(), remote: Place, local: Place, length: size('In bytes') })),
  ...jobOptions,
})
export type TransferRequest = Static<typeof TransferRequest>

export const Plan = Type.Object({
  engine: Type.Enum(engineNames),
  algorithm: Type.String(),
  steps: Type.Optional(Type.Integer({ description: 'Rounds of communication; the most of any member' })),
  inputBytes: Type.Integer({ description: 'The longest of any member' }),
  outputBytes: Type.Integer({ description: 'The longest of any member' }),
  scratchBytes: Type.Integer({ description: 'The most that any member will use' }),
  estimated: Type.Boolean({ description: 'The engine cannot tell all that it will use' }),
  fits: Type.Boolean({
    description:
      "Every member has room now for its scratch and its tensors, and a join's are within the limits",
  }),
  segments: Type.Optional(Type.Array(Type.Integer())),
  outputShape: Type.Optional(Type.Array(Type.Integer())),
})
export type Plan = Static<typeof Plan>

const gradients = { minItems: 1, maxItems: limits.fusedTensors }
const milliseconds = { minimum: 0, maximum: limits.jobTimeoutMs }

export const FusionPlanRequest = Strict({
  gradientBytes: Type.Array(Type.Integer({ minimum: 0, maximum: Number.MAX_SAFE_INTEGER }), {
    ...gradients,
    description: 'In the order in which the backward pass produces them',
  }),
  gradientMs: Type.Optional(
    Type.Array(Type.Number(milliseconds), { ...gradients, description: 'How long each takes to compute' }),
  ),
  group: scalars.group,
  force: Type.Optional(Type.Enum(['none', 'size'], { description: '`size` ignores the times' })),
  latencyMs: Type.Optional(
    Type.Number({ ...milliseconds, description: 'Of one allreduce; measured if absent' }),
  ),
  bytesPerSecond: Type.Optional(
    Type.Number({ minimum: 1, description: 'Of an allreduce; measured if absent' }),
  ),
})
export type FusionPlanRequest = Static<typeof FusionPlanRequest>

export const FusionPlan = Type.Object({
  byIndex: Type.Array(Type.Integer(), { description: "Each segment's last gradient" }),
  predictedMs: Type.Number({ description: "From the start of the backward pass to the last segment's end" }),
  latencyMs: Type.Number(),
  bytesPerSecond: Type.Number(),
})
export type FusionPlan = Static<typeof FusionPlan>

const tags = ['Collectives']
const startsJob = { headers: IdempotencyHeaders, querystring: WaitQuery, response: { 200: Job, 202: Job } }
const raw = { 'application/octet-stream': { schema: Binary } }

export const startCollective = {
  operationId: 'startCollective',
  summary: 'Run a collective on regions, on inline values, or on fused tensors',
  tags,
  body: CollectiveRequest,
  ...startsJob,
}

export const joinCollective = {
  operationId: 'joinCollective',
  summary: "Give this rank's input to a collective, and get its output once every member has joined",
  tags,
  description: 'With `inputRegion` or `outputRegion`, neither the request nor the reply has a body.',
  params: Strict({ key: Name }),
  querystring: JoinQuery,
  body: { content: raw },
  response: {
    200: {
      description: "This rank's output",
      content: raw,
      headers: {
        'hcomd-job': Type.String({ description: "The job's id" }),
        'hcomd-output-shape': Type.String({ description: 'With `shape`; as 4,3' }),
        'hcomd-non-finite': Type.Integer({
          description: 'With `checkFinite`: NaNs and infinities in the output',
        }),
        'hcomd-first-non-finite': Type.Integer({ description: 'The index of the first, if there is one' }),
      },
    },
  },
}

export const planCollective = {
  operationId: 'planCollective',
  summary: 'Check a collective and say what it would use, without running it',
  tags,
  body: CollectiveRequest,
  response: { 200: Plan },
}

export const planFusion = {
  operationId: 'planFusion',
  summary: 'Find the fusion segments that end soonest',
  tags,
  body: FusionPlanRequest,
  response: { 200: FusionPlan },
}

export const startTransfer = {
  operationId: 'startTransfer',
  summary: "Copy a batch of byte ranges between one rank's regions and other ranks'",
  tags: ['Regions'],
  body: TransferRequest,
  ...startsJob,
}
