// Keys and vectors as typed arrays, and as the tensors of a safetensors body or file.
import { Float16Array } from '@petamoriken/float16'
import { type FloatDtype, bytesOf, dtypeOfSafetensors, dtypes, viewAs } from '../contract/dtypes.js'
import { invalid, quote } from '../contract/errors.js'
import type { Tensor } from '../contract/safetensors.js'

/** Strings for a string table; numbers, bigints or a typed array for the others. */
export type Keys =
  readonly string[] | readonly (number | bigint)[] | BigUint64Array | BigInt64Array | Int32Array

/** 16-bit floats by their bits, since Node 20 has no array for them. */
export interface HalfVectors {
  dtype: 'float16' | 'bfloat16'
  bits: Uint16Array
}

export type StoredVectors = Float32Array | HalfVectors
export type Vectors = StoredVectors | Float64Array

/** Rows as a table stores them; `vectors` holds them end to end. */
export interface Rows {
  keys: string[] | BigUint64Array
  vectors: StoredVectors
}

export function tensorOf(dtype: string, values: ArrayBufferView & { length: number }): Tensor {
  return { dtype, shape: [values.length], data: bytesOf(values) }
}

function integerKey(key: unknown, position: number): bigint {
  const exact = Number.isSafeInteger(key) ? BigInt(key as number) : key
  if (typeof exact === 'bigint' && exact >= -(2n ** 63n) && exact < 2n ** 64n) return exact
  throw invalid(`keys[${position}] is ${quote(key)}, not an exact 64-bit integer; past 2^53, pass a bigint`)
}

export function packStrings(keys: readonly unknown[]): { bytes: Buffer; offsets: BigInt64Array } {
  const offsets = new BigInt64Array(keys.length + 1)
  let end = 0
  keys.forEach((key, position) => {
    if (typeof key !== 'string' || !key.isWellFormed()) {
      throw invalid(`keys[${position}] is ${quote(key)}; string keys must all be well-formed text`)
    }
    end += Buffer.byteLength(key)
    offsets[position + 1] = BigInt(end)
  })
  return { bytes: Buffer.from(keys.join('')), offsets }
}

export function keyTensors(keys: Keys): Record<string, Tensor> {
  if (keys instanceof BigUint64Array) return { keys: tensorOf('U64', keys) }
  if (keys instanceof BigInt64Array) return { keys: tensorOf('I64', keys) }
  if (keys instanceof Int32Array) return { keys: tensorOf('I32', keys) }
  if (typeof keys[0] !== 'string') {
    return { keys: tensorOf('U64', BigUint64Array.from(keys as readonly unknown[], integerKey)) }
  }
  const { bytes, offsets } = packStrings(keys)
  return { keyOffsets: tensorOf('I64', offsets), keyBytes: tensorOf('U8', bytes) }
}

export function keysOfTensors(tensors: Map<string, Tensor>): Rows['keys'] {
  const integers = tensors.get('keys')
  if (integers) return viewAs(BigUint64Array, integers.data)
  const bytes = bytesOf(tensors.get('keyBytes')!.data)
  const offsets = viewAs(BigInt64Array, tensors.get('keyOffsets')!.data)
  return Array.from({ length: offsets.length - 1 }, (_, row) =>
    bytes.toString('utf8', Number(offsets[row]), Number(offsets[row + 1])),
  )
}

export function elementsOf(vectors: Vectors): Float32Array | Float64Array | Uint16Array {
  return 'bits' in vectors ? vectors.bits : vectors
}

export function vectorTensor(vectors: Vectors, rows: number): Tensor {
  let dtype: FloatDtype
  if (vectors instanceof Float32Array) dtype = 'float32'
  else if (vectors instanceof Float64Array) dtype = 'float64'
  else if (vectors.bits instanceof Uint16Array) dtype = vectors.dtype
  else throw invalid('vectors must be a Float32Array, a Float64Array or {dtype, bits}, rows end to end')
  const elements = elementsOf(vectors)
  const dim = elements.length / rows
  if (!Number.isInteger(dim)) throw invalid(`${elements.length} values do not make ${rows} equal rows`)
  return { dtype: dtypes[dtype].safetensors, shape: [rows, dim], data: bytesOf(elements) }
}

export function vectorsOfTensor({ dtype: name, data }: Tensor): StoredVectors {
  const dtype = dtypeOfSafetensors(name)
  if (dtype === 'float16' || dtype === 'bfloat16') return { dtype, bits: viewAs(Uint16Array, data) }
  return viewAs(Float32Array, data)
}

/** Exact: float32 holds every float16 and bfloat16. */
export function widen(vectors: StoredVectors): Float32Array {
  if (vectors instanceof Float32Array) return vectors
  const { dtype, bits } = vectors
  if (dtype === 'float16')
    return new Float32Array(new Float16Array(bits.buffer, bits.byteOffset, bits.length))
  const wide = new Uint32Array(bits.length)
  for (let i = 0; i < bits.length; i++) wide[i] = bits[i]! << 16
  return new Float32Array(wide.buffer)
}
