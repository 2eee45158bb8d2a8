// Lookups, writes, deletes, scans and neighbours of one table.
import { type Static, Type } from 'typebox'
import { vectorDtypes } from '../src/contract/dtypes.js'
import { limits } from '../src/contract/limits.js'
import { SAFETENSORS_TYPE } from '../src/contract/safetensors.js'
import { TABLE_ID_HEADER } from '../src/contract/table-ids.js'
import { Binary, Float, IdempotencyHeaders, Name, Named, Rank, Size, Strict } from './basics.js'
import { Rate } from './tables.js'

export const Keys = Type.Array(
  Type.Union([Type.Integer(), Type.String()], { title: 'an integer or a string' }),
  {
    description: 'Strings for a string table; otherwise integers, as numbers or decimal strings',
  },
)
export const Vectors = Type.Array(Type.Array(Float))
export const marks = {
  found: Type.Optional(
    Type.Array(Type.Boolean(), { description: 'Per key, unless missing and unavailable are both error' }),
  ),
  unavailableRanks: Type.Optional(Type.Array(Type.Integer(), { description: 'With unavailable: zeros' })),
}

export const ReadHeaders = Type.Object({
  [TABLE_ID_HEADER]: Type.Optional(
    Type.String({
      description: 'The ids that a lookup answered with. CONFLICT if a name has another table by now',
    }),
  ),
})
export const WriteHeaders = Type.Object({ ...IdempotencyHeaders.properties, ...ReadHeaders.properties })
export const replyHeaders = {
  [TABLE_ID_HEADER]: Type.String({ description: 'The ids of the tables that answered, with commas' }),
}

export const absenceOptions = {
  missing: Type.Optional(Type.Enum(['error', 'zeros', 'init', 'skip'], { default: 'error' })),
  unavailable: Type.Optional(Type.Enum(['error', 'zeros'], { default: 'error' })),
}
export const lookupOptions = { ...absenceOptions, pooling: Type.Optional(Type.Enum(['sum', 'mean', 'max'])) }
export const LookupOutput = Strict(
  { rank: Rank, region: Name, offset: Type.Optional(Size) },
  { description: 'Puts the rows in this place instead of in the reply' },
)
export const LookupBody = Strict({
  keys: Keys,
  ...lookupOptions,
  offsets: Type.Optional(
    Type.Array(Type.Integer({ minimum: 0, maximum: 2 ** 32 - 1 }), {
      description: 'Where each bag starts in keys, and last the number of keys',
    }),
  ),
  weights: Type.Optional(Type.Array(Float, { description: 'Per key, with pooling: sum' })),
  output: Type.Optional(LookupOutput),
})
export type LookupBody = Static<typeof LookupBody>

const LookupQuery = Strict({
  ...lookupOptions,
  outputRank: Type.Optional(Rank),
  outputRegion: Type.Optional(Name),
  outputOffset: Type.Optional(Size),
})
export type LookupQuery = Static<typeof LookupQuery>

export const LookupResult = Type.Object({
  vectors: Type.Optional(Vectors),
  ...marks,
  rowCount: Type.Optional(Type.Integer({ description: 'With output, in place of vectors' })),
  dtype: Type.Optional(Type.Enum([...vectorDtypes], { description: 'With output' })),
  bytes: Type.Optional(Type.Integer({ description: 'With output' })),
})

export const stepOptions = {
  lr: Type.Optional(Type.Number({ ...Rate, description: "In place of the optimizer's own" })),
  scale: Type.Optional(
    Type.Number({ minimum: -1e38, maximum: 1e38, default: 1, description: 'Multiplies the gradients' }),
  ),
  step: Type.Optional(
    Type.Integer({ minimum: 1, maximum: Number.MAX_SAFE_INTEGER, description: 'Which adam needs' }),
  ),
}
export const writeOptions = {
  mode: Type.Optional(Type.Enum(['set', 'add', 'insert', 'gradient'], { default: 'set' })),
  ...stepOptions,
}
export const WriteBody = Strict({ keys: Keys, vectors: Vectors, ...writeOptions })
export type WriteBody = Static<typeof WriteBody>

export const DeleteBody = Strict({ keys: Keys })
export type DeleteBody = Static<typeof DeleteBody>

export const ScanOptions = Strict({
  cursor: Type.Optional(
    Type.String({
      description:
        'The next of the page before; CONFLICT once its rank has restarted or the table is replaced',
    }),
  ),
  limit: Type.Optional(Type.Integer({ minimum: 1, default: 1000, description: 'A page may hold fewer' })),
})
export type ScanOptions = Static<typeof ScanOptions>

export const nearestOptions = {
  k: Type.Optional(Type.Integer({ minimum: 1, maximum: limits.nearestResults, default: 10 })),
  metric: Type.Optional(Type.Enum(['cosine', 'dot', 'l2'], { default: 'cosine' })),
}
export const NearestBody = Strict({
  vectors: Type.Optional(Vectors),
  keys: Type.Optional(Keys),
  ...nearestOptions,
})
export type NearestBody = Static<typeof NearestBody>

const tags = ['Tables']
export const safetensors = { [SAFETENSORS_TYPE]: { schema: Binary } }
const raw = { 'application/octet-stream': { schema: Binary } }
export const BINARY_OPTIONS = 'With a binary body, the options go in the query string.'

export const lookUp = {
  operationId: 'lookUp',
  summary: 'Look up rows, and optionally pool them',
  description: `The reply has the form of the request. ${BINARY_OPTIONS}`,
  tags,
  params: Named,
  headers: ReadHeaders,
  querystring: LookupQuery,
  body: { content: { 'application/json': { schema: LookupBody }, ...safetensors, ...raw } },
  response: {
    200: {
      description: 'The rows',
      headers: replyHeaders,
      content: { 'application/json': { schema: LookupResult }, ...safetensors, ...raw },
    },
  },
}

export const lookUpMany = {
  operationId: 'lookUpMany',
  summary: 'Look up rows of many tables in one call',
  tags,
  headers: ReadHeaders,
  body: Strict({ lookups: Type.Array(Strict({ table: Name, ...LookupBody.properties })) }),
  response: { 200: Type.Object({ results: Type.Array(LookupResult) }) },
}

export const writeRows = {
  operationId: 'writeRows',
  summary: 'Set or insert rows, add to them, or apply gradients',
  description: `Atomic per shard, and exactly once with an Idempotency-Key. ${BINARY_OPTIONS}`,
  tags,
  params: Named,
  headers: WriteHeaders,
  querystring: Strict(writeOptions),
  body: { content: { 'application/json': { schema: WriteBody }, ...safetensors } },
  response: {
    200: Type.Object({
      written: Type.Integer({ description: 'The number of keys sent; for an insert, the rows added' }),
    }),
  },
}

export const deleteRows = {
  operationId: 'deleteRows',
  summary: 'Delete rows of a uint64 or string table',
  description: 'Atomic per shard, and exactly once with an Idempotency-Key.',
  tags,
  params: Named,
  headers: WriteHeaders,
  body: { content: { 'application/json': { schema: DeleteBody }, ...safetensors } },
  response: { 200: Type.Object({ deleted: Type.Integer({ description: 'The rows that existed' }) }) },
}

export const scanRows = {
  operationId: 'scanRows',
  summary: 'Page through all rows',
  description: `A safetensors reply, which an Accept header also asks for, has next in its metadata. ${BINARY_OPTIONS}`,
  tags,
  params: Named,
  querystring: ScanOptions,
  body: { content: { 'application/json': { schema: ScanOptions }, ...safetensors } },
  response: {
    200: {
      description: 'One page',
      content: {
        'application/json': {
          schema: Type.Object({
            keys: Type.Array(Type.String()),
            vectors: Vectors,
            next: Type.Optional(Type.String()),
          }),
        },
        ...safetensors,
      },
    },
  },
}

export const findNearest = {
  operationId: 'findNearest',
  summary: 'Find the exact nearest rows to some vectors, or to the rows of some keys',
  description: `A list for each query, best first, with ties by key. l2 scores are squared distances. ${BINARY_OPTIONS}`,
  tags,
  params: Named,
  headers: ReadHeaders,
  querystring: Strict(nearestOptions),
  body: { content: { 'application/json': { schema: NearestBody }, ...safetensors } },
  response: {
    200: {
      description: 'The neighbours',
      headers: replyHeaders,
      content: {
        'application/json': {
          schema: Type.Object({ keys: Type.Array(Type.Array(Type.String())), scores: Vectors }),
        },
        ...safetensors,
      },
    },
  },
}
