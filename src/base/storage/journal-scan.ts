// Reads a journal at start, and tells a torn last frame, which nobody was told of, from a damaged one.
import { closeSync, existsSync, openSync, readSync } from 'node:fs'
import { type FileHandle, open, readdir } from 'node:fs/promises'
import { damaged, isOutOfSpace } from './faults.js'
import { changeFolder, readAt, syncData, writeAt } from './files.js'
import { type Frame, type IndexItem, crcOf, framesIn } from './frames.js'
import { Segment } from './segment.js'

/** Where an entry is. */
export interface Place extends IndexItem {
  path: string
  at: number
}

export interface ScanOptions {
  folder: string
  firstFrame: number
  /** Frames up to this one are known to have been synced. */
  markedFrame: number
  wayOut: string
  onEntry: (place: Place) => void
}

/** Of one copy, in order. An entry that was copied forward is there twice. Of two with one number, the later term's stands. */
export function historyOf(places: Place[]): Place[] {
  const sorted = places.sort((a, b) => a.seq - b.seq || a.term - b.term)
  return sorted.filter(({ seq }, at) => seq !== sorted[at + 1]?.seq)
}

/** Blocking, as most entries are too small to be worth a thread. */
export function readEntryBytes({ path, at, bytes, crc }: Place, wayOut: string): Buffer {
  const buffer = Buffer.allocUnsafe(bytes)
  const file = openSync(path, 'r')
  try {
    readSync(file, buffer, 0, bytes, at)
  } finally {
    closeSync(file)
  }
  if (crcOf([buffer]) !== crc)
    throw damaged(path, `the entry at byte ${at} does not match its checksum`, wayOut)
  return buffer
}

/** In order. */
export async function segmentsIn(folder: string): Promise<Segment[]> {
  const names = existsSync(folder) ? await readdir(folder) : []
  return names
    .filter((name) => /^\d{16}\.log$/.test(name))
    .sort()
    .map((name) => new Segment(folder, parseInt(name, 10)))
}

/**
 * For a frame past the mark. If it is whole it will be served, so it is written again and synced: after a failed
 * sync the kernel may hold pages that it will never write.
 */
async function settle(file: FileHandle, path: string, { start, end, items }: Frame): Promise<boolean> {
  const bytes = await readAt(file, Buffer.allocUnsafe(end - start), start)
  const entryAt = (at: number, length: number) => bytes.subarray(at - start, at - start + length)
  if (items.some((item) => crcOf([entryAt(item.at, item.bytes)]) !== item.crc)) return false
  await writeAt(file, path, [bytes], start).catch((error: unknown) => {
    if (!isOutOfSpace(error)) throw error
  })
  await syncData(file, path)
  return true
}

/** Gives the segments, of which the last may go on past its `bytes`. It changes no byte. */
export async function scanJournal(options: ScanOptions): Promise<Segment[]> {
  const { folder, firstFrame, markedFrame, wayOut, onEntry } = options
  const segments = (await segmentsIn(folder)).filter((segment) => segment.firstFrame >= firstFrame)
  let nextFrame = firstFrame
  for (const segment of segments) {
    const { path } = segment
    if (segment.firstFrame !== nextFrame) throw damaged(folder, `frame ${nextFrame} is missing`, wayOut)
    const file = await open(path, 'r+')
    try {
      const { size } = await file.stat()
      const isLast = segment === segments.at(-1)
      for await (const frame of framesIn(file, nextFrame)) {
        // A frame is begun only after the one before it has been synced, so only the very last can be torn.
        const mayBeTorn = isLast && frame.number > markedFrame && frame.end === size
        if (mayBeTorn && !(await settle(file, path, frame))) break
        segment.add(frame.items, frame.end - frame.start)
        for (const item of frame.items) onEntry({ ...item, path })
      }
      nextFrame = segment.nextFrame
      if (segment.bytes < size && (!isLast || nextFrame <= markedFrame))
        throw damaged(path, `frame ${nextFrame}, at byte ${segment.bytes}, is not as it was written`, wayOut)
    } finally {
      await file.close()
    }
  }
  if (segments.length === 0 || nextFrame <= markedFrame)
    throw damaged(folder, `it ends before frame ${Math.max(markedFrame, firstFrame)}`, wayOut)
  await changeFolder(folder)
  return segments
}
