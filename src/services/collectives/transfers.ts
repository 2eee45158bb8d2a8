// Checks a batch of remote reads or writes, and works out each rank's task.
import type { TransferRequest } from '../../../schemas/collectives.js'
import type { Extent } from '../../base/addon/operations.js'
import type { Cluster } from '../../base/cluster/cluster.js'
import { DEFAULT_TIMEOUT_MS } from '../../contract/collectives.js'
import { invalid } from '../../contract/errors.js'
import { requireWithin } from '../../contract/limits.js'
import type { TaskRequest } from '../../base/jobs/request.js'
import type { Regions } from '../regions/regions.js'
import type { Location } from './engine.js'
import type { Engines } from './engines.js'
import { type Access, findOverlap } from './overlap.js'
import { ITEM_BYTES, TASK, type TaskSpec } from './tasks.js'
import { Places } from './places.js'

/** The items between the job's rank and one other, or itself. */
interface Pair {
  local: Extent[]
  remote: Extent[]
  bytes: number
}

function requireRank(path: string, rank: number, { worldSize }: Cluster): void {
  if (rank >= worldSize) throw invalid(`${path} is ${rank}, but the cluster has ranks 0 to ${worldSize - 1}`)
}

/** By remote rank. Items run in no set order, so none may write what another reads or writes. */
function pairsOf(
  { type, rank, items }: TransferRequest,
  places: Places,
  cluster: Cluster,
): Map<number, Pair> {
  const pairs = new Map<number, Pair>()
  const accessesByPart = new Map<number, Access[]>()
  const note = (owner: number, [memory, offset, bytes]: Extent, writes: boolean, item: number): void => {
    const part = memory * cluster.worldSize + owner
    if (!accessesByPart.has(part)) accessesByPart.set(part, [])
    accessesByPart.get(part)!.push({ offset, bytes, writes, item })
  }

  items.forEach(({ remoteRank, length, ...item }, at) => {
    requireRank(`items[${at}].remoteRank`, remoteRank, cluster)
    const remote = places.extent(item.remote, length, remoteRank, () => `items[${at}].remote`)
    const local = places.extent(item.local, length, rank, () => `items[${at}].local`)
    if (length === 0) return
    note(remoteRank, remote, type === 'write', at)
    note(rank, local, type === 'read', at)
    if (!pairs.has(remoteRank)) pairs.set(remoteRank, { local: [], remote: [], bytes: 0 })
    const pair = pairs.get(remoteRank)!
    pair.local.push(local)
    pair.remote.push(remote)
    pair.bytes += length
  })

  for (const [part, accesses] of accessesByPart) {
    const [first, second] = findOverlap(accesses) ?? []
    if (!first || !second) continue
    const subject =
      first.item === second.item
        ? `the ends of items[${first.item}]`
        : `items[${first.item}] and items[${second.item}]`
    const { name } = places.used[Math.floor(part / cluster.worldSize)]!
    const where = `at byte ${second.offset} of the region ${name} on rank ${part % cluster.worldSize}`
    throw invalid(`${subject} overlap ${where}; bytes that are written may be used only once in a job`)
  }
  return pairs
}

export function admitTransfer(
  request: TransferRequest,
  cluster: Cluster,
  regions: Regions,
  engines: Engines,
): TaskRequest<TaskSpec> {
  const { type: op, rank: root, timeoutMs = DEFAULT_TIMEOUT_MS } = request
  requireWithin('transferItems', request.items.length, 'items')
  requireRank('rank', root, cluster)
  const places = new Places(regions, 1)
  const pairs = pairsOf(request, places, cluster)
  const members = [...new Set([root, ...pairs.keys()])].sort((a, b) => a - b)
  const bytes = [...pairs.values()].reduce((total, pair) => total + pair.bytes, 0)
  const common = { op, dtype: 'uint8', reduction: 'sum', members } as const
  const locationsAt = (end: 'local' | 'remote'): Set<Location> =>
    new Set(
      [...pairs.values()].flatMap((pair) => pair[end].map(([memory]) => places.used[memory]!.spec.location)),
    )
  const locations = { local: locationsAt('local'), remote: locationsAt('remote') }
  const { engine, algorithm } = engines.admit(request.engine, { ...common, bytes, locations, options: {} })

  const home = { regions: places.ids() }
  const ranks = members.map((rank, self) => {
    const local = members.map((peer) => (rank === root && pairs.get(peer)?.local) || [])
    const remote = members.map((peer) => (peer === root && pairs.get(rank)?.remote) || [])
    const [sends, receives] = op === 'read' ? [remote, local] : [local, remote]
    const totalBytes = rank === root ? bytes : pairs.get(rank)!.bytes
    const operation = { ...common, self, root: members.indexOf(root), count: 0, sends, receives, totalBytes }
    return {
      rank,
      totalBytes,
      spec: { engine, algorithm, options: {}, checkFinite: false, operations: [operation], home },
    }
  })
  // Preparing may have to register more memory for the device, which takes the slots itself.
  const slowToPrepare = locations.local.has('device')
  const facts = { kind: 'transfer', op, after: request.after, labels: request.labels, engine, algorithm }
  const writes = bytes > 0 ? 'output' : undefined
  return {
    task: TASK,
    facts: { ...facts, regions: places.used.map(({ name }) => name) },
    ranks,
    timeoutMs,
    slowToPrepare,
    writes,
    heldBytes: request.items.length * ITEM_BYTES,
  }
}
