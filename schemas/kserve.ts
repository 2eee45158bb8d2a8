// KServe's Open Inference Protocol, version 2, with Triton's extension for binary tensors.
import { type Static, Type } from 'typebox'
import { Binary, Size, Strict } from './basics.js'

/** The protocol lets a client add any parameter, so these objects are open. */
const Parameters = <Known extends Type.TProperties>(known: Known) => Type.Optional(Type.Object(known))

const Key = Type.Union([Type.Integer(), Type.String()], { title: 'an integer or a string' })

export const InferRequest = Strict({
  id: Type.Optional(Type.Union([Type.String(), Type.Null()], { title: 'a string or null' })),
  model_name: Type.Optional(Type.String()),
  parameters: Parameters({
    binary_data_output: Type.Optional(Type.Boolean()),
    missing: Type.Optional(Type.Enum(['error', 'zeros', 'init'], { default: 'error' })),
  }),
  inputs: Type.Array(
    Strict({
      name: Type.Enum(['KEYS']),
      datatype: Type.Enum(['INT64', 'UINT64', 'INT32', 'UINT32', 'BYTES']),
      shape: Type.Array(Size, { minItems: 1, maxItems: 2, title: '[n] or [B, n]' }),
      parameters: Parameters({ binary_data_size: Type.Optional(Size) }),
      data: Type.Optional(
        Type.Array(Type.Union([Key, Type.Array(Key)], { title: 'an integer or a string, or a row of them' })),
      ),
    }),
    { minItems: 1, maxItems: 1, title: 'a list of one tensor, KEYS' },
  ),
  outputs: Type.Optional(
    Type.Array(
      Strict({
        name: Type.Enum(['VECTORS']),
        parameters: Parameters({ binary_data: Type.Optional(Type.Boolean()) }),
      }),
      { maxItems: 1, title: 'a list of one tensor, VECTORS' },
    ),
  ),
})
export type InferRequest = Static<typeof InferRequest>

const Tensor = { name: Type.String(), datatype: Type.String(), shape: Type.Array(Type.Integer()) }
const InferReply = Type.Object({
  model_name: Type.String(),
  model_version: Type.String(),
  id: Type.Optional(Type.String()),
  outputs: Type.Array(
    Type.Object({ ...Tensor, data: Type.Array(Type.Union([Type.Number(), Type.String()])) }),
  ),
})

const tags = ['KServe']
const failure = { default: Type.Object({ error: Type.String() }, { description: 'An error' }) }

function route<Reply extends object>(operationId: string, summary: string, reply: Reply) {
  return { operationId, summary, tags, response: { 200: reply, ...failure } }
}

export const getLiveness = route(
  'getServerLiveness',
  'Whether the process is alive',
  Type.Object({ live: Type.Boolean() }),
)
export const getReadiness = route(
  'getServerReadiness',
  'Whether this rank is ready',
  Type.Object({ ready: Type.Boolean() }),
)

export const getServer = route(
  'getServer',
  "The server's name, version and extensions",
  Type.Object({ name: Type.String(), version: Type.String(), extensions: Type.Array(Type.String()) }),
)

export const listModels = route(
  'listModels',
  'List the tables as models',
  Type.Array(Type.Object({ name: Type.String(), version: Type.String(), state: Type.String() })),
)

export const getModel = route(
  'getModel',
  "A table's input and output",
  Type.Object({
    name: Type.String(),
    versions: Type.Array(Type.String()),
    platform: Type.String(),
    inputs: Type.Array(Type.Object(Tensor)),
    outputs: Type.Array(Type.Object(Tensor)),
  }),
)

const ConfiguredTensors = Type.Array(
  Type.Object({ name: Type.String(), data_type: Type.String(), dims: Type.Array(Type.Integer()) }),
)
export const getModelConfig = route(
  'getModelConfig',
  "A table's input and output, as a Triton model configuration",
  Type.Object({
    name: Type.String(),
    platform: Type.String(),
    max_batch_size: Type.Integer(),
    input: ConfiguredTensors,
    output: ConfiguredTensors,
  }),
)

export const getModelReadiness = route(
  'getModelReadiness',
  'Whether every shard of a table is up',
  Type.Object({ name: Type.String(), ready: Type.Boolean() }),
)

const binary = { 'application/octet-stream': { schema: Binary } }
export const infer = {
  ...route('infer', 'Look up rows', {
    description: 'The rows, as float32',
    content: { 'application/json': { schema: InferReply }, ...binary },
  }),
  description:
    'A binary body is this JSON and then the tensor; the header Inference-Header-Content-Length says where the JSON ends.',
  body: { content: { 'application/json': { schema: InferRequest }, ...binary } },
}
