// JSON Lines: an object on each line. A field inside another is named with a dot.
import { isUtf8 } from 'node:buffer'
import { isInteger, parse as parseLosslessly } from 'lossless-json'
import { quote } from '../../contract/errors.js'
import { isRecord } from '../../contract/safetensors.js'
import { type FieldCursor, openFields } from './fields.js'
import { noRows } from './header-row.js'
import type { InputFile } from './input-file.js'
import { type RowFile, blocksOf } from './keyed-rows.js'
import { Lines, sampleLines } from './lines.js'
import type { ReadOptions } from './rows.js'

const MOST_DEPTH = 4
/** Python writes NaN and Infinity bare, which JSON has no word for. */
const STRING_OR_NOT_FINITE = /"[^"\\]*(?:\\.[^"\\]*)*"|(NaN|-?Infinity)/g

function textOf(line: Lines): string {
  return line.text().replace(/^\uFEFF/, '')
}

function quoteNotFinite(text: string): string {
  return text.replace(STRING_OR_NOT_FINITE, (whole, bare?: string) => (bare ? `"${bare}"` : whole))
}

function parseLine(file: InputFile, line: Lines): Record<string, unknown> {
  const text = textOf(line)
  let cause = 'it is no object'
  try {
    const record: unknown = JSON.parse(/NaN|Infinity/.test(text) ? quoteNotFinite(text) : text)
    if (isRecord(record)) return record
  } catch (error) {
    cause = quote((error as Error).message)
  }
  throw file.error(
    `${line.place}, ${quote(text)}, is not a whole JSON object (${cause}); JSON Lines has one on each line, ` +
      'as pandas writes with orient="records", lines=True. A tokenizer goes after --vocab',
  )
}

function pathsOf(record: Record<string, unknown>, prefix: string[] = []): string[][] {
  // JavaScript lists names that are numbers first, wherever they were written.
  const names = Object.keys(record).sort((a, b) => Number(/^\d+$/.test(a)) - Number(/^\d+$/.test(b)))
  return names.flatMap((name) => {
    const value = record[name]
    return isRecord(value) && prefix.length < MOST_DEPTH
      ? pathsOf(value, [...prefix, name])
      : [[...prefix, name]]
  })
}

function valueAt(record: unknown, path: string[]): unknown {
  return path.reduce(
    (value, name) => (isRecord(value) && Object.hasOwn(value, name) ? value[name] : null),
    record,
  )
}

class JsonRows implements FieldCursor {
  readonly lines: Lines
  #record: unknown

  constructor(
    private readonly file: InputFile,
    private readonly paths: string[][],
  ) {
    this.lines = new Lines(file)
  }

  get place(): string {
    return this.lines.place
  }

  next(): boolean {
    this.#record = undefined
    return this.lines.next()
  }

  field(column: number): unknown {
    const path = this.paths[column]!
    const value = valueAt((this.#record ??= parseLine(this.file, this.lines)), path)
    if (typeof value === 'number' && Math.abs(value) > Number.MAX_SAFE_INTEGER) return this.#exactly(path)
    return typeof value === 'string' && value.includes('\uFFFD') ? this.#asWritten(value) : value
  }

  /** JSON.parse rounds a long id. The parser that does not is four times slower, so it gets only these lines. */
  #exactly(path: string[]): unknown {
    const numberOf = (text: string) =>
      isInteger(text) ? BigInt(text) : Math.min(Number(text), Number.MAX_VALUE)
    try {
      return valueAt(parseLosslessly(quoteNotFinite(textOf(this.lines)), null, numberOf), path)
    } catch (error) {
      throw this.file.error(`${this.place} is not valid JSON: ${quote((error as Error).message)}`)
    }
  }

  /** Decoding puts U+FFFD for bytes that are not UTF-8. A key must not pass so, and gets such a byte back. */
  #asWritten(text: string): string | Buffer {
    const { bytes, start, end } = this.lines
    if (isUtf8(bytes.subarray(start, end))) return text
    return Buffer.from(Buffer.from(text).toString('latin1').replaceAll('\xef\xbf\xbd', '\xff'), 'latin1')
  }
}

export async function openJsonLines(file: InputFile, options: ReadOptions): Promise<RowFile> {
  let firstPlace: string | undefined
  const records = await sampleLines(new Lines(file), (line) => {
    firstPlace ??= line.place
    return parseLine(file, line)
  })
  if (!firstPlace) throw noRows(file, 'the file has no rows')
  const byName = new Map(records.flatMap((record) => pathsOf(record)).map((path) => [path.join('.'), path]))
  const paths = [...byName.values()]
  const samples = paths.map((path) => records.map((record) => valueAt(record, path)))
  function blocks(): AsyncIterable<FieldCursor> {
    const cursor = new JsonRows(file, paths)
    return blocksOf(cursor.lines.blocks(), cursor)
  }
  return openFields({ file, names: [...byName.keys()], samples, firstPlace, blocks }, options)
}
