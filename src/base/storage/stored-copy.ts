// What a folder holds of one shard: a checkpoint, and the journal's entries after it.
import { readdir, rm } from 'node:fs/promises'
import { join } from 'node:path'
import { setImmediate as nextTurn } from 'node:timers/promises'
import { KEY_BYTES, TIME_COLUMN, type TableShape, columnsOf, recordBytesOf } from '../addon/layout.js'
import { type Change, type ShardMemory, applyChanges, prepareWrites } from '../addon/shards.js'
import type { KeysInMemory } from '../idempotency/memory.js'
import { KEY_RECORD_BYTES } from '../idempotency/records.js'
import type { LogEntry, Position } from '../replication/protocol.js'
import { Serial } from '../serial.js'
import { readCheckpoint } from './checkpoint-reader.js'
import { type CheckpointSource, HEADER_BYTES, writeCheckpoint } from './checkpoint.js'
import { damaged, newerColumn } from './faults.js'
import { type Entry, entryOf } from './frames.js'
import { type Place, historyOf, readEntryBytes } from './journal-scan.js'
import { type CopyRecord, type Manifest, randomId } from './manifest.js'
import { weightOf } from './segment.js'
import { type ShardEntry, decodeEntry } from './shard-entry.js'

/** A copy while it is in memory. */
export interface Loaded {
  memory: ShardMemory
  keys: KeysInMemory
}

export interface RestoreOptions {
  wayOut: string
  doubtsLast: boolean
  /** Gets what is being read, and the share of it that is done. */
  onProgress: (source: string, share: number) => void
}

/** Without etcd, no primary ever gives way to another. */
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
  /** Of the last entry that is logged, and of the last that is in memory. */
  #logged: Position
  #applied: Position & { loggedBytes: number }
  /** For what changes its files. */
  readonly #queue = new Serial()
  readonly #closing = new AbortController()
  /** Whether any of its rows are stored without their time. */
  #hasUntimedRows = false

  /** A partial copy begins at the `position` of the one that it is filled from. */
  constructor(
    tablesFolder: string,
    public record: CopyRecord,
    { term, seq }: Position = record.checkpoint ?? { term: FIRST_TERM, seq: 0 },
  ) {
    this.folder = join(tablesFolder, record.table)
    this.#logged = { term, seq }
    this.#applied = { term, seq, loggedBytes: 0 }
  }

  get position(): Position {
    return { term: this.#applied.term, seq: this.#applied.seq }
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

  /** Changes no file. With `doubtsLast`, it gives the last entry instead of applying it. */
  async restore(
    loaded: Loaded,
    { wayOut, doubtsLast, onProgress }: RestoreOptions,
  ): Promise<LogEntry<Buffer> | undefined> {
    const { memory, keys } = loaded
    const { shape } = memory
    const { checkpoint, shard } = this.record
    const places = historyOf(this.places)
    const first = this.#logged.seq + 1
    const gap = places.findIndex(({ seq }, at) => seq !== first + at)
    if (gap >= 0)
      throw damaged(places[gap]!.path, `entry ${first + gap} of a shard is missing before it`, wayOut)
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
    const doubted = doubtsLast ? places.pop() : undefined
    let turnedAt = performance.now()
    for (const [done, place] of places.entries()) {
      const { columns, changes, keyRecords } = read(place)
      await noteTimes(columns.includes(TIME_COLUMN))
      for (const change of changes) await apply(change)
      keys.load(keyRecords)
      this.#logged = place
      // Small changes are applied inline, and heartbeats must go on.
      if (performance.now() - turnedAt < TURN_EVERY_MS) continue
      onProgress('journal', done / places.length)
      await nextTurn()
      turnedAt = performance.now()
    }
    this.places = []
    this.loaded = loaded
    this.applied()
    if (!doubted) return undefined
    this.#applied.loggedBytes -= weightOf(doubted)
    this.#logged = doubted
    await noteTimes((last as ShardEntry).columns.includes(TIME_COLUMN))
    return { term: doubted.term, seq: doubted.seq, data: readEntryBytes(doubted, wayOut) }
  }

  /** By default it follows those which are `logged`. */
  entryOf(buffers: Uint8Array[], timed: boolean, position?: Position): Entry {
    const { term, seq } = position ?? { term: this.#logged.term, seq: this.#logged.seq + 1 }
    this.#hasUntimedRows ||= !timed
    return entryOf({ copy: this.record.number, term, seq }, buffers)
  }

  logged(entry: Entry): void {
    this.#logged = { term: entry.term, seq: entry.seq }
    this.loggedBytes += weightOf(entry)
  }

  /** All that is logged is in memory. */
  applied(): void {
    const { term, seq } = this.#logged
    this.#applied = { term, seq, loggedBytes: this.loggedBytes }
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

  /** Does nothing for a copy that is not in memory, or is closed meanwhile. With `whole`, it is partial no more. */
  checkpoint(manifest: Manifest, onWritten: (bytes: number) => void, whole = false): Promise<void> {
    const { signal } = this.#closing
    return this.#queue
      .run(() => this.loaded && this.#checkpoint(this.loaded, manifest, { signal, onWritten, whole }))
      .catch((error: unknown) => {
        if (!signal.aborted) throw error
      })
  }

  removeUnusedFiles(): Promise<void> {
    return this.#queue.run(() => this.#removeUnusedFiles())
  }

  /** Once it is closed, and the manifest has it no more. */
  removeFiles(): Promise<void> {
    this.record = { ...this.record, checkpoint: null }
    return this.removeUnusedFiles()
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

  async #checkpoint(
    { memory, keys }: Loaded,
    manifest: Manifest,
    { signal, onWritten, whole }: Pick<CheckpointSource, 'signal' | 'onWritten'> & { whole: boolean },
  ): Promise<void> {
    const { folder, record } = this
    const { shape } = memory
    const { term, seq, loggedBytes } = this.#applied
    const source = {
      folder,
      shape,
      memory,
      shard: record.shard,
      term,
      seq,
      keyRecords: keys.records(),
      signal,
      onWritten,
    }
    try {
      const checkpoint = await writeCheckpoint(source, `shard-${record.shard}-${randomId()}.safetensors`)
      const next = { ...record, checkpoint, partial: whole ? undefined : record.partial }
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

function readEntry(place: Place, shape: TableShape, wayOut: string): ShardEntry {
  const entry = decodeEntry(readEntryBytes(place, wayOut))
  const known = columnsOf({ ...shape, timed: shape.keyType !== 'index' }).map(({ name }) => name)
  const unknown = entry.columns.find((name) => !known.includes(name))
  if (unknown) throw newerColumn(place.path, unknown)
  return entry
}
