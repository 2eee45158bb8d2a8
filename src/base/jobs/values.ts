// Tensors as JSON arrays, for the inline form.
import { getFloat16 } from '@petamoriken/float16'
import { convertFloats } from '../addon/floats.js'
import { bytesOf, type Dtype, dtypes, type FloatDtype, isFloat } from '../../contract/dtypes.js'
import { invalid, quote } from '../../contract/errors.js'
import { exactItems, integerOf } from '../../contract/json.js'

type Value = number | string

const NON_FINITE = new Set(['NaN', 'Infinity', '-Infinity'])
const word = new DataView(new ArrayBuffer(4))

const readers: Record<Dtype, (view: DataView, at: number) => number | bigint> = {
  int8: (view, at) => view.getInt8(at),
  int16: (view, at) => view.getInt16(at, true),
  int32: (view, at) => view.getInt32(at, true),
  int64: (view, at) => view.getBigInt64(at, true),
  uint8: (view, at) => view.getUint8(at),
  uint16: (view, at) => view.getUint16(at, true),
  uint32: (view, at) => view.getUint32(at, true),
  uint64: (view, at) => view.getBigUint64(at, true),
  float16: (view, at) => getFloat16(view, at, true),
  bfloat16: (view, at) => {
    word.setUint16(0, view.getUint16(at, true))
    return word.getFloat32(0)
  },
  float32: (view, at) => view.getFloat32(at, true),
  float64: (view, at) => view.getFloat64(at, true),
}

export function decodeValues(dtype: Dtype, bytes: Uint8Array): Value[] {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.byteLength)
  const size = dtypes[dtype].bytes
  return Array.from({ length: bytes.byteLength / size }, (_, index) => {
    const value = readers[dtype](view, index * size)
    return typeof value === 'number' && Number.isFinite(value) ? value : String(value)
  })
}

async function encodeFloats(dtype: FloatDtype, values: readonly Value[], path: string): Promise<Uint8Array> {
  const tooLarge = (at: number): Error =>
    invalid(`${path}[${at}] is ${values[at]}, too large for ${dtype}; use a wider dtype or "Infinity"`)
  const doubles = Float64Array.from(values, (value, at) => {
    if (typeof value === 'string' && !NON_FINITE.has(value)) {
      throw invalid(`${path}[${at}] is ${quote(value)}; send a number, "NaN", "Infinity" or "-Infinity"`)
    }
    if (typeof value === 'number' && !Number.isFinite(value)) throw tooLarge(at)
    return Number(value)
  })
  return dtype === 'float64' ? bytesOf(doubles) : convertFloats('float64', bytesOf(doubles), dtype, tooLarge)
}

function encodeIntegers(dtype: Dtype, values: readonly Value[], path: string): Uint8Array {
  const size = dtypes[dtype].bytes
  const span = 1n << BigInt(size * 8)
  const least = dtype.startsWith('u') ? 0n : -span / 2n
  const most = least + span - 1n
  const bytes = Buffer.alloc(values.length * size)
  exactItems(values).forEach((item, at) => {
    const value = typeof item === 'string' && size < 8 ? undefined : integerOf(item)
    if (value === undefined || value < least || value > most) {
      throw invalid(`${path}[${at}] is ${quote(item)}; ${dtype} takes whole numbers from ${least} to ${most}`)
    }
    const bits = value < 0 ? value + span : value
    if (size === 8) bytes.writeBigUInt64LE(bits, at * size)
    else bytes.writeUIntLE(Number(bits), at * size, size)
  })
  return bytes
}

/** `values` come from `parseJson`. Floats round to the nearest; nothing else is cast. */
export async function encodeValues(
  dtype: Dtype,
  values: readonly Value[],
  path: string,
): Promise<Uint8Array> {
  return isFloat(dtype) ? encodeFloats(dtype, values, path) : encodeIntegers(dtype, values, path)
}
