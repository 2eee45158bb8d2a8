// What each member of a collective reads and writes, in bytes from the start of its input and its output.
import { type Op, reduces } from '../../contract/collectives.js'
import { dtypes } from '../../contract/dtypes.js'
import { HcomdError, invalid } from '../../contract/errors.js'
import { type Collective, sizeFieldOf } from './collective.js'
import { findOverlap } from './overlap.js'

/** Bytes that go from one member's input to another's output. */
export interface Move {
  source: number
  target: number
  bytes: number
}

export interface Layout {
  /** By member; null where the op has none. */
  inputBytes: (number | null)[]
  outputBytes: (number | null)[]
  /** In elements, for the ops that give each member one block of a vector. */
  counts?: number[]
  /** As [from][to], for the ops that do not reduce. */
  moves?: Move[][][]
}

/** Whether the output may be the input. */
export function worksInPlace(op: Op): boolean {
  return op === 'allreduce' || op === 'reduce' || op === 'broadcast'
}

export function hasInput({ op, root, from }: Collective, member: number): boolean {
  if (op === 'broadcast' || op === 'scatter') return member === root
  return op === 'sendrecv' ? member === from : op !== 'barrier'
}

function hasOutput({ op, root, to }: Collective, member: number): boolean {
  if (op === 'reduce' || op === 'gather') return member === root
  return op === 'sendrecv' ? member === to : op !== 'barrier'
}

/** Blocks land end to end in the order of their senders, unless displacements say otherwise. */
function movesOf(collective: Collective): Move[][][] {
  const { op, members, count, counts, countMatrix, sendDisplacements, recvDisplacements, ranges } = collective
  const element = dtypes[collective.dtype].bytes
  const sendsWhole = op !== 'scatter' && !op.includes('alltoall')
  const received = members.map(() => 0)
  return members.map((_, from) => {
    let sent = 0
    return members.map((_, to) => {
      if (!hasInput(collective, from) || !hasOutput(collective, to)) return []
      const length = element * (countMatrix?.[from]![to] ?? counts?.[from] ?? count ?? 0)
      const offset = sendDisplacements ? element * sendDisplacements[from]![to]! : sent
      if (!sendsWhole) sent += length
      if (recvDisplacements) received[to] = element * recvDisplacements[from]![to]!
      const pieces = (ranges?.[from]![to] ?? [{ offset, length }]).filter((piece) => piece.length > 0)
      return pieces.map((piece) => {
        const target = received[to]!
        received[to] = target + piece.length
        return { source: piece.offset, target, bytes: piece.length }
      })
    })
  })
}

function requireSeparateTargets({ members }: Collective, moves: Move[][][]): void {
  members.forEach((rank, to) => {
    const overlap = findOverlap(
      moves.flatMap((row, item) =>
        row[to]!.map(({ target, bytes }) => ({ offset: target, bytes, writes: true, item })),
      ),
    )
    if (!overlap) return
    const [first, second] = overlap.map(({ item }) => `recvDisplacements[${item}][${to}]`)
    throw invalid(
      `${first} and ${second} overlap in the output of rank ${rank}; the matrix is indexed [from][to]`,
    )
  })
}

function layoutOfMoves(collective: Collective): Layout {
  const moves = movesOf(collective)
  const { members } = collective
  const inputBytes = members.map((_, member) => (hasInput(collective, member) ? 0 : null)) as (
    number | null
  )[]
  const outputBytes = members.map((_, member) => (hasOutput(collective, member) ? 0 : null)) as (
    number | null
  )[]
  moves.forEach((row, from) =>
    row.forEach((pair, to) => {
      for (const { source, target, bytes } of pair) {
        inputBytes[from] = Math.max(inputBytes[from]!, source + bytes)
        outputBytes[to] = Math.max(outputBytes[to]!, target + bytes)
      }
    }),
  )
  if (collective.recvDisplacements) requireSeparateTargets(collective, moves)
  const counts = collective.op === 'allgather' ? members.map(() => collective.count!) : collective.counts
  return { inputBytes, outputBytes, counts, moves }
}

function layoutOfReduction(collective: Collective): Layout {
  const { op, members, count = 0 } = collective
  const element = dtypes[collective.dtype].bytes
  const counts = op === 'reducescatter' ? members.map(() => count) : collective.counts
  const total = counts?.reduce((sum, each) => sum + each) ?? count
  return {
    inputBytes: members.map(() => total * element),
    outputBytes: members.map((_, member) =>
      hasOutput(collective, member) ? (counts?.[member] ?? count) * element : null,
    ),
    counts,
  }
}

export function longest(bytes: readonly (number | null)[]): number {
  return bytes.reduce<number>((most, each) => Math.max(most, each ?? 0), 0)
}

export function layoutOf(collective: Collective): Layout {
  const { op } = collective
  const field = sizeFieldOf(op)
  if (collective[field] === undefined)
    throw invalid(`${op} needs ${field === 'count' ? 'count or shape' : field}`)
  const layout = reduces(op) ? layoutOfReduction(collective) : layoutOfMoves(collective)
  // Sums of doubles never wrap, and are exact below this.
  const bytes = longest([...layout.inputBytes, ...layout.outputBytes])
  if (Number.isSafeInteger(bytes)) return layout
  throw new HcomdError(
    'OUT_OF_RANGE',
    `${field} asks for ${bytes} bytes on a rank, more than any memory holds`,
  )
}
