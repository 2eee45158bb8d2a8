import { addon, type Eventually, type Handle } from './load.js'
import type { Batch, Keys, TableHandle, TableReader } from './tables.js'

/** The rows of a `set` have the table's dtype, those of an `add` are float32, and a `delete` has none. */
export interface Write extends Batch {
  kind: 'set' | 'add' | 'delete'
}

/** A write that no longer depends on what the rows were, so that replaying it is harmless. */
export interface Change extends Batch {
  kind: 'set' | 'delete'
}

export interface ShardSize {
  rowCount: number
  bytes: number
}

export interface ShardPage extends Batch {
  next?: number
}

export type ShardHandle = Handle<'shard'>

interface Functions {
  createShard(table: TableHandle): Promise<ShardHandle>
  shardSize(shard: ShardHandle): ShardSize
  reserveRows(shard: ShardHandle, rows: number): Promise<void>
  prepareWrites(shard: ShardHandle, writes: Write[]): Eventually<Buffer[]>
  applyWrite(shard: ShardHandle, change: Change): Eventually<number>
  answerLookup(shard: ShardHandle, keys: Keys, output: Uint8Array): Eventually<void>
  scanShard(shard: ShardHandle, position: number, mostRows: number, mostBytes: number): Promise<ShardPage>
}

/** This rank's rows of one table. Calls to `reserve`, `prepare` and `apply` must not overlap. */
export class ShardMemory {
  readonly #native = addon<Functions>()

  private constructor(readonly handle: ShardHandle) {}

  static async create(table: TableReader): Promise<ShardMemory> {
    return new ShardMemory(await addon<Functions>().createShard(table.handle))
  }

  get size(): ShardSize {
    return this.#native.shardSize(this.handle)
  }

  reserve(rows: number): Promise<void> {
    return this.#native.reserveRows(this.handle, rows)
  }

  /** Reserves memory for the writes and changes no row. Applying the results in order then cannot fail. */
  async prepare(writes: Write[]): Promise<Change[]> {
    const sums = await this.#native.prepareWrites(this.handle, writes)
    return writes.map(({ kind, keys, rows }, i) =>
      kind === 'add' ? { kind: 'set', keys, rows: sums[i]! } : { kind, keys, rows },
    )
  }

  /** Gives the number of keys set, or of rows that a delete found. */
  apply(change: Change): Eventually<number> {
    return this.#native.applyWrite(this.handle, change)
  }

  async answer(keys: Keys, rowBytes: number): Promise<Buffer> {
    const output = Buffer.allocUnsafe(keys.count * (rowBytes + 1))
    await this.#native.answerLookup(this.handle, keys, output)
    return output
  }

  scan(position: number, mostRows: number, mostBytes: number): Promise<ShardPage> {
    return this.#native.scanShard(this.handle, position, mostRows, mostBytes)
  }

  release(): Promise<void> {
    return this.#native.release(this.handle)
  }
}
