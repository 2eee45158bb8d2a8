// Wires one rank's services to its routes. It never listens.
import type { Server as HttpsServer } from 'node:https'
import type { RouteOptions } from 'fastify'
import type { Logger } from 'pino'
import { attachmentRoutes } from '../routes/attachments.js'
import { backupRoutes } from '../routes/backups.js'
import { clusterRoutes, readinessOf } from '../routes/cluster.js'
import { collectiveRoutes } from '../routes/collectives.js'
import { deviceRoutes } from '../routes/device.js'
import { eventRoutes } from '../routes/events.js'
import { featureRoutes } from '../routes/features.js'
import { groupRoutes } from '../routes/groups.js'
import { listRoutes } from '../routes/http/openapi.js'
import type { App } from '../routes/http/app.js'
import { createServer } from '../routes/http/server.js'
import { Shortcut } from '../routes/http/shortcut.js'
import { jobRoutes } from '../routes/jobs.js'
import { kserveRoutes } from '../routes/kserve/routes.js'
import { LOOKUP_ROUTE, lookupRoutes } from '../routes/lookups.js'
import { metricRoutes } from '../routes/metrics.js'
import { pageRoutes } from '../routes/pages.js'
import { messageRoutes } from '../routes/messages.js'
import { regionRoutes } from '../routes/regions.js'
import { rowRoutes } from '../routes/rows.js'
import { rpcRoutes } from '../routes/rpc.js'
import { tableRoutes } from '../routes/tables.js'
import { weightsRoutes } from '../routes/weights.js'
import { Runtime } from './base/addon/runtime.js'
import { Catalog } from './base/catalog/catalog.js'
import { Etcd, type EtcdSettings } from './base/etcd/etcd.js'
import { EventLog } from './base/events/event-log.js'
import { Cluster } from './base/cluster/cluster.js'
import { Drain } from './base/cluster/drain.js'
import type { RankTable } from './base/cluster/rank-table/rank-table.js'
import { Attachments } from './services/attachments/attachments.js'
import { socketPlaceOf } from './services/attachments/socket.js'
import { Snapshots } from './services/backups/snapshots.js'
import { Collectives } from './services/collectives/collectives.js'
import { limits } from './contract/limits.js'
import { Groups } from './services/groups/groups.js'
import { Ascend, type AscendSettings, openDevice } from './engines/hccl/ascend.js'
import { DeviceLookups } from './engines/hccl/device-lookups.js'
import { HostEngine } from './engines/host/engine.js'
import { Jobs } from './base/jobs/jobs.js'
import { Metrics } from './services/metrics/metrics.js'
import { Messages } from './services/messages/messages.js'
import { Regions } from './services/regions/regions.js'
import { DataFolder } from './base/storage/data-folder.js'
import { Witness } from './base/storage/witness.js'
import { tellOfShard } from './services/tables/descriptions.js'
import { Replication } from './services/tables/replicas/replication.js'
import { Tables } from './services/tables/tables.js'
import { Weights } from './services/weights/weights.js'
import { type Token, Tokens } from './base/rights/tokens.js'

/** What is in files, and can be read again. */
export interface Credentials {
  /** Undefined if clients need none. */
  tokens?: Token[]
  /** PEM. */
  tls?: { cert: string; key: string; ca?: string }
  etcd?: EtcdSettings
}

export interface RankSettings extends AscendSettings, Credentials {
  rank: number
  urls: URL[]
  serverId: string
  /** The numeric address by which other servers reach this rank. */
  hostAddress: string
  dataDir: string
  socketDir?: string
  peerSecret: string
  rankTable?: RankTable
  memoryLimitBytes: number
  silenceMs: number
  /** For a table that does not say. */
  replicas: number
}

export interface Rank {
  app: App
  routes: RouteOptions[]
  cluster: Cluster
  /** Once `app` listens: restores, meets the peers, and resolves when this rank is ready. */
  join(): Promise<void>
  /** Open connections keep their certificates. */
  renew(credentials: Credentials): void
  /** Drains first. The process should exit afterwards. */
  stop(): Promise<void>
}

/** The largest reply, with its byte per key and its head. */
const MAX_MESSAGE_BYTES = limits.replyBytes + 2 * limits.keysPerRequest

export async function buildRank(settings: RankSettings, log: Logger): Promise<Rank> {
  const { rank, urls, serverId, hostAddress, silenceMs } = settings
  const runtime = new Runtime({
    rank,
    worldSize: urls.length,
    hostAddress,
    limitBytes: settings.memoryLimitBytes,
    maxMessageBytes: MAX_MESSAGE_BYTES,
  })
  const device = openDevice(settings, log)
  const secret = settings.peerSecret
  const cluster = new Cluster({
    rank,
    urls,
    serverId,
    engine: device ? 'hccl' : 'host',
    deviceId: device?.physicalId,
    secret,
    ca: settings.tls?.ca,
    silenceMs,
    usesEtcd: settings.etcd !== undefined,
    runtime,
    log,
  })
  const folder = await DataFolder.open(settings.dataDir, {
    rank,
    worldSize: urls.length,
    memoryLimitBytes: settings.memoryLimitBytes,
    budget: cluster.budget,
    log,
  })
  const witness = new Witness(cluster, folder)
  cluster.membership.catchUps.push((peer) => witness.compareWith(peer))
  const etcd = settings.etcd && new Etcd(settings.etcd)
  const catalog = new Catalog(cluster, folder, etcd, log)
  const drain = new Drain(cluster, () => catalog.authority.whenCurrent())
  const events = new EventLog(cluster)
  const replication = etcd && new Replication(cluster, etcd, log)
  const jobs = new Jobs(cluster, events, log)
  const ascend = device && (await Ascend.start(cluster, jobs, device, settings, log))
  const attachments = new Attachments(cluster, socketPlaceOf(settings))
  const regions = new Regions(cluster, catalog, attachments, device)
  const tables = new Tables(
    cluster,
    catalog,
    folder,
    regions,
    replication && { replication, usual: settings.replicas },
    log,
  )
  replication?.on('moved', (driver) => tellOfShard(events, tables.collection, driver))
  if (ascend) tables.placer = new DeviceLookups(cluster, tables, regions, ascend.remoteAccess)
  const groups = new Groups(cluster, catalog)
  const collectives = new Collectives(cluster, jobs, groups, regions, (pool) => {
    const host = new HostEngine(cluster, pool)
    return ascend ? [ascend.engineOver(host), host] : [host]
  })
  const { engines } = collectives
  const weights = new Weights(
    { cluster, catalog, jobs, events, engines, regions, attachments },
    folder.path,
    log,
  )
  const messages = new Messages(cluster, groups, events)
  drain.waitWhile(() => jobs.busy)

  const admit = drain.admit.bind(drain)
  const tokens = settings.tokens && new Tokens(settings.tokens)
  const app = await createServer(log, { tokens, admit }, cluster.budget, settings.tls)
  const routes = listRoutes(app)
  const metrics = new Metrics({ cluster, tables, jobs, folder, etcd, replication })
  const lookupTimes = metrics.requests.series({ method: 'POST', route: LOOKUP_ROUTE, status: 200 })
  const shortcut = new Shortcut(app, {
    drain,
    isRevoked: (token) => tokens?.isRevoked(token) === true,
    onServed: (elapsedMs) => lookupTimes.observe(elapsedMs),
  })
  metricRoutes(app, metrics)
  const describeEtcd = () =>
    etcd &&
    ({ state: etcd.trouble ? 'down' : 'up', reason: etcd.trouble, keeper: catalog.authority.keeper } as const)
  const requireReady = readinessOf(cluster, drain, replication)
  clusterRoutes(app, cluster, requireReady, { ascend, describeEtcd })
  deviceRoutes(app, ascend)
  tableRoutes(app, tables)
  lookupRoutes(app, tables, shortcut)
  rowRoutes(app, tables)
  featureRoutes(app, tables)
  backupRoutes(app, new Snapshots(cluster, tables), tables)
  attachmentRoutes(app, cluster, attachments, tokens)
  regionRoutes(app, regions)
  weightsRoutes(app, weights, jobs)
  groupRoutes(app, groups)
  collectiveRoutes(app, collectives, jobs)
  jobRoutes(app, jobs)
  eventRoutes(app, events, jobs)
  messageRoutes(app, messages)
  rpcRoutes(app, { tables, collectives, jobs }, drain)
  kserveRoutes(app, requireReady, tables)
  pageRoutes(app, routes)

  return {
    app,
    routes,
    cluster,
    async join() {
      cluster.membership.start()
      await catalog.join()
      await folder.start()
      await cluster.membership.announce()
      await replication?.start()
      weights.start()
    },
    renew({ tokens: listed, tls, etcd: ofEtcd }) {
      // First, as only it can fail.
      if (tls) (app.server as HttpsServer).setSecureContext({ cert: tls.cert, key: tls.key })
      cluster.membership.connector.ca = tls?.ca
      etcd?.useTls(ofEtcd!.tls)
      tokens?.replace(listed!)
    },
    async stop() {
      collectives.close()
      messages.close()
      weights.close()
      replication?.announceLeaving()
      await drain.run()
      await replication?.stop()
      jobs.close()
      attachments.close()
      await cluster.membership.stop()
      await Promise.all([folder.close(), witness.close(), ascend?.stop()])
    },
  }
}
