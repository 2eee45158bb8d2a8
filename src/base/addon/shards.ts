import { addon, type Eventually, type Handle } from './load.js'
import type { Batch, Keys } from './layout.js'
import type { TableHandle, TableReader } from './tables.js'

/** The rows of a `set` have the table's dtype, those of an `add` are float32, and a `delete` has none. */
export interface Write extends Batch {
  kind: 'set' | 'add' | 'delete'
}

/** A write that no longer depends on what the rows were, so that replaying it is harmless. */
export interface Change extends Batch {
  kind: 'set' | 'delete'
}

export interface PreparedWrite {
  change: Change
  /** The keys written, or the rows that a delete finds. */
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

interface Functions {
  createShard(table: TableHandle, shard: number): Promise<ShardHandle>
  shardSize(shard: ShardHandle): ShardSize & ShardLayout
  reserveRows(shard: ShardHandle, rows: number, indexSlots: number): Promise<void>
  markRows(shard: ShardHandle): Promise<number>
  prepareWrites(shard: ShardHandle, writes: Write[]): Eventually<{ sums?: Buffer; affected: number }[]>
  applyWrite(shard: ShardHandle, change: Change): Eventually<void>
  answerLookup(shard: ShardHandle, keys: Keys, output: Uint8Array): Eventually<void>
  scanShard(
    shard: ShardHandle,
    position: number,
    mostRows: number,
    mostBytes: number,
    onlyMarked?: boolean,
  ): Promise<ShardPage>
}

/** The rows of one shard. Calls to `reserve`, `prepare` and `apply` must not overlap. */
export class ShardMemory {
  readonly #native = addon<Functions>()

  private constructor(readonly handle: ShardHandle) {}

  static async create(table: TableReader, shard: number): Promise<ShardMemory> {
    return new ShardMemory(await addon<Functions>().createShard(table.handle, shard))
  }

  get size(): ShardSize {
    const { rowCount, bytes } = this.#native.shardSize(this.handle)
    return { rowCount, bytes }
  }

  get layout(): ShardLayout {
    return this.#native.shardSize(this.handle)
  }

  /** For a restart. The index is kept within the `indexSlots` that it had, or as small as it can be if they are 0. */
  reserve(rows: number, indexSlots: number): Promise<void> {
    return this.#native.reserveRows(this.handle, rows, indexSlots)
  }

  /** Reserves memory for the writes and changes no row. Applying the results in order then cannot fail. */
  async prepare(writes: Write[]): Promise<PreparedWrite[]> {
    const prepared = await this.#native.prepareWrites(this.handle, writes)
    return writes.map(({ kind, keys, rows }, i) => ({
      change: { kind: kind === 'add' ? 'set' : kind, keys, rows: prepared[i]!.sums ?? rows },
      affected: prepared[i]!.affected,
    }))
  }

  apply(change: Change): Eventually<void> {
    return this.#native.applyWrite(this.handle, change)
  }

  /** `output` is a whole `newAnswer`. */
  answer(keys: Keys, output: Uint8Array): Eventually<void> {
    return this.#native.answerLookup(this.handle, keys, output)
  }

  scan(position: number, mostRows: number, mostBytes: number): Promise<ShardPage> {
    return this.#native.scanShard(this.handle, position, mostRows, mostBytes)
  }

  /** Notes which rows there are now, and gives their number. */
  markRows(): Promise<number> {
    return this.#native.markRows(this.handle)
  }

  /** No more rows than were marked, and all that have been there since. */
  scanMarked(position: number, mostBytes: number): Promise<ShardPage> {
    return this.#native.scanShard(this.handle, position, mostBytes, mostBytes, true)
  }

  release(): Promise<void> {
    return this.#native.release(this.handle)
  }
}
