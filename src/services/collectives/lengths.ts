// Holds the inputs of an inline or joined collective against each other, and against its description.
import { dtypes } from '../../contract/dtypes.js'
import { HcomdError, invalid } from '../../contract/errors.js'
import { blocksPerInput, type Collective, sizeFieldOf } from './collective.js'
import { hasInput, type Layout, layoutOf } from './layout.js'

/** `values` are by member; equal ones are given once, so the message stays short in a large group. */
export function eachRanks(ranks: readonly number[], values: readonly string[]): string {
  const phrases = [...new Set(values)].map((value) => {
    const holders = ranks.filter((_, member) => values[member] === value)
    return `${holders.length > 1 ? 'ranks' : 'rank'} ${holders.join(', ')} ${value}`
  })
  return phrases.join('; ')
}

function inferSizes(collective: Collective, lengths: number[]): void {
  const { op, members } = collective
  if (op === 'allgatherv') collective.counts ??= lengths
  if (sizeFieldOf(op) !== 'count' || collective.count !== undefined) return
  const readers = members.map((_, member) => member).filter((member) => hasInput(collective, member))
  const length = lengths[readers[0]!]!
  if (readers.some((member) => lengths[member] !== length)) {
    const sent = eachRanks(
      members,
      lengths.map((each) => `sent ${each} elements`),
    )
    throw new HcomdError('MISMATCH', `${sent}; send equal counts`, { ranks: [...members] })
  }
  const blocks = blocksPerInput(collective)
  if (length % blocks !== 0) {
    throw invalid(
      `${op} divides an input among ${blocks} members, but it has ${length} elements; send a multiple`,
    )
  }
  collective.count = length / blocks
}

/** `lengths` are the members' inputs in elements. Fills in the sizes that the collective left out. */
export function layoutOfInputs(collective: Collective, lengths: number[]): Layout {
  const { op, members, dtype } = collective
  inferSizes(collective, lengths)
  const layout = layoutOf(collective)
  const mayBeLonger = collective.sendDisplacements ?? collective.ranges
  const needed = layout.inputBytes.map((bytes) => (bytes ?? 0) / dtypes[dtype].bytes)
  const fits = lengths.map((length, member) =>
    mayBeLonger ? length >= needed[member]! : length === needed[member],
  )
  if (fits.every(Boolean)) return layout
  const sent = lengths.map(
    (length, member) => `sent ${length} elements where ${op} reads ${needed[member] || 'none'}`,
  )
  const code = mayBeLonger ? 'OUT_OF_RANGE' : 'MISMATCH'
  throw new HcomdError(code, eachRanks(members, sent), {
    ranks: members.filter((_, member) => !fits[member]),
  })
}
