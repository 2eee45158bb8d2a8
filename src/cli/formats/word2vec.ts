// word2vec, which fastText's .vec follows: a line "ROWS DIM", then the rows as text or as raw float32.
import { viewAs } from '../../contract/dtypes.js'
import { quote } from '../../contract/errors.js'
import { limits } from '../../contract/limits.js'
import { parseSpacedRow } from './glove.js'
import type { InputFile } from './input-file.js'
import { type KeyedRow, keyedSource } from './keyed-rows.js'
import { decodeKey } from './keys.js'
import { CARRIAGE_RETURN, LINE_FEED, SPACE, isBlank, readLines } from './lines.js'
import { type ReadOptions, type RowSource, counted } from './rows.js'

export const WORD2VEC_HEADER_BYTES = 1024

export interface Word2vecHeader {
  rows: number
  dim: number
  lengthBytes: number
}

export function parseWord2vecHeader(head: Buffer): Word2vecHeader | undefined {
  const text = head.toString('latin1', 0, WORD2VEC_HEADER_BYTES)
  const match = /^[ \t\r\n]*(\d{1,15})[ \t]+(\d{1,15})[ \t]*(\r\n?|\n|$)/.exec(text)
  return match ? { rows: Number(match[1]), dim: Number(match[2]), lengthBytes: match[0].length } : undefined
}

async function* textRows(file: InputFile): AsyncGenerator<KeyedRow, void> {
  const lines = readLines(file)
  await lines.next()
  for await (const line of lines) yield parseSpacedRow(file, line)
}

/** The original tool ends each vector with a newline and gensim does not, so one before a key is passed over. */
function skipLineEnds(bytes: Buffer, start: number): number {
  while (bytes[start] === LINE_FEED || bytes[start] === CARRIAGE_RETURN) start++
  return start
}

async function* binaryRows(
  file: InputFile,
  { dim, lengthBytes }: Word2vecHeader,
): AsyncGenerator<KeyedRow, void> {
  const vectorBytes = dim * Float32Array.BYTES_PER_ELEMENT
  let bytes = Buffer.alloc(0)
  let start = lengthBytes
  let row = 1
  for await (const chunk of file.chunks()) {
    bytes = Buffer.concat([bytes, chunk])
    for (; ; row++) {
      start = skipLineEnds(bytes, start)
      const place = `row ${row}`
      const space = bytes.indexOf(SPACE, start)
      if ((space < 0 ? bytes.length : space) - start > limits.stringKeyBytes) {
        throw file.error(`${place}: no space ends the key within ${limits.stringKeyBytes} bytes`)
      }
      const end = space + 1 + vectorBytes
      if (space < 0 || end > bytes.length) break
      const key = decodeKey(file, place, bytes.subarray(start, space))
      yield { place, key, values: viewAs(Float32Array, bytes.subarray(space + 1, end)) }
      start = end
    }
    const used = Math.min(start, bytes.length)
    bytes = bytes.subarray(used)
    start -= used
  }
  if (!bytes.every(isBlank)) throw file.error(`the file is cut short in row ${row}`)
}

async function* exactly(
  count: number,
  file: InputFile,
  rows: AsyncIterable<KeyedRow>,
): AsyncGenerator<KeyedRow, void> {
  const promise = `the first line promises ${counted(count, 'row')}`
  const remedy = 'correct that line, or pass --format glove if it is a row'
  let seen = 0
  for await (const row of rows) {
    if (++seen > count) throw file.error(`${row.place} is one too many, as ${promise}; ${remedy}`)
    yield row
  }
  if (seen < count)
    throw file.error(`${promise}, but the file ends after ${seen}; if it is not cut short, ${remedy}`)
}

export async function readWord2vec(
  file: InputFile,
  form: 'text' | 'binary',
  options: ReadOptions,
): Promise<RowSource> {
  const head = await file.head(WORD2VEC_HEADER_BYTES)
  const header = parseWord2vecHeader(head)
  if (!header) {
    const firstLine = quote(head.toString().split('\n')[0])
    throw file.error(
      `line 1 is ${firstLine}, not word2vec's "ROWS DIM"; without that line the format is glove`,
    )
  }
  const { dim } = header
  const remedy = dim > 1 && form === 'text' ? ' (if that line is itself a row, pass --format glove)' : ''
  const layout = {
    keyType: options.keyType ?? 'string',
    dim,
    dimOrigin: `the first line promises ${dim}${remedy}`,
  }
  const rows = form === 'text' ? textRows(file) : binaryRows(file, header)
  return keyedSource(file, exactly(header.rows, file, rows), layout, options.notify)
}
