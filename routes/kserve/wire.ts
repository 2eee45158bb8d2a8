// The bodies of an inference: JSON, and for a binary tensor its bytes right behind that.
import type { IncomingHttpHeaders } from 'node:http'
import { unzipSync } from 'node:zlib'
import { InferRequest } from '../../schemas/kserve.js'
import { convertFloats, formatJsonRows } from '../../src/base/addon/floats.js'
import { type KeyType, bytesOf, viewAs } from '../../src/contract/dtypes.js'
import { HcomdError, invalid, quote } from '../../src/contract/errors.js'
import { exactItems, parseJson } from '../../src/contract/json.js'
import { limits, requireWithin } from '../../src/contract/limits.js'
import type { Tensor } from '../../src/contract/safetensors.js'
import type { Arrays } from '../../src/services/tables/arrays.js'
import { type FoundRows, JSON_BYTES_PER_VALUE } from '../../src/services/tables/found-rows.js'
import type { Answer } from '../http/answers.js'
import { JSON_TYPE, RAW_TYPE } from '../http/bodies.js'
import { bodyChecker } from '../http/validation.js'

export const MODEL_VERSION = '1'
const JSON_LENGTH_HEADER = 'inference-header-content-length'
const LENGTH_BYTES = 4
/** Ignoring these would give a client something other than it asked for. */
const UNSUPPORTED_PARAMETERS = ['classification', 'shared_memory_region']

const INTEGERS = { INT64: ['U64', 8], UINT64: ['U64', 8], INT32: ['I32', 4], UINT32: ['U32', 4] } as const

const checkRequest = bodyChecker(InferRequest)

export interface Inference extends InferRequest {
  /** What follows the JSON. */
  tensorBytes: Buffer
  binaryReply: boolean
}

/** Synchronous, so that many small bodies cannot all be swelling in memory at once. */
function decompress(body: Buffer, encoding = 'identity'): Buffer {
  if (encoding === 'identity') return body
  if (encoding !== 'gzip' && encoding !== 'deflate') {
    throw new HcomdError(
      'UNSUPPORTED_MEDIA_TYPE',
      `the Content-Encoding is ${quote(encoding)}; use gzip or deflate`,
    )
  }
  try {
    return unzipSync(body, { maxOutputLength: limits.jsonBodyBytes })
  } catch (error) {
    if (!(error instanceof RangeError))
      throw invalid(`the body is not ${encoding}: ${(error as Error).message}`)
    throw new HcomdError(
      'TOO_LARGE',
      `the body unpacks to over ${limits.jsonBodyBytes} bytes (jsonBodyBytes)`,
    )
  }
}

/** Triton's Python client sends no Content-Type, so only the length header tells the two forms apart. */
export function decodeInference(
  sent: Buffer,
  headers: IncomingHttpHeaders,
  makeRoom: (bytes: number) => void,
): Inference {
  const body = decompress(sent, headers['content-encoding'])
  if (body !== sent) makeRoom(body.length)
  const declared = String(headers[JSON_LENGTH_HEADER] ?? body.length)
  const jsonBytes = Number(declared)
  if (!/^\d+$/.test(declared) || jsonBytes > body.length) {
    throw invalid(
      `Inference-Header-Content-Length is ${quote(declared)}, but the body has ${body.length} bytes`,
    )
  }
  requireWithin('jsonBodyBytes', jsonBytes, 'bytes of JSON')
  const request = checkRequest(parseJson(body.subarray(0, jsonBytes), makeRoom))
  const { inputs, outputs = [], parameters } = request
  for (const { name, parameters: given = {} } of [...inputs, ...outputs]) {
    const asked = UNSUPPORTED_PARAMETERS.find((parameter) => (given as Record<string, unknown>)[parameter])
    if (asked) throw new HcomdError('UNSUPPORTED', `${name} has the parameter "${asked}", which hcomd lacks`)
  }
  const binaryReply = outputs[0]?.parameters?.binary_data ?? parameters?.binary_data_output ?? false
  return { ...request, tensorBytes: body.subarray(jsonBytes), binaryReply }
}

/** A BYTES tensor has a uint32 length before each item. */
function stringTensors(bytes: Buffer, count: number): [string, Tensor][] {
  const offsets = new BigInt64Array(count + 1)
  const text = Buffer.allocUnsafe(bytes.length)
  let read = 0
  let written = 0
  for (let key = 0; key < count; key++) {
    const start = read + LENGTH_BYTES
    read = start > bytes.length ? Infinity : start + bytes.readUInt32LE(read)
    if (read > bytes.length)
      throw invalid(`KEYS has the shape [${count}], but its bytes end within key ${key}`)
    written += bytes.copy(text, written, start, read)
    offsets[key + 1] = BigInt(written)
  }
  if (read < bytes.length)
    throw invalid(`KEYS has the shape [${count}], but ${bytes.length - read} more bytes follow`)
  return [
    ['keyOffsets', { dtype: 'I64', shape: [count + 1], data: bytesOf(offsets) }],
    ['keyBytes', { dtype: 'U8', shape: [written], data: text.subarray(0, written) }],
  ]
}

/** The keys, in a form that a table takes. */
export function keysOfInference({ inputs, tensorBytes }: Inference, keyType: KeyType): Arrays {
  const { datatype, shape, parameters, data } = inputs[0]!
  const count = shape.reduce((product, size) => product * size)
  const sizeBytes = parameters?.binary_data_size
  requireWithin('keysPerRequest', count, 'keys')
  if ((datatype === 'BYTES') !== (keyType === 'string')) {
    const wanted = keyType === 'string' ? 'BYTES' : 'INT64 or UINT64'
    throw invalid(`KEYS is ${datatype}, but this table has ${keyType} keys; send ${wanted}`)
  }
  if ((data === undefined) === (sizeBytes === undefined)) {
    throw invalid('KEYS needs either data or parameters.binary_data_size')
  }
  if (tensorBytes.length !== (sizeBytes ?? 0)) {
    throw invalid(`${tensorBytes.length} bytes follow the JSON, but binary_data_size is ${quote(sizeBytes)}`)
  }
  if (data) {
    const keys = exactItems(data).flatMap((item) => (Array.isArray(item) ? exactItems(item) : item))
    const isEven =
      data.every((row) => !Array.isArray(row)) ||
      data.every((row) => Array.isArray(row) && row.length === shape[1])
    if (keys.length === count && isEven) return { keys }
    throw invalid(
      `KEYS has the shape [${shape.join()}], but its data has ${keys.length} items${isEven ? '' : ', in other rows'}`,
    )
  }
  if (datatype === 'BYTES') return { tensors: new Map(stringTensors(tensorBytes, count)) }
  const [dtype, keyBytes] = INTEGERS[datatype]
  if (sizeBytes !== count * keyBytes)
    throw invalid(
      `KEYS has ${sizeBytes} bytes, but ${datatype} of the shape [${shape.join()}] takes ${count * keyBytes}`,
    )
  const wide = dtype === 'U32' && bytesOf(BigUint64Array.from(viewAs(Uint32Array, tensorBytes), BigInt))
  return {
    tensors: new Map([['keys', { dtype: wide ? 'U64' : dtype, shape: [count], data: wide || tensorBytes }]]),
  }
}

/** The bytes are counted with `found`. */
export async function encodeReply(
  model: string,
  { id, binaryReply, inputs }: Inference,
  found: FoundRows,
): Promise<Omit<Answer, 'release'>> {
  const { rowCount, dim, dtype } = found
  const floatBytes = rowCount * dim * Float32Array.BYTES_PER_ELEMENT
  requireWithin('replyBytes', floatBytes, 'bytes of rows')
  const madeBytes = binaryReply
    ? (dtype === 'float32' ? 1 : 2) * floatBytes
    : rowCount * dim * JSON_BYTES_PER_VALUE
  found.hold.add(madeBytes + 2 * Buffer.byteLength(id ?? ''))
  const rows = await convertFloats(dtype, found.rows, 'float32', () => new Error('widening overflowed'))
  const jsonWith = (content: object) =>
    JSON.stringify({
      model_name: model,
      model_version: MODEL_VERSION,
      id: id ?? undefined,
      outputs: [{ name: 'VECTORS', datatype: 'FP32', shape: [...inputs[0]!.shape, dim], ...content }],
    })
  if (binaryReply) {
    const json = Buffer.from(jsonWith({ parameters: { binary_data_size: rows.byteLength } }))
    const headers = { 'content-type': RAW_TYPE, [JSON_LENGTH_HEADER]: json.length }
    return { headers, bytes: Buffer.concat([json, rows]) }
  }
  // The data is flat: the text of one long row goes between the brackets of an empty list.
  const values =
    rowCount === 0 ? Buffer.alloc(0) : (await formatJsonRows('float32', rows, rowCount * dim)).subarray(2, -2)
  const closing = ']}]}'
  const opening = jsonWith({ data: [] }).slice(0, -closing.length)
  return {
    headers: { 'content-type': JSON_TYPE },
    bytes: Buffer.concat([Buffer.from(opening), values, Buffer.from(closing)]),
  }
}
