import { type Static, Type } from 'typebox'
import { keyTypes, tableDtypes } from '../src/contract/dtypes.js'
import { limits } from '../src/contract/limits.js'
import { IdempotencyHeaders, Items, Name, Named, NoContent, Size, Strict } from './basics.js'

const TableDtype = Type.Enum([...tableDtypes], { default: 'float32' })
const KeyType = Type.Enum([...keyTypes])

export const Rate = Type.Number({ minimum: 0, maximum: 1e38 })
const Beta = (usual: number) =>
  Type.Optional(Type.Number({ minimum: 0, exclusiveMaximum: 1, default: usual, description: 'adam' }))
const OptimizerType = Type.Enum(['sgd', 'adagrad', 'rowwise-adagrad', 'adam'])

const Init = Strict(
  {
    type: Type.Enum(['uniform', 'normal', 'constant']),
    low: Type.Optional(Type.Number({ description: 'uniform' })),
    high: Type.Optional(Type.Number({ description: 'uniform' })),
    mean: Type.Optional(Type.Number({ description: 'normal' })),
    std: Type.Optional(Type.Number({ minimum: 0, description: 'normal' })),
    seed: Type.Optional(Size),
    value: Type.Optional(Type.Number({ description: 'constant' })),
  },
  { description: "A key's initial row, which depends on the key and on these alone" },
)

const Optimizer = Strict({
  type: OptimizerType,
  lr: Type.Optional(Type.Number({ ...Rate, description: 'Only a repeated PUT may leave it out' })),
  eps: Type.Optional(
    Type.Number({
      minimum: 1e-30,
      maximum: 1e30,
      description: 'Not sgd. By default 1e-10 for adagrad, else 1e-8',
    }),
  ),
  initialAccumulator: Type.Optional(
    Type.Number({ minimum: 0, maximum: 1e30, default: 0, description: 'adagrad' }),
  ),
  beta1: Beta(0.9),
  beta2: Beta(0.999),
})

const positive = { minimum: 1, maximum: Number.MAX_SAFE_INTEGER }
const TtlMs = Type.Integer({
  ...positive,
  description: 'A row that has not been written for so long is deleted',
})
const MaxRows = Type.Integer({
  ...positive,
  description: 'Past it, the rows written longest ago are deleted',
})
const Replicas = Type.Integer({
  minimum: 1,
  maximum: limits.replicas,
  description: 'Copies of each shard; by default those of --replicas. More than 1 needs --etcd',
})
const MinCopies = Type.Integer({
  minimum: 1,
  maximum: limits.replicas,
  description: 'Writes are refused with fewer copies in sync. By default 2 from 3 replicas on, else 1',
})
const optionalFields = {
  init: Type.Optional(Init),
  optimizer: Type.Optional(Optimizer),
  ttlMs: Type.Optional(TtlMs),
  maxRows: Type.Optional(MaxRows),
}

export const TableDefinition = Strict({
  dim: Type.Integer({ minimum: 1, maximum: limits.dim }),
  keyType: KeyType,
  rows: Type.Optional(
    Type.Integer({ minimum: 1, maximum: Number.MAX_SAFE_INTEGER, description: 'Index tables only' }),
  ),
  dtype: Type.Optional(TableDtype),
  durable: Type.Optional(Type.Boolean({ default: true })),
  ...optionalFields,
  replicas: Type.Optional(Replicas),
  minCopies: Type.Optional(MinCopies),
  leaseMs: Type.Optional(
    Type.Integer({
      minimum: 1000,
      maximum: limits.tableLeaseMs,
      description:
        'For staging: the table is dropped unless this PUT is repeated within that time, or it is renamed or swapped',
    }),
  ),
})
export type TableDefinition = Static<typeof TableDefinition>

const orNull = { title: 'a positive integer, or null for none' }
export const TablePatch = Strict({
  ttlMs: Type.Optional(Type.Union([TtlMs, Type.Null()], orNull)),
  maxRows: Type.Optional(Type.Union([MaxRows, Type.Null()], orNull)),
  replicas: Type.Optional(Replicas),
  minCopies: Type.Optional(
    Type.Union([MinCopies, Type.Null()], { title: 'a positive integer, or null for the default' }),
  ),
  optimizer: Type.Optional(Strict({ lr: Rate, type: Type.Optional(OptimizerType) })),
})
export type TablePatch = Static<typeof TablePatch>

const TableIds = Type.Unsafe<Record<string, string>>({
  type: 'object',
  additionalProperties: { type: 'string', maxLength: 255 },
  description: 'By name, the id of its table',
})
export const SwapRequest = Strict({
  pairs: Type.Array(Type.Array(Name, { minItems: 2, maxItems: 2 }), {
    minItems: 1,
    maxItems: limits.catalogEntriesPerKind / 2,
  }),
  ids: Type.Optional(TableIds),
})
export type SwapRequest = Static<typeof SwapRequest>

export const ShardCopies = Type.Array(
  Type.Object({
    rank: Type.Integer(),
    inSync: Type.Boolean({ description: 'It has every acknowledged write' }),
    lag: Type.Optional(
      Type.Integer({ description: 'Of one that is not in sync: the journal entries that it lacks' }),
    ),
    rowCount: Type.Optional(
      Type.Integer({ description: 'Of one that is not in sync: the rows that it has so far' }),
    ),
  }),
)

export const TableInfo = Type.Object({
  name: Type.String(),
  id: Type.String({ description: 'Stays the same across renames' }),
  dim: Type.Integer(),
  keyType: KeyType,
  rows: Type.Optional(Type.Integer()),
  dtype: TableDtype,
  durable: Type.Boolean(),
  ...optionalFields,
  replicas: Type.Integer(),
  minCopies: Type.Integer(),
  leaseMs: Type.Optional(Type.Integer()),
  rowCount: Type.Optional(Type.Integer({ description: 'Left out unless every shard is up' })),
  bytes: Type.Optional(Type.Integer({ description: 'In memory, index included; left out as rowCount is' })),
  shards: Type.Array(
    Type.Object({
      rank: Type.Integer({ description: "The primary's" }),
      state: Type.Enum(['up', 'unavailable', 'lost']),
      rowCount: Type.Optional(Type.Integer()),
      bytes: Type.Optional(Type.Integer()),
      copies: ShardCopies,
    }),
  ),
})
export type TableInfo = Static<typeof TableInfo>

const tags = ['Tables']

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

export const patchTable = {
  operationId: 'patchTable',
  summary: "Change a table's copies, expiry or learning rate",
  tags,
  params: Named,
  body: TablePatch,
  response: { 200: TableInfo },
}

export const discardLost = {
  operationId: 'discardLost',
  summary: "Give up a table's lost shards",
  description: 'They become as they were when the table was created, and take writes again.',
  tags,
  params: Named,
  response: { 200: TableInfo },
}

export const swapTables = {
  operationId: 'swapTables',
  summary: 'Exchange the tables under pairs of names, all at one instant',
  description: 'The same call again rolls back, so it needs an Idempotency-Key or ids.',
  tags,
  headers: IdempotencyHeaders,
  body: SwapRequest,
  response: { 200: Type.Object({ ids: TableIds }) },
}
