// GloVe text: on each line a key, then its numbers, with blanks between.
import { quote } from '../../contract/errors.js'
import { parseNumberAt } from './decimal.js'
import { PREVIEW_ROWS, type PreviewRow, findFirstRow } from './header-row.js'
import type { InputFile } from './input-file.js'
import { type KeyedRow, keyedSource } from './keyed-rows.js'
import { decodeKey } from './keys.js'
import { type Line, isBlank, readLines, takeFirst } from './lines.js'
import type { ReadOptions, RowSource } from './rows.js'

/**
 * The key is the first word and any that follow up to the first number, as in ". . . 0.5 0.25". Counting
 * numbers from the right instead would hide a row that has too many inside its key.
 */
export function parseSpacedRow(file: InputFile, { number, bytes }: Line): KeyedRow {
  const place = `line ${number}`
  const values: number[] = []
  let keyStart = -1
  let keyEnd = 0
  for (let start = 0, end: number; start < bytes.length; start = end) {
    while (isBlank(bytes[start])) start++
    for (end = start; end < bytes.length && !isBlank(bytes[end]);) end++
    const value = keyStart < 0 ? undefined : parseNumberAt(bytes, start, end)
    if (keyStart < 0) keyStart = start
    if (value !== undefined) values.push(value)
    else if (values.length === 0) keyEnd = end
    else throw file.error(`${place}: ${quote(bytes.toString('utf8', start, end))} is not a number`)
  }
  return { place, key: decodeKey(file, place, bytes.subarray(keyStart, keyEnd)), values }
}

function previewRow({ number, bytes }: Line): PreviewRow {
  const [key = '', ...cells] = bytes
    .toString()
    .split(/[ \t]+/)
    .filter(Boolean)
  return { line: number, key, cells }
}

async function* rowsFrom(file: InputFile, firstLine: number): AsyncGenerator<KeyedRow, void> {
  for await (const line of readLines(file)) if (line.number >= firstLine) yield parseSpacedRow(file, line)
}

export async function readGlove(file: InputFile, options: ReadOptions): Promise<RowSource> {
  const lines = await takeFirst(readLines(file), PREVIEW_ROWS)
  const { line } = findFirstRow(file, lines.map(previewRow), options)
  const { key, values } = parseSpacedRow(
    file,
    lines.find(({ number }) => number === line)!,
  )
  const dim = values.length
  if (dim === 0) throw file.error(`line ${line} has no numbers like 0.25 after its key: ${quote(key)}`)
  const layout = {
    keyType: options.keyType ?? 'string',
    dim,
    dimOrigin: `line ${line} (${quote(key)}) has ${dim}`,
  }
  return keyedSource(file, rowsFrom(file, line), layout, options.notify)
}
