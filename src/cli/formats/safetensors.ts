// The tensors of one safetensors file, or of the shards that an index JSON lists.
import { dirname, isAbsolute, join } from 'node:path'
import { dtypeOfSafetensors, dtypes, isFloat, viewAs } from '../../contract/dtypes.js'
import { quote } from '../../contract/errors.js'
import { limits } from '../../contract/limits.js'
import {
  LENGTH_PREFIX_BYTES,
  type TensorEntry,
  isRecord,
  parseHeader,
  readHeaderLength,
} from '../../contract/safetensors.js'
import { type InputFile, type InputFiles, headOf } from './input-file.js'
import { opensJsonObject, readJson } from './json-file.js'
import { type KeyColumn, idColumn, textColumn } from './keys.js'
import type { Matrix } from './matrix.js'
import type { NamedArray } from './named-arrays.js'
import { integerKeys } from './npy.js'
import type { ReadOptions } from './rows.js'

const OFFSET_BYTES = 8

/** `begin` and `end` count from the start of `file`. */
interface StoredTensor extends TensorEntry {
  name: string
  file: InputFile
}

/** No text has four NULs where the upper half of the header's length lies. */
export function opensSafetensors(head: Buffer): boolean {
  return head.length > LENGTH_PREFIX_BYTES && head.readUInt32LE(4) === 0 && head.readUInt32LE(0) > 0
}

function listTensors(file: InputFile): StoredTensor[] {
  const prefix = file.readUpTo(0, LENGTH_PREFIX_BYTES)
  const headerBytes = file.naming(() => readHeaderLength(prefix, file.sizeBytes))
  const dataStart = LENGTH_PREFIX_BYTES + headerBytes
  const json = file.read(LENGTH_PREFIX_BYTES, headerBytes)
  const { tensors } = file.naming(() => parseHeader(json, file.sizeBytes - dataStart))
  return Array.from(tensors, ([name, entry]) => ({
    ...entry,
    name,
    file,
    begin: dataStart + entry.begin,
    end: dataStart + entry.end,
  }))
}

/** With `wanted`, only its shard is opened: the others need not have been downloaded. */
async function listShardedTensors(
  index: InputFile,
  files: InputFiles,
  wanted?: string,
): Promise<StoredTensor[]> {
  const json = await readJson(index)
  const shardOf = isRecord(json) ? json.weight_map : undefined
  if (!isRecord(shardOf)) {
    throw index.error(
      'this JSON has no weight_map, so it is not a safetensors index; a tokenizer goes after --vocab',
    )
  }
  const shards =
    wanted !== undefined && Object.hasOwn(shardOf, wanted) ? [shardOf[wanted]] : Object.values(shardOf)
  return [...new Set(shards)].flatMap((shard) => {
    if (typeof shard !== 'string' || isAbsolute(shard) || shard.split('/').includes('..')) {
      throw index.error(`the shard ${quote(shard)} is not a file in the index's folder`)
    }
    return listTensors(files.open(join(dirname(index.path), shard))).filter(
      ({ name }) => shardOf[name] === shard,
    )
  })
}

function integerColumn({ file, name, dtype, shape, begin }: StoredTensor, options: ReadOptions): KeyColumn {
  const known = dtypeOfSafetensors(dtype)
  if (!known || isFloat(known))
    throw file.error(
      `${quote(name)} is ${dtype}, and keys must be integers; save them as I64, or pass --no-keys`,
    )
  const { bytes } = dtypes[known]
  const read = (first: number, count: number) =>
    integerKeys(file.read(begin + first * bytes, count * bytes), bytes, known.startsWith('int'))
  return idColumn(shape[0]!, read, options)
}

function readStrings(text: StoredTensor, offsets: StoredTensor, first: number, count: number): Buffer[] {
  const stored = offsets.file.read(offsets.begin + first * OFFSET_BYTES, (count + 1) * OFFSET_BYTES)
  const bounds = Array.from(viewAs(BigUint64Array, stored), Number)
  for (let index = 0; index < count; index++) {
    const [start, end] = [bounds[index]!, bounds[index + 1]!]
    if (start <= end && end - start <= limits.stringKeyBytes && end <= text.end - text.begin) continue
    throw text.file.error(`row ${first + index}: keyOffsets ${start} to ${end} are not a key within keyBytes`)
  }
  const base = bounds[0]!
  const bytes = text.file.read(text.begin + base, bounds[count]! - base)
  return Array.from({ length: count }, (_, index) =>
    bytes.subarray(bounds[index]! - base, bounds[index + 1]! - base),
  )
}

function matrixOf({ file, dtype: stored, shape, begin }: StoredTensor): Matrix {
  const dtype = dtypeOfSafetensors(stored) as Matrix['dtype']
  const [rows, dim] = shape as [number, number]
  const rowBytes = dim * dtypes[dtype].bytes
  return {
    file,
    dtype,
    rows,
    dim,
    read: (firstRow, rowCount) => file.read(begin + firstRow * rowBytes, rowCount * rowBytes),
  }
}

function arrayOf(tensor: StoredTensor, all: StoredTensor[], options: ReadOptions): NamedArray {
  const { name, file, dtype, shape } = tensor
  const known = dtypeOfSafetensors(dtype)
  const holds = known && isFloat(known) ? 'floats' : known && dtypes[known].bytes > 1 ? 'other' : 'codes'
  const array = {
    name,
    dtype,
    shape,
    holds,
    matrix: () => matrixOf(tensor),
    keys: () => integerColumn(tensor, options),
  } as const
  if (name !== 'keyBytes') return array
  // An export has string keys as the body of a write has them, in two tensors.
  const offsets = all.find((other) => other.name === 'keyOffsets')
  if (!offsets || !['I64', 'U64'].includes(offsets.dtype) || offsets.shape.length !== 1)
    throw file.error('"keyBytes" needs "keyOffsets", a list of I64 values')
  const count = offsets.shape[0]! - 1
  const read = (first: number, length: number) => readStrings(tensor, offsets, first, length)
  return { ...array, shape: [count], keys: () => textColumn(file, count, read, options) }
}

/** `given` is a safetensors file, or the index of several. */
export async function listSafetensors(
  given: InputFile,
  files: InputFiles,
  options: ReadOptions,
): Promise<NamedArray[]> {
  const head = await headOf(given.chunks(), 4096)
  const sharded = !opensSafetensors(head) && opensJsonObject(head)
  const wanted = options.keyColumn === undefined ? options.tensor : undefined
  const tensors = sharded ? await listShardedTensors(given, files, wanted) : listTensors(given)
  return tensors
    .filter(({ name }) => name !== 'keyOffsets')
    .map((tensor) => arrayOf(tensor, tensors, options))
}
