// Which character parts a text file's columns. Each is tried, and one under which the rows break off is out.
import { quote } from '../../contract/errors.js'
import { Cells } from './cells.js'
import { isNumber, isWhole } from './decimal.js'
import type { SampledLine } from './header-row.js'
import type { InputFile } from './input-file.js'
import { Lines, SPACE, sampleLines } from './lines.js'
import { isBareList, isBracketedList } from './list-cell.js'

/** Outermost first: a later one may stand inside the cells of an earlier one, in a list or as a decimal mark. */
const SEPARATORS = ['\t', ';', '|', ',', ' ']
const NAMES: Partial<Record<string, string>> = { '\t': 'tab', ' ': 'space', ',': 'comma', ';': 'semicolon' }
const KEY_THEN_NUMBER = /^.+([ \t,;|:=])(-?[\d.]+(?:e[-+]?\d+)?)$/is

export function parseSeparator(text: string): string | undefined {
  const named = text === '\\t' ? '\t' : Object.keys(NAMES).find((mark) => NAMES[mark] === text)
  // eslint-disable-next-line no-control-regex
  return named ?? (/^(?![\w"\r\n.+-])[\x01-\x7f]$/.test(text) ? text : undefined)
}

export function sampleCells(
  file: InputFile,
  separator: string,
  sample?: SampledLine[],
): Promise<SampledLine[]> {
  const delimiter = separator.charCodeAt(0)
  const cells = new Cells(new Lines(file, delimiter), delimiter)
  return sampleLines(cells.lines, ({ number }) => ({ line: number, cells: cells.texts() }), sample)
}

interface Reading {
  separator: string
  /** Its longest unbroken run of rows, and the line above that. */
  rows: SampledLine[]
  above?: SampledLine
  lines: number
}

function isRow({ cells }: SampledLine, separator: string): boolean {
  const isValue = (cell: string) =>
    isNumber(cell.replace(',', '.')) || isBracketedList(cell) || isBareList(cell)
  if (separator.charCodeAt(0) === SPACE) return cells.length > 1 && isValue(cells.at(-1)!)
  return cells.length > 1
    ? cells.slice(1).some(isValue) || (isValue(cells[0]!) && !isWhole(cells[0]!))
    : isBracketedList(cells[0]!)
}

function readingOf(separator: string, all: SampledLine[]): Reading {
  const sample = all.filter(({ cells }) => cells.some((cell) => cell !== ''))
  let best: Reading = { separator, rows: [], lines: 0 }
  for (let start = 0, end = 0; end < sample.length; end++) {
    const lines = sample[end]!.line - sample[start]!.line + 1
    if (!isRow(sample[end]!, separator)) start = end + 1
    else if (lines > best.lines)
      best = { separator, rows: sample.slice(start, end + 1), above: sample[start - 1], lines }
  }
  // A header alone still shows its separator.
  if (best.lines === 0 && sample[0] && sample[0].cells.length > 1) best.lines = 0.5
  return best
}

/** Whether `numbers` are written unlike the values beside them, as the 66 of "route 66" is. */
export function standApart(numbers: string[], values: string[]): boolean {
  if (numbers.every((number) => /^\d+$/.test(number))) return !values.every(isWhole)
  return (
    numbers.every((number) => /^\d+(\.\d\d?)?$/.test(number)) &&
    values.every((value) => /\.\d{4}|e/i.test(value))
  )
}

function hasHeader({ rows, above }: Reading): boolean {
  return above !== undefined && above.cells.length > 1 && above.cells.length === rows[0]?.cells.length
}

/** In "cat 0.5,-1.25" the 0.5 may end the key or start the vector. */
function refuseSecondSeparator(file: InputFile, reading: Reading): void {
  const { separator, rows } = reading
  const ends = rows.flatMap(({ line, cells }) => {
    const [key, mark, number] = KEY_THEN_NUMBER.exec(cells[0]!) ?? []
    return key && isNumber(number!) ? [{ line, key, mark: mark!, number: number! }] : []
  })
  // Not all, as a row may be broken just there.
  if (ends.length <= rows.length / 2 || hasHeader(reading)) return
  const numbers = ends.map(({ number }) => number)
  // Keys that differ only in their numbers need them.
  const stems = new Set(ends.map(({ key, number }) => key.slice(0, -number.length)))
  if (numbers.every(isWhole) && (stems.size < ends.length || separator === '\t')) return
  if (
    standApart(
      numbers,
      rows.flatMap(({ cells }) => cells.slice(1)),
    )
  )
    return
  const { line, key, mark } = ends[0]!
  const [inKey, between] = [mark, separator].map((each) => NAMES[each] ?? quote(each))
  throw file.error(
    `line ${line} has two separators, ${inKey} and ${between}. If its key is ${quote(key)}, ` +
      `pass --delimiter ${between}; if that number is the first value, pass --delimiter ${inKey}`,
  )
}

/** Whether the separator lies inside something: the key "auth0|17", the list "cat [0.5, 2]", or the numbers "cat 0,5 0,25". */
function cutsThrough({ separator, rows }: Reading): boolean {
  if (separator === '\t' || rows.length === 0) return false
  if (rows.every(({ cells }) => /[ \t][[{] *-?[\d.]+$/.test(cells[0]!))) return true
  if (rows.every(({ cells }) => / -?\d+$/.test(cells[0]!) && /^\d+( -?\d+)+$/.test(cells[1] ?? '')))
    return true
  const lists = rows.map(({ cells }) => (cells.length === 2 ? cells[1]!.split(',') : []))
  const [firsts, others] = [lists.map(([first = '']) => first), lists.flatMap((list) => list.slice(1))]
  return standApart(firsts, others)
}

export async function findSeparator(file: InputFile): Promise<string> {
  const readings: Reading[] = []
  for (const separator of SEPARATORS) {
    const sample: SampledLine[] = []
    // A fault under one separator, such as an open quote, may be none under another. The reader meets it again.
    await sampleCells(file, separator, sample).catch(() => {})
    readings.push(readingOf(separator, sample))
  }
  const furthest = Math.max(...readings.map(({ lines }) => lines))
  if (furthest === 0) return ' '
  const unbroken = readings.filter(({ lines }) => lines === furthest)
  const chosen = unbroken.find(hasHeader) ?? unbroken.find((reading) => !cutsThrough(reading)) ?? unbroken[0]!
  refuseSecondSeparator(file, chosen)
  return chosen.separator
}
