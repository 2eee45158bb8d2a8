/** Counts under headings, for a run to print. */
export class Totals {
  count(heading, what) {
    const counts = (this[heading] ??= {})
    counts[what] = (counts[what] ?? 0) + 1
  }

  sum(heading) {
    return Object.values(this[heading] ?? {}).reduce((sum, count) => sum + count, 0)
  }
}
