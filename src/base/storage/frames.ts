// The journal's unit: the entries of one sync, behind a header and an index. See docs/storage.md.
import type { FileHandle } from 'node:fs/promises'
import { crc32 } from 'node:zlib'
import { readAt } from './files.js'

/** Whose entry it is, and its place in that shard's history. */
export interface EntryId {
  copy: number
  term: number
  seq: number
}

export interface IndexItem extends EntryId {
  bytes: number
  crc: number
}

export interface Entry extends IndexItem {
  buffers: Uint8Array[]
  /** The compactor has let it in already. */
  admitted?: boolean
}

export interface Frame {
  number: number
  start: number
  end: number
  /** Each with where its bytes are. */
  items: (IndexItem & { at: number })[]
}

const HEADER_BYTES = 16
const ITEM_BYTES = 24
const WINDOW_BYTES = 64 << 10

/** zlib takes an empty buffer as a request for a new checksum. */
export function crcOf(buffers: Uint8Array[], crc = 0): number {
  return buffers.reduce((sum, buffer) => (buffer.length > 0 ? crc32(buffer, sum) : sum), crc)
}

export function entryOf(id: EntryId, buffers: Uint8Array[]): Entry {
  return { ...id, buffers, bytes: buffers.reduce((sum, { length }) => sum + length, 0), crc: crcOf(buffers) }
}

export function encodeFrame(number: number, entries: Entry[]): Uint8Array[] {
  const head = Buffer.alloc(HEADER_BYTES + entries.length * ITEM_BYTES)
  head.writeUInt32LE(entries.length, 4)
  head.writeBigUInt64LE(BigInt(number), 8)
  entries.forEach(({ copy, term, seq, bytes, crc }, i) => {
    const at = HEADER_BYTES + i * ITEM_BYTES
    head.writeUInt32LE(copy, at)
    head.writeUInt32LE(term, at + 4)
    head.writeBigUInt64LE(BigInt(seq), at + 8)
    head.writeUInt32LE(bytes, at + 16)
    head.writeUInt32LE(crc, at + 20)
  })
  head.writeUInt32LE(crc32(head.subarray(4)))
  return [head, ...entries.flatMap(({ buffers }) => buffers)]
}

/** Reads headers and indexes, and ends before the first frame that is not there whole. Entries are not checked. */
export async function* framesIn(file: FileHandle, firstNumber: number): AsyncGenerator<Frame> {
  const { size } = await file.stat()
  let window: Buffer = Buffer.alloc(0)
  let windowAt = 0
  async function read(at: number, bytes: number): Promise<Buffer | undefined> {
    if (at + bytes > size) return undefined
    if (at + bytes > windowAt + window.length)
      window = await readAt(file, Buffer.allocUnsafe(Math.max(bytes, WINDOW_BYTES)), (windowAt = at))
    return window.subarray(at - windowAt, at - windowAt + bytes)
  }

  for (let number = firstNumber, start = 0; ; number++) {
    const header = await read(start, HEADER_BYTES)
    if (header?.readBigUInt64LE(8) !== BigInt(number)) return
    const head = await read(start, HEADER_BYTES + header.readUInt32LE(4) * ITEM_BYTES)
    if (!head || head.readUInt32LE() !== crc32(head.subarray(4))) return
    const items: Frame['items'] = []
    let end = start + head.length
    for (let at = HEADER_BYTES; at < head.length; at += ITEM_BYTES) {
      const [copy, term, seq] = [
        head.readUInt32LE(at),
        head.readUInt32LE(at + 4),
        head.readBigUInt64LE(at + 8),
      ]
      const [bytes, crc] = [head.readUInt32LE(at + 16), head.readUInt32LE(at + 20)]
      items.push({ copy, term, seq: Number(seq), bytes, crc, at: end })
      end += bytes
    }
    if (end > size) return
    yield { number, start, end, items }
    start = end
  }
}
