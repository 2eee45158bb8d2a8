// The arrays of a table request, from JSON or from tensors, checked and in the form that the addon takes.
import { convertFloats, firstNotBelow } from '../../base/addon/floats.js'
import { readOffsets } from '../../base/addon/integers.js'
import {
  type Dtype,
  type FloatDtype,
  type VectorDtype,
  bytesOf,
  dtypeOfSafetensors,
  dtypes,
  viewAs,
} from '../../contract/dtypes.js'
import { invalid, quote } from '../../contract/errors.js'
import type { JsonFloat, JsonInteger } from '../../contract/json.js'
import type { Tensor } from '../../contract/safetensors.js'

/** A request has either `tensors`, or the others as its schema has checked them. */
export interface Arrays {
  keys?: (JsonInteger | bigint)[]
  vectors?: JsonFloat[][]
  offsets?: number[]
  weights?: JsonFloat[]
  tensors?: ReadonlyMap<string, Tensor>
}

const FLOATS = ['float32', 'float16', 'bfloat16', 'float64'] as const
const OFFSETS = ['int64', 'int32', 'uint64', 'uint32'] as const

export function refuseOtherTensors({ tensors }: Arrays, known: readonly string[]): void {
  for (const name of tensors?.keys() ?? []) {
    if (!known.includes(name))
      throw invalid(`unknown tensor ${quote(name)}; this call takes ${known.join(', ')}`)
  }
}

export function tensorNamed<Allowed extends Dtype>(
  tensors: ReadonlyMap<string, Tensor>,
  name: string,
  allowed: readonly Allowed[],
  dimensions: number,
): { dtype: Allowed; shape: number[]; data: Uint8Array } {
  const tensor = tensors.get(name)
  if (!tensor) throw invalid(`the tensor "${name}" is missing`)
  const dtype = dtypeOfSafetensors(tensor.dtype) as Allowed
  if (!allowed.includes(dtype)) {
    const names = allowed.map((each) => dtypes[each].safetensors).join(', ')
    throw invalid(`the tensor "${name}" is ${quote(tensor.dtype)}; it must be one of ${names}`)
  }
  if (tensor.shape.length !== dimensions) {
    const wanted = dimensions === 1 ? 'a vector' : 'a matrix'
    throw invalid(`the tensor "${name}" has shape ${quote(tensor.shape)}; it must be ${wanted}`)
  }
  return { dtype, shape: tensor.shape, data: tensor.data }
}

export function offsetTensor(tensors: ReadonlyMap<string, Tensor>, name: string): Uint32Array {
  const { dtype, data } = tensorNamed(tensors, name, OFFSETS, 1)
  return readOffsets(name, dtype, data)
}

export function offsetsOf({ offsets, tensors }: Arrays): Uint32Array | undefined {
  if (tensors?.has('offsets')) return offsetTensor(tensors, 'offsets')
  return offsets && new Uint32Array(offsets)
}

function narrow(
  { dtype, data }: { dtype: FloatDtype; data: Uint8Array },
  to: VectorDtype,
  placeOf: (position: number) => string,
): Promise<Uint8Array> {
  return convertFloats(dtype, data, to, (position) => {
    const wide = dtype === 'float64' ? viewAs(Float64Array, data) : viewAs(Float32Array, data)
    const value = dtype === 'bfloat16' ? '' : ` ${wide[position]},`
    return invalid(`${placeOf(position)} is${value} too large for ${to}`)
  })
}

export async function weightsOf({ weights, tensors }: Arrays): Promise<Float32Array | undefined> {
  if (!weights && !tensors?.has('weights')) return undefined
  const given = tensors
    ? tensorNamed(tensors, 'weights', FLOATS, 1)
    : { dtype: 'float64' as const, data: bytesOf(Float64Array.from(weights!, Number)) }
  return viewAs(Float32Array, await narrow(given, 'float32', (position) => `weights[${position}]`))
}

function matrixOfJson(vectors: JsonFloat[][], dim: number): Uint8Array {
  const values = new Float64Array(vectors.length * dim)
  // Storing "NaN" or "Infinity" in a typed array converts it.
  vectors.forEach((vector, row) => values.set(vector as number[], row * dim))
  return bytesOf(values)
}

/** A matrix that a request should have, with the words for a refusal. */
export interface WantedMatrix {
  name: 'vectors' | 'gradients'
  /** Undefined for any number. */
  rows?: { count: number; of: string }
  dim: number
  dimOf?: string
}

/** `makeRoom` is told the number of values once it is known to be right, and before any is copied. */
export function matrixOf(
  arrays: Arrays & { gradients?: JsonFloat[][] },
  { name, rows: wanted, dim, dimOf = "the table's dim" }: WantedMatrix,
  to: VectorDtype,
  makeRoom: (values: number) => void,
): Promise<Uint8Array> {
  const tensor = arrays.tensors && tensorNamed(arrays.tensors, name, FLOATS, 2)
  const lists = arrays[name]
  const rows = tensor ? tensor.shape[0]! : lists!.length
  if (wanted && rows !== wanted.count) {
    const { count, of } = wanted
    throw invalid(`there are ${count} ${of}s and ${rows} ${name}; send one ${name.slice(0, -1)} per ${of}`)
  }
  if (tensor && tensor.shape[1] !== dim) {
    throw invalid(`the tensor "${name}" has shape ${quote(tensor.shape)}, but ${dimOf} is ${dim}`)
  }
  const odd = lists?.findIndex(({ length }) => length !== dim) ?? -1
  if (odd >= 0) throw invalid(`${name}[${odd}] has ${lists![odd]!.length} values, but ${dimOf} is ${dim}`)
  makeRoom(rows * dim)
  const given = tensor ?? { dtype: 'float64', data: matrixOfJson(lists!, dim) }
  return narrow(given, to, (position) => placeIn({ name, dim }, position))
}

function placeIn({ name, dim }: WantedMatrix, position: number): string {
  return `${name}[${Math.floor(position / dim)}][${position % dim}]`
}

/** `floats` are float32. `taker` is what needs them finite. */
export async function requireFinite(floats: Uint8Array, matrix: WantedMatrix, taker: string): Promise<void> {
  const at = await firstNotBelow(floats, Infinity)
  if (at === undefined) return
  throw invalid(
    `${placeIn(matrix, at)} is ${bytesOf(floats).readFloatLE(at * 4)}; ${taker} takes only finite values`,
  )
}
