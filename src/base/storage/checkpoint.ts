// A shard as a safetensors file. It is written while the shard changes: each row is as it was at some
// moment after `group`, and replaying the journal from there makes them all current.
import { type FileHandle, open } from 'node:fs/promises'
import { join } from 'node:path'
import { crc32 } from 'node:zlib'
import type { ShardMemory } from '../addon/shards.js'
import {
  type Batch,
  KEY_BYTES,
  type Keys,
  type TableShape,
  endsOf,
  indexKeys,
  recordBytesOf,
  stringKeys,
  textOf,
} from '../addon/layout.js'
import { bytesOf, dtypes, viewAs } from '../../contract/dtypes.js'
import { type TensorShape, encodeHeader } from '../../contract/safetensors.js'
import { writeWhole } from './files.js'

export interface ShardIdentity {
  shape: TableShape
  rank: number
  worldSize: number
}

/** What the journal records of the file; its header follows from this. */
export interface Checkpoint {
  group: number
  rowCount: number
  textBytes: number
  /** CRC-32 of the vectors, and of all that follows them. */
  vectorsCrc: number
  keysCrc: number
}

const HEADER_BYTES = 4096
/** A write to the shard waits for at most one such piece to be copied. */
const PIECE_BYTES = 1 << 20
const RESTORE_PIECE_BYTES = 2 << 20
/** Syncing as it goes keeps a large flush from holding up the journal's. */
const SYNC_EVERY_BYTES = 32 << 20

export function checkpointName(group: number): string {
  return `checkpoint-${group}.safetensors`
}

/** So that the 64-bit tensor after the vectors is aligned. */
function paddingAfter(shape: TableShape, rowCount: number): number {
  return shape.keyType === 'index' ? 0 : (8 - ((rowCount * recordBytesOf(shape)) % 8)) % 8
}

function keyBytesOf(shape: TableShape, { rowCount, textBytes }: Checkpoint): number {
  const byType = { index: 0, uint64: rowCount * 8, string: (rowCount + 1) * 8 + textBytes }
  return paddingAfter(shape, rowCount) + byType[shape.keyType]
}

function headerOf({ shape, rank, worldSize }: ShardIdentity, { rowCount, textBytes }: Checkpoint): Buffer {
  const tensors: Record<string, TensorShape> = {
    vectors: { dtype: dtypes[shape.dtype].safetensors, shape: [rowCount, shape.dim] },
  }
  const padding = paddingAfter(shape, rowCount)
  if (padding > 0) tensors.padding = { dtype: 'U8', shape: [padding] }
  if (shape.keyType === 'uint64') tensors.keys = { dtype: 'U64', shape: [rowCount] }
  if (shape.keyType === 'string') {
    tensors.keyOffsets = { dtype: 'I64', shape: [rowCount + 1] }
    tensors.keyBytes = { dtype: 'U8', shape: [textBytes] }
  }
  return encodeHeader(
    tensors,
    { keyType: shape.keyType, rank: String(rank), worldSize: String(worldSize) },
    HEADER_BYTES,
  )
}

/** The keys of the pieces so far, as the tensors that follow the vectors. */
class KeyTensors {
  textBytes = 0
  readonly #words: Uint8Array[]
  readonly #texts: Uint8Array[] = []

  constructor(private readonly keyType: TableShape['keyType']) {
    this.#words = keyType === 'string' ? [Buffer.alloc(8)] : []
  }

  add(keys: Keys): void {
    if (this.keyType === 'uint64') this.#words.push(keys.bytes)
    if (this.keyType !== 'string') return
    this.#words.push(bytesOf(endsOf(keys, this.textBytes)))
    this.#texts.push(textOf(keys))
    this.textBytes += textOf(keys).length
  }

  get parts(): Uint8Array[] {
    return [...this.#words, ...this.#texts]
  }
}

export function writeCheckpoint(
  folder: string,
  identity: ShardIdentity,
  memory: ShardMemory,
  group: number,
  signal: AbortSignal,
): Promise<Checkpoint> {
  return writeWhole(join(folder, checkpointName(group)), async (file) => {
    const checkpoint = { group, rowCount: 0, textBytes: 0, vectorsCrc: 0, keysCrc: 0 }
    const keys = new KeyTensors(identity.shape.keyType)
    let unsynced = 0
    async function append(bytes: Uint8Array, sum: 'vectorsCrc' | 'keysCrc'): Promise<void> {
      signal.throwIfAborted()
      if (bytes.length > 0) checkpoint[sum] = crc32(bytes, checkpoint[sum])
      await file.writeFile(bytes)
      if ((unsynced += bytes.length) < SYNC_EVERY_BYTES) return
      unsynced = 0
      await file.datasync()
    }

    await file.writeFile(Buffer.alloc(HEADER_BYTES))
    for (let position: number | undefined = 0; position !== undefined;) {
      const piece = await memory.scan(position, PIECE_BYTES, PIECE_BYTES)
      keys.add(piece.keys)
      checkpoint.rowCount += piece.keys.count
      await append(piece.rows, 'vectorsCrc')
      position = piece.next
    }
    checkpoint.textBytes = keys.textBytes
    for (const part of [Buffer.alloc(paddingAfter(identity.shape, checkpoint.rowCount)), ...keys.parts]) {
      await append(part, 'keysCrc')
    }
    await file.write(headerOf(identity, checkpoint), 0, HEADER_BYTES, 0)
    return checkpoint
  })
}

async function readInto(file: FileHandle, target: Buffer, position: number): Promise<Buffer> {
  for (let done = 0; done < target.length;) {
    const { bytesRead } = await file.read(
      target,
      done,
      Math.min(target.length - done, 2 ** 30),
      position + done,
    )
    if (bytesRead === 0) throw new Error('the file shrank while it was read')
    done += bytesRead
  }
  return target
}

/** Reads the keys in file order, for pieces that come in order. */
function keyReader(file: FileHandle, { shape, rank, worldSize }: ShardIdentity, checkpoint: Checkpoint) {
  const wordsAt =
    HEADER_BYTES + checkpoint.rowCount * recordBytesOf(shape) + paddingAfter(shape, checkpoint.rowCount)
  const read = (bytes: number, position: number) => readInto(file, Buffer.allocUnsafeSlow(bytes), position)
  return async (first: number, count: number): Promise<Keys> => {
    if (shape.keyType === 'index') return indexKeys(first * worldSize + rank, count, worldSize)
    const at = wordsAt + first * KEY_BYTES
    if (shape.keyType === 'uint64') return { count, bytes: await read(count * KEY_BYTES, at) }
    const offsets = viewAs(BigInt64Array, await read((count + 1) * KEY_BYTES, at))
    const textAt = wordsAt + (checkpoint.rowCount + 1) * KEY_BYTES + Number(offsets[0])
    return stringKeys(offsets, await read(Number(offsets[count]! - offsets[0]!), textAt))
  }
}

async function crcOfRange(file: FileHandle, start: number, bytes: number): Promise<number> {
  const buffer = Buffer.allocUnsafeSlow(Math.min(bytes, RESTORE_PIECE_BYTES))
  let crc = 0
  for (let done = 0; done < bytes; done += buffer.length) {
    crc = crc32(await readInto(file, buffer.subarray(0, bytes - done), start + done), crc)
  }
  return crc
}

/** A piece is valid until the next is asked for. The vectors' checksum is known only after the last. */
export async function* readCheckpoint(
  path: string,
  identity: ShardIdentity,
  checkpoint: Checkpoint,
  damaged: (cause: string) => Error,
): AsyncGenerator<Batch> {
  const file = await open(path).catch(({ code }: NodeJS.ErrnoException) => {
    throw damaged(code === 'ENOENT' ? 'it is missing' : `it cannot be opened (${code})`)
  })
  try {
    const { rowCount } = checkpoint
    const rowBytes = recordBytesOf(identity.shape)
    const keysAt = HEADER_BYTES + rowCount * rowBytes
    const keyBytes = keyBytesOf(identity.shape, checkpoint)
    const { size } = await file.stat()
    if (size !== keysAt + keyBytes) throw damaged(`it has ${size} bytes instead of ${keysAt + keyBytes}`)
    const header = await readInto(file, Buffer.alloc(HEADER_BYTES), 0)
    if (!header.equals(headerOf(identity, checkpoint)))
      throw damaged('its header is not the one that was written')
    if ((await crcOfRange(file, keysAt, keyBytes)) !== checkpoint.keysCrc)
      throw damaged('its keys do not match their checksum')

    const pieceRows = Math.max(1, Math.floor(RESTORE_PIECE_BYTES / Math.max(rowBytes, 64)))
    const buffers = [0, 1].map(() => Buffer.allocUnsafeSlow(Math.min(pieceRows, rowCount) * rowBytes))
    const readKeys = keyReader(file, identity, checkpoint)
    async function pieceAt(first: number): Promise<Batch | undefined> {
      const count = Math.min(pieceRows, rowCount - first)
      if (count <= 0) return undefined
      const rows = buffers[(first / pieceRows) % 2]!.subarray(0, count * rowBytes)
      const [keys] = await Promise.all([
        readKeys(first, count),
        readInto(file, rows, HEADER_BYTES + first * rowBytes),
      ])
      return { keys, rows }
    }

    let crc = 0
    for (let first = 0, piece = await pieceAt(0); piece;) {
      const next = pieceAt((first += pieceRows))
      next.catch(() => {})
      crc = crc32(piece.rows, crc)
      yield piece
      piece = await next
    }
    if (crc !== checkpoint.vectorsCrc) throw damaged('its vectors do not match their checksum')
  } finally {
    await file.close()
  }
}
