// A shard as a safetensors file. It is written while the shard changes: each row is as it was at some
// moment after the entry `seq`, and replaying the journal from there makes them all current.
import type { FileHandle } from 'node:fs/promises'
import { join } from 'node:path'
import { bytesOf, dtypes } from '../../contract/dtypes.js'
import { type TensorShape, encodeHeader } from '../../contract/safetensors.js'
import { KEY_BYTES, type TableShape, columnBytesOf, columnsOf, endsOf, textOf } from '../addon/layout.js'
import type { ShardMemory } from '../addon/shards.js'
import { KEY_RECORD_BYTES } from '../idempotency/records.js'
import { syncData, writeAt, writeWhole } from './files.js'
import { crcOf } from './frames.js'

/** The header, or a tensor. */
export interface Section {
  start: number
  bytes: number
  crc: number
}

/** What the manifest records of the file. */
export interface Checkpoint {
  file: string
  fileBytes: number
  term: number
  seq: number
  rowCount: number
  /** Zero where it is not known. */
  indexSlots: number
  sections: Record<string, Section>
}

export interface CheckpointSource extends Pick<Checkpoint, 'term' | 'seq'> {
  folder: string
  shape: TableShape
  shard: number
  memory: ShardMemory
  keyRecords: Iterable<Uint8Array>
  signal: AbortSignal
  onWritten: (bytes: number) => void
}

export const HEADER_BYTES = 4096
/** A write to the shard waits for at most one such piece to be copied. */
const PIECE_BYTES = 1 << 20
/** Syncing as it goes keeps a large flush from holding up the journal's. */
const SYNC_EVERY_BYTES = 32 << 20

/** A tensor that is being filled. `rowShape` is its shape past the first axis. */
interface Filling extends Section {
  dtype: keyof typeof dtypes
  rowShape: number[]
}

/** Lays tensors out before their lengths are known, so that each can be written as its pieces come. */
class TensorWriter {
  readonly tensors = new Map<string, Filling>()
  #end = HEADER_BYTES
  #unsynced = 0

  constructor(
    private readonly file: FileHandle,
    private readonly path: string,
    private readonly source: CheckpointSource,
  ) {}

  /** Only the last tensor so far may grow past `mostBytes`. */
  place(name: string, dtype: Filling['dtype'], rowShape: number[], mostBytes = 0): void {
    const start = Math.ceil(this.#end / 8) * 8
    this.tensors.set(name, { start, bytes: 0, crc: 0, dtype, rowShape })
    this.#end = start + mostBytes
  }

  async append(name: string, bytes: Uint8Array): Promise<void> {
    this.source.signal.throwIfAborted()
    const tensor = this.tensors.get(name)!
    tensor.crc = crcOf([bytes], tensor.crc)
    await writeAt(this.file, this.path, [bytes], tensor.start + tensor.bytes)
    tensor.bytes += bytes.length
    this.#end = Math.max(this.#end, tensor.start + tensor.bytes)
    this.source.onWritten(bytes.length)
    if ((this.#unsynced += bytes.length) < SYNC_EVERY_BYTES) return
    this.#unsynced = 0
    await syncData(this.file, this.path, true)
  }

  async finish(metadata: Record<string, string>): Promise<Pick<Checkpoint, 'fileBytes' | 'sections'>> {
    const shapes: Record<string, TensorShape> = {}
    const sections: Checkpoint['sections'] = {}
    let fileBytes = HEADER_BYTES
    for (const [name, { dtype, rowShape, ...section }] of this.tensors) {
      // The format allows no holes.
      if (section.start > fileBytes)
        shapes[`padding.${name}`] = { dtype: 'U8', shape: [section.start - fileBytes] }
      const rowBytes = rowShape.reduce((bytes, size) => bytes * size, dtypes[dtype].bytes)
      shapes[name] = { dtype: dtypes[dtype].safetensors, shape: [section.bytes / rowBytes, ...rowShape] }
      sections[name] = section
      fileBytes = section.start + section.bytes
    }
    const header = encodeHeader(shapes, metadata, HEADER_BYTES)
    await writeAt(this.file, this.path, [header], 0)
    await this.file.truncate(fileBytes)
    return {
      fileBytes,
      sections: { header: { start: 0, bytes: HEADER_BYTES, crc: crcOf([header]) }, ...sections },
    }
  }
}

async function writeRows(writer: TensorWriter, { shape, memory }: CheckpointSource): Promise<number> {
  const columns = columnsOf(shape)
  const mostRows = await memory.markRows()
  for (const column of columns)
    writer.place(column.name, column.dtype, [column.width], mostRows * columnBytesOf(column))
  if (shape.keyType === 'uint64') writer.place('keys', 'uint64', [])
  if (shape.keyType === 'string') {
    writer.place('keyOffsets', 'int64', [], (mostRows + 1) * KEY_BYTES)
    writer.place('keyBytes', 'uint8', [])
    await writer.append('keyOffsets', Buffer.alloc(KEY_BYTES))
  }

  let rowCount = 0
  for (let position: number | undefined = 0; position !== undefined;) {
    const { keys, rows, next } = await memory.scanMarked(position, PIECE_BYTES, shape)
    let at = 0
    for (const column of columns)
      await writer.append(column.name, rows.subarray(at, (at += keys.count * columnBytesOf(column))))
    if (shape.keyType === 'uint64') await writer.append('keys', keys.bytes)
    if (shape.keyType === 'string') {
      await writer.append('keyOffsets', bytesOf(endsOf(keys, writer.tensors.get('keyBytes')!.bytes)))
      await writer.append('keyBytes', textOf(keys))
    }
    rowCount += keys.count
    position = next
  }
  return rowCount
}

/** `name` must be new, as the manifest may still name the old file. */
export function writeCheckpoint(source: CheckpointSource, name: string): Promise<Checkpoint> {
  const { folder, shape, shard, term, seq, memory } = source
  const path = join(folder, name)
  return writeWhole(path, async (file) => {
    const writer = new TensorWriter(file, path, source)
    writer.place('idempotencyKeys', 'uint8', [KEY_RECORD_BYTES])
    for (const records of source.keyRecords) await writer.append('idempotencyKeys', records)
    const rowCount = await writeRows(writer, source)
    const metadata = { keyType: shape.keyType, shard: String(shard), shardCount: String(shape.shardCount) }
    return {
      file: name,
      term,
      seq,
      rowCount,
      indexSlots: memory.layout.indexSlots,
      ...(await writer.finish(metadata)),
    }
  })
}
