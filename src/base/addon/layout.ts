// How keys and rows lie in memory, between ranks, in the journal and in tensors. Nothing else in TypeScript
// knows it; batch.h and row_layout.h in native/tables are the other half.
import {
  type Dtype,
  type KeyType,
  type TableDtype,
  bytesOf,
  dtypes,
  isQuantized,
  vectorDtypeOf,
  viewAs,
} from '../../contract/dtypes.js'
import type { Tensor } from '../../contract/safetensors.js'

export interface TableShape {
  keyType: KeyType
  dtype: TableDtype
  dim: number
  rows?: number
  shardCount: number
  optimizer?: { type: 'sgd' | 'adagrad' | 'rowwise-adagrad' | 'adam' }
  /** Its rows have their time of last write. */
  timed?: boolean
}

export interface Column {
  name: string
  dtype: Dtype
  /** Elements a row. */
  width: number
}

/** Integer keys are uint64s. String keys are a uint32 each, where its text ends, and then all the text. */
export interface Keys {
  count: number
  bytes: Uint8Array
}

export interface Batch {
  keys: Keys
  rows: Uint8Array
}

/** What `unpackBatch` needs beside the bytes. */
export interface BatchSizes {
  count: number
  rowsBytes: number
}

export const KEY_BYTES = 8
export const TIME_COLUMN = 'writtenAt'
const END_BYTES = 4

export const NO_KEYS: Keys = { count: 0, bytes: new Uint8Array() }

/** A row is what a shard stores, in columns. A batch of rows has its columns end to end, in this order. */
export function columnsOf(shape: TableShape): Column[] {
  const { dim, dtype, optimizer, timed } = shape
  const columns: Column[] = [
    isQuantized(dtype)
      ? { name: 'vectors', dtype: 'uint8', width: valueBytesOf(shape) }
      : { name: 'vectors', dtype, width: dim },
  ]
  const stateFloats = { sgd: 0, adagrad: dim, 'rowwise-adagrad': 1, adam: 2 * dim }[optimizer?.type ?? 'sgd']
  if (stateFloats > 0 && !isQuantized(dtype))
    columns.push({ name: 'state', dtype: 'float32', width: stateFloats })
  if (timed) columns.push({ name: TIME_COLUMN, dtype: 'int64', width: 1 })
  return columns
}

export function columnBytesOf({ dtype, width }: Column): number {
  return width * dtypes[dtype].bytes
}

/** A row with all its columns: in a change, the journal and a checkpoint. */
export function recordBytesOf(shape: TableShape): number {
  return columnsOf(shape).reduce((bytes, column) => bytes + columnBytesOf(column), 0)
}

/** A row's encoded value. Codes are followed by their scale and bias. */
export function valueBytesOf({ dim, dtype }: TableShape): number {
  if (dtype === 'int4') return dim / 2 + 4
  return dtype === 'int8' ? dim + 8 : dim * dtypes[dtype].bytes
}

/** A vector is what a lookup gives for a row. */
export function vectorBytesOf({ dim, dtype }: TableShape): number {
  return dim * dtypes[vectorDtypeOf(dtype)].bytes
}

/** A key's byte in an answer, where its shard cannot be served. */
export const UNAVAILABLE_KEY = 2

/** An owner's answer: encoded values or pooled bags, then a byte per key that says whether it was found. */
export function newAnswer(
  rowsBytes: number,
  keyCount: number,
): { whole: Buffer; rows: Buffer; found: Buffer } {
  const whole = Buffer.allocUnsafe(rowsBytes + keyCount)
  return { whole, rows: whole.subarray(0, rowsBytes), found: whole.subarray(rowsBytes) }
}

/** The rows come first, so that they stay aligned. */
export function packBatch({ keys, rows }: Batch): [BatchSizes, Buffer] {
  return [{ count: keys.count, rowsBytes: rows.byteLength }, Buffer.concat([rows, keys.bytes])]
}

export function unpackBatch({ count, rowsBytes }: BatchSizes, bytes: Uint8Array): Batch {
  return { rows: bytes.subarray(0, rowsBytes), keys: { count, bytes: bytes.subarray(rowsBytes) } }
}

/** Where a batch lies in a larger buffer, packed. */
export type BatchPlace = [at: number, count: number, rowsBytes: number, keyBytes: number]

export function batchAt([at, count, rowsBytes, keyBytes]: BatchPlace, bytes: Uint8Array): Batch {
  return unpackBatch({ count, rowsBytes }, bytes.subarray(at, at + rowsBytes + keyBytes))
}

export function sliceKeys(keys: Keys, keyType: KeyType, from: number, to: number): Keys {
  const count = to - from
  if (keyType !== 'string') return { count, bytes: keys.bytes.subarray(from * KEY_BYTES, to * KEY_BYTES) }
  const bytes = bytesOf(keys.bytes)
  const startOf = (key: number) => (key === 0 ? 0 : bytes.readUInt32LE((key - 1) * END_BYTES))
  const start = startOf(from)
  const ends = new Uint32Array(count).map((_, i) => startOf(from + i + 1) - start)
  return { count, bytes: Buffer.concat([bytesOf(ends), textOf(keys).subarray(start, startOf(to))]) }
}

export function indexKeys(first: number, count: number, step = 1): Keys {
  const halves = new Uint32Array(count * 2)
  for (let i = 0, key = first; i < count; i++, key += step) {
    halves[2 * i] = key
    halves[2 * i + 1] = key / 2 ** 32
  }
  return { count, bytes: bytesOf(halves) }
}

export function textOf({ count, bytes }: Keys): Uint8Array {
  return bytes.subarray(count * END_BYTES)
}

/** Where each string key ends, when their text lies at `start`. */
export function endsOf({ count, bytes }: Keys, start: number): BigInt64Array {
  const ends = viewAs(Uint32Array, bytes.subarray(0, count * END_BYTES))
  return new BigInt64Array(count).map((_, i) => BigInt(start + ends[i]!))
}

/** The reverse: `offsets` has where `text` lies, and then each end. */
export function stringKeys(offsets: BigInt64Array, text: Uint8Array): Keys {
  const ends = new Uint32Array(offsets.length - 1).map((_, i) => Number(offsets[i + 1]! - offsets[0]!))
  return { count: ends.length, bytes: Buffer.concat([bytesOf(ends), text]) }
}

/** A string key itself, or an integer key in decimal. */
export function keyText(keys: Keys, keyType: KeyType, position: number): string {
  const bytes = bytesOf(keys.bytes)
  if (keyType !== 'string') return String(bytes.readBigUInt64LE(position * KEY_BYTES))
  const text = keys.count * END_BYTES
  const endOf = (key: number) => text + (key < 0 ? 0 : bytes.readUInt32LE(key * END_BYTES))
  return bytes.toString('utf8', endOf(position - 1), endOf(position))
}

export function keyTensors(batches: readonly Keys[], keyType: KeyType): Record<string, Tensor> {
  const count = batches.reduce((sum, keys) => sum + keys.count, 0)
  if (keyType !== 'string') {
    return { keys: { dtype: 'U64', shape: [count], data: Buffer.concat(batches.map(({ bytes }) => bytes)) } }
  }
  const offsets = new BigInt64Array(count + 1)
  let filled = 0
  for (const keys of batches) {
    offsets.set(endsOf(keys, Number(offsets[filled])), filled + 1)
    filled += keys.count
  }
  const text = Buffer.concat(batches.map(textOf))
  return {
    keyOffsets: { dtype: 'I64', shape: [count + 1], data: bytesOf(offsets) },
    keyBytes: { dtype: 'U8', shape: [text.length], data: text },
  }
}
