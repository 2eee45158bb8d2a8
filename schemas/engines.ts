import { type Static, Type } from 'typebox'
import { engineNames, type Op, type Reduction, type TransferType } from '../src/contract/collectives.js'
import { type Dtype, dtypeNames } from '../src/contract/dtypes.js'
import { Items } from './basics.js'

interface OpSupport {
  dtypes: Dtype[]
  reduce?: Partial<Record<Reduction, Dtype[]>>
}

const Dtypes = Type.Array(Type.Enum(dtypeNames))

export const Capabilities = Type.Object({
  chip: Type.Optional(Type.String()),
  ops: Type.Unsafe<Partial<Record<Op | TransferType, OpSupport>>>({
    type: 'object',
    description: 'By op or type of transfer. One that is absent is unsupported.',
    additionalProperties: Type.Object({
      dtypes: Dtypes,
      reduce: Type.Optional(
        Type.Unsafe({
          type: 'object',
          description: 'For an op that reduces: the dtypes of each reduction',
          additionalProperties: Dtypes,
        }),
      ),
    }),
  }),
  locations: Type.Array(Type.Enum(['host', 'device']), { description: 'Of the regions that it can use' }),
  algorithms: Type.Array(Type.String(), { description: "What a job's `algorithm` may name" }),
})
export type Capabilities = Static<typeof Capabilities>

export const EngineList = Items(
  Type.Object({ name: Type.Enum(engineNames), default: Type.Boolean(), ...Capabilities.properties }),
)
export type EngineList = Static<typeof EngineList>

export const listEngines = {
  operationId: 'listEngines',
  summary: 'List the running engines with their capability tables',
  tags: ['Collectives'],
  response: { 200: EngineList },
}
