// From a collective and the memory that a member has for it, to what that member's engine is given.
import type { CollectiveRequest, Place } from '../../../schemas/collectives.js'
import type { Extent, Operation } from '../../base/addon/operations.js'
import { dtypes } from '../../contract/dtypes.js'
import { invalid } from '../../contract/errors.js'
import type { Collective } from './collective.js'
import { type Layout, worksInPlace } from './layout.js'
import { findOverlap } from './overlap.js'
import type { Places } from './places.js'

export interface Sides {
  input?: Extent
  output?: Extent
}

export type PlacedSides = Pick<CollectiveRequest, 'input' | 'output'>

/** The members that take part, by position: all, but for sendrecv. */
export function activeMembers({ op, members, from, to }: Collective): number[] {
  const positions = members.map((_, member) => member)
  return op === 'sendrecv' ? positions.filter((member) => member === from || member === to) : positions
}

export function operationOf(
  collective: Collective,
  layout: Layout,
  member: number,
  { input, output }: Sides,
): Operation {
  const { op, dtype, reduction, members, root, count = 0 } = collective
  const { moves, counts } = layout
  const active = activeMembers(collective)
  const within = (side: Extent | undefined, offset: number, bytes: number): Extent => [
    side![0],
    side![1] + offset,
    bytes,
  ]
  return {
    op,
    dtype,
    reduction,
    members: active.map((each) => members[each]!),
    self: active.indexOf(member),
    root: active.indexOf(op === 'sendrecv' ? collective.from : root),
    input,
    output,
    count,
    counts,
    sends:
      moves &&
      active.map((to) => moves[member]![to]!.map(({ source, bytes }) => within(input, source, bytes))),
    receives:
      moves &&
      active.map((from) => moves[from]![member]!.map(({ target, bytes }) => within(output, target, bytes))),
    totalBytes: Math.max(input?.[2] ?? 0, output?.[2] ?? 0),
  }
}

/** In blocks of the member's own: memory 0 for the input, and 1 for an output that cannot take its place. */
export function stagedSides({ op }: Collective, layout: Layout, member: number): Sides {
  const inputBytes = layout.inputBytes[member] ?? 0
  const outputBytes = layout.outputBytes[member] ?? 0
  return {
    input: inputBytes > 0 ? [0, 0, inputBytes] : undefined,
    output: outputBytes > 0 ? [worksInPlace(op) && inputBytes > 0 ? 0 : 1, 0, outputBytes] : undefined,
  }
}

export function regionSides(
  { op, members }: Collective,
  layout: Layout,
  member: number,
  request: PlacedSides,
  places: Places,
): Sides {
  const rank = members[member]!
  const side = (
    name: string,
    place: Place | undefined,
    bytes: number | null | undefined,
  ): Extent | undefined => {
    if (typeof bytes !== 'number') return undefined
    if (!place) throw invalid(`${op} needs ${name}, a place such as {"region": "r"}; or send inputs inline`)
    const extent = places.extent(place, bytes, rank, () => name)
    return bytes > 0 ? extent : undefined
  }
  const inPlace = worksInPlace(op)
  const input = side('input', request.input, layout.inputBytes[member])
  const output = side(
    'output',
    request.output ?? (inPlace ? request.input : undefined),
    layout.outputBytes[member],
  )
  if (input && output && input[0] === output[0] && !(inPlace && input[1] === output[1])) {
    const [first, second] = input[1] <= output[1] ? [input, output] : [output, input]
    if (first[1] + first[2] > second[1]) {
      const span = ([, offset, bytes]: Extent): string => `bytes ${offset} to ${offset + bytes}`
      const remedy = inPlace ? 'make them the same place or separate ones' : `${op} needs separate ones`
      throw invalid(`on rank ${rank}, input (${span(input)}) and output (${span(output)}) overlap; ${remedy}`)
    }
  }
  return { input, output }
}

/** The tensors of a fused allreduce, which are the same on every member. */
export function fusedExtents(
  { dtype, members }: Collective,
  tensors: NonNullable<CollectiveRequest['tensors']>,
  places: Places,
): Extent[] {
  const extents = tensors.map((tensor, at) => {
    const bytes = tensor.count * dtypes[dtype].bytes
    return members.map((rank) => places.extent(tensor, bytes, rank, () => `tensors[${at}]`))[0]!
  })
  places.used.forEach(({ name }, region) => {
    const overlap = findOverlap(
      extents.flatMap(([memory, offset, bytes], item) =>
        memory === region ? { offset, bytes, writes: true, item } : [],
      ),
    )
    if (overlap)
      throw invalid(
        `tensors[${overlap[0].item}] and tensors[${overlap[1].item}] overlap in the region ${name}`,
      )
  })
  return extents
}

/** One operation per segment. */
export function fusedOperations(
  { op, dtype, reduction, members }: Collective,
  extents: Extent[],
  segments: readonly number[],
  self: number,
): Operation[] {
  return segments.map((last, at) => {
    const tensors = extents.slice((segments[at - 1] ?? -1) + 1, last + 1).filter(([, , bytes]) => bytes > 0)
    const totalBytes = tensors.reduce((total, [, , bytes]) => total + bytes, 0)
    const count = totalBytes / dtypes[dtype].bytes
    return { op, dtype, reduction, members, self, root: 0, count, tensors, totalBytes }
  })
}
