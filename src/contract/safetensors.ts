// The safetensors layout: a little-endian uint64 header length, a JSON header, then the tensors' bytes.
import { dtypeOfSafetensors, dtypes } from './dtypes.js'
import { invalid, quote } from './errors.js'

export const SAFETENSORS_TYPE = 'application/x-safetensors'
export const LENGTH_PREFIX_BYTES = 8
/** The format's own cap on a header. */
const MAX_HEADER_BYTES = 100_000_000

export type Metadata = Record<string, string>

export interface TensorShape {
  /** The format's name for it: F32, I64, BOOL and so on. */
  dtype: string
  shape: number[]
}

/** `begin` and `end` count from the end of the header. */
export interface TensorEntry extends TensorShape {
  begin: number
  end: number
}

export interface Tensor extends TensorShape {
  data: Uint8Array
}

export interface Header {
  tensors: Map<string, TensorEntry>
  metadata: Metadata
}

export interface Safetensors {
  tensors: Map<string, Tensor>
  metadata: Metadata
}

const utf8 = new TextDecoder('utf-8', { fatal: true })

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value)
}

function isSizeList(value: unknown): value is number[] {
  return Array.isArray(value) && value.every((size) => Number.isSafeInteger(size) && size >= 0)
}

/** Undefined for a dtype that hcomd does not read, which a file may still hold beside the wanted tensor. */
function byteLengthOf({ dtype, shape }: TensorShape): number | undefined {
  const known = dtype === 'BOOL' ? 'uint8' : dtypeOfSafetensors(dtype)
  return known && shape.reduce((bytes, size) => bytes * size, dtypes[known].bytes)
}

/** The length of the JSON header, from the first bytes of a file or body of `totalBytes`. */
export function readHeaderLength(prefix: Uint8Array, totalBytes: number): number {
  if (prefix.byteLength < LENGTH_PREFIX_BYTES) {
    throw invalid(`safetensors: ${totalBytes} bytes are too few to hold a header`)
  }
  const length = new DataView(prefix.buffer, prefix.byteOffset).getBigUint64(0, true)
  if (length > Math.min(totalBytes - LENGTH_PREFIX_BYTES, MAX_HEADER_BYTES)) {
    throw invalid(`safetensors: a header of ${length} bytes does not fit in ${totalBytes} bytes`)
  }
  return Number(length)
}

function parseEntry(name: string, entry: unknown, dataBytes: number): TensorEntry {
  const { dtype, shape, data_offsets: offsets } = isRecord(entry) ? entry : {}
  const subject = `safetensors: tensor ${quote(name)}`
  if (typeof dtype !== 'string' || !isSizeList(shape) || !isSizeList(offsets) || offsets.length !== 2) {
    throw invalid(`${subject} needs a dtype, a shape and two data_offsets`)
  }
  const [begin, end] = offsets as [number, number]
  if (begin > end || end > dataBytes) {
    throw invalid(`${subject} lies at bytes ${begin} to ${end} of ${dataBytes}; is the data cut short?`)
  }
  const needed = byteLengthOf({ dtype, shape })
  if (needed !== undefined && needed !== end - begin) {
    throw invalid(`${subject} has ${end - begin} bytes, but ${dtype} ${quote(shape)} takes ${needed}`)
  }
  return { dtype, shape, begin, end }
}

/** Parses the JSON header and checks each tensor against the `dataBytes` that follow it. */
export function parseHeader(json: Uint8Array, dataBytes: number): Header {
  let parsed: unknown
  try {
    parsed = JSON.parse(utf8.decode(json))
  } catch (error) {
    throw invalid(`safetensors: the header is not JSON: ${quote((error as Error).message)}`)
  }
  if (!isRecord(parsed)) throw invalid('safetensors: the header is not a JSON object')
  const { __metadata__: given, ...entries } = parsed
  const metadata = given ?? {}
  if (!isRecord(metadata) || Object.values(metadata).some((value) => typeof value !== 'string')) {
    throw invalid('safetensors: __metadata__ must map names to strings')
  }
  const tensors = new Map<string, TensorEntry>()
  for (const [name, entry] of Object.entries(entries)) tensors.set(name, parseEntry(name, entry, dataBytes))
  return { tensors, metadata: metadata as Metadata }
}

/**
 * The length prefix and header for tensors laid end to end in the order given. Spaces pad it to a multiple
 * of 8 bytes and to `minBytes`, so a writer that streams can keep room and fill it in last.
 */
export function encodeHeader(
  tensors: Record<string, TensorShape>,
  metadata?: Metadata,
  minBytes = 0,
): Buffer {
  const header: Record<string, unknown> = metadata ? { __metadata__: metadata } : {}
  let end = 0
  for (const [name, { dtype, shape }] of Object.entries(tensors)) {
    const begin = end
    end += byteLengthOf({ dtype, shape })!
    header[name] = { dtype, shape, data_offsets: [begin, end] }
  }
  const json = JSON.stringify(header)
  const padded = Math.ceil((LENGTH_PREFIX_BYTES + Buffer.byteLength(json)) / 8) * 8
  const encoded = Buffer.alloc(Math.max(padded, minBytes), ' ')
  encoded.writeBigUInt64LE(BigInt(encoded.length - LENGTH_PREFIX_BYTES))
  encoded.write(json, LENGTH_PREFIX_BYTES)
  return encoded
}

/** The tensors are views of `body`, and may start at any alignment. */
export function decodeSafetensors(body: Uint8Array): Safetensors {
  const dataStart = LENGTH_PREFIX_BYTES + readHeaderLength(body, body.byteLength)
  const header = parseHeader(body.subarray(LENGTH_PREFIX_BYTES, dataStart), body.byteLength - dataStart)
  const tensors = new Map<string, Tensor>()
  for (const [name, { dtype, shape, begin, end }] of header.tensors) {
    tensors.set(name, { dtype, shape, data: body.subarray(dataStart + begin, dataStart + end) })
  }
  return { tensors, metadata: header.metadata }
}

export function encodeSafetensors(tensors: Record<string, Tensor>, metadata?: Metadata): Buffer {
  return Buffer.concat([encodeHeader(tensors, metadata), ...Object.values(tensors).map(({ data }) => data)])
}
