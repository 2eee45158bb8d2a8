// Holds one key's history to linearizability. A row lists its writes in order, so the last read gives the only order
// that can explain the history, and no search is needed.

/**
 * An operation has `start` and `end`. A read has its `row`; a write has its `id` and `outcome`, and `end` only if that
 * is `landed`. Gives what is wrong, or undefined.
 */
export function violationIn(operations, lastRow) {
  if (new Set(lastRow).size < lastRow.length) return `a write landed twice: ${lastRow}`
  const invented = lastRow.find((id) => !operations.some((each) => each.id === id))
  if (invented) return `nobody wrote ${invented}`
  const placed = []
  for (const { start, end = Infinity, row, id, outcome } of operations) {
    const at = lastRow.indexOf(id)
    if (row?.some((each, i) => each !== lastRow[i]))
      return `a read gave ${row}, which does not lead to ${lastRow}`
    if (outcome === 'landed' && at < 0) return `the acknowledged write ${id} is lost`
    if (outcome === 'none' && at >= 0) return `the refused write ${id} landed`
    // A read lies between the last write that it saw and the next.
    if (row) placed.push({ start, end, place: row.length - 0.5, name: `a read of ${row.length} writes` })
    else if (at >= 0) placed.push({ start, end, place: at, name: `the write ${id}` })
  }
  let latest
  for (const each of placed.sort((a, b) => a.place - b.place || a.start - b.start)) {
    if (latest && each.end < latest.start)
      return `${each.name} ended before ${latest.name} began, but comes after it`
    if (!latest || each.start > latest.start) latest = each
  }
  return undefined
}
