import type { Static } from 'typebox'
import { type ClusterInfo, getCluster, getHealth, getLimits, getReadiness } from '../schemas/cluster.js'
import type { Cluster } from '../src/base/cluster/cluster.js'
import { PEER_PATH } from '../src/base/cluster/dial.js'
import type { Drain } from '../src/base/cluster/drain.js'
import { unavailable } from '../src/contract/errors.js'
import { limits } from '../src/contract/limits.js'
import type { Ascend } from '../src/engines/hccl/ascend.js'
import type { Replication } from '../src/services/tables/replicas/replication.js'
import type { App } from './http/app.js'

interface Extras {
  ascend?: Ascend
  describeEtcd: () => Static<typeof ClusterInfo>['etcd']
}

/** Rejects unless this rank should be sent requests, and the next may be restarted. */
export type RequireReady = () => Promise<void>

export function readinessOf(cluster: Cluster, drain: Drain, replication?: Replication): RequireReady {
  return async () => {
    await drain.admit()
    if (cluster.stateOf(cluster.rank) !== 'up') throw unavailable([cluster.rank], 'still starting')
    replication?.requireInSync()
  }
}

export function clusterRoutes(
  app: App,
  cluster: Cluster,
  requireReady: RequireReady,
  { ascend, describeEtcd }: Extras,
): void {
  const always = { always: true }

  app.get('/healthz', { schema: getHealth, config: always }, () => ({ status: 'alive' }))

  app.get('/readyz', { schema: getReadiness, config: always }, async () => {
    await requireReady()
    return { status: 'ready' }
  })

  app.get('/v1/cluster', { schema: getCluster, config: { always: true } }, () => ({
    ...(ascend?.describeCluster() ?? cluster.describe()),
    etcd: describeEtcd(),
  }))

  app.get('/v1/limits', { schema: getLimits, config: { always: true } }, () => limits)

  // Open to the token's check only: a peer proves the peer secret instead.
  app.get(
    PEER_PATH,
    { websocket: true, exposeHeadRoute: false, config: { ...always, open: true } },
    (socket, { raw }) => cluster.membership.connector.accept(socket, raw.socket),
  )
}
