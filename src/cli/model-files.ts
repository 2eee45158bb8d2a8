// A safetensors file, or the shards of a model, as the one file that a version of weights is.
import { type FileHandle, open, readdir, readFile, stat } from 'node:fs/promises'
import { basename, dirname, join } from 'node:path'
import { readAt } from '../base/storage/files.js'
import { HcomdError, invalid, quote } from '../contract/errors.js'
import {
  type Header,
  isRecord,
  LENGTH_PREFIX_BYTES,
  type Metadata,
  parseHeader,
  readHeaderLength,
  type TensorEntry,
} from '../contract/safetensors.js'

const SUFFIX = '.safetensors'
const INDEX_SUFFIX = '.safetensors.index.json'
const SHARD_NAME = /^(.*)-(\d+)-of-(\d+)\.safetensors$/
const PIECE_BYTES = 1 << 20

interface Shard extends Header {
  path: string
  file: FileHandle
  dataStart: number
  bytes: number
  modifiedMs: number
}

interface Stretch {
  shard: Shard
  start: number
  end: number
}

export interface Model {
  bytes: number
  tensors: number
  files: number
  read(): AsyncGenerator<Buffer>
  close(): Promise<void>
}

async function reading<T>(path: string, work: () => Promise<T>): Promise<T> {
  return work().catch((error: Error) => {
    throw invalid(
      `${quote(path)}: ${error instanceof HcomdError ? error.message : `cannot read it (${error.message})`}`,
    )
  })
}

/** By tensor, the name of its shard. */
function readIndex(path: string): Promise<Map<string, string>> {
  return reading(path, async () => {
    const { weight_map: shardOf } = JSON.parse(new TextDecoder().decode(await readFile(path))) as {
      weight_map?: unknown
    }
    const entries = isRecord(shardOf) ? Object.entries(shardOf) : []
    if (entries.length === 0) throw invalid('it has no weight_map that names tensors and their files')
    const stray = entries.find(([, name]) => typeof name !== 'string' || basename(name) !== name)
    if (stray)
      throw invalid(`it puts ${quote(stray[0])} in ${quote(stray[1])}, which is not a file beside it`)
    return new Map(entries as [string, string][])
  })
}

/** Without an index, several files are one model only if their names say so and none is missing. */
function requireOneSet(folder: string, names: string[]): void {
  const parts = names.map((name) => SHARD_NAME.exec(name))
  if (names.length === 1 && !parts[0]) return
  const [, stem, , count] = parts[0] ?? []
  if (!parts.every((part) => part && part[1] === stem && part[3] === count))
    throw invalid(
      `${quote(folder)} has several files that may be models, ${quote(names)}; name one, or its index`,
    )
  if (new Set(parts.map((part) => Number(part![2]))).size !== Number(count))
    throw invalid(
      `${quote(folder)} has ${names.length} of the model's ${Number(count)} shards; is its download complete?`,
    )
}

async function findShards(given: string): Promise<{ paths: string[]; index?: Map<string, string> }> {
  let indexPath = given
  if ((await reading(given, () => stat(given))).isDirectory()) {
    const names = (await reading(given, () => readdir(given))).filter((name) => !name.startsWith('.')).sort()
    const indexes = names.filter((name) => /\.safetensors\.index\.(.+\.)?json$/.test(name))
    const files = names.filter((name) => name.endsWith(SUFFIX))
    if (indexes.length > 1)
      throw invalid(`${quote(given)} has several indexes, ${quote(indexes)}; name the one to publish`)
    if (indexes.length === 0) {
      if (files.length === 0) throw invalid(`${quote(given)} has no ${SUFFIX} file, and no ${INDEX_SUFFIX}`)
      requireOneSet(given, files)
      return { paths: files.map((name) => join(given, name)) }
    }
    indexPath = join(given, indexes[0]!)
  } else if (!given.endsWith('.json')) return { paths: [given] }
  const index = await readIndex(indexPath)
  return { paths: [...new Set(index.values())].sort().map((name) => join(dirname(indexPath), name)), index }
}

function openShard(path: string): Promise<Shard> {
  return reading(path, async () => {
    if (!(await stat(path)).isFile()) throw invalid('it is not a regular file')
    const file = await open(path)
    try {
      const { size: bytes, mtimeMs: modifiedMs } = await file.stat()
      const headerBytes = readHeaderLength(await readAt(file, Buffer.alloc(LENGTH_PREFIX_BYTES), 0), bytes)
      const dataStart = LENGTH_PREFIX_BYTES + headerBytes
      const header = parseHeader(
        await readAt(file, Buffer.alloc(headerBytes), LENGTH_PREFIX_BYTES),
        bytes - dataStart,
      )
      return { ...header, path, file, dataStart, bytes, modifiedMs }
    } catch (error) {
      await file.close()
      throw error
    }
  })
}

/** The entries on which the shards that have them agree. */
function commonMetadata(shards: Shard[], notify: (notice: string) => void): Metadata {
  const all = shards.flatMap(({ metadata }) => Object.entries(metadata))
  const common = new Map(all)
  for (const [name, text] of all) {
    if (common.get(name) !== text && common.delete(name))
      notify(`the shards differ in the metadata ${quote(name)}, which is left out`)
  }
  return Object.fromEntries(common)
}

function elementBytesOf({ shape, begin, end }: TensorEntry): number {
  return end > begin ? (end - begin) / shape.reduce((count, size) => count * size, 1) : 0
}

/** Wider elements come first, as the format's library puts them, so that every tensor is aligned where it is mapped. */
function merge(shards: Shard[], metadata: Metadata): { head: Buffer; stretches: Stretch[] } {
  const tensors = shards.flatMap((shard) =>
    [...shard.tensors]
      .sort(([, a], [, b]) => a.begin - b.begin)
      .map(([name, entry]) => ({ name, entry, shard })),
  )
  const shardOf = new Map<string, Shard>()
  const members: [string, unknown][] = [['__metadata__', metadata]]
  const stretches: Stretch[] = []
  let dataBytes = 0
  for (const { name, entry, shard } of tensors.sort(
    (a, b) => elementBytesOf(b.entry) - elementBytesOf(a.entry),
  )) {
    const other = shardOf.get(name)
    if (other)
      throw invalid(`the tensor ${quote(name)} is in both ${quote(other.path)} and ${quote(shard.path)}`)
    shardOf.set(name, shard)
    const { dtype, shape, begin, end } = entry
    members.push([name, { dtype, shape, data_offsets: [dataBytes, (dataBytes += end - begin)] }])
    const last = stretches.at(-1)
    if (last?.shard === shard && last.end === shard.dataStart + begin) last.end += end - begin
    else stretches.push({ shard, start: shard.dataStart + begin, end: shard.dataStart + end })
  }
  const json = JSON.stringify(Object.fromEntries(members))
  const head = Buffer.alloc(Math.ceil((LENGTH_PREFIX_BYTES + Buffer.byteLength(json)) / 8) * 8, ' ')
  head.writeBigUInt64LE(BigInt(head.length - LENGTH_PREFIX_BYTES))
  head.write(json, LENGTH_PREFIX_BYTES)
  return { head, stretches }
}

async function* piecesOf(head: Buffer, stretches: Stretch[]): AsyncGenerator<Buffer> {
  if (head.length > 0) yield head
  for (const { shard, start, end } of stretches) {
    for (let at = start; at < end; at += PIECE_BYTES) {
      yield await reading(shard.path, async () => {
        const piece = await readAt(shard.file, Buffer.allocUnsafe(Math.min(PIECE_BYTES, end - at)), at)
        // A trainer may be saving its next checkpoint over this one.
        const { size, mtimeMs } = await shard.file.stat()
        if (size !== shard.bytes || mtimeMs !== shard.modifiedMs)
          throw invalid('it changed while it was being read')
        return piece
      })
    }
  }
}

/** Checks every header first. A single file is given byte for byte. */
export async function openModel(path: string, notify: (notice: string) => void): Promise<Model> {
  const { paths, index = new Map<string, string>() } = await findShards(path)
  const shards: Shard[] = []
  const close = async (): Promise<void> => void (await Promise.all(shards.map(({ file }) => file.close())))
  try {
    for (const shardPath of paths) shards.push(await openShard(shardPath))
    const named = new Map(shards.map((shard) => [basename(shard.path), shard]))
    for (const [tensor, name] of index) {
      if (!named.get(name)!.tensors.has(tensor))
        throw invalid(`the index puts the tensor ${quote(tensor)} in ${quote(name)}, which does not have it`)
    }
    const { head, stretches } =
      shards.length === 1
        ? { head: Buffer.alloc(0), stretches: [{ shard: shards[0]!, start: 0, end: shards[0]!.bytes }] }
        : merge(shards, commonMetadata(shards, notify))
    return {
      bytes: stretches.reduce((bytes, { start, end }) => bytes + end - start, head.length),
      tensors: shards.reduce((count, { tensors }) => count + tensors.size, 0),
      files: shards.length,
      read: () => piecesOf(head, stretches),
      close,
    }
  } catch (error) {
    await close()
    throw error
  }
}
