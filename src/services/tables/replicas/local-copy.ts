// This rank's copy of a replicated shard, as a place for entries that some primary has made. Calls must not overlap.
import { TIME_COLUMN } from '../../../base/addon/layout.js'
import { applyChanges, prepareWrites } from '../../../base/addon/shards.js'
import { endRank } from '../../../base/invariant.js'
import type { Log, LogEntry, Position } from '../../../base/replication/protocol.js'
import type { DataFolder } from '../../../base/storage/data-folder.js'
import { codeOf } from '../../../base/storage/faults.js'
import { type Place, readEntryBytes } from '../../../base/storage/journal-scan.js'
import { randomId } from '../../../base/storage/manifest.js'
import { decodeEntry, encodeChanges } from '../../../base/storage/shard-entry.js'
import { FIRST_TERM } from '../../../base/storage/stored-copy.js'
import { DurableLog } from '../../../base/storage/write-log.js'
import type { Shard } from '../shard.js'
import { HcomdError } from '../../../contract/errors.js'

export type Entry = LogEntry<Buffer>

export class LocalCopy {
  /** As it was opened. The protocol takes it over. */
  readonly firstLog: Log<Buffer>
  readonly #durable: DurableLog | undefined

  constructor(
    readonly shard: Shard,
    private readonly folder: DataFolder,
    { position, pending }: { position?: Position; pending?: Entry },
  ) {
    this.#durable = shard.log instanceof DurableLog ? shard.log : undefined
    const stored = this.#durable?.copy
    const applied = stored?.position ?? position ?? { term: FIRST_TERM, seq: 0 }
    this.firstLog = { incarnation: stored ? folder.incarnationOf(stored) : randomId(), applied, pending }
  }

  /** Waits for room in the journal. Throws DISK_FULL or BUSY. */
  async admit(bytes: number): Promise<void> {
    if (this.#durable) await this.folder.admit(this.#durable.copy, bytes)
  }

  /** Afterwards applying them cannot fail. Throws OUT_OF_MEMORY. */
  async reserve(entries: Pick<Entry, 'data'>[]): Promise<void> {
    const { memory } = this.shard
    const decoded = entries.flatMap(({ data }) => (data ? decodeEntry(data) : []))
    if (decoded.some(({ columns }) => columns.includes(TIME_COLUMN))) await memory.keepTimes()
    const sets = decoded.flatMap(({ changes }) => changes.filter(({ kind }) => kind === 'set'))
    if (memory.shape.keyType !== 'index' && sets.length > 0)
      await prepareWrites([{ memory, items: sets.map((change) => ({ ...change, kind: 'load' })) }])
  }

  /** With one sync, and without `admit`. If it rejects, the disk has none of them. */
  async journal(entries: Entry[]): Promise<void> {
    const durable = this.#durable
    if (!durable || entries.length === 0) return
    const { memory } = this.shard
    const timed = memory.shape.timed === true
    const framed = entries.map(({ data, ...position }) => {
      const hasTimes = timed && (!data || decodeEntry(data).columns.includes(TIME_COLUMN))
      return {
        ...durable.copy.entryOf(data ? [data] : encodeChanges(memory, []), hasTimes, position),
        admitted: true,
      }
    })
    await durable.commit(framed)
    for (const entry of framed) durable.logged(entry)
  }

  /** For all that has been journalled. Says whether any rows were deleted. */
  async apply(entries: Pick<Entry, 'data'>[]): Promise<boolean> {
    const { memory, log } = this.shard
    try {
      const decoded = entries.flatMap(({ data }) => (data ? decodeEntry(data) : []))
      const changes = decoded.flatMap(({ changes }) => changes)
      if (changes.length > 0) await applyChanges([{ memory, items: changes }])
      for (const { keyRecords } of decoded) log.keys.load(keyRecords)
      this.#durable?.copy.applied()
      // Its bytes would otherwise be held for as long as the copy.
      this.firstLog.pending = undefined
      return changes.some(({ kind }) => kind === 'delete')
    } catch (error) {
      endRank('a write that is in the journal could not be applied', error)
    }
  }

  /** For a copy that was filled with pages: once it resolves, a restart finds it. */
  async complete(): Promise<void> {
    if (this.#durable) await this.folder.complete(this.#durable.copy)
  }

  /** Undefined unless the journal has them all. */
  async entriesBetween(after: number, last: number): Promise<Iterable<Entry> | undefined> {
    const found =
      after < last && this.#durable
        ? await this.folder.entriesOf(this.#durable.copy, after).catch(() => [])
        : []
    const places = found.filter(({ seq }) => seq <= last)
    return places.length === last - after ? entriesAt(places) : undefined
  }
}

/** The journal is not pinned. A learner whose entries go meanwhile is told BUSY, and so starts over at once. */
export function* entriesAt(places: Place[]): Generator<Entry> {
  for (const place of places) {
    try {
      yield { term: place.term, seq: place.seq, data: readEntryBytes(place, 'restart this rank') }
    } catch (error) {
      throw codeOf(error) === 'ENOENT'
        ? new HcomdError('BUSY', 'the journal no longer has these entries')
        : error
    }
  }
}
