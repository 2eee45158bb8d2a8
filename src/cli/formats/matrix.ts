// Rows that have no key beside them, as npy and safetensors hold, joined with their keys or numbered.
import { type StoredVectors, elementsOf } from '../../client/tensors.js'
import { type FloatDtype, type TableDtype, viewAs } from '../../contract/dtypes.js'
import { overflowsFloat32 } from './decimal.js'
import type { InputFile } from './input-file.js'
import { type RowFile, checkDim, fillBatches } from './keyed-rows.js'
import { type Key, type KeyColumn, spans, typedKeys } from './keys.js'
import { type Batch, type ReadOptions, type RowSource, batchRows } from './rows.js'
import { ValueCheck } from './values.js'

/** A float matrix that can be read at any row. */
export interface Matrix {
  file: InputFile
  dtype: FloatDtype
  rows: number
  dim: number
  /** Little-endian and row-major, whatever the file's own order. */
  read(firstRow: number, rowCount: number): Buffer
  /** The keys that the file itself holds. */
  ownKeys?: KeyColumn
}

/** Vectors in their order. */
export interface Keyless {
  file: InputFile
  dtype: TableDtype
  rows: number
  dim: number
  /** `batchRows` at a time. */
  vectors(): AsyncIterable<StoredVectors> | Iterable<StoredVectors>
}

function readVectors(matrix: Matrix, firstRow: number, rowCount: number): StoredVectors {
  const { file, dtype, dim } = matrix
  const bytes = matrix.read(firstRow, rowCount)
  if (dtype === 'float32') return viewAs(Float32Array, bytes)
  if (dtype !== 'float64') return { dtype, bits: viewAs(Uint16Array, bytes) }
  const wide = viewAs(Float64Array, bytes)
  const index = wide.findIndex(overflowsFloat32)
  if (index < 0) return new Float32Array(wide)
  throw file.error(
    `row ${firstRow + Math.floor(index / dim)} holds ${wide[index]}, which is too large for float32`,
  )
}

/** One below the other. They have the same dim and dtype. */
export function stacked(matrices: Matrix[]): Matrix {
  if (matrices.length === 1) return matrices[0]!
  function read(firstRow: number, rowCount: number): Buffer {
    const pieces: Buffer[] = []
    for (const matrix of matrices) {
      const count = Math.min(rowCount, matrix.rows - firstRow)
      if (count > 0) pieces.push(matrix.read(firstRow, count))
      rowCount -= Math.max(0, count)
      firstRow = Math.max(0, firstRow - matrix.rows)
    }
    return Buffer.concat(pieces)
  }
  return { ...matrices[0]!, rows: matrices.reduce((sum, { rows }) => sum + rows, 0), read }
}

export function keylessOfMatrix(matrix: Matrix, options: ReadOptions): Keyless {
  const { file, rows, dim } = matrix
  checkDim(file, dim)
  if (matrix.dtype === 'float64')
    options.notify('float64 values are rounded to float32, the widest that a table holds')
  function* vectors(): Generator<StoredVectors, void> {
    const check = new ValueCheck(options)
    for (const [first, count] of spans(rows, batchRows(dim))) {
      const batch = readVectors(matrix, first, count)
      if (check.refusesAny) check.runOnStored(file, batch, (at) => `row ${first + Math.floor(at / dim)}`)
      yield batch
    }
  }
  return { file, dtype: matrix.dtype === 'float64' ? 'float32' : matrix.dtype, rows, dim, vectors }
}

/** The rows are counted first, in a pass in which no value is parsed. */
export async function keylessOfRows(parts: RowFile[], options: ReadOptions): Promise<Keyless> {
  const { file, dim, dtype = 'float32' } = parts[0]!
  let rows = 0
  for (const part of parts) for await (const row of part.blocks()) while (row.next()) rows++
  async function* vectors(): AsyncGenerator<StoredVectors, void> {
    for await (const batch of fillBatches(parts, options, () => true)) yield batch.vectors
  }
  return { file, dtype, rows, dim, vectors }
}

function* rowNumbers(rows: number, size: number): Generator<BigUint64Array, void> {
  for (const [first, count] of spans(rows, size)) {
    const keys = new BigUint64Array(count)
    for (let index = 0; index < count; index++) keys[index] = BigInt(first + index)
    yield keys
  }
}

/** The rows that have a key. It moves them within `vectors`. */
function withKeys(keys: Key[] | BigUint64Array, vectors: StoredVectors, dim: number): StoredVectors {
  const elements = elementsOf(vectors)
  let kept = keys.length
  if (Array.isArray(keys) && keys.includes(undefined)) {
    kept = 0
    for (const [row, key] of keys.entries())
      if (key !== undefined) elements.copyWithin(kept++ * dim, row * dim, (row + 1) * dim)
  }
  return 'bits' in vectors
    ? { ...vectors, bits: vectors.bits.subarray(0, kept * dim) }
    : vectors.subarray(0, kept * dim)
}

async function* batchesOf(source: Keyless, column: KeyColumn | undefined): AsyncGenerator<Batch, void> {
  const { file, dim } = source
  const rows = column?.count ?? source.rows
  const allVectors = (async function* () {
    yield* source.vectors()
  })()
  let row = 0
  try {
    for await (const keys of column?.chunks(batchRows(dim)) ?? rowNumbers(rows, batchRows(dim))) {
      const { value } = await allVectors.next()
      if (!value || elementsOf(value).length < keys.length * dim)
        throw file.error('the file changed while it was read')
      row += keys.length
      yield {
        vectors: withKeys(keys, value, dim),
        keys: Array.isArray(keys)
          ? typedKeys(
              keys.filter((key) => key !== undefined),
              column!.keyType,
            )
          : keys,
        progress: row / rows,
      }
    }
    // A text reader checks the file's end only when it gets there.
    if (row === source.rows) await allVectors.next()
  } finally {
    await allVectors.return()
  }
}

/** Without keys the rows are numbered, and make an index table. */
export function joinKeys(source: Keyless, keys: KeyColumn | undefined): RowSource {
  const { file, dtype, rows, dim } = source
  if (rows === 0 && !keys) throw file.error('the matrix has no rows')
  const batches = () => batchesOf(source, keys)
  return keys
    ? { keyType: keys.keyType, dtype, dim, batches }
    : { keyType: 'index', rows, dtype, dim, batches }
}
