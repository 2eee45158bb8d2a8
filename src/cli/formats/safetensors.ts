// Picks a matrix from one safetensors file, or from the shards that an index JSON lists.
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
import type { InputFile, InputFiles } from './input-file.js'
import { opensJsonObject, readJson } from './json-file.js'
import { type KeyColumn, decodeKey, spans } from './keys.js'
import type { Matrix } from './matrix.js'
import { integerKeys } from './npy.js'

const LISTED_TENSORS = 40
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

function isFloatMatrix({ dtype, shape }: StoredTensor): boolean {
  const known = dtypeOfSafetensors(dtype)
  return shape.length === 2 && known !== undefined && isFloat(known)
}

/** Embeddings come first, as a whole model has hundreds of tensors. */
function describe(tensors: StoredTensor[]): string {
  const isEmbedding = ({ name }: StoredTensor) => Number(/emb|wte/i.test(name))
  const listed = tensors
    .toSorted((a, b) => isEmbedding(b) - isEmbedding(a))
    .slice(0, LISTED_TENSORS)
    .map(({ name, dtype, shape }) => `\n  ${quote(name)} ${quote(dtype).slice(1, -1)} [${shape.join(', ')}]`)
  const more = tensors.length - listed.length
  return `${listed.join('') || ' none'}${more > 0 ? `\n  and ${more} more` : ''}`
}

function chooseTensor(file: InputFile, tensors: StoredTensor[], wanted?: string): StoredTensor {
  const matrices = tensors.filter(isFloatMatrix)
  if (matrices.length === 0) {
    throw file.error(`it holds no matrix of F16, BF16, F32 or F64. Its tensors:${describe(tensors)}`)
  }
  if (wanted === undefined && matrices.length === 1) return matrices[0]!
  const chosen = matrices.find(({ name }) => name === wanted)
  if (chosen) return chosen
  const cause =
    wanted === undefined
      ? `it holds ${matrices.length} float matrices`
      : `it has no float matrix named ${quote(wanted)}`
  throw file.error(`${cause}; choose one with --tensor:${describe(matrices)}`)
}

function integerColumn({ file, dtype, shape, begin }: StoredTensor, rows: number): KeyColumn {
  const known = dtypeOfSafetensors(dtype)
  if (!known || isFloat(known) || shape.join() !== String(rows)) {
    throw file.error(`"keys" is ${quote(dtype)} ${quote(shape)}, but "vectors" needs ${rows} integers`)
  }
  const { bytes } = dtypes[known]
  return {
    keyType: 'uint64',
    count: rows,
    *chunks(size) {
      for (const [first, count] of spans(rows, size)) {
        yield integerKeys(file.read(begin + first * bytes, count * bytes), bytes, known.startsWith('int'))
      }
    },
  }
}

function readStrings(text: StoredTensor, offsets: StoredTensor, first: number, count: number): string[] {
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
    decodeKey(
      text.file,
      `row ${first + index}`,
      bytes.subarray(bounds[index]! - base, bounds[index + 1]! - base),
    ),
  )
}

function stringColumn(text: StoredTensor, offsets: StoredTensor | undefined, rows: number): KeyColumn {
  if (!offsets || !['I64', 'U64'].includes(offsets.dtype) || offsets.shape.join() !== String(rows + 1)) {
    throw text.file.error(`"keyBytes" needs "keyOffsets", a tensor of ${rows + 1} I64 values`)
  }
  return {
    keyType: 'string',
    count: rows,
    *chunks(size) {
      for (const [first, count] of spans(rows, size)) yield readStrings(text, offsets, first, count)
    },
  }
}

/** An export names its tensors as the body of a write does. */
function ownKeys(tensors: StoredTensor[], rows: number): Matrix['ownKeys'] {
  const [keys, text, offsets] = ['keys', 'keyBytes', 'keyOffsets'].map((wanted) =>
    tensors.find(({ name }) => name === wanted),
  )
  if (keys) return () => integerColumn(keys, rows)
  return text && (() => stringColumn(text, offsets, rows))
}

export async function readSafetensorsMatrix(
  given: InputFile,
  files: InputFiles,
  wanted?: string,
): Promise<Matrix> {
  const head = await given.head(4096)
  const sharded = !opensSafetensors(head) && opensJsonObject(head)
  const tensors = sharded ? await listShardedTensors(given, files, wanted) : listTensors(given)
  const { name, file, dtype: stored, shape, begin } = chooseTensor(given, tensors, wanted)
  const dtype = dtypeOfSafetensors(stored) as Matrix['dtype']
  const [rows, dim] = shape as [number, number]
  const rowBytes = dim * dtypes[dtype].bytes
  return {
    file,
    dtype,
    rows,
    dim,
    read: (firstRow, rowCount) => file.read(begin + firstRow * rowBytes, rowCount * rowBytes),
    ownKeys: name === 'vectors' ? ownKeys(tensors, rows) : undefined,
  }
}
