// Finds where the rows begin in a text file that may have titles and a header above them.
import { quote } from '../../contract/errors.js'
import { isFraction } from './column-choice.js'
import { isNullMark, isNumber, isWhole } from './decimal.js'
import type { InputFile } from './input-file.js'
import { isIdLike, mayBeKeyName } from './keys.js'
import { QUOTED_LINE_BREAK } from './lines.js'
import { isBracketedList } from './list-cell.js'
import { type ReadOptions, counted, keyFileOf } from './rows.js'

/** One of the first lines. */
export interface SampledLine {
  line: number
  cells: string[]
}

export interface Top {
  /** The line that names the columns. */
  header?: SampledLine
  rows: SampledLine[]
}

const NO_ROWS = Symbol('no rows')

/** For a file that has no more than a header. Among the parts of a folder that is no fault. */
export function noRows(file: InputFile, detail: string): Error {
  return Object.assign(file.error(detail), { cause: NO_ROWS })
}

export function isNoRows(error: unknown): boolean {
  return (error as Error).cause === NO_ROWS
}

/** So many values that count up are no coincidence among fractions. */
const TELLING_COLUMNS = 8
const DATE = /^\d{1,4}([-/.])\d{1,2}\1\d{1,4}\b|^\d{1,2}:\d\d/

/** The number of cells, without the empty ones at the end. */
export function widthOf({ cells }: SampledLine): number {
  return cells.findLastIndex((cell) => cell !== '') + 1
}

/** A broken or missing number counts: its line is a row to report, not a title to pass over. */
function looksLikeRow({ cells }: SampledLine): boolean {
  const [first = '', ...rest] = cells
  const isValue = (cell: string) =>
    (/^[-+−(]?[.,]?\d/.test(cell) && !DATE.test(cell)) ||
    isNumber(cell) ||
    isNullMark(cell) ||
    isBracketedList(cell)
  return rest.some(isValue) || isNumber(first) || isBracketedList(first)
}

function namesEveryColumn(line: SampledLine): boolean {
  const names = line.cells.slice(1, widthOf(line))
  return names.length > 0 && !looksLikeRow(line) && names.every((name) => /[\p{L}\d]/u.test(name))
}

/** pandas names its columns 0, 1, 2, so that its header looks like a row. */
function isNumberedHeader(
  file: InputFile,
  [first, ...below]: SampledLine[],
  { header }: ReadOptions,
): boolean {
  const { line, cells } = first!
  const [key = '', ...rest] = cells.slice(0, widthOf(first!))
  const numbers = rest.filter((cell) => isWhole(cell))
  const countsFrom = (start: number) => numbers.every((cell, column) => cell === String(start + column))
  const names = rest.filter((cell) => !isWhole(cell))
  if (
    numbers.length === 0 ||
    !(countsFrom(0) || countsFrom(1)) ||
    names.some((name) => isNumber(name) || !/^\p{L}/u.test(name) || isNullMark(name))
  )
    return false
  if (header) return true
  const [next] = below
  if (!next) return (key === '' || mayBeKeyName(key)) && countsFrom(0) && numbers.length > 1
  const aboveFractions = below.some(
    (row) => !row.cells.slice(1).every((cell) => isWhole(cell) || !isNumber(cell)),
  )
  const aboveIds = !isNumber(key) && below.every((row) => isIdLike(row.cells[0]!))
  const fromZero = countsFrom(0) || key === '0'
  if (key === '' || (aboveFractions && (mayBeKeyName(key) || (aboveIds && fromZero)))) return true
  if (
    key === '0' &&
    countsFrom(1) &&
    isFraction(next.cells[0]!) &&
    next.cells.every((cell) => !isWhole(cell))
  )
    return true
  if (names.length > 0 && numbers.length > 1 && aboveFractions) return true
  const telling = numbers.length >= (fromZero ? 3 : TELLING_COLUMNS)
  if ((mayBeKeyName(key) && countsFrom(0)) || aboveIds || (aboveFractions && telling)) {
    throw file.error(
      `line ${line} may be a header that numbers the columns, or the row of ${quote(key)}; pass --header or --no-header`,
    )
  }
  return false
}

/** How many lines are above the rows, and which of them may name the columns. */
function splitTop(
  file: InputFile,
  sample: SampledLine[],
  options: ReadOptions,
): [above: number, header: number] {
  if (options.header === false) return [0, -1]
  // A title with a number in it is narrower than the header below it.
  let widest = 0
  let header = -1
  for (const [at, line] of sample.entries()) {
    if (namesEveryColumn(line) && widthOf(line) > widest) header = at
    else if (looksLikeRow(line) && widthOf(line) >= widthOf(sample[at + 1] ?? line)) break
    widest = Math.max(widest, widthOf(line))
  }
  const first = sample.findIndex((line, at) => at > header && looksLikeRow(line))
  if (first < 0) return [sample.length, header]
  // With a file of keys, --header may be about that file.
  const isForced = options.header && first === 0 && keyFileOf(options) === undefined
  const namesAll = header >= 0 && widthOf(sample[header]!) >= widthOf(sample[first]!)
  if (isForced || (!namesAll && isNumberedHeader(file, sample.slice(first), options)))
    return [first + 1, first]
  if (!namesAll) return [first, header]
  // Below a header, whatever has a key is a row. A line of units has none.
  return [sample.findIndex(({ cells }, at) => at === first || (at > header && cells[0] !== '')), header]
}

export function findTop(file: InputFile, lines: SampledLine[], options: ReadOptions): Top {
  const sample = lines.filter((line) => widthOf(line) > 0)
  const [above, header] = splitTop(file, sample, options)
  const rows = sample.slice(above)
  if (rows.length === 0) {
    const seen = sample[0]
      ? `line ${sample[0].line} has no numbers, and no row follows`
      : 'the file has no rows'
    const detail = `${seen}; each line should hold a key and its numbers`
    throw sample.length === 0 || (sample.length === 1 && header === 0)
      ? noRows(file, detail)
      : file.error(detail)
  }
  const opening = sample.slice(0, above).find(({ cells }) => /^"[^"]*$/.test(cells[0]!))
  if (opening && /^[^"].*"$/.test(rows[0]!.cells[0]!))
    throw file.error(`line ${opening.line} ${QUOTED_LINE_BREAK}`)
  if (above > 0) options.notify(`the rows start at line ${rows[0]!.line}; what is above is taken as a header`)
  return { header: sample[header], rows }
}

/** The columns' names, if the header gives them. */
export function namesOf(file: InputFile, { header, rows }: Top, options: ReadOptions): string[] | undefined {
  if (!header) return undefined
  const first = rows[0]!
  const names = header.cells.slice(0, widthOf(header))
  if (names.length >= widthOf(first) && rows.some(({ cells }) => cells.length >= names.length)) return names
  const hasPoints = rows.some(({ cells }) => cells.slice(1).some((cell) => cell.includes('.')))
  // R gives the row names no heading.
  if (names.length === widthOf(first) - 1 && hasPoints) return ['', ...names]
  // A title with a comma in it, or "word,vector" above the vector's numbers.
  if ((names.length === 2 && hasPoints) || options.vectorColumn !== undefined) return undefined
  const hint =
    hasPoints || names.length > widthOf(first)
      ? ''
      : ' If its numbers have decimal commas, save it with semicolons between the columns.'
  throw file.error(
    `the header on line ${header.line} has ${counted(names.length, 'column')}, but line ${first.line} has ${widthOf(first)}.${hint} ` +
      'If the header is wrong, number the columns with --vector-column FIRST..LAST',
  )
}
