import { HcomdError } from './errors.js'

const KiB = 1024
const MiB = 1024 * KiB

/** Every published limit. `GET /v1/limits` serves them and docs/errors-and-limits.md explains them. */
export const limits = {
  worldSize: 256,
  rankTableBytes: 64 * MiB,
  nameCharacters: 127,
  catalogEntriesPerKind: 1024,
  etcdCatalogBytes: MiB,

  jsonBodyBytes: 64 * MiB,
  binaryBodyBytes: 256 * MiB,
  safetensorsHeaderBytes: MiB,
  replyBytes: 1024 * MiB,
  jsonReplyValues: 2 ** 25,
  jsonDepth: 32,
  jsonValues: 2 ** 24,
  jsonNodes: 2_500_000,
  budgetBytes: 3072 * MiB,
  bodyBytesInFlight: 1024 * MiB,
  queuedWriteBytes: 2048 * MiB,
  replyBytesInFlight: 2048 * MiB,
  bodyIdleMs: 30_000,
  keepAliveMs: 72_000,
  connections: 4096,
  pipelinedRequests: 4096,
  busyMs: 30_000,
  peerCallMs: 60_000,
  syncMs: 30_000,
  journalSlackBytes: 96 * MiB,
  drainMs: 10_000,
  unwrittenLogBytes: 4 * MiB,

  dim: 65_536,
  measuredTables: 256,
  replicas: 8,
  failoverMs: 10_000,
  rowsPerShard: 2_000_000_000,
  keysPerRequest: 2 ** 20,
  bagsPerRequest: 2 ** 24,
  stringKeyBytes: 16 * KiB,
  lookupsPerCall: 1024,
  headerTableIds: 200,
  gradientBytes: 512 * MiB,
  nearestQueries: 4096,
  nearestResults: 2 ** 18,
  nearestKeyBytes: 16 * MiB,
  keyedSwaps: 4096,
  scanRows: 100_000,
  tableLeaseMs: 3_600_000,
  snapshots: 16,
  snapshotCutMs: 5000,
  snapshotIdleMs: 15_000,
  idempotencyKeyCharacters: 255,
  idempotencyMs: 3_600_000,
  idempotencyBytes: 1024 * MiB,

  jobTimeoutMs: 3_600_000,
  queuedJobs: 1024,
  queuedJobBytes: 256 * MiB,
  jobHistory: 1000,
  failedJobHistory: 1000,
  jobHistoryOutputBytes: 64 * MiB,
  jobsAfter: 64,
  jobLabels: 16,
  labelCharacters: 256,
  inlineValues: 2 ** 20,
  transferItems: 65_536,
  failedJoinMs: 60_000,
  fusedTensors: 4096,
  fusionSegments: 8,

  attachments: 4096,
  attachTicketMs: 10_000,
  keptVersions: 64,
  weightsHeaderBytes: 32 * MiB,
  weightsMetadataBytes: 4 * MiB,

  communicators: 8,
  deviceChunkBytes: 16 * MiB,
  landingPoolBytes: 64 * MiB,
  deviceCallMs: 30_000,
  deviceDrainMs: 5000,
  remoteHandshakeMs: 300_000,

  eventHistory: 4096,
  socketUnsentBytes: 4 * MiB,
  rpcInFlight: 256,

  messageBytes: 16 * MiB,
  mailboxBytes: 256 * MiB,
  mailboxMessages: 16_384,
  receivedMessageMs: 60_000,
  messageWaiters: 2048,
  messageCreditsPerTag: 64,
  messageTag: 2 ** 30 - 1,
} as const

/** Refuses `actual` of `what` when it is past the named limit. */
export function requireWithin(limit: keyof typeof limits, actual: number, what: string): void {
  if (actual <= limits[limit]) return
  throw new HcomdError(
    'TOO_LARGE',
    `${actual} ${what} are past the limit of ${limits[limit]} (${limit}); send less at a time`,
  )
}
