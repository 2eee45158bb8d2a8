import { type Static, Type } from 'typebox'
import { keyTypes, tableDtypes } from '../src/contract/dtypes.js'
import { limits } from '../src/contract/limits.js'
import { SAFETENSORS_TYPE } from '../src/contract/safetensors.js'
import {
  Binary,
  Float,
  IdempotencyHeaders,
  Items,
  Name,
  Named,
  NoContent,
  Rank,
  Size,
  Strict,
} from './basics.js'

const TableDtype = Type.Enum([...tableDtypes], { default: 'float32' })
const KeyType = Type.Enum([...keyTypes])

export const TableDefinition = Strict({
  dim: Type.Integer({ minimum: 1, maximum: limits.dim }),
  keyType: KeyType,
  rows: Type.Optional(
    Type.Integer({ minimum: 1, maximum: Number.MAX_SAFE_INTEGER, description: 'Index tables only' }),
  ),
  dtype: Type.Optional(TableDtype),
  durable: Type.Optional(Type.Boolean({ default: true })),
  leaseMs: Type.Optional(
    Type.Integer({
      minimum: 1000,
      maximum: limits.tableLeaseMs,
      description:
        'For staging: the table is dropped unless this PUT is repeated within that time, or it is renamed',
    }),
  ),
})
export type TableDefinition = Static<typeof TableDefinition>

export const TableInfo = Type.Object({
  name: Type.String(),
  id: Type.String({ description: 'Stays the same across renames' }),
  dim: Type.Integer(),
  keyType: KeyType,
  rows: Type.Optional(Type.Integer()),
  dtype: TableDtype,
  durable: Type.Boolean(),
  leaseMs: Type.Optional(Type.Integer()),
  rowCount: Type.Optional(Type.Integer({ description: 'Left out unless every shard is up' })),
  bytes: Type.Optional(Type.Integer({ description: 'In memory, index included; left out as rowCount is' })),
  shards: Type.Array(
    Type.Object({
      rank: Type.Integer(),
      state: Type.Enum(['up', 'unavailable', 'lost']),
      rowCount: Type.Optional(Type.Integer()),
      bytes: Type.Optional(Type.Integer()),
    }),
  ),
})
export type TableInfo = Static<typeof TableInfo>

const Keys = Type.Array(Type.Union([Type.Integer(), Type.String()], { title: 'an integer or a string' }), {
  description: 'Strings for a string table; otherwise integers, as numbers or decimal strings',
})
const Vectors = Type.Array(Type.Array(Float))
const Found = Type.Optional(Type.Array(Type.Boolean(), { description: 'Per key, with missing: zeros' }))

export const lookupOptions = {
  missing: Type.Optional(Type.Enum(['error', 'zeros'], { default: 'error' })),
  pooling: Type.Optional(Type.Enum(['sum', 'mean', 'max'])),
}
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
  found: Found,
  rowCount: Type.Optional(Type.Integer({ description: 'With output, in place of vectors' })),
  dtype: Type.Optional(Type.Enum([...tableDtypes], { description: 'With output' })),
  bytes: Type.Optional(Type.Integer({ description: 'With output' })),
})

export const writeOptions = { mode: Type.Optional(Type.Enum(['set', 'add'], { default: 'set' })) }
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

const tags = ['Tables']
const safetensors = { [SAFETENSORS_TYPE]: { schema: Binary } }
const raw = { 'application/octet-stream': { schema: Binary } }
const BINARY_OPTIONS = 'With a binary body, the options go in the query string.'

export const listTables = {
  operationId: 'listTables',
  summary: 'List the tables',
  tags,
  response: { 200: Items(TableInfo) },
}

export const putTable = {
  operationId: 'putTable',
  summary: 'Create a table',
  tags,
  params: Named,
  body: TableDefinition,
  response: { 200: TableInfo, 201: TableInfo },
}

export const getTable = {
  operationId: 'getTable',
  summary: 'Describe a table',
  tags,
  params: Named,
  response: { 200: TableInfo },
}

export const dropTable = {
  operationId: 'dropTable',
  summary: 'Drop a table and delete its data',
  tags,
  params: Named,
  response: { 204: NoContent },
}

export const renameTable = {
  operationId: 'renameTable',
  summary: 'Rename a table, or swap it in for another',
  tags,
  params: Named,
  body: Strict({ to: Name, replace: Type.Optional(Type.Boolean({ default: false })) }),
  response: { 200: TableInfo },
}

export const lookUp = {
  operationId: 'lookUp',
  summary: 'Look up rows, and optionally pool them',
  description: `The reply has the form of the request. ${BINARY_OPTIONS}`,
  tags,
  params: Named,
  querystring: LookupQuery,
  body: { content: { 'application/json': { schema: LookupBody }, ...safetensors, ...raw } },
  response: {
    200: {
      description: 'The rows',
      content: { 'application/json': { schema: LookupResult }, ...safetensors, ...raw },
    },
  },
}

export const lookUpMany = {
  operationId: 'lookUpMany',
  summary: 'Look up rows of many tables in one call',
  tags,
  body: Strict({ lookups: Type.Array(Strict({ table: Name, ...LookupBody.properties })) }),
  response: { 200: Type.Object({ results: Type.Array(LookupResult) }) },
}

export const writeRows = {
  operationId: 'writeRows',
  summary: 'Set rows, or add to them',
  description: `Atomic per shard, and exactly once with an Idempotency-Key. ${BINARY_OPTIONS}`,
  tags,
  params: Named,
  headers: IdempotencyHeaders,
  querystring: Strict(writeOptions),
  body: { content: { 'application/json': { schema: WriteBody }, ...safetensors } },
  response: { 200: Type.Object({ written: Type.Integer({ description: 'The number of keys sent' }) }) },
}

export const deleteRows = {
  operationId: 'deleteRows',
  summary: 'Delete rows of a uint64 or string table',
  description: 'Atomic per shard, and exactly once with an Idempotency-Key.',
  tags,
  params: Named,
  headers: IdempotencyHeaders,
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
