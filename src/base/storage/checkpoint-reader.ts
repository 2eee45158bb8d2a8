// Reads a checkpoint a few megabytes at a time, and holds it against what the manifest says of it.
import { type FileHandle, open } from 'node:fs/promises'
import { viewAs } from '../../contract/dtypes.js'
import {
  type Batch,
  KEY_BYTES,
  type Keys,
  type TableShape,
  columnBytesOf,
  columnsOf,
  indexKeys,
  recordBytesOf,
  stringKeys,
} from '../addon/layout.js'
import type { Checkpoint, Section } from './checkpoint.js'
import { codeOf, newerColumn } from './faults.js'
import { readAt } from './files.js'
import { crcOf } from './frames.js'

/** A whole number of idempotency records. */
const PIECE_BYTES = 2 << 20

export const OTHER_SECTIONS = ['header', 'padding', 'idempotencyKeys', 'keys', 'keyOffsets', 'keyBytes']

export interface CheckpointTarget {
  shape: TableShape
  shard: number
  damaged: (cause: string) => Error
  onKeyRecords: (records: Buffer) => void
  /** The batch is valid until this has settled. */
  onRows: (batch: Batch) => Promise<void>
}

/** Each piece is valid until the next is asked for. */
export async function* piecesOf(
  file: FileHandle,
  { start, bytes }: Omit<Section, 'crc'>,
): AsyncGenerator<Buffer> {
  const buffer = Buffer.allocUnsafeSlow(Math.min(bytes, PIECE_BYTES))
  for (let done = 0; done < bytes; done += buffer.length)
    yield await readAt(file, buffer.subarray(0, bytes - done), start + done)
}

/** Up to `most` keys from `first` on; fewer where their text is long. */
async function keysAt(
  file: FileHandle,
  { sections }: Checkpoint,
  { shape, shard }: CheckpointTarget,
  first: number,
  most: number,
): Promise<Keys> {
  const read = (name: string, at: number, bytes: number) =>
    readAt(file, Buffer.allocUnsafeSlow(bytes), sections[name]!.start + at)
  if (shape.keyType === 'index') return indexKeys(first * shape.shardCount + shard, most, shape.shardCount)
  if (shape.keyType === 'uint64')
    return { count: most, bytes: await read('keys', first * KEY_BYTES, most * KEY_BYTES) }
  const offsets = viewAs(BigInt64Array, await read('keyOffsets', first * KEY_BYTES, (most + 1) * KEY_BYTES))
  const textBytesOf = (count: number) => Number(offsets[count]! - offsets[0]!)
  let count = most
  while (textBytesOf(count) > PIECE_BYTES) count = Math.ceil(count / 2)
  return stringKeys(
    offsets.subarray(0, count + 1),
    await read('keyBytes', Number(offsets[0]), textBytesOf(count)),
  )
}

/** The columns' checksums are known only after the last row has been handed over. */
async function readRows(file: FileHandle, checkpoint: Checkpoint, target: CheckpointTarget): Promise<void> {
  const { rowCount, sections } = checkpoint
  const recordBytes = recordBytesOf(target.shape)
  const columns = columnsOf(target.shape).map((column) => ({
    name: column.name,
    rowBytes: columnBytesOf(column),
    crc: 0,
  }))
  const pieceRows = Math.max(1, Math.floor(PIECE_BYTES / Math.max(recordBytes, 64)))
  const buffers = [0, 1].map(() => Buffer.allocUnsafeSlow(Math.min(pieceRows, rowCount) * recordBytes))

  async function pieceAt(first: number): Promise<Batch | undefined> {
    if (first >= rowCount) return undefined
    const keys = await keysAt(file, checkpoint, target, first, Math.min(pieceRows, rowCount - first))
    const rows = buffers.reverse()[0]!.subarray(0, keys.count * recordBytes)
    let at = 0
    for (const column of columns) {
      const piece = rows.subarray(at, (at += keys.count * column.rowBytes))
      column.crc = crcOf(
        [await readAt(file, piece, sections[column.name]!.start + first * column.rowBytes)],
        column.crc,
      )
    }
    return { keys, rows }
  }

  for (let first = 0, piece = await pieceAt(0); piece;)
    [piece] = await Promise.all([pieceAt((first += piece.keys.count)), target.onRows(piece)])
  const spoilt = columns.find(({ name, crc }) => crc !== sections[name]!.crc)
  if (spoilt) throw target.damaged(`its ${spoilt.name} do not match their checksum`)
}

export async function readCheckpoint(
  path: string,
  checkpoint: Checkpoint,
  target: CheckpointTarget,
): Promise<void> {
  const file = await open(path).catch((error: unknown) => {
    throw codeOf(error) === 'ENOENT' ? target.damaged('it is missing') : error
  })
  try {
    const { size } = await file.stat()
    if (size !== checkpoint.fileBytes)
      throw target.damaged(`it has ${size} bytes instead of ${checkpoint.fileBytes}`)
    const columns = columnsOf(target.shape).map(({ name }) => name)
    const unknown = Object.keys(checkpoint.sections).find(
      (name) => !columns.includes(name) && !OTHER_SECTIONS.includes(name),
    )
    if (unknown) throw newerColumn(path, unknown)
    // Keys are checked before any is used.
    for (const [name, section] of Object.entries(checkpoint.sections)) {
      if (columns.includes(name)) continue
      let crc = 0
      for await (const piece of piecesOf(file, section)) {
        crc = crcOf([piece], crc)
        if (name === 'idempotencyKeys') target.onKeyRecords(piece)
      }
      if (crc !== section.crc) throw target.damaged(`its ${name} section does not match its checksum`)
    }
    await readRows(file, checkpoint, target)
  } finally {
    await file.close()
  }
}
