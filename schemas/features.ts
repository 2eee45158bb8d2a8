import { type Static, Type } from 'typebox'
import { limits } from '../src/contract/limits.js'
import { Float, Name, Strict } from './basics.js'
import {
  BINARY_OPTIONS,
  Keys,
  ReadHeaders,
  Vectors,
  WriteHeaders,
  absenceOptions,
  marks,
  replyHeaders,
  safetensors,
  stepOptions,
} from './rows.js'

export const TableNames = Type.Array(Name, {
  minItems: 1,
  maxItems: limits.lookupsPerCall,
  description: 'A table may be named twice',
})
const arrays = {
  values: Keys,
  lengths: Type.Array(Type.Integer({ minimum: 0, maximum: 2 ** 32 - 1 }), {
    description: 'The size of each bag in values: for each table in turn, one for each sample',
  }),
  weights: Type.Optional(Type.Array(Float, { description: 'Per value, with pooling: sum' })),
}
const inQuery = { tables: Type.Optional(Type.String({ description: 'The names, with commas' })) }

export const featureLookupOptions = {
  pooling: Type.Optional(Type.Enum(['sum', 'mean', 'max', 'none'], { default: 'sum' })),
  ...absenceOptions,
}
export const FeatureLookupBody = Strict({ tables: TableNames, ...arrays, ...featureLookupOptions })
export type FeatureLookupBody = Static<typeof FeatureLookupBody>

export const featureGradientOptions = {
  pooling: Type.Optional(Type.Enum(['sum', 'mean', 'none'], { default: 'sum' })),
  missing: Type.Optional(
    Type.Enum(['error', 'zeros', 'init', 'skip'], {
      description: "The lookup's. An absent key starts at its initial row, unless this is error or skip",
    }),
  ),
  unavailable: Type.Optional(
    Type.Enum(['error', 'zeros'], { description: "The lookup's. A gradient always needs its keys' shards" }),
  ),
  ...stepOptions,
}
export const FeatureGradientBody = Strict({
  tables: TableNames,
  ...arrays,
  gradients: Vectors,
  ...featureGradientOptions,
})
export type FeatureGradientBody = Static<typeof FeatureGradientBody>

const tags = ['Features']

export const lookUpFeatures = {
  operationId: 'lookUpFeatures',
  summary: 'Look up and pool a batch of features, of many tables',
  description: `A float32 row for each sample, with the tables side by side; with pooling none, one for each value. ${BINARY_OPTIONS}`,
  tags,
  headers: ReadHeaders,
  querystring: Strict({ ...inQuery, ...featureLookupOptions }),
  body: { content: { 'application/json': { schema: FeatureLookupBody }, ...safetensors } },
  response: {
    200: {
      description: 'The rows',
      headers: replyHeaders,
      content: {
        'application/json': { schema: Type.Object({ vectors: Vectors, ...marks }) },
        ...safetensors,
      },
    },
  },
}

export const applyFeatureGradients = {
  operationId: 'applyFeatureGradients',
  summary: "Take the gradient of a lookup of features back to its rows, through each table's optimizer",
  description: `Atomic on each rank, and exactly once with an Idempotency-Key. ${BINARY_OPTIONS}`,
  tags,
  headers: WriteHeaders,
  querystring: Strict({ ...inQuery, ...featureGradientOptions }),
  body: { content: { 'application/json': { schema: FeatureGradientBody }, ...safetensors } },
  response: { 200: Type.Object({ written: Type.Integer({ description: 'The number of values sent' }) }) },
}
