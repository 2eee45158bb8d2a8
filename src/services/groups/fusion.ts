// A group's fusion setting, and where it cuts a list of tensors.
import type { Fusion } from '../../../schemas/groups.js'
import { invalid } from '../../contract/errors.js'
import { limits } from '../../contract/limits.js'

/** HCCL's. */
export const DEFAULT_PERCENTAGES = [96.54, 3.46]
const PERCENT_TOLERANCE = 1e-6

export function sum(values: readonly number[]): number {
  return values.reduce((total, value) => total + value, 0)
}

export function checkFusion({ byIndex, bySize }: Fusion): void {
  if (!byIndex === !bySize) throw invalid('give either byIndex or bySize')
  const fall = byIndex?.findIndex((index, at) => at > 0 && index <= byIndex[at - 1]!) ?? -1
  if (byIndex && fall > 0) {
    throw invalid(
      `byIndex[${fall}] is ${byIndex[fall]}, after ${byIndex[fall - 1]}; the indices must rise strictly`,
    )
  }
  if (bySize && Math.abs(sum(bySize) - 100) > PERCENT_TOLERANCE) {
    throw invalid(`bySize sums to ${sum(bySize)}; the percentages must sum to 100`)
  }
}

/** Each cut falls after the tensor whose cumulative size is nearest to the cumulative percentage; ties go earlier. */
function cutsBySize(percentages: readonly number[], sizes: readonly number[]): number[] {
  let bytes = 0
  const cumulative = sizes.map((size) => (bytes += size))
  let percent = 0
  return percentages.slice(0, -1).map((percentage) => {
    percent += percentage
    const distances = cumulative.map((reached) => Math.abs(reached * 100 - bytes * percent))
    return distances.indexOf(Math.min(...distances))
  })
}

/** Each segment's last index. Cuts past the end are dropped, and what follows the last cut is a segment too. */
export function segmentsOf(
  { byIndex, bySize = DEFAULT_PERCENTAGES }: Fusion,
  sizes: readonly number[],
): number[] {
  const last = sizes.length - 1
  const cuts = new Set((byIndex ?? cutsBySize(bySize, sizes)).filter((index) => index < last))
  if (cuts.size >= limits.fusionSegments) {
    throw invalid(
      `the group's ${cuts.size} fusion segments end at tensor ${byIndex!.at(-1)}, and tensors up to ${last} ` +
        `would need one more than the ${limits.fusionSegments} allowed; end byIndex with ${last}`,
    )
  }
  return [...cuts, last]
}
