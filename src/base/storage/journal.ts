// A rank's one journal: segment files of frames, each frame one write and one sync. It knows nothing of rows.
import { constants } from 'node:fs'
import { type FileHandle, open, rm } from 'node:fs/promises'
import { join } from 'node:path'
import { limits } from '../../contract/limits.js'
import { Serial } from '../serial.js'
import { endRank } from '../invariant.js'
import { isOutOfSpace } from './faults.js'
import { changeFolder, inTime, makeFolder, readAt, syncData, writeAt } from './files.js'
import { type Entry, type EntryId, encodeFrame, framesIn } from './frames.js'
import { type Place, type ScanOptions, scanJournal, segmentsIn } from './journal-scan.js'
import { Note } from './note.js'
import { Segment } from './segment.js'

type IsNeeded = (id: Omit<EntryId, 'term'>) => boolean

export class Journal {
  /** Oldest first. Frames go to the last. */
  #segments: Segment[]
  /** The last segment, once it has been written to. */
  #file: FileHandle | undefined
  /** The number of the last frame that was synced. */
  readonly #mark: Note<number>
  readonly #queue = new Serial()

  /** Empty, until `load`. */
  constructor(
    private readonly folder: string,
    firstFrame: number,
  ) {
    this.#segments = [new Segment(folder, firstFrame)]
    this.#mark = new Note(join(folder, 'head'))
  }

  get lastFrame(): number {
    return this.#current.nextFrame - 1
  }

  get weight(): number {
    return this.weightFrom(0)
  }

  get #current(): Segment {
    return this.#segments.at(-1)!
  }

  weightFrom(frame: number): number {
    return this.#segments.reduce((sum, { firstFrame, weight }) => sum + (firstFrame >= frame ? weight : 0), 0)
  }

  async load({ wayOut, onEntry }: Pick<ScanOptions, 'wayOut' | 'onEntry'>): Promise<void> {
    const { folder } = this
    const { firstFrame } = this.#current
    this.#segments = await scanJournal({
      folder,
      firstFrame,
      markedFrame: this.#mark.read() ?? 0,
      wayOut,
      onEntry,
    })
  }

  /** Makes the journal's files if they are not there, cuts off a torn frame, and marks the last whole one. */
  async layOut(): Promise<void> {
    await this.#queue.run(() => this.#fileToWrite())
  }

  /** On disk when it resolves. If it rejects, none of the entries is, or ever will be. */
  commit(entries: Entry[]): Promise<void> {
    return this.#queue.run(async () => {
      if (this.#current.bytes > limits.journalSlackBytes / 2) await this.#roll()
      const file = await this.#fileToWrite()
      const segment = this.#current
      const buffers = encodeFrame(segment.nextFrame, entries)
      await writeAt(file, segment.path, buffers, segment.bytes).catch(async (error: unknown) => {
        if (!isOutOfSpace(error)) endRank(`${segment.path} could not be written`, error)
        await this.#cutTail(file)
        throw error
      })
      await syncData(file, segment.path)
      segment.add(
        entries,
        entries.reduce((sum, { bytes }) => sum + bytes, buffers[0]!.length),
      )
      await this.#mark.write(this.lastFrame)
    })
  }

  /** Later frames go to a new segment. Gives its first frame. */
  seal(): Promise<number> {
    return this.#queue.run(async () => {
      if (this.#current.bytes > 0) await this.#roll()
      await this.#fileToWrite()
      return this.#current.firstFrame
    })
  }

  /** The entries before `frame` that are still needed. They keep their checksums, unchecked. */
  async *entriesBefore(frame: number, isNeeded: IsNeeded): AsyncGenerator<Entry> {
    for await (const [place, file] of this.#walk(frame, isNeeded))
      yield { ...place, buffers: [await readAt(file, Buffer.allocUnsafe(place.bytes), place.at)] }
  }

  /** Where they are now. A pass may delete their files at any time. */
  async placesOf(isNeeded: IsNeeded): Promise<Place[]> {
    const places: Place[] = []
    for await (const [place] of this.#walk(Infinity, isNeeded)) places.push(place)
    return places
  }

  /** Once the manifest says that the journal starts at `frame`. Also finishes what a crash interrupted. */
  async removeBefore(frame: number): Promise<void> {
    for (const { firstFrame, path } of await segmentsIn(this.folder))
      if (firstFrame < frame) await rm(path, { force: true })
    this.#segments = this.#segments.filter(({ firstFrame }) => firstFrame >= frame)
  }

  async close(): Promise<void> {
    await this.#queue.run(async () => {
      await this.#mark.sync()
      await this.#file?.close()
      this.#file = undefined
    })
  }

  async *#walk(beforeFrame: number, isNeeded: IsNeeded): AsyncGenerator<[Place, FileHandle]> {
    for (const { firstFrame, lastSeqs, path, nextFrame } of this.#segments.filter(
      (each) => each.firstFrame < beforeFrame,
    )) {
      if (![...lastSeqs].some(([copy, seq]) => isNeeded({ copy, seq }))) continue
      const file = await open(path)
      try {
        let expected = firstFrame
        for await (const { items } of framesIn(file, firstFrame)) {
          expected++
          for (const item of items.filter(isNeeded)) yield [{ ...item, path }, file]
        }
        if (expected < nextFrame) throw new Error(`${path} is damaged at frame ${expected}`)
      } finally {
        await file.close()
      }
    }
  }

  async #roll(): Promise<void> {
    // Opening it cuts off a torn frame, which only the last segment may have.
    const old = await this.#fileToWrite()
    this.#segments.push(new Segment(this.folder, this.#current.nextFrame))
    this.#file = undefined
    await old.close().catch(() => {})
  }

  async #fileToWrite(): Promise<FileHandle> {
    if (this.#file) return this.#file
    const { path, bytes, firstFrame } = this.#current
    if (firstFrame === 1) await makeFolder(this.folder)
    const file = await changeFolder(this.folder, async () => {
      await this.#mark.write(this.lastFrame)
      return open(path, constants.O_WRONLY | constants.O_CREAT)
    })
    if ((await file!.stat()).size > bytes) await this.#cutTail(file!)
    return (this.#file = file!)
  }

  /** On disk before another frame takes its number. */
  async #cutTail(file: FileHandle): Promise<void> {
    const { path, bytes } = this.#current
    await inTime(path, file.truncate(bytes)).catch((error: unknown) =>
      endRank(`${path} could not be cut back`, error),
    )
    await syncData(file, path)
  }
}
