import { Type } from 'typebox'
import { RemoteAccessPath } from './hccl.js'

const RankState = Type.Enum(['starting', 'up', 'down'])

export const ClusterInfo = Type.Object({
  rank: Type.Integer({ description: 'The rank that answered' }),
  worldSize: Type.Integer(),
  engine: Type.String(),
  etcd: Type.Optional(
    Type.Object(
      {
        state: Type.Enum(['up', 'down']),
        reason: Type.Optional(Type.String({ description: 'Why it is down' })),
        keeper: Type.Integer({ description: 'The rank that decides changes to the catalog' }),
      },
      { description: 'With --etcd' },
    ),
  ),
  ranks: Type.Array(
    Type.Object({
      rank: Type.Integer(),
      url: Type.String(),
      serverId: Type.Union([Type.String(), Type.Null()], { description: 'Null until the rank has been met' }),
      link: Type.Union([Type.Enum(['self', 'shm', 'ucx']), Type.Null()]),
      transport: Type.Optional(
        Type.String({ description: 'Of a ucx link: the transports and devices that it may use' }),
      ),
      silentMs: Type.Optional(
        Type.Integer({ description: 'Of one that is not yet down: how long it has not been heard' }),
      ),
      remoteAccess: Type.Optional(RemoteAccessPath),
      state: RankState,
      reason: Type.Optional(Type.String({ description: 'Why it is down' })),
      memory: Type.Optional(Type.Object({ usedBytes: Type.Integer(), limitBytes: Type.Integer() })),
    }),
  ),
})

const tags = ['Cluster']
const Status = Type.Object({ status: Type.String() })

export const getHealth = {
  operationId: 'getHealth',
  summary: 'Whether the process is alive',
  tags,
  response: { 200: Status },
}

export const getReadiness = {
  operationId: 'getReadiness',
  summary: 'Whether this rank has restored its data, joined, and brought its copies in sync',
  description: 'It stays ready if a peer dies.',
  tags,
  response: { 200: Status },
}

export const getCluster = {
  operationId: 'getCluster',
  summary: 'The ranks, as this rank sees them',
  tags,
  response: { 200: ClusterInfo },
}

export const getMetrics = {
  operationId: 'getMetrics',
  summary: "This rank's metrics, for Prometheus",
  tags,
  response: { 200: { description: 'The metrics', content: { 'text/plain': { schema: Type.String() } } } },
}

export const getLimits = {
  operationId: 'getLimits',
  summary: 'The published limits',
  tags,
  response: { 200: Type.Object({}, { additionalProperties: Type.Integer() }) },
}
