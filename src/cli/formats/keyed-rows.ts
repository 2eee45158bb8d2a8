// Makes batches of the files that are read a row at a time: text, word2vec and Parquet.
import type { TableDtype } from '../../contract/dtypes.js'
import { quote } from '../../contract/errors.js'
import { limits } from '../../contract/limits.js'
import type { InputFile } from './input-file.js'
import { type Key, KeyReader, KeySurvey, type Placed, typedKeys } from './keys.js'
import { type Batch, type ReadOptions, type RowSource, type TextKeyType, batchRows } from './rows.js'
import { ValueCheck } from './values.js'

/** Synchronous, as an await for each row would take longer than the row. */
export interface RowCursor extends Placed {
  /** False at the end of a block. */
  next(): boolean
  /** As `KeyReader` takes it. */
  key(): unknown
  /** Writes `dim` values, or throws. */
  readValues(out: Float32Array, at: number): void
  /** From 0 to 1, where the file's own does not tell. */
  readonly progress?: number
}

export interface RowFile {
  file: InputFile
  dim: number
  dtype?: TableDtype
  /** Undefined where the keys must be read to tell. */
  keyType?: TextKeyType
  /** Of the columns that hold the values, if the file names them. */
  valueNames?: string[]
  /** A spreadsheet may have put a row of totals last. */
  mayHaveTotals?: boolean
  /** Each call starts at the first row. */
  blocks(): AsyncIterable<RowCursor>
}

const TOTALS = /^(grand )?(totals?|sum|summe|gesamt|totale?|average|mean|合计|总计|合計|итого):?$/i
/** A spreadsheet rounds what it shows. */
const TOTALS_TOLERANCE = 0.01

/** The blocks of `source`, for a cursor that stays the same throughout. */
export async function* blocksOf<Cursor>(
  source: AsyncIterable<unknown>,
  cursor: Cursor,
): AsyncGenerator<Cursor, void> {
  // eslint-disable-next-line @typescript-eslint/no-unused-vars
  for await (const _ of source) yield cursor
}

export function checkDim(file: InputFile, dim: number): void {
  if (dim >= 1 && dim <= limits.dim) return
  throw file.error(`its rows have ${dim} values, and a table's have from 1 to ${limits.dim}`)
}

/** For a file of ids this is a whole pass, in which no value is parsed. */
async function findKeyType(parts: RowFile[], options: ReadOptions): Promise<TextKeyType> {
  const known = parts[0]!.keyType
  const odd = known && parts.find(({ keyType }) => keyType && keyType !== known)
  if (odd)
    throw odd.file.error(
      `its keys are ${odd.keyType}, and those of ${parts[0]!.file.path} ${known}; pass --key-type`,
    )
  if (known) return known
  const survey = new KeySurvey()
  for (const part of parts) {
    for await (const row of part.blocks()) {
      while (row.next()) {
        const key = row.key() as Buffer | string | null
        if (key !== null && survey.add(part.file, row, key.toString())) return survey.keyType(options)
      }
    }
  }
  return survey.keyType(options)
}

/** In a vocabulary "total" is a word, so its values must also be the sums or the means of those above it. */
async function refuseTotals(part: RowFile, key: string): Promise<void> {
  const last = new Float32Array(part.dim)
  const sums = new Float64Array(part.dim)
  let [above, place] = [-1, '']
  for await (const row of part.blocks()) {
    for (; row.next(); above++, place = row.place) {
      last.forEach((value, column) => (sums[column]! += value))
      row.readValues(last, 0)
    }
  }
  const isOf = (rows: number) =>
    last.every(
      (value, column) => Math.abs(value - sums[column]! / rows) <= TOTALS_TOLERANCE * Math.abs(value) + 1e-6,
    )
  if (above < 2 || !(isOf(1) || isOf(above))) return
  throw part.file.error(
    `${place}, ${quote(key)}, sums up the rows above it; remove it, or pass --key-type string to keep it as a row`,
  )
}

/** `keyOf` gives undefined for a row that is left out. Every batch but the last is full. */
export async function* fillBatches<K>(
  parts: RowFile[],
  options: ReadOptions,
  keyOf: (file: InputFile, row: RowCursor) => K | undefined,
): AsyncGenerator<{ keys: K[]; vectors: Float32Array; progress: number }, void> {
  const { dim } = parts[0]!
  const check = new ValueCheck(options)
  const totalBytes = parts.reduce((sum, { file }) => sum + file.sizeBytes, 0)
  let doneBytes = 0
  let keys: K[] = []
  let vectors = new Float32Array(batchRows(dim) * dim)
  for (const part of parts) {
    const { file } = part
    let key: K | undefined
    for await (const row of part.blocks()) {
      const placeOf = () => row.place
      while (row.next()) {
        const at = keys.length * dim
        key = keyOf(file, row)
        if (key === undefined) continue
        row.readValues(vectors, at)
        check.run(file, vectors, at, at + dim, placeOf)
        if (keys.push(key) * dim < vectors.length) continue
        yield {
          keys,
          vectors,
          progress: (doneBytes + file.sizeBytes * (row.progress ?? file.progress)) / totalBytes,
        }
        keys = []
        vectors = new Float32Array(vectors.length)
      }
    }
    if (part.mayHaveTotals && !options.keyType && typeof key === 'string' && TOTALS.test(key))
      await refuseTotals(part, key)
    doneBytes += file.sizeBytes
  }
  if (keys.length > 0) yield { keys, vectors: vectors.subarray(0, keys.length * dim), progress: 1 }
}

export async function keyedSource(parts: RowFile[], options: ReadOptions): Promise<RowSource> {
  const { dim, dtype = 'float32' } = parts[0]!
  const keyType = options.keyType ?? (await findKeyType(parts, options))
  async function* batches(): AsyncGenerator<Batch, void> {
    const reader = new KeyReader(keyType, options)
    const keyOf = (file: InputFile, row: RowCursor): Key => reader.read(file, row, row.key())
    for await (const batch of fillBatches(parts, options, keyOf))
      yield { ...batch, keys: typedKeys(batch.keys, keyType) }
    reader.finish()
  }
  return { keyType, dim, dtype, batches }
}
