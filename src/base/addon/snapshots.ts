import type { Batch, TableShape } from './layout.js'
import { addon, type Handle } from './load.js'
import type { ShardHandle, ShardMemory } from './shards.js'

type SnapshotHandle = Handle<'snapshot'>

interface Functions {
  createSnapshot(shard: ShardHandle): Promise<{ handle: SnapshotHandle; rowCount: number; timed: boolean }>
  snapshotKeptBytes(snapshot: SnapshotHandle): number
  takeSnapshotRows(snapshot: SnapshotHandle, mostBytes: number): Promise<Batch>
}

/** A shard's rows as they were at one instant. Each can be taken once, even after the table has been dropped. */
export class ShardSnapshot {
  readonly #native = addon<Functions>()

  private constructor(
    private readonly handle: SnapshotHandle,
    readonly shape: TableShape,
    public rowsLeft: number,
  ) {}

  static async of({ handle: shard, shape }: ShardMemory): Promise<ShardSnapshot> {
    const { handle, rowCount, timed } = await addon<Functions>().createSnapshot(shard)
    return new ShardSnapshot(handle, { ...shape, timed }, rowCount)
  }

  /** Of the copies of rows that have changed since. They are taken first. */
  get keptBytes(): number {
    return this.#native.snapshotKeptBytes(this.handle)
  }

  /** Records of `shape`. Writers wait while they are copied. Throws OUT_OF_MEMORY if a copy had no room. */
  async take(mostBytes: number): Promise<Batch> {
    const batch = await this.#native.takeSnapshotRows(this.handle, mostBytes)
    this.rowsLeft -= batch.keys.count
    return batch
  }

  /** May be repeated. */
  release(): Promise<void> {
    return this.#native.release(this.handle)
  }
}
