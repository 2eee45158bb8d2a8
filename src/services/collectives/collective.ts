// A request's description of a collective, checked against its group.
import type { Description } from '../../../schemas/collectives.js'
import { type Op, reduces, type Reduction } from '../../contract/collectives.js'
import { type Dtype, dtypes } from '../../contract/dtypes.js'
import { invalid, quote } from '../../contract/errors.js'
import { requireWithin } from '../../contract/limits.js'
import type { Group } from '../groups/groups.js'

/** `root`, `from` and `to` are positions in `members`, and so is every index of the lists. */
export interface Collective extends Pick<
  Description,
  'count' | 'counts' | 'countMatrix' | 'sendDisplacements' | 'recvDisplacements' | 'ranges'
> {
  op: Op
  dtype: Dtype
  reduction: Reduction
  members: readonly number[]
  root: number
  from: number
  to: number
  outputShape?: number[]
}

const ROOTED: readonly Op[] = ['reduce', 'broadcast', 'gather', 'scatter']
/** The ops whose input holds `count` elements for each member. */
const DIVIDING: readonly Op[] = ['scatter', 'reducescatter', 'alltoall']

const OPS_OF_FIELD = {
  counts: ['allgatherv', 'reducescatterv'],
  countMatrix: ['alltoallv', 'alltoallvc'],
  sendDisplacements: ['alltoallv'],
  recvDisplacements: ['alltoallv'],
  ranges: ['gatheralltoallv'],
  from: ['sendrecv'],
  to: ['sendrecv'],
} satisfies Partial<Record<keyof Description, Op[]>>
const opsOfField = Object.entries(OPS_OF_FIELD) as [keyof typeof OPS_OF_FIELD, Op[]][]

/** The field that gives an op its sizes. */
export function sizeFieldOf(op: Op): 'count' | 'counts' | 'countMatrix' | 'ranges' {
  if (op === 'allgatherv' || op === 'reducescatterv') return 'counts'
  if (op === 'alltoallv' || op === 'alltoallvc') return 'countMatrix'
  return op === 'gatheralltoallv' ? 'ranges' : 'count'
}

export function hasRoot(op: Op): boolean {
  return ROOTED.includes(op)
}

/** How many times `count` an input holds. */
export function blocksPerInput({ op, members }: Collective): number {
  return DIVIDING.includes(op) ? members.length : 1
}

function positionOf(
  request: Description,
  field: 'root' | 'from' | 'to',
  needed: boolean,
  group: Group,
): number {
  const rank = request[field]
  if (rank === undefined && needed) throw invalid(`${request.op} needs ${field}, a world rank in the group`)
  const position = rank === undefined ? 0 : group.ranks.indexOf(rank)
  if (position >= 0) return position
  throw invalid(
    `${field} is ${rank}, but the group ${group.name} holds the world ranks ${group.ranks.join(', ')}`,
  )
}

export function requirePerMember(path: string, list: readonly unknown[], size: number): void {
  if (list.length === size) return
  throw invalid(`${path} has ${list.length} entries, but the group has ${size} members; give one for each`)
}

function checkLists(request: Description, size: number, elementBytes: number): void {
  if (request.counts) requirePerMember('counts', request.counts, size)
  for (const field of ['countMatrix', 'sendDisplacements', 'recvDisplacements', 'ranges'] as const) {
    const matrix = request[field]
    if (!matrix) continue
    requirePerMember(field, matrix, size)
    matrix.forEach((row, from) => requirePerMember(`${field}[${from}]`, row, size))
  }
  if (!request.ranges) return
  requireWithin('transferItems', request.ranges.flat(2).length, 'ranges')
  request.ranges.forEach((row, from) =>
    row.forEach((ranges, to) => {
      const at = ranges.findIndex(
        ({ offset, length }) => offset % elementBytes !== 0 || length % elementBytes !== 0,
      )
      if (at < 0) return
      const subject = `ranges[${from}][${to}][${at}] is ${quote(ranges[at])}`
      throw invalid(`${subject}, which splits an element; use multiples of ${elementBytes} bytes`)
    }),
  )
}

/** As in HCCL's graph ops, ranks divide and gather along the first axis. */
function applyShape(collective: Collective, shape: number[]): void {
  const { op, members } = collective
  const [first = 1, ...rest] = shape
  const blocks = blocksPerInput(collective)
  if (first % blocks !== 0) {
    throw invalid(
      `${op} divides the first axis of shape ${quote(shape)} among ${blocks} members; make it a multiple`,
    )
  }
  collective.count = shape.includes(0) ? 0 : rest.reduce((count, size) => count * size, first / blocks)
  if (op === 'allgather' || op === 'gather') collective.outputShape = [first * members.length, ...rest]
  else collective.outputShape = op === 'alltoall' || blocks === 1 ? shape : [first / blocks, ...rest]
}

/** The sizes may still be missing: the inline and joined forms can tell them from their inputs. */
export function checkCollective(request: Description, group: Group): Collective {
  const { op, dtype = 'uint8', count, shape } = request
  if (!request.dtype && op !== 'barrier') throw invalid(`${op} needs a dtype`)
  for (const [field, ops] of opsOfField) {
    if (request[field] !== undefined && !ops.includes(op))
      throw invalid(`${field} is for ${ops.join(' and ')}, not ${op}`)
  }
  if (count !== undefined && shape) throw invalid('give count or shape, not both')
  if ((count !== undefined || shape) && sizeFieldOf(op) !== 'count') {
    throw invalid(`${op} takes ${sizeFieldOf(op)}, not ${shape ? 'shape' : 'count'}`)
  }
  checkLists(request, group.ranks.length, dtypes[dtype].bytes)

  const collective: Collective = {
    op,
    dtype,
    reduction: (reduces(op) && request.reduce) || 'sum',
    members: group.ranks,
    root: positionOf(request, 'root', hasRoot(op), group),
    from: positionOf(request, 'from', op === 'sendrecv', group),
    to: positionOf(request, 'to', op === 'sendrecv', group),
    count,
    counts: request.counts,
    countMatrix: request.countMatrix,
    sendDisplacements: request.sendDisplacements,
    recvDisplacements: request.recvDisplacements,
    ranges: request.ranges,
  }
  if (shape) applyShape(collective, shape)
  if (op === 'barrier') collective.count = 0
  return collective
}
