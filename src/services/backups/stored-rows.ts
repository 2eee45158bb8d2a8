// Rows as a shard stores them, in safetensors: a snapshot's page, a backup's file and a load's body.
// Users keep these files, so every later release must read them. See docs/backup.md.
import {
  type Batch,
  type Column,
  TIME_COLUMN,
  type TableShape,
  columnBytesOf,
  columnsOf,
  keyTensors,
} from '../../base/addon/layout.js'
import { type Dtype, dtypes } from '../../contract/dtypes.js'
import { invalid, quote } from '../../contract/errors.js'
import { type TensorShape, encodeHeader } from '../../contract/safetensors.js'
import { type Arrays, refuseOtherTensors, tensorNamed } from '../tables/arrays.js'
import { keyTensorNames, keysOf } from '../tables/keys.js'

/** numpy has no bfloat16, so those are given as their bits. */
function tensorDtypeOf({ dtype }: Column): Dtype {
  return dtype === 'bfloat16' ? 'uint16' : dtype
}

/** `batches` are records of `shape`. Gives the file's pieces, end to end. */
export function encodeStoredRows(table: string, shape: TableShape, batches: Batch[]): Uint8Array[] {
  const { keyType, dtype, dim } = shape
  const count = batches.reduce((sum, { keys }) => sum + keys.count, 0)
  const allKeys = batches.map(({ keys }) => keys)
  const { keyBytes, ...wideKeys } = keyTensors(allKeys, keyType)
  let bytesBefore = 0
  const columns = columnsOf(shape).map((column) => {
    const [from, to] = [bytesBefore, (bytesBefore += columnBytesOf(column))]
    const pieces = batches.map(({ keys, rows }) => rows.subarray(from * keys.count, to * keys.count))
    return { column, pieces }
  })

  // Widest elements first, so that each tensor starts aligned.
  const shapes: Record<string, TensorShape> = { ...wideKeys }
  const data = Object.values(wideKeys).map(({ data }) => data)
  for (const { column, pieces } of columns.reverse()) {
    shapes[column.name] = { dtype: dtypes[tensorDtypeOf(column)].safetensors, shape: [count, column.width] }
    data.push(...pieces)
  }
  if (keyBytes) data.push((shapes.keyBytes = keyBytes).data)
  return [encodeHeader(shapes, { table, keyType, dtype, dim: String(dim) }), ...data]
}

/** Times may be left out, and are passed over for a table that keeps none. */
export function decodeStoredRows(request: Arrays, shape: TableShape): Batch & { columnBytes: number[] } {
  const tensors = request.tensors!
  const keys = keysOf(request, shape.keyType)
  const columns = columnsOf({ ...shape, timed: shape.timed && tensors.has(TIME_COLUMN) })
  const known = columnsOf({ ...shape, timed: true }).map(({ name }) => name)
  refuseOtherTensors(request, [...keyTensorNames(shape.keyType), ...known])
  const data = columns.map((column) => {
    const tensor = tensorNamed(tensors, column.name, [tensorDtypeOf(column)], 2)
    if (tensor.shape[0] === keys.count && tensor.shape[1] === column.width) return tensor.data
    throw invalid(
      `the tensor "${column.name}" has shape ${quote(tensor.shape)}, but this table stores ${keys.count} keys' as [${keys.count},${column.width}]`,
    )
  })
  return {
    keys,
    rows: data.length === 1 ? data[0]! : Buffer.concat(data),
    columnBytes: columns.map(columnBytesOf),
  }
}
