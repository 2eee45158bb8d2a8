import { DEFAULT_TIMEOUT_MS } from '../contract/collectives.js'
import { type Dtype, bytesOf, dtypes } from '../contract/dtypes.js'
import { invalid, quote } from '../contract/errors.js'
import { type Call, type CallOptions, RAW_TYPE, type Transport, rawBody } from './transport.js'
import type { CollectiveRequest, JoinPlaces } from './types.js'

const ARRAYS = {
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  uint64: BigUint64Array,
  float32: Float32Array,
  float64: Float64Array,
}
type ArrayDtype = keyof typeof ARRAYS

export type Elements = (typeof ARRAYS)[ArrayDtype]['prototype']

/** `dtype` comes from the input's class; give it for 16-bit floats, which go as the bits in a Uint16Array. */
export interface JoinOptions
  extends CallOptions, Omit<CollectiveRequest, 'input' | 'output' | 'inputs' | 'tensors'> {
  /** The step: joins meet only those of the same key and round. */
  round: number
}

export async function join<T extends Elements>(
  transport: Transport,
  key: string,
  input: T,
  options: JoinOptions,
): Promise<T> {
  const held = (Object.keys(ARRAYS) as ArrayDtype[]).find((dtype) => input instanceof ARRAYS[dtype])
  if (!held)
    throw invalid(`the input is ${quote(input)}; give a typed array, an empty one if this rank sends nothing`)
  const dtype: Dtype = options.dtype ?? held
  const asBits = held === 'uint8' || (held === 'uint16' && dtypes[dtype]?.bytes === 2)
  if (dtype !== held && !asBits) throw invalid(`dtype is ${quote(dtype)}, but the input holds ${held}`)
  const call = { ...callOf(key, { ...options, dtype }), body: rawBody(bytesOf(input)) }
  return transport.send(call, (output) => new ARRAYS[held](output.buffer) as T)
}

/** Gives the job's id. */
export function joinByPlace(
  transport: Transport,
  key: string,
  options: JoinOptions & JoinPlaces,
): Promise<string> {
  return transport.send(callOf(key, options), (_, headers) => String(headers['hcomd-job']))
}

function callOf(key: string, { signal, ...options }: JoinOptions): Call {
  const query: Call['query'] = {}
  for (const [name, value] of Object.entries(options))
    query[name] = typeof value === 'object' ? JSON.stringify(value) : value
  return {
    method: 'POST',
    path: `/v1/collectives/${encodeURIComponent(key)}/join`,
    query,
    accept: RAW_TYPE,
    repeat: 'never',
    waitMs: options.timeoutMs ?? DEFAULT_TIMEOUT_MS,
    signal,
  }
}
