import { printable } from './printing.js'

/** A table for a terminal. The first row is its head. */
export function columns(rows: (string | number)[][]): string {
  const cells = rows.map((row) => row.map((cell) => printable(String(cell).replace(/\p{Cc}/gu, '?'))))
  const widths = cells[0]!.map((_, column) => Math.max(...cells.map((row) => row[column]!.length)))
  return cells
    .map((row) =>
      row
        .map((cell, column) => cell.padEnd(widths[column]!))
        .join('  ')
        .trimEnd(),
    )
    .join('\n')
}
