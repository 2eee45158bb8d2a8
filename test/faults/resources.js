// What a long-lived rank holds in each lull, and whether that stays flat.
import { readFileSync, readdirSync } from 'node:fs'
import { until } from '../support/cluster.js'
import { PORT } from './faulty-cluster.js'
import { median } from './numbers.js'
import { HANG_MS } from './user.js'

const PRELOADS = ['./weigh-heap.js', '../support/lower-limits.js'].map((file) => import.meta.resolve(file))

/**
 * The environment of a rank that is to be weighed. Its histories are short, so that they are full early on. V8's young
 * generation is small, or it would come and go with the load: 30 MiB, in 120 mappings.
 */
export const WEIGHABLE = {
  NODE_OPTIONS: `--expose-gc --max-semi-space-size=2 ${PRELOADS.map((url) => `--import=${url}`).join(' ')}`,
  LOWER_LIMITS: JSON.stringify({ jobHistory: 100, failedJobHistory: 100, eventHistory: 256 }),
}

/** How far the last third of a run may lie above the middle one. In the first, code is compiled and histories fill. */
const ALLOWED_RISE = {
  heapMiB: 3,
  buffersMiB: 16,
  privateMiB: 32,
  sharedMiB: 32,
  descriptors: 4,
  threads: 2,
  mappings: 40,
}
const LEAST_SAMPLES = 6
const ESTABLISHED = '01'

/** Those of clients come and go. One that the rank has failed to close is in another state. */
function connectionsTo(pid) {
  const port = `:${PORT.toString(16).toUpperCase()}`
  const lines = readFileSync(`/proc/${pid}/net/tcp`, 'utf8').split('\n')
  const sockets = lines.map((line) => line.trim().split(/\s+/))
  // The hub's address ends in 254, and is written backwards.
  return sockets.filter(
    ([, local, remote, state]) => state === ESTABLISHED && local.endsWith(port) && remote.startsWith('FE'),
  ).length
}

export async function resourcesOf(rank) {
  const { pid, output } = rank.process
  output.stdout = ''
  rank.signal('SIGUSR2')
  const [line] = await until('the weight of the heap', () => /^\{"rss".*\}$/m.exec(output.stdout), HANG_MS)
  const { heapUsed, external } = JSON.parse(line)
  const status = readFileSync(`/proc/${pid}/status`, 'utf8')
  const field = (name) => Number(new RegExp(`^${name}:\\s*(\\d+)`, 'm').exec(status)[1])
  const inMiB = (bytes) => Number((bytes / 2 ** 20).toFixed(1))
  return {
    heapMiB: inMiB(heapUsed),
    buffersMiB: inMiB(external),
    privateMiB: inMiB(1024 * field('RssAnon')),
    sharedMiB: inMiB(1024 * field('RssShmem')),
    descriptors: readdirSync(`/proc/${pid}/fd`).length - connectionsTo(pid),
    threads: field('Threads'),
    mappings: readFileSync(`/proc/${pid}/maps`, 'utf8').split('\n').length - 1,
  }
}

/** By resource: the medians of the run's thirds, and `isFlat`. Undefined if the run is too short to tell. */
export function trendsOf(samples) {
  if (samples.length < LEAST_SAMPLES) return undefined
  const length = Math.floor(samples.length / 3)
  const parts = [samples.slice(0, -2 * length), samples.slice(-2 * length, -length), samples.slice(-length)]
  return Object.entries(ALLOWED_RISE).map(([name, allowed]) => {
    const thirds = parts.map((part) => median(part.map((sample) => sample[name])))
    return { name, thirds, isFlat: thirds[2] - thirds[1] <= allowed }
  })
}
