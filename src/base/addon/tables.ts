import { viewAs } from '../../contract/dtypes.js'
import type { Caller } from '../caller.js'
import type { Batch, Keys, TableShape } from './layout.js'
import { addon, type Eventually, type Handle } from './load.js'
import type { Runtime, RuntimeHandle } from './runtime.js'

export interface Pooling {
  mode: 'sum' | 'mean' | 'max'
  offsets: Uint32Array
  weights?: Float32Array
}

/** Which rows to read, how, and for whom. */
export interface Read {
  keys: Keys
  pooling?: Pooling
  caller: Caller
}

/** Where they go. `found` has a byte per key. */
export interface Target {
  rows: Uint8Array
  found?: Uint8Array
}

/** By shard; see `newAnswer`. */
export type Answers = (Uint8Array | undefined)[]

/** The shards to ask for before trying again; or else the position of the first absent key, if there is one. */
export type LookupStep = number[] | number | undefined

export type TableHandle = Handle<'table'>

type LookupArguments = [
  table: TableHandle,
  keys: Keys,
  pooling: Pooling | undefined,
  answers: Answers | undefined,
  output: Uint8Array,
  found: Uint8Array | undefined,
  stop: Uint8Array,
]

interface Functions {
  createTable(
    runtime: RuntimeHandle,
    id: string,
    shape: TableShape,
    primaries: readonly number[],
  ): TableHandle
  splitByShard(table: TableHandle, keys: Keys, rows?: Uint8Array): Eventually<Batch[]>
  splitBags(
    table: TableHandle,
    keys: Keys,
    pooling: Pooling,
  ): Eventually<{ keys: Keys; offsets: Buffer; weights: Buffer }[]>
  lookUp(...lookup: LookupArguments): Eventually<LookupStep>
  mergeBags(
    ...lookup: [...LookupArguments, firstShard: number, endShard: number]
  ): Eventually<number | undefined>
}

/** Routes a table's keys, and gathers rows from the shards that this rank can read directly. */
export class TableReader {
  readonly handle: TableHandle
  readonly #native = addon<Functions>()

  constructor(runtime: Runtime, id: string, shape: TableShape, primaries: readonly number[]) {
    this.handle = this.#native.createTable(runtime.handle, id, shape, primaries)
  }

  /** One batch per shard, in the order given. Refuses an index key that is out of range. */
  splitByShard(keys: Keys, rows?: Uint8Array): Eventually<Batch[]> {
    return this.#native.splitByShard(this.handle, keys, rows)
  }

  /** For each shard, the pooling of its own keys in the bags that have any. A mean is divided in `mergeBags`. */
  async splitBags({ keys, pooling, caller }: Required<Read>): Promise<Required<Read>[]> {
    const mode = pooling.mode === 'max' ? 'max' : 'sum'
    return (await this.#native.splitBags(this.handle, keys, pooling)).map(({ keys, offsets, weights }) => ({
      keys,
      pooling: { mode, offsets: viewAs(Uint32Array, offsets), weights: viewAs(Float32Array, weights) },
      caller,
    }))
  }

  lookUp(
    { keys, pooling, caller }: Read,
    { rows, found }: Target,
    answers?: Answers,
  ): Eventually<LookupStep> {
    return this.#native.lookUp(this.handle, keys, pooling, answers, rows, found, caller.leftFlag)
  }

  /** Shards are merged in order, from 0 to the last. Gives the position of these shards' first absent key. */
  mergeBags(
    { keys, pooling, caller }: Read,
    { rows, found }: Target,
    answers: Answers,
    [firstShard, endShard]: [number, number],
  ): Eventually<number | undefined> {
    const stop = caller.leftFlag
    return this.#native.mergeBags(
      this.handle,
      keys,
      pooling,
      answers,
      rows,
      found,
      stop,
      firstShard,
      endShard,
    )
  }
}
