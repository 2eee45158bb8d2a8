// A float matrix that can be read at any row, as npy and safetensors hold, joined with its keys.
import type { Rows, StoredVectors } from '../../client/tensors.js'
import { type FloatDtype, viewAs } from '../../contract/dtypes.js'
import { overflowsFloat32 } from './decimal.js'
import type { InputFile } from './input-file.js'
import { checkDim } from './keyed-rows.js'
import { type KeyColumn, spans } from './keys.js'
import { type Batch, type Notify, type RowSource, batchRows } from './rows.js'

export interface Matrix {
  file: InputFile
  dtype: FloatDtype
  rows: number
  dim: number
  /** Little-endian and row-major, whatever the file's own order. */
  read(firstRow: number, rowCount: number): Buffer
  /** The keys that the file itself holds. */
  ownKeys?: () => KeyColumn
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

function* rowNumbers(rows: number, size: number): Generator<Rows['keys'], void> {
  for (const [first, count] of spans(rows, size)) {
    const keys = new BigUint64Array(count)
    for (let index = 0; index < count; index++) keys[index] = BigInt(first + index)
    yield keys
  }
}

async function* batchesOf(matrix: Matrix, column: KeyColumn | undefined): AsyncGenerator<Batch, void> {
  const size = batchRows(matrix.dim)
  const rows = column?.count ?? matrix.rows
  let row = 0
  for await (const keys of column?.chunks(size) ?? rowNumbers(rows, size)) {
    const vectors = readVectors(matrix, row, keys.length)
    row += keys.length
    yield { keys, vectors, progress: row / rows }
  }
}

/** Without keys the rows are numbered, and make an index table. */
export function matrixSource(matrix: Matrix, keys: KeyColumn | undefined, notify: Notify): RowSource {
  const { file, rows, dim } = matrix
  checkDim(file, dim)
  if (rows === 0 && !keys) throw file.error('the matrix has no rows')
  if (matrix.dtype === 'float64')
    notify('float64 values are rounded to float32, the widest that a table holds')
  const dtype = matrix.dtype === 'float64' ? 'float32' : matrix.dtype
  const batches = batchesOf(matrix, keys)
  return keys
    ? { keyType: keys.keyType, dtype, dim, batches }
    : { keyType: 'index', rows, dtype, dim, batches }
}
