import { type Static, Type } from 'typebox'
import { limits } from '../src/contract/limits.js'
import { SAFETENSORS_TYPE } from '../src/contract/safetensors.js'
import { DEFAULT_KEEP, PUBLISH_TIMEOUT_MS, VERSION_HEADER } from '../src/contract/weights.js'
import { AttachTicket, Pin } from './attachments.js'
import { Binary, IdempotencyHeaders, Items, Name, Named, NoContent, Rank, Size, Strict } from './basics.js'
import { Job, Orchestration, orchestrationAsText, WaitQuery } from './jobs.js'

const versionNumber = (description: string): Type.TInteger =>
  Type.Integer({ minimum: 1, maximum: Number.MAX_SAFE_INTEGER, description })
const versionOrNull = (description: string): Type.TUnsafe<number | null> =>
  Type.Unsafe<number | null>({ type: ['integer', 'null'], description })

export const WeightsDefinition = Strict({
  ranks: Type.Optional(Type.Array(Rank, { minItems: 1, uniqueItems: true, description: 'By default, all' })),
  keep: Type.Optional(
    Type.Integer({
      minimum: 1,
      maximum: limits.keptVersions,
      default: DEFAULT_KEEP,
      description: 'How many of the newest versions',
    }),
  ),
  durable: Type.Optional(
    Type.Boolean({ default: true, description: 'Each rank also keeps them on its disk' }),
  ),
})
export type WeightsDefinition = Static<typeof WeightsDefinition>

export const WeightsSummary = Type.Object({
  name: Type.String(),
  id: Type.String(),
  keep: Type.Integer(),
  durable: Type.Boolean(),
  version: versionOrNull('The newest'),
  bytes: Type.Optional(Type.Integer({ description: 'Of the newest' })),
  ranks: Type.Array(
    Type.Object({
      rank: Type.Integer(),
      version: versionOrNull('The newest that it holds; null for none, or if it is down'),
    }),
  ),
})
export type WeightsSummary = Static<typeof WeightsSummary>

export const WeightsStatus = Type.Object({
  ...WeightsSummary.properties,
  versions: Type.Array(
    Type.Object({
      version: Type.Integer(),
      bytes: Type.Integer(),
      publishedAt: Type.String({ description: "ISO 8601, by rank 0's clock" }),
      metadata: Type.Optional(
        Type.Unsafe<Record<string, string>>({
          type: 'object',
          additionalProperties: { type: 'string' },
          description: "The file's `__metadata__`; left out while no rank in reach holds the version",
        }),
      ),
    }),
    { description: 'Those kept, oldest first' },
  ),
  pins: Type.Array(Pin),
})
export type WeightsStatus = Static<typeof WeightsStatus>

const publishTimeoutMs = Type.Optional(
  Type.Integer({
    minimum: 1,
    maximum: limits.jobTimeoutMs,
    default: PUBLISH_TIMEOUT_MS,
    description: 'From the end of the upload',
  }),
)

export const PublishRequest = Strict({
  from: Type.Optional(versionNumber('A kept version, to publish again under a new number')),
  region: Type.Optional(
    Type.String({ ...Name, description: 'Whose part on this rank holds a safetensors file' }),
  ),
  offset: Type.Optional(
    Type.Integer({ ...Size, description: 'Where the file starts; its header says where it ends' }),
  ),
  generation: Type.Optional(Type.String({ maxLength: 100, description: 'From attaching the region' })),
  timeoutMs: publishTimeoutMs,
  ...Orchestration.properties,
})
export type PublishRequest = Static<typeof PublishRequest>

export const VersionQuery = Strict({
  minVersion: Type.Optional(versionNumber('For `latest`: the oldest that will do')),
  timeoutMs: Type.Optional(
    Type.Integer({
      minimum: 0,
      maximum: limits.jobTimeoutMs,
      description: 'Wait this long for the version, and for the name',
    }),
  ),
})
export type VersionQuery = Static<typeof VersionQuery>

export const WeightsTicket = Type.Object({ ...AttachTicket.properties, version: Type.Integer() })
export type WeightsTicket = Static<typeof WeightsTicket>

export const WeightsEvent = Type.Object({
  seq: Type.Integer(),
  type: Type.Literal('weights'),
  name: Type.String(),
  rank: Type.Integer(),
  version: versionOrNull('The newest that the rank now holds; null once it holds none'),
})

const tags = ['Weights']
const OneVersion = Strict({
  name: Name,
  version: Type.String({ pattern: '^(latest|[1-9][0-9]{0,14})$', title: 'a number from 1, or "latest"' }),
})
const file = {
  content: { [SAFETENSORS_TYPE]: { schema: Binary } },
  headers: { [VERSION_HEADER]: Type.Integer(), etag: Type.String() },
}

export const listWeights = {
  operationId: 'listWeights',
  summary: 'List the weights',
  tags,
  response: { 200: Items(WeightsSummary) },
}

export const putWeights = {
  operationId: 'putWeights',
  summary: 'Create a name for versions of weights',
  tags,
  params: Named,
  body: WeightsDefinition,
  response: { 200: WeightsStatus, 201: WeightsStatus },
}

export const getWeights = {
  operationId: 'getWeights',
  summary: 'Describe weights: their versions, what each rank holds, and who has them attached',
  tags,
  params: Named,
  response: { 200: WeightsStatus },
}

export const dropWeights = {
  operationId: 'dropWeights',
  summary: 'Drop weights',
  description: 'A version that is attached or being downloaded stays whole until it is let go of.',
  tags,
  params: Named,
  response: { 204: NoContent },
}

export const publishWeights = {
  operationId: 'publishWeights',
  summary: 'Publish a version: a streamed file, a kept version, or a file in a region',
  description: 'A body of any type but JSON is taken as the file.',
  tags,
  params: Named,
  headers: IdempotencyHeaders,
  querystring: Strict({ ...WaitQuery.properties, timeoutMs: publishTimeoutMs, ...orchestrationAsText }),
  body: {
    content: { [SAFETENSORS_TYPE]: { schema: Binary }, 'application/json': { schema: PublishRequest } },
  },
  response: { 200: Job, 202: Job },
}

export const readWeights = {
  operationId: 'readWeights',
  summary: "Download a version from this rank's memory",
  description: 'It takes `Range`, for one range, `If-Range` and `If-None-Match`.',
  tags,
  params: OneVersion,
  querystring: VersionQuery,
  response: {
    200: { description: 'The file', ...file },
    206: { description: 'The range', ...file },
    304: Type.Null({ description: 'It still has that ETag' }),
  },
}

export const attachWeights = {
  operationId: 'attachWeights',
  summary: "Get a ticket with which a process on this rank's machine maps a version",
  tags,
  params: OneVersion,
  querystring: VersionQuery,
  response: { 200: WeightsTicket },
}
