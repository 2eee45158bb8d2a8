import { type Batch, type Keys, type TableShape, batchAt, recordBytesOf } from './layout.js'
import { addon, type Eventually, type Handle } from './load.js'
import type { TableHandle, TableReader } from './tables.js'

/**
 * The rows of a `set` or `insert` are encoded values, those of an `add` or `gradient` are float32, a `load` has
 * whole records, with or without times, and a `delete` has none. The keys of a `gradient` are distinct.
 */
export interface Write extends Batch {
  kind: 'set' | 'insert' | 'add' | 'gradient' | 'load' | 'delete'
  /** Of a gradient: the learning rate, with Adam's bias correction in it. */
  stepSize?: number
  /** Of a gradient: a key that has no row gets none. */
  onlyPresent?: boolean
}

/** A write that no longer depends on what the rows were, so that replaying it is harmless. Its rows are records. */
export interface Change extends Batch {
  kind: 'set' | 'delete'
}

export interface PreparedWrite {
  change: Change
  /** The rows that an insert adds or a delete finds, and otherwise the keys. */
  affected: number
}

export interface ShardSize {
  rowCount: number
  bytes: number
}

/** What storage needs to know of a shard. `textBytes` is of its string keys. */
export interface ShardLayout {
  rowCount: number
  textBytes: number
  indexSlots: number
}

export interface ShardPage extends Batch {
  next?: number
}

export type ShardHandle = Handle<'shard'>

/** What one call has to do at one of its shards. A shard comes once in a call. */
export interface AtShard<Item> {
  memory: ShardMemory
  items: Item[]
}

/** `answer` is a whole `newAnswer`. */
interface Question {
  keys: Keys
  answer: Uint8Array
}

type Native<Item> = { shard: ShardHandle; items: Item[] }[]

interface Functions {
  createShard(table: TableHandle, shard: number, blank: boolean): Promise<ShardHandle>
  shardSize(shard: ShardHandle): ShardSize & ShardLayout
  reserveRows(shard: ShardHandle, rows: number, indexSlots: number): Promise<void>
  fillInitialRows(shard: ShardHandle): Promise<void>
  keepTimes(shard: ShardHandle): Promise<void>
  compactShard(shard: ShardHandle): Promise<void>
  markRows(shard: ShardHandle): Promise<number>
  prepareWrites(
    writes: Native<Write & { room?: Uint8Array }>,
  ): Eventually<[affected: number, count: number, rowsBytes: number, keyBytes: number][][]>
  applyChanges(changes: Native<Change>): Eventually<void>
  answerLookups(questions: Native<Question>): Eventually<void>
  scanShard(
    shard: ShardHandle,
    position: number,
    mostRows: number,
    mostBytes: number,
    rows: 'vectors' | 'records' | 'timedRecords',
    onlyMarked?: boolean,
  ): Promise<ShardPage>
  findOldKeys(
    shard: ShardHandle,
    position: number,
    latestMs: number,
    mostRows: number,
  ): Promise<ShardPage & { earliestKept: number }>
  timeOfOldest(shard: ShardHandle, count: number): Promise<number>
}

/** The rows of one shard. Calls that prepare or change it must not overlap. */
export class ShardMemory {
  readonly #native = addon<Functions>()
  #shape!: TableShape
  #recordBytes = 0

  private constructor(
    readonly handle: ShardHandle,
    shape: TableShape,
  ) {
    this.#reshape({ ...shape, timed: false })
  }

  /** With `blank`, an index table's rows wait for `fillInitialRows` or a checkpoint. */
  static async create({ handle, shape }: TableReader, shard: number, blank = false): Promise<ShardMemory> {
    return new ShardMemory(await addon<Functions>().createShard(handle, shard, blank), shape)
  }

  /** With the columns that the shard has now. */
  get shape(): TableShape {
    return this.#shape
  }

  get size(): ShardSize {
    const { rowCount, bytes } = this.#native.shardSize(this.handle)
    return { rowCount, bytes }
  }

  get layout(): ShardLayout {
    return this.#native.shardSize(this.handle)
  }

  /** What `prepareWrites` needs for the write's result: nothing for one that is a change as it stands. */
  roomBytesOf({ kind, keys, rows }: Write): number {
    const recordsBytes = keys.count * this.#recordBytes
    const stands =
      kind === 'delete' || kind === 'load' || (kind === 'set' && rows.byteLength === recordsBytes)
    return stands ? 0 : recordsBytes + keys.bytes.byteLength
  }

  /** For a restart. The index is kept within the `indexSlots` that it had, or as small as it can be if they are 0. */
  reserve(rows: number, indexSlots: number): Promise<void> {
    return this.#native.reserveRows(this.handle, rows, indexSlots)
  }

  fillInitialRows(): Promise<void> {
    return this.#native.fillInitialRows(this.handle)
  }

  /** The rows that are there count as written now. */
  async keepTimes(): Promise<void> {
    if (this.#shape.timed) return
    await this.#native.keepTimes(this.handle)
    this.#reshape({ ...this.#shape, timed: true })
  }

  /** Gives the memory of deleted rows back, if that is much. */
  compact(): Promise<void> {
    return this.#native.compactShard(this.handle)
  }

  /** The rows are vectors. */
  scan(position: number, mostRows: number, mostBytes: number): Promise<ShardPage> {
    return this.#native.scanShard(this.handle, position, mostRows, mostBytes, 'vectors')
  }

  /** The rows are records, with the columns that the shard has at the call. */
  scanRecords(position: number, mostBytes: number): Promise<ShardPage> {
    return this.#native.scanShard(
      this.handle,
      position,
      mostBytes,
      mostBytes,
      this.#shape.timed ? 'timedRecords' : 'records',
    )
  }

  /** Notes which rows there are now, and gives their number. */
  markRows(): Promise<number> {
    return this.#native.markRows(this.handle)
  }

  /** No more rows than were marked, and all that have been there since, as records of `shape`. */
  scanMarked(position: number, mostBytes: number, { timed }: TableShape): Promise<ShardPage> {
    const rows = timed ? 'timedRecords' : 'records'
    return this.#native.scanShard(this.handle, position, mostBytes, mostBytes, rows, true)
  }

  /** Keys that were last written at `latestMs` or before, and the earliest time among the rows passed over. */
  findOldKeys(
    position: number,
    latestMs: number,
    mostRows: number,
  ): Promise<ShardPage & { earliestKept: number }> {
    return this.#native.findOldKeys(this.handle, position, latestMs, mostRows)
  }

  /** A time by which about `count` rows had their last write. */
  timeOfOldest(count: number): Promise<number> {
    return this.#native.timeOfOldest(this.handle, count)
  }

  release(): Promise<void> {
    return this.#native.release(this.handle)
  }

  #reshape(shape: TableShape): void {
    this.#shape = shape
    this.#recordBytes = recordBytesOf(shape)
  }
}

function handlesOf<Item>(works: readonly AtShard<Item>[]): Native<Item> {
  return works.map(({ memory, items }) => ({ shard: memory.handle, items }))
}

/**
 * Reserves memory for the writes and changes no row. Applying the results in order then cannot fail. They lie
 * in `room`, which has each write's `roomBytesOf`.
 */
export async function prepareWrites(
  works: readonly AtShard<Write>[],
  room: Uint8Array = new Uint8Array(),
): Promise<PreparedWrite[][]> {
  let at = 0
  const placed = works.map(({ memory, items }) => ({
    shard: memory.handle,
    items: items.map((write) => ({ room: room.subarray(at, (at += memory.roomBytesOf(write))), ...write })),
  }))
  return (await addon<Functions>().prepareWrites(placed)).map((results, work) =>
    results.map(([affected, count, rowsBytes, keyBytes], item): PreparedWrite => {
      const { kind, keys, rows, room } = placed[work]!.items[item]!
      const batch = room.length === 0 ? { keys, rows } : batchAt([0, count, rowsBytes, keyBytes], room)
      return { change: { kind: kind === 'delete' ? kind : 'set', ...batch }, affected }
    }),
  )
}

export function applyChanges(works: readonly AtShard<Change>[]): Eventually<void> {
  return addon<Functions>().applyChanges(handlesOf(works))
}

/** Under each shard's lock, so it always succeeds. */
export function answerLookups(works: readonly AtShard<Question>[]): Eventually<void> {
  return addon<Functions>().answerLookups(handlesOf(works))
}
