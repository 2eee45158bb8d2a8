// NumPy's .npy: a magic string, a version, a Python dict that describes the array, then its bytes.
import { type FloatDtype, viewAs } from '../../contract/dtypes.js'
import { quote } from '../../contract/errors.js'
import { limits } from '../../contract/limits.js'
import { type InputFile, startsWith } from './input-file.js'
import { type KeyColumn, idColumn, textColumn } from './keys.js'
import type { Matrix } from './matrix.js'
import type { NamedArray } from './named-arrays.js'
import type { ReadOptions } from './rows.js'

export const NPY_MAGIC = Buffer.from('\x93NUMPY', 'latin1')
export const CODE_POINT_BYTES = 4
const HEAD_BYTES = 256 * 1024
const FLOATS: Partial<Record<string, FloatDtype>> = { f2: 'float16', f4: 'float32', f8: 'float64' }
const KIND_NAMES: Partial<Record<string, string>> = { i: 'int', u: 'uint', f: 'float', c: 'complex' }

interface NpyArray {
  /** The dtype as the header has it, and its parts: "<f4" is kind "f" of size 4. */
  descr: string
  kind: string
  size: number
  bigEndian: boolean
  fortranOrder: boolean
  shape: number[]
  dataStart: number
}

function readHeader(file: InputFile, head = file.readUpTo(0, HEAD_BYTES)): NpyArray {
  const lengthAt = NPY_MAGIC.length + 2
  if (!startsWith(head, NPY_MAGIC)) throw file.error('this is not an npy file')
  if (head.length < lengthAt + 4) throw file.error('the file is cut short in its header')
  const version = head[NPY_MAGIC.length]!
  if (version < 1 || version > 3) throw file.error(`npy version ${version} is unknown; 1, 2 and 3 are read`)
  const lengthBytes = version === 1 ? 2 : 4
  const headerBytes = head.readUIntLE(lengthAt, lengthBytes)
  const dataStart = lengthAt + lengthBytes + headerBytes
  if (dataStart > head.length)
    throw file.error(`an npy header of ${headerBytes} bytes is damaged or cut short`)
  const header = head.toString('utf8', lengthAt + lengthBytes, dataStart)

  const descr = /['"]descr['"]\s*:\s*(?:['"]([^'"]*)['"]|(\[.*\]))/.exec(header)
  const order = /['"]fortran_order['"]\s*:\s*(True|False)/.exec(header)
  const shape = /['"]shape['"]\s*:\s*\(([\d\s,L]*)\)/.exec(header)
  if (!descr || !order || !shape) {
    throw file.error(`the npy header needs descr, fortran_order and shape, and is ${quote(header.trim())}`)
  }
  const [, byteOrder, kind = '', size] = /^([<>|=]?)([a-zA-Z])(\d*)$/.exec(descr[1] ?? '') ?? []
  return {
    descr: descr[1] ?? descr[2]!,
    kind,
    size: Number(size),
    bigEndian: byteOrder === '>',
    fortranOrder: order[1] === 'True',
    shape: (shape[1]!.match(/\d+/g) ?? []).map(Number),
    dataStart,
  }
}

function describeDtype({ descr, kind, size }: NpyArray): string {
  if (descr.startsWith('[')) return `structured, ${quote(descr)}`
  if (kind === 'O') return 'object, which is pickled'
  return KIND_NAMES[kind] ? `${KIND_NAMES[kind]}${size * 8} (${descr})` : quote(descr)
}

export function describeNpy(file: InputFile, head: Buffer): Pick<NamedArray, 'dtype' | 'shape' | 'holds'> {
  const array = readHeader(file, head)
  const { kind, size, shape } = array
  const holds = FLOATS[`${kind}${size}`] ? 'floats' : 'iub'.includes(kind) && size === 1 ? 'codes' : 'other'
  return { dtype: KIND_NAMES[kind] ? `${KIND_NAMES[kind]}${size * 8}` : array.descr, shape, holds }
}

function checkLength(file: InputFile, { shape, dataStart }: NpyArray, elementBytes: number): void {
  const needed = shape.reduce((bytes, size) => bytes * size, elementBytes)
  const present = file.sizeBytes - dataStart
  if (needed === present) return
  const cause = needed > present ? 'the file is cut short' : 'is it damaged, or several arrays in one file?'
  throw file.error(
    `shape (${shape.join(', ')}) takes ${needed} bytes, but ${present} follow the header; ${cause}`,
  )
}

function toLittleEndian(bytes: Buffer, { bigEndian }: NpyArray, elementBytes: number): Buffer {
  if (!bigEndian || elementBytes === 1) return bytes
  return elementBytes === 2 ? bytes.swap16() : elementBytes === 4 ? bytes.swap32() : bytes.swap64()
}

/** In Fortran order a batch is a strip of every column. It moves as 16-bit words, which every float is made of. */
function readAcrossColumns(file: InputFile, array: NpyArray, firstRow: number, rowCount: number): Buffer {
  const [rows, dim] = array.shape as [number, number]
  const words = array.size / 2
  const batch = new Uint16Array(rowCount * dim * words)
  for (let column = 0; column < dim; column++) {
    const position = array.dataStart + (column * rows + firstRow) * array.size
    const strip = viewAs(Uint16Array, file.read(position, rowCount * array.size))
    for (let row = 0; row < rowCount; row++) {
      for (let word = 0; word < words; word++)
        batch[(row * dim + column) * words + word] = strip[row * words + word]!
    }
  }
  return Buffer.from(batch.buffer)
}

export function readNpyMatrix(file: InputFile): Matrix {
  const array = readHeader(file)
  const { shape, size, dataStart } = array
  const dtype = FLOATS[`${array.kind}${size}`]
  if (!dtype) {
    throw file.error(`its dtype is ${describeDtype(array)}; save a float16, float32 or float64 matrix`)
  }
  if (shape.length !== 2) throw file.error(`its shape is (${shape.join(', ')}); reshape it to (rows, dim)`)
  checkLength(file, array, size)
  const [rows, dim] = shape as [number, number]
  const read = (firstRow: number, rowCount: number) => {
    const stored = array.fortranOrder
      ? readAcrossColumns(file, array, firstRow, rowCount)
      : file.read(dataStart + firstRow * dim * size, rowCount * dim * size)
    return toLittleEndian(stored, array, size)
  }
  return { file, dtype, rows, dim, read }
}

/** Integers of any width as 64-bit keys; a negative one means the same bits as an int64. */
export function integerKeys(bytes: Buffer, elementBytes: number, signed: boolean): BigUint64Array {
  if (elementBytes === 8) return viewAs(BigUint64Array, bytes)
  return BigUint64Array.from({ length: bytes.length / elementBytes }, (_, index) => {
    const at = index * elementBytes
    return BigInt(signed ? bytes.readIntLE(at, elementBytes) : bytes.readUIntLE(at, elementBytes))
  })
}

/** NumPy pads its strings with NUL: kind S holds bytes, and kind U code points. */
function stringKey(file: InputFile, array: NpyArray, row: number, bytes: Buffer): Buffer | string {
  const units =
    array.kind === 'S' ? bytes : viewAs(Uint32Array, toLittleEndian(bytes, array, CODE_POINT_BYTES))
  const used = units.subarray(0, units.findLastIndex((unit) => unit !== 0) + 1)
  if (used.some((unit) => unit > 0x10ffff)) throw file.error(`row ${row}: the key is not Unicode`)
  return Buffer.isBuffer(used) ? used : String.fromCodePoint(...used)
}

export function readNpyKeys(file: InputFile, options: ReadOptions): KeyColumn {
  const array = readHeader(file)
  const { kind, size, shape, dataStart } = array
  const integers = (kind === 'i' || kind === 'u') && [1, 2, 4, 8].includes(size)
  if (!integers && !((kind === 'U' || kind === 'S') && size >= 1 && size <= limits.stringKeyBytes)) {
    throw file.error(
      `its dtype is ${describeDtype(array)}; save the keys with astype("int64") or astype(str)`,
    )
  }
  const [count, ...otherAxes] = shape
  if (count === undefined || otherAxes.some((length) => length !== 1)) {
    throw file.error(`its shape is (${shape.join(', ')}); keys have the shape (rows,)`)
  }
  const elementBytes = kind === 'U' ? size * CODE_POINT_BYTES : size
  checkLength(file, array, elementBytes)
  if (integers) {
    const read = (first: number, length: number) =>
      integerKeys(
        toLittleEndian(file.read(dataStart + first * size, length * size), array, size),
        size,
        kind === 'i',
      )
    return idColumn(count, read, options)
  }
  const read = (row: number) =>
    stringKey(file, array, row, file.read(dataStart + row * elementBytes, elementBytes))
  return textColumn(
    file,
    count,
    (first, length) => Array.from({ length }, (_, index) => read(first + index)),
    options,
  )
}
