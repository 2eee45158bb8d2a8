// A text file of keys: each line is one, or a row of a table that has them in a column.
import { quote } from '../../contract/errors.js'
import { Cells } from './cells.js'
import { isNumber } from './decimal.js'
import type { InputFile } from './input-file.js'
import { blocksOf } from './keyed-rows.js'
import type { Placed } from './keys.js'
import { Lines, sampleLines } from './lines.js'
import type { ReadOptions } from './rows.js'
import { sampleCells } from './separator.js'

interface KeyCursor extends Placed {
  readonly number: number
  next(): boolean
  key(): Buffer | null
}

export interface KeyLines {
  /** Known where --key-column gives a name. */
  hasHeader: boolean
  blocks(): AsyncIterable<KeyCursor>
}

/** Commas and spaces are common inside keys, so they part columns only beside numbers, such as counts. */
function findSeparator(lines: string[], { keyType, vocab }: ReadOptions): string | undefined {
  if (lines.every((line) => /[^\t]\t|^\t./.test(line))) return '\t'
  const rows = lines.slice(lines.length > 1 ? 1 : 0)
  if (keyType === 'string' && vocab === undefined) return undefined
  return [',', ';', ' '].find((mark) => {
    const cells = rows.map((line) => line.split(mark))
    if (!lines[0]!.includes(mark) || cells.some((row) => row.length < 2 || (mark === ' ' && row.length > 2)))
      return false
    // "item 1" and "item 2" need their numbers.
    const wordsDiffer = new Set(lines.map((line) => line.split(mark)[0])).size === lines.length
    return (
      wordsDiffer &&
      (cells.every((row) => isNumber(row.at(-1)!.trim())) ||
        (mark !== ' ' && cells.every((row) => isNumber(row[0]!))))
    )
  })
}

function cursorOf(lines: Lines, key: KeyCursor['key'], next = () => lines.next()): AsyncIterable<KeyCursor> {
  return blocksOf(lines.blocks(), {
    get place() {
      return lines.place
    },
    get number() {
      return lines.number
    },
    next,
    key,
  })
}

function inColumn(file: InputFile, separator: string, column: number): KeyLines['blocks'] {
  const delimiter = separator.charCodeAt(0)
  return () => {
    const lines = new Lines(file, delimiter)
    const cells = new Cells(lines, delimiter)
    // A spreadsheet saves a blank line as its delimiters.
    function nextFilled(): boolean {
      while (lines.next())
        if (lines.bytes.subarray(lines.start, lines.trimmedEnd).some((byte) => byte !== delimiter))
          return true
      return false
    }
    return cursorOf(lines, () => cells.keyIn(file, column), nextFilled)
  }
}

export async function openKeyLines(file: InputFile, options: ReadOptions): Promise<KeyLines> {
  const { keyColumn, vocab } = options
  const sample = await sampleLines(new Lines(file), (line) => line.text())
  const separator = sample.length > 0 ? findSeparator(sample, options) : undefined
  if (keyColumn !== undefined) {
    const mark = separator ?? options.delimiter ?? [';', ','].find((each) => sample[0]?.includes(each)) ?? ','
    const names = (await sampleCells(file, mark))[0]?.cells ?? []
    const isNumbered = /^[1-9]\d*$/.test(keyColumn)
    const column = isNumbered ? Number(keyColumn) - 1 : names.indexOf(keyColumn)
    if (column < 0 || column >= names.length)
      throw file.error(`it has no column ${quote(keyColumn)}; its first line is ${quote(sample[0])}`)
    return { hasHeader: !isNumbered, blocks: inColumn(file, mark, column) }
  }
  if (separator) {
    const whole =
      separator === '\t' ? '' : ', or pass --keys with --key-type string if each whole line is one'
    throw file.error(
      `its lines have a second column, as ${quote(sample[0]!.split(separator)[1])} in ${quote(sample[0])}; ` +
        `say which holds the keys, as in --key-column 1${whole}`,
    )
  }
  // A table of one column, as R, pandas or a spreadsheet saves it.
  const isQuoted = (line: string) => /^"([^"]|"")+"$/.test(line)
  const hasQuoting =
    sample.every(isQuoted) ||
    (/\.csv$/i.test(file.path) && sample.every((line) => isQuoted(line) || !/^"|,/.test(line)))
  if (vocab === undefined && hasQuoting) return { hasHeader: false, blocks: inColumn(file, '\0', 0) }
  function blocks(): AsyncIterable<KeyCursor> {
    const lines = new Lines(file)
    return cursorOf(lines, () => lines.bytes.subarray(lines.start, lines.trimmedEnd))
  }
  return { hasHeader: false, blocks }
}
