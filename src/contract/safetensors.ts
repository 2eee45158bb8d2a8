// The safetensors layout: a little-endian uint64 header length, a JSON header, then the tensors' bytes.
// What the format's own library refuses is refused here, and so is a name that comes twice.
import { dtypes } from './dtypes.js'
import { HcomdError, invalid, quote } from './errors.js'
import { requireWithin } from './limits.js'
import { countMembers, repeatedName } from './safetensors-json.js'

export const SAFETENSORS_TYPE = 'application/x-safetensors'
export const LENGTH_PREFIX_BYTES = 8
/** The format's own cap on a header. */
const MAX_HEADER_BYTES = 100_000_000
const SPACE = 0x20
const OVERFLOWING_ELEMENTS = 2 ** 64

/** Every dtype of the format: a file may hold those that hcomd does not read beside the wanted tensor. */
const BITS = new Map<string, number>([
  ...Object.values(dtypes).map(({ safetensors, bytes }) => [safetensors, 8 * bytes] as const),
  ...Object.entries({ BOOL: 8, C64: 64, F4: 4, F6_E2M3: 6, F6_E3M2: 6 }),
  ...['E5M2', 'E4M3', 'E8M0', 'E4M3FNUZ', 'E5M2FNUZ'].map((layout) => [`F8_${layout}`, 8] as const),
])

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

const utf8 = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true })

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value)
}

function isSizeList(value: unknown): value is number[] {
  return Array.isArray(value) && value.every((size) => Number.isSafeInteger(size) && size >= 0)
}

/** A fraction if packed elements do not fill their last byte, and Infinity if counting them overflows 64 bits. */
function byteLengthOf({ dtype, shape }: TensorShape): number {
  let elements = 1
  for (const size of shape) if ((elements *= size) >= OVERFLOWING_ELEMENTS) return Infinity
  return (elements * BITS.get(dtype)!) / 8
}

/** The length of the JSON header, from the first bytes of a file or body of `totalBytes`. */
export function readHeaderLength(prefix: Uint8Array, totalBytes: number): number {
  if (prefix.byteLength < LENGTH_PREFIX_BYTES) {
    throw invalid(`safetensors: ${totalBytes} bytes are too few to hold a header`)
  }
  const length = new DataView(prefix.buffer, prefix.byteOffset).getBigUint64(0, true)
  if (length > Math.min(totalBytes - LENGTH_PREFIX_BYTES, MAX_HEADER_BYTES)) {
    if (new TextDecoder().decode(prefix.subarray(0, LENGTH_PREFIX_BYTES)) === 'version ')
      throw invalid('this is a Git LFS pointer, not the data; run git lfs pull')
    throw invalid(`safetensors: a header of ${length} bytes does not fit in ${totalBytes} bytes`)
  }
  return Number(length)
}

function parseEntry(name: string, entry: unknown, dataBytes: number): TensorEntry {
  const { dtype, shape, data_offsets: offsets } = isRecord(entry) ? entry : {}
  if (typeof dtype !== 'string' || !isSizeList(shape) || !isSizeList(offsets) || offsets.length !== 2) {
    throw badTensor(name, 'needs a dtype, a shape and two data_offsets')
  }
  if (!name.isWellFormed()) throw badTensor(name, 'has a name that is not well-formed text')
  if (!BITS.has(dtype)) throw badTensor(name, `has the dtype ${quote(dtype)}, which the format does not have`)
  const [begin, end] = offsets as [number, number]
  if (begin > end || end > dataBytes) {
    throw badTensor(name, `lies at bytes ${begin} to ${end} of ${dataBytes}; is the data cut short?`)
  }
  const tensor = { dtype, shape, begin, end }
  const needed = byteLengthOf(tensor)
  if (needed !== end - begin) {
    throw badTensor(name, `has ${end - begin} bytes, but ${dtype} ${quote(shape)} takes ${needed}`)
  }
  return tensor
}

function badTensor(name: string, fault: string): HcomdError {
  return invalid(`safetensors: tensor ${quote(name)} ${fault}`)
}

function parseMetadata(given: unknown): Metadata {
  const isText = (value: unknown) => typeof value === 'string' && value.isWellFormed()
  if (isRecord(given) && Object.keys(given).every((name) => isText(name) && isText(given[name])))
    return given as Metadata
  throw invalid('safetensors: __metadata__ must map names to strings')
}

/** Each byte of the data must belong to exactly one tensor. */
function requireEndToEnd(tensors: Header['tensors'], dataBytes: number): void {
  let next = 0
  let previous = ''
  for (const [name, { begin, end }] of [...tensors].sort(
    ([, a], [, b]) => a.begin - b.begin || a.end - b.end,
  )) {
    if (begin !== next) {
      const fault = begin < next ? `overlaps ${quote(previous)}` : `leaves a gap of ${begin - next} bytes`
      throw badTensor(
        name,
        `begins at byte ${begin}, not ${next}, and so ${fault}; tensors must lie end to end`,
      )
    }
    next = end
    previous = name
  }
  if (next < dataBytes && dataBytes < Infinity)
    throw invalid(`safetensors: the last ${dataBytes - next} bytes are extra, and belong to no tensor`)
}

/** Parses the JSON header and checks it against the `dataBytes` that follow it, Infinity if that is not known. */
export function parseHeader(json: Uint8Array, dataBytes: number): Header {
  let members = countMembers(json)
  let parsed: unknown
  try {
    parsed = JSON.parse(utf8.decode(json))
  } catch (error) {
    throw invalid(`safetensors: the header is not JSON: ${quote((error as Error).message)}`)
  }
  if (!isRecord(parsed)) throw invalid('safetensors: the header is not a JSON object')
  const header: Header = { tensors: new Map(), metadata: {} }
  for (const name of Object.keys(parsed)) {
    const entry = parsed[name]
    if (name !== '__metadata__') header.tensors.set(name, parseEntry(name, entry, dataBytes))
    else if (entry !== null) header.metadata = parseMetadata(entry)
    members -= 1 + Object.keys(entry ?? {}).length
  }
  if (members > 0)
    throw invalid(`safetensors: the header has a name twice: ${quote(repeatedName(utf8.decode(json)))}`)
  requireEndToEnd(header.tensors, dataBytes)
  return header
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
  // Every binary reply has one, and stringifying it whole takes twice as long.
  let members = metadata ? `,"__metadata__":${JSON.stringify(metadata)}` : ''
  let end = 0
  for (const name in tensors) {
    const tensor = tensors[name]!
    const offsets = `${end},${(end += byteLengthOf(tensor))}`
    members += `,${JSON.stringify(name)}:{"dtype":"${tensor.dtype}","shape":[${tensor.shape.join()}],"data_offsets":[${offsets}]}`
  }
  const json = `{${members.slice(1)}}`
  const padded = Math.ceil((LENGTH_PREFIX_BYTES + Buffer.byteLength(json)) / 8) * 8
  const encoded = Buffer.allocUnsafe(Math.max(padded, minBytes)).fill(SPACE)
  encoded.writeUInt32LE(encoded.length - LENGTH_PREFIX_BYTES)
  encoded.writeUInt32LE(0, 4)
  encoded.write(json, LENGTH_PREFIX_BYTES)
  return encoded
}

/** The tensors are views of `body`, and may start at any alignment. */
export function decodeSafetensors(body: Uint8Array): Safetensors {
  const headerBytes = readHeaderLength(body, body.byteLength)
  // It is parsed on a rank's event loop. The largest in use, of a call on 256 ranks, is under half the limit.
  requireWithin('safetensorsHeaderBytes', headerBytes, 'bytes of safetensors header')
  const dataStart = LENGTH_PREFIX_BYTES + headerBytes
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
