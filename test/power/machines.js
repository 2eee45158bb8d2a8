// A cluster whose ranks each have a `disk` of their own.
import { startCluster, until } from '../support/cluster.js'
import { Disk } from './disk.js'

/** Makes checkpoints and changes of segment frequent under light writes. */
export const BUSY_STORAGE = { journalSlackBytes: 262_144 }

/** Options for a request that must be answered or cut off. */
export const NO_HANG = { headersTimeout: 30_000 }

export const BROKEN_EXIT_CODE = 70

/** The ranks are not started. */
export async function clusterOnDisks(t, options) {
  const disks = Array.from({ length: options.ranks }, () => new Disk())
  const cluster = await startCluster(t, {
    ...options,
    start: false,
    args: (rank) => ['--data-dir', disks[rank].path],
    env: (rank) => disks[rank].env,
  })
  for (const rank of cluster.ranks) rank.disk = disks[rank.rank]
  return cluster
}

export function isRunning({ process }) {
  return process?.exitCode === null && process.signalCode === null
}

export function readiness(rank) {
  return rank.get('/readyz').then(
    ({ status }) => status,
    () => undefined,
  )
}

/** False if one of the ranks ends first. */
export async function becomeReady(ranks) {
  for (const rank of ranks) {
    const settled = async () => !ranks.every(isRunning) || (await readiness(rank)) === 200
    await until(`rank ${rank.rank} to be ready`, settled, 90_000)
  }
  return ranks.every(isRunning)
}

/** A start that the disk refuses says why, without a stack. */
export function isOrderlyRefusal({ code, stderr }) {
  return code > 0 && /room|space|full|EIO|i\/o error/i.test(stderr) && !/\n\s+at /.test(stderr)
}

/** A call with `*` for the numbers and ids in its path. */
export function shapeOf(call) {
  return call.replace(' (deleted)', '').replace(/\b[0-9a-f]{16}\b|\d+/g, '*')
}
