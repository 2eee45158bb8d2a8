import { type Batch, type BatchPlace, type Keys, type TableShape, batchAt, valueBytesOf } from './layout.js'
import { addon, type Eventually, type Handle } from './load.js'
import type { Runtime, RuntimeHandle } from './runtime.js'

export interface Pooling {
  mode: 'sum' | 'mean' | 'max'
  offsets: Uint32Array
  weights?: Float32Array
}

/** One lookup of a table, with the gradient of what it gave. */
export interface LookupGradient {
  keys: Keys
  pooling?: Pooling
  /** A float32 row for each bag or key, `stride` floats apart. */
  gradients: Uint8Array
  stride: number
  /** A byte per key, zero for one that the lookup left out. */
  counted?: Uint8Array
}

export interface TableGradients {
  reader: TableReader
  lookups: LookupGradient[]
  /** Aligned, with a float32 row and a key for each key, and 8 bytes for each shard. */
  room: Uint8Array
}

export type TableHandle = Handle<'table'>

interface Functions {
  quickChecksum(bytes: Uint8Array): number
  createTable(runtime: RuntimeHandle, id: string, shape: TableShape): TableHandle
  setPrimary(table: TableHandle, shard: number, rank: number): void
  splitByShard(
    table: TableHandle,
    keys: Keys,
    rows: Uint8Array | undefined,
    columnBytes: number[],
  ): Eventually<Batch[]>
  encodeRows(table: TableHandle, floats: Uint8Array, output: Uint8Array): Eventually<number | undefined>
  sumGradients(
    tables: (TableGradients & { table: TableHandle })[],
    scale: number,
  ): Eventually<{ places: BatchPlace[]; largest: number }[]>
}

/** A table as the addon knows it, whether or not this rank has any of its shards. */
export class TableReader {
  readonly handle: TableHandle
  readonly #native = addon<Functions>()

  constructor(
    runtime: Runtime,
    id: string,
    readonly shape: TableShape,
  ) {
    this.handle = this.#native.createTable(runtime.handle, id, shape)
  }

  /** Whose copy of the shard is read from now on. */
  setPrimary(shard: number, rank: number): void {
    this.#native.setPrimary(this.handle, shard, rank)
  }

  /**
   * One batch per shard, in the order given. `columnBytes` are for rows of several columns. Refuses an index key
   * that is out of range.
   */
  splitByShard(keys: Keys, rows?: Uint8Array, columnBytes?: number[]): Eventually<Batch[]> {
    columnBytes ??= rows?.byteLength ? [rows.byteLength / keys.count] : []
    return this.#native.splitByShard(this.handle, keys, rows, columnBytes)
  }

  /** From float32. `notFinite` makes the error for a row that would not read back finite. */
  async encode(floats: Uint8Array, notFinite: (row: number) => Error): Promise<Uint8Array> {
    const output = Buffer.allocUnsafeSlow((floats.byteLength / 4 / this.shape.dim) * valueBytesOf(this.shape))
    const row = await this.#native.encodeRows(this.handle, floats, output)
    if (row !== undefined) throw notFinite(row)
    return output
  }
}

/** For each table, a batch per shard with a gradient for each distinct key, and the largest magnitude in them. */
export async function sumGradients(
  tables: TableGradients[],
  scale: number,
): Promise<{ batches: Batch[]; largest: number }[]> {
  const given = tables.map((each) => ({ ...each, table: each.reader.handle }))
  return (await addon<Functions>().sumGradients(given, scale)).map(({ places, largest }, at) => ({
    batches: places.map((place) => batchAt(place, tables[at]!.room)),
    largest,
  }))
}

/** That of native/kernels/checksum.h, which is several times as fast as zlib's on megabytes. */
export function quickChecksum(bytes: Uint8Array): number {
  return addon<Functions>().quickChecksum(bytes)
}
