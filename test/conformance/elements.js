// Numbers to and from the bytes of each dtype, sharing no code with the service.
import { Float16Array } from '@petamoriken/float16'

const arrays = {
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  uint64: BigUint64Array,
  float16: Float16Array,
  bfloat16: Uint16Array,
  float32: Float32Array,
  float64: Float64Array,
}

export const dtypes = Object.keys(arrays)

export function sizeOf(dtype) {
  return arrays[dtype].BYTES_PER_ELEMENT
}

/** A bfloat16 is cut short, not rounded: give it values that it can hold. */
export function encode(dtype, values) {
  if (dtype === 'bfloat16')
    values = new Uint32Array(new Float32Array(values).buffer).map((bits) => bits >>> 16)
  if (dtype.endsWith('int64')) values = Array.from(values, BigInt)
  return Buffer.from(new arrays[dtype](values).buffer)
}

export function decode(dtype, bytes) {
  let elements = new arrays[dtype](new Uint8Array(bytes).buffer)
  if (dtype === 'bfloat16')
    elements = new Float32Array(new Uint32Array(elements).map((bits) => bits << 16).buffer)
  // A loop is many times faster than an iterator.
  const values = new Array(elements.length)
  for (let i = 0; i < values.length; i++) values[i] = Number(elements[i])
  return values
}

/** A few roundings, relative to the larger of the value and 1. */
export function toleranceOf(dtype) {
  return { float16: 2e-3, bfloat16: 1.6e-2, float32: 1e-5, float64: 1e-10 }[dtype] ?? 0
}
