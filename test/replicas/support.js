import { rmSync } from 'node:fs'
import { startCluster, until } from '../support/cluster.js'
import { startEtcd } from '../support/etcd.js'

export const range = (length, make = (at) => at) => Array.from({ length }, (_, at) => make(at))

/** Three ranks with two copies, unless `options` say otherwise. The cluster gains `etcd`. */
export async function startReplicated(t, { replicas = 2, args = [], ...options } = {}) {
  const etcd = await startEtcd(t)
  const ranks = options.serverIds ? undefined : 3
  const cluster = await startCluster(t, {
    ranks,
    ...options,
    args: [...etcd.flags, '--replicas', replicas, ...args],
  })
  return Object.assign(cluster, { etcd })
}

export function isWhole({ replicas, shards }) {
  const isHome = ({ rank, state, copies }, shard) =>
    rank === shard && state === 'up' && copies.length === replicas && copies.every(({ inSync }) => inSync)
  return shards.every(isHome)
}

/** Until every shard of every table has all its copies in sync, and its preferred primary. */
export function untilWhole(via, timeoutMs) {
  return until(
    'every copy to be in sync',
    async () => (await via.must('GET', '/v1/tables')).items.every(isWhole),
    timeoutMs,
  )
}

export async function wipe(rank) {
  await rank.kill()
  rmSync(rank.dataDir, { recursive: true })
}

/** A table of 60 counters, with calls that raise them all and read them all. */
export async function counters(via, name, definition = {}) {
  const [path, keys] = [`/v1/tables/${name}`, range(60)]
  await via.must('PUT', path, { dim: 1, keyType: 'uint64', ...definition })
  const body = { keys, vectors: keys.map(() => [1]), mode: 'add' }
  return {
    path,
    keys,
    add: (rank, key) => rank.post(`${path}/write`, body, key && { 'idempotency-key': key }),
    /** The distinct counts. */
    read: async (rank) => [
      ...new Set((await rank.must('POST', `${path}/lookup`, { keys, missing: 'zeros' })).vectors.flat()),
    ],
  }
}
