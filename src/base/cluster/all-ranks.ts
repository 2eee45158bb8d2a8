import { HcomdError, unavailable } from '../../contract/errors.js'

/** One error for several ranks' failures: the first that is not an outage, or else every rank that is out. Doubt of one is doubt of all. */
export function combineFailures(failures: readonly unknown[]): HcomdError {
  const errors = failures.map((failure) => HcomdError.from(failure))
  const other = errors.find(({ code }) => code !== 'RANK_UNAVAILABLE')
  const alike = errors.filter(({ code }) => code === (other?.code ?? 'RANK_UNAVAILABLE'))
  const ranks = [...new Set(alike.flatMap(({ facts }) => facts.ranks ?? []))].sort((a, b) => a - b)
  const outage = ranks.length > 1 ? unavailable(ranks) : errors[0]!
  const combined = !other ? outage : ranks.length > 0 ? other.with({ ranks }) : other
  return errors.some(({ facts }) => facts.outcome === 'unknown')
    ? combined.with({ outcome: 'unknown' })
    : combined
}

/** Calls every rank at once, and waits for them all even when one fails. */
export async function onAll<T>(ranks: readonly number[], call: (rank: number) => Promise<T>): Promise<T[]> {
  const results = await Promise.allSettled(ranks.map(call))
  const failures = results.flatMap((result) =>
    result.status === 'rejected' ? [result.reason as unknown] : [],
  )
  if (failures.length > 0) throw combineFailures(failures)
  return results.map((result) => (result as PromiseFulfilledResult<T>).value)
}
