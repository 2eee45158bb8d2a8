// CSV and TSV: on each line a key, then its numbers.
import { Readable, pipeline } from 'node:stream'
import { CsvError, type Info, parse } from 'csv-parse'
import { quote } from '../../contract/errors.js'
import { parseNumber } from './decimal.js'
import { PREVIEW_ROWS, type PreviewRow, findFirstRow } from './header-row.js'
import type { InputFile } from './input-file.js'
import { type KeyedRow, keyedSource } from './keyed-rows.js'
import { decodeKey, isIntegerKey } from './keys.js'
import { MAX_LINE_BYTES, readLines, takeFirst } from './lines.js'
import type { Notify, ReadOptions, RowSource, TextKeyType } from './rows.js'

/** Of equally likely ones the first wins, since a comma may be a decimal mark. */
const DELIMITERS = ['\t', ';', '|', ','] as const
export type Delimiter = (typeof DELIMITERS)[number]

function unquote(cell: string): string {
  const quoted = cell.length > 1 && cell.startsWith('"') && cell.endsWith('"')
  return quoted ? cell.slice(1, -1).replaceAll('""', '"') : cell
}

/** The delimiter that sets off a number on most of `lines`; none does in text with spaces between. */
export function findDelimiter(lines: string[]): Delimiter | undefined {
  const isNumber = (cell: string) => parseNumber(unquote(cell.trim()).replace(',', '.')) !== undefined
  const withDigits = lines.filter((line) => /\d/.test(line))
  const scores = DELIMITERS.map(
    (mark) => withDigits.filter((line) => line.split(mark).slice(1).some(isNumber)).length,
  )
  const best = Math.max(...scores)
  return best > 0 && best >= withDigits.length / 2 ? DELIMITERS[scores.indexOf(best)] : undefined
}

/** The text is read as latin1, byte for byte, so that a key that is not UTF-8 can be refused with its line. */
async function* readRecords(file: InputFile, delimiter: Delimiter): AsyncGenerator<PreviewRow, void> {
  // TSV is often written with no quoting at all, and then a lone quote is a word.
  const quoting = delimiter !== '\t'
  const parser = parse({
    delimiter,
    encoding: 'latin1',
    info: true,
    max_record_size: MAX_LINE_BYTES,
    quote: quoting && '"',
    record_delimiter: ['\r\n', '\n', '\r'],
    relax_column_count: true,
    relax_quotes: true,
  })
  const records = pipeline(Readable.from(file.chunks(), { objectMode: false }), parser, () => {})
  let lastLine = 0
  try {
    for await (const { record, info } of records as AsyncIterable<{ record: string[]; info: Info }>) {
      const line = lastLine + 1
      lastLine = info.lines
      const [key = '', ...rest] = record
      const cells = rest.map((cell) => unquote(cell.trim()))
      while (cells.at(-1) === '') cells.pop()
      if (
        !quoting &&
        /^"(?!.*"$)/.test(key) &&
        parseNumber(cells[0]?.replace(',', '.') ?? '') === undefined
      ) {
        throw file.error(
          `line ${line} quotes a tab or a line break, which TSV cannot hold; save the file as CSV`,
        )
      }
      if (cells.length > 0 || /[^ \t]/.test(key)) yield { line, key: quoting ? key : unquote(key), cells }
    }
  } catch (error) {
    if (!(error instanceof CsvError)) throw error
    const cause =
      error.code === 'CSV_QUOTE_NOT_CLOSED'
        ? 'opens a quote that is never closed'
        : `is not CSV (${error.code})`
    throw file.error(
      `line ${Number(error.records) + 1} ${cause}; a key with a quote in it is written like "5"" disk"`,
    )
  }
}

async function* rowsFrom(
  file: InputFile,
  delimiter: Delimiter,
  firstLine: number,
  notify: Notify,
): AsyncGenerator<KeyedRow, void> {
  let decimalMark: string | undefined
  let sawPaddedKey = false
  for await (const { line, key: keyBytes, cells } of readRecords(file, delimiter)) {
    if (line < firstLine) continue
    const place = `line ${line}`
    const values = cells.map((cell, index) => {
      const mark = cell.includes('.') ? '.' : cell.includes(',') ? ',' : undefined
      if (mark === ',' && !decimalMark)
        notify(`the comma in ${quote(cell)} (${place}) is taken as a decimal mark`)
      decimalMark ??= mark
      const value = parseNumber(mark === ',' ? cell.replace(',', '.') : cell)
      if (value !== undefined && (!mark || mark === decimalMark)) return value
      const cause =
        value === undefined ? 'is not a number' : `differs from the decimal mark "${decimalMark}" used before`
      throw file.error(
        `${place}, column ${index + 2}: ${quote(Buffer.from(cell, 'latin1').toString())} ${cause}`,
      )
    })
    const key = decodeKey(file, place, Buffer.from(keyBytes, 'latin1'))
    if (key === '') throw file.error(`${place} has no key in its first column`)
    if (/[\r\n]/.test(key) && key.includes(delimiter) && /\d *[\r\n]/.test(key)) {
      throw file.error(
        `${place} opens a quote that takes whole rows into its key; write a lone quote as """"`,
      )
    }
    if (!sawPaddedKey && /^ | $/.test(key) && !isIntegerKey(key)) {
      notify(`the spaces around the key ${quote(key)} (${place}) are part of it, as in any later key`)
      sawPaddedKey = true
    }
    yield { place, key, values }
  }
}

/** Reads on until a key is a word. For a file of ids that is a whole pass, so it looks only at line starts. */
async function findKeyType(
  file: InputFile,
  delimiter: Delimiter,
  firstLine: number,
  notify: Notify,
): Promise<TextKeyType> {
  for await (const { number: line, bytes } of readLines(file)) {
    const end = bytes.indexOf(delimiter)
    const key = unquote(bytes.toString('latin1', 0, end < 0 ? bytes.length : end))
    if (line < firstLine || /^ *$/.test(key) || isIntegerKey(key)) continue
    if (line > firstLine) notify(`the key on line ${line} is not an integer, so all keys are strings`)
    return 'string'
  }
  return 'uint64'
}

export async function readDelimited(
  file: InputFile,
  delimiter: Delimiter,
  options: ReadOptions,
): Promise<RowSource> {
  const { line, cells } = findFirstRow(
    file,
    await takeFirst(readRecords(file, delimiter), PREVIEW_ROWS),
    options,
  )
  const keyType = options.keyType ?? (await findKeyType(file, delimiter, line, options.notify))
  const layout = { keyType, dim: cells.length, dimOrigin: `line ${line} has ${cells.length}` }
  return keyedSource(file, rowsFrom(file, delimiter, line, options.notify), layout, options.notify)
}
