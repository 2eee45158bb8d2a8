// The places of a join, checked on the client's own rank.
import type { JoinPlaces, Place } from '../../../schemas/collectives.js'
import { dtypes } from '../../contract/dtypes.js'
import { invalid } from '../../contract/errors.js'
import type { RegionPart } from '../regions/part.js'
import type { Regions } from '../regions/regions.js'
import type { Collective } from './collective.js'
import { layoutOf, worksInPlace } from './layout.js'
import { type PlacedSides, regionSides } from './operations.js'
import { Places } from './places.js'

const SIDES = ['input', 'output'] as const

export interface CheckedPlaces {
  placed: PlacedSides
  parts: RegionPart[]
  /** Of the input, in elements. */
  length: number
}

function placeOf(given: JoinPlaces, side: (typeof SIDES)[number]): Place | undefined {
  const region = given[`${side}Region`]
  if (region !== undefined) return { region, offset: given[`${side}Offset`] }
  const stray = ([`${side}Offset`, `${side}Generation`] as const).find((field) => given[field] !== undefined)
  if (stray) throw invalid(`${stray} needs ${side}Region`)
  return undefined
}

/** Undefined for a join that names no region. */
export function checkPlaces(
  regions: Regions,
  collective: Collective,
  member: number,
  given: JoinPlaces,
): CheckedPlaces | undefined {
  const placed = { input: placeOf(given, 'input'), output: placeOf(given, 'output') }
  if (!placed.input && !placed.output) return undefined
  const { op, dtype, members } = collective
  const rank = members[member]!
  const layout = layoutOf(collective)
  const inputBytes = layout.inputBytes[member]
  if (inputBytes !== null && !placed.input)
    throw invalid(`${op} reads an input on rank ${rank}; give inputRegion`)
  if (layout.outputBytes[member] !== null && !placed.output && !worksInPlace(op))
    throw invalid(`${op} writes an output on rank ${rank}; give outputRegion`)
  const places = new Places(regions, dtypes[dtype].bytes)
  regionSides(collective, layout, member, placed, places)

  for (const side of SIDES) {
    const generation = given[`${side}Generation`]
    if (generation !== undefined)
      regions.mappedPart(regions.getWithRank(placed[side]!.region, rank), generation)
  }
  const parts = places.used
    .filter(({ spec }) => spec.ranks.includes(rank))
    .map(({ id }) => regions.partOf(id))
  return { placed, parts, length: (inputBytes ?? 0) / dtypes[dtype].bytes }
}
