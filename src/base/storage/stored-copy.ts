// What a folder holds of one shard: a checkpoint, and the journal's entries after it.
import { closeSync, openSync, readSync } from 'node:fs'
import { readdir, rm } from 'node:fs/promises'
import { join } from 'node:path'
import { setImmediate as nextTurn } from 'node:timers/promises'
import { KEY_BYTES, TIME_COLUMN, type TableShape, columnsOf, recordBytesOf } from '../addon/layout.js'
import { type Change, type ShardMemory, applyChanges, prepareWrites } from '../addon/shards.js'
import type { KeysInMemory } from '../idempotency/memory.js'
import { KEY_RECORD_BYTES } from '../idempotency/records.js'
import { Serial } from '../serial.js'
import { readCheckpoint } from './checkpoint-reader.js'
import { HEADER_BYTES, writeCheckpoint } from './checkpoint.js'
import { damaged, newerColumn } from './faults.js'
import { type Entry, crcOf, entryOf } from './frames.js'
import type { Place } from './journal-scan.js'
import { type CopyRecord, type Manifest, randomId } from './manifest.js'
import { weightOf } from './segment.js'
import { type ShardEntry, decodeEntry, encodeEntry } from './shard-entry.js'

/** A copy while it is in memory. */
export interface Loaded {
  memory: ShardMemory
  keys: KeysInMemory
}

/** Until shards have replicas, no primary ever gives way to another. */
export const FIRST_TERM = 1
const TURN_EVERY_MS = 20

export class StoredCopy {
  /** Undefined before it is restored, after it is closed, and for one that is lost. */
  loaded: Loaded | undefined
  /** The weight of its entries after the checkpoint. */
  loggedBytes = 0
  /** What a checkpoint would take now. */
  wantedBytes = 0
  /** Its entries, from the start until it is restored. */
  places: Place[] = []
  readonly folder: string
  #term = FIRST_TERM
  #seq: number
  /** As of the last entry that is in memory. */
  #applied = { seq: 0, loggedBytes: 0 }
  /** For what changes its files. */
  readonly #queue = new Serial()
  readonly #closing = new AbortController()
  /** Whether any of its rows are stored without their time. */
  #hasUntimedRows = false

  constructor(
    tablesFolder: string,
    public record: CopyRecord,
  ) {
    this.folder = join(tablesFolder, record.table)
    this.#seq = this.#applied.seq = record.checkpoint?.seq ?? 0
    this.#term = record.checkpoint?.term ?? FIRST_TERM
  }

  get checkpointBytes(): number {
    return this.record.checkpoint?.fileBytes ?? 0
  }

  /** Those rows count as written anew at each start, so a checkpoint is due. */
  get lacksTimes(): boolean {
    return this.#hasUntimedRows && this.loaded?.memory.shape.timed === true
  }

  needs(seq: number): boolean {
    return seq > (this.record.checkpoint?.seq ?? 0)
  }

  /** At start. */
  found(place: Place): void {
    if (!this.needs(place.seq)) return
    this.places.push(place)
    this.loggedBytes += weightOf(place)
  }

  /** Changes no file. `onProgress` gets what is being read and the share of it that is done. */
  async restore(
    loaded: Loaded,
    wayOut: string,
    onProgress: (source: string, share: number) => void,
  ): Promise<void> {
    const { memory, keys } = loaded
    const { shape } = memory
    const { checkpoint, shard } = this.record
    const places = this.#history(wayOut)
    const read = (place: Place) => readEntry(place, shape, wayOut)
    const apply = async (change: Change) => {
      if (shape.keyType !== 'index' && change.kind === 'set')
        await prepareWrites([{ memory, items: [{ ...change, kind: 'load' }] }])
      await applyChanges([{ memory, items: [change] }])
    }
    // The catalog that this rank stored may be older than its rows.
    const noteTimes = async (timed: boolean) =>
      timed ? memory.keepTimes() : void (this.#hasUntimedRows = true)
    const last = places.length > 0 ? read(places.at(-1)!) : checkpoint
    await memory.reserve(Math.max(checkpoint?.rowCount ?? 0, last?.rowCount ?? 0), last?.indexSlots ?? 0)
    if (checkpoint) {
      const path = join(this.folder, checkpoint.file)
      const timed = TIME_COLUMN in checkpoint.sections
      let rows = 0
      await noteTimes(timed)
      await readCheckpoint(path, checkpoint, {
        shape: { ...shape, timed },
        shard,
        damaged: (cause) => damaged(path, cause, wayOut),
        onKeyRecords: (records) => keys.load(records),
        async onRows(batch) {
          await apply({ kind: 'set', ...batch })
          onProgress('checkpoint', (rows += batch.keys.count) / checkpoint.rowCount)
        },
      })
    } else await memory.fillInitialRows()
    let turnedAt = performance.now()
    for (const [done, place] of places.entries()) {
      const { columns, changes, keyRecords } = read(place)
      await noteTimes(columns.includes(TIME_COLUMN))
      for (const change of changes) await apply(change)
      keys.load(keyRecords)
      ;[this.#term, this.#seq] = [place.term, place.seq]
      // Small changes are applied inline, and heartbeats must go on.
      if (performance.now() - turnedAt < TURN_EVERY_MS) continue
      onProgress('journal', done / places.length)
      await nextTurn()
      turnedAt = performance.now()
    }
    this.places = []
    this.loaded = loaded
    this.applied()
  }

  /** The entry that follows those which are `logged`. */
  nextEntry(changes: Change[], keyRecords: Uint8Array): Entry {
    const { memory } = this.loaded!
    const { rowCount, indexSlots } = memory.layout
    const columns = columnsOf(memory.shape).map(({ name }) => name)
    this.#hasUntimedRows ||= !memory.shape.timed
    const id = { copy: this.record.number, term: this.#term, seq: this.#seq + 1 }
    return entryOf(id, encodeEntry({ columns, rowCount, indexSlots, keyRecords, changes }))
  }

  logged(entry: Entry): void {
    this.#seq = entry.seq
    this.loggedBytes += weightOf(entry)
  }

  /** All that is logged is in memory. */
  applied(): void {
    this.#applied = { seq: this.#seq, loggedBytes: this.loggedBytes }
    this.measure()
  }

  measure(): void {
    if (!this.loaded) return
    const { memory, keys } = this.loaded
    const { shape } = memory
    const { rowCount, textBytes } = memory.layout
    const rowBytes = recordBytesOf(shape) + (shape.keyType === 'index' ? 0 : KEY_BYTES)
    this.wantedBytes = HEADER_BYTES + rowCount * rowBytes + textBytes + keys.count * KEY_RECORD_BYTES
  }

  /** Does nothing for a copy that is not in memory, or is closed meanwhile. */
  checkpoint(manifest: Manifest, onWritten: (bytes: number) => void): Promise<void> {
    const { signal } = this.#closing
    return this.#queue
      .run(() => this.loaded && this.#checkpoint(this.loaded, manifest, signal, onWritten))
      .catch((error: unknown) => {
        if (!signal.aborted) throw error
      })
  }

  removeUnusedFiles(): Promise<void> {
    return this.#queue.run(() => this.#removeUnusedFiles())
  }

  async close(): Promise<void> {
    this.#closing.abort()
    await this.#queue.run(() => {
      this.loaded?.keys.clear()
      this.loaded = undefined
    })
  }

  /** Old checkpoints, drafts, and what format 1 left. */
  async #removeUnusedFiles(): Promise<void> {
    const { shard, checkpoint } = this.record
    const own = new RegExp(
      `^(shard-${shard}-\\w+|checkpoint-\\d+)\\.safetensors(\\.tmp)?$|^(data|lock)\\.mdb$`,
    )
    for (const name of await readdir(this.folder))
      if (own.test(name) && name !== checkpoint?.file) await rm(join(this.folder, name))
  }

  /** An entry that was copied forward is there twice. Of two with one number, the later term's stands. */
  #history(wayOut: string): Place[] {
    const sorted = this.places.sort((a, b) => a.seq - b.seq || a.term - b.term)
    const places = sorted.filter(({ seq }, at) => seq !== sorted[at + 1]?.seq)
    const gap = places.findIndex(({ seq }, at) => seq !== this.#seq + 1 + at)
    if (gap >= 0)
      throw damaged(places[gap]!.path, `entry ${this.#seq + 1 + gap} of a shard is missing before it`, wayOut)
    return places
  }

  async #checkpoint(
    { memory, keys }: Loaded,
    manifest: Manifest,
    signal: AbortSignal,
    onWritten: (bytes: number) => void,
  ): Promise<void> {
    const { folder, record } = this
    const { shape } = memory
    const { seq, loggedBytes } = this.#applied
    const source = {
      folder,
      shape,
      memory,
      shard: record.shard,
      term: this.#term,
      seq,
      keyRecords: keys.records(),
      signal,
      onWritten,
    }
    try {
      const checkpoint = await writeCheckpoint(source, `shard-${record.shard}-${randomId()}.safetensors`)
      const next = { ...record, checkpoint }
      await manifest.update(({ copies }) => ({
        copies: copies.map((each) => (each.number === next.number ? next : each)),
      }))
      this.record = next
      if (shape.timed) this.#hasUntimedRows = false
      this.loggedBytes -= loggedBytes
      this.#applied.loggedBytes -= loggedBytes
    } finally {
      await this.#removeUnusedFiles()
    }
  }
}

/** Blocking, as most entries are too small to be worth a thread, and the rank serves nobody yet. */
function readEntry({ path, at, bytes, crc }: Place, shape: TableShape, wayOut: string): ShardEntry {
  const buffer = Buffer.allocUnsafe(bytes)
  const file = openSync(path, 'r')
  try {
    readSync(file, buffer, 0, bytes, at)
  } finally {
    closeSync(file)
  }
  if (crcOf([buffer]) !== crc)
    throw damaged(path, `the entry at byte ${at} does not match its checksum`, wayOut)
  const entry = decodeEntry(buffer)
  const known = columnsOf({ ...shape, timed: shape.keyType !== 'index' }).map(({ name }) => name)
  const unknown = entry.columns.find((name) => !known.includes(name))
  if (unknown) throw newerColumn(path, unknown)
  return entry
}
