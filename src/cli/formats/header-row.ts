// Finds where the rows begin in a text file that may have titles and a header above them.
import { quote } from '../../contract/errors.js'
import { parseNumber } from './decimal.js'
import type { InputFile } from './input-file.js'
import { KEY_COLUMN_NAME } from './keys.js'
import type { ReadOptions } from './rows.js'

export const PREVIEW_ROWS = 12

/** One of the first lines, split into its key and what follows. */
export interface PreviewRow {
  line: number
  key: string
  cells: string[]
}

/** So many values that count up are no coincidence among fractions. */
const TELLING_COLUMNS = 8

const isWhole = (cell: string) => /^[-+]?\d+$/.test(cell)
const isFraction = (cell: string) => /^[-+]?\d*\.\d+(e[-+]?\d+)?$/i.test(cell)

/** A broken number counts: its line is a row to report, not a title to pass over. */
function hasNumbers({ cells }: PreviewRow): boolean {
  return cells.some((cell) => /^[-+]?[.,]?\d/.test(cell) || parseNumber(cell) !== undefined)
}

/** pandas names its columns 0, 1, 2, so that its header looks like a row. */
function isNumberedHeader(file: InputFile, { line, key, cells }: PreviewRow, next?: PreviewRow): boolean {
  const countsFrom = (start: number) => cells.every((cell, column) => cell === String(start + column))
  if (!next || !(countsFrom(0) || countsFrom(1))) return false
  const named = KEY_COLUMN_NAME.test(key)
  const aboveFractions = !next.cells.every(isWhole)
  if (key === '' || (named && aboveFractions)) return true
  if ((named && countsFrom(0)) || (aboveFractions && cells.length >= TELLING_COLUMNS)) {
    throw file.error(
      `line ${line} may be a header that numbers the columns, or the row of ${quote(key)}; pass --header or --no-header`,
    )
  }
  return false
}

function countHeaderRows(file: InputFile, preview: PreviewRow[], header: boolean | undefined): number {
  if (header === false) return 0
  const titles = preview.findIndex(hasNumbers)
  if (titles < 0) return preview.length
  const first = preview[titles]!
  if (header && titles === 0) return 1
  return isNumberedHeader(file, first, preview[titles + 1]) ? titles + 1 : titles
}

export function findFirstRow(
  file: InputFile,
  preview: PreviewRow[],
  { header, keyType, notify }: ReadOptions,
): PreviewRow {
  const headerRows = countHeaderRows(file, preview, header)
  const rows = preview.slice(headerRows)
  const [first] = rows
  if (!first) {
    const seen = preview[0]
      ? `line ${preview[0].line} has no numbers, and no row follows`
      : 'the file has no rows'
    throw file.error(`${seen}; each line should hold a key and its numbers`)
  }
  if (keyType !== 'string' && rows.filter(({ key }) => isFraction(key)).length > rows.length / 2) {
    throw file.error(
      `line ${first.line} starts with ${quote(first.key)}, so the rows seem to have no keys; ` +
        'put words or ids (12, not 12.0) in the first column, or pass --key-type string if these are the keys',
    )
  }
  if (headerRows > 0) notify(`the rows start at line ${first.line}; what is above is taken as a header`)
  return first
}
