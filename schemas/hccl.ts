import { type Static, Type } from 'typebox'
import { Strict } from './basics.js'

const LEVEL_1 = 'ring|H-D_R|NHR|NHR_V1|NB|AHC|pipeline|pairwise'
const LEVEL_2 = 'ring|H-D_R|NHR|NB|pipeline'
const LEVELS = `level0:NA;level1:(${LEVEL_1})(;level2:(${LEVEL_2}))?`
const FOR_OP = `(allreduce|allgather|reducescatter|broadcast|reduce|scatter|alltoall)=${LEVELS}`

export const HcclOptions = Strict({
  algorithm: Type.Optional(
    Type.String({
      pattern: `^(${LEVELS}|${FOR_OP}(/${FOR_OP}){0,6})$`,
      title: 'written as HCCL_ALGO is, such as level0:NA;level1:ring',
    }),
  ),
  bufferMiB: Type.Optional(
    Type.Integer({
      minimum: 1,
      maximum: 16_384,
      description: 'The communicator takes twice this of device memory',
    }),
  ),
  trafficClass: Type.Optional(Type.Integer({ minimum: 0, maximum: 252, multipleOf: 4 })),
  serviceLevel: Type.Optional(Type.Integer({ minimum: 0, maximum: 7 })),
})

export const RemoteAccessPath = Type.Enum(['hcom', 'one-sided', 'staged'], {
  description: "How this rank's device reaches that rank's host memory",
})
export type RemoteAccessPath = Static<typeof RemoteAccessPath>

export const DeviceInfo = Type.Object({
  id: Type.Integer({ description: 'Its index among the devices that the rank sees' }),
  physicalId: Type.Integer({ description: 'As in a rank table and in npu-smi' }),
  chip: Type.String(),
  sharesMemory: Type.Boolean({
    description: "Whether this CANN has the calls for a region in a worker's device memory",
  }),
  cann: Type.Object({
    root: Type.String(),
    version: Type.String(),
    missingSymbols: Type.Array(Type.String()),
  }),
  communicators: Type.Array(Type.Object({ name: Type.String(), ranks: Type.Array(Type.Integer()) }), {
    description: 'Least recently used first',
  }),
  peers: Type.Array(
    Type.Object({
      rank: Type.Integer(),
      remoteAccess: RemoteAccessPath,
      passedOver: Type.Array(Type.String(), { description: 'Why each better path is not used' }),
      remoteBytes: Type.Integer({
        description: 'Read and written by hcom or one-sided since this rank started',
      }),
    }),
  ),
})
export type DeviceInfo = Static<typeof DeviceInfo>

export const getDevice = {
  operationId: 'getDevice',
  summary: "Describe this rank's NPU, its communicators and its paths to the peers",
  description: 'UNSUPPORTED on the host engine.',
  tags: ['Cluster'],
  response: { 200: DeviceInfo },
}
