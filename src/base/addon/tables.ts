import { type KeyType, type TableDtype, dtypes } from '../../contract/dtypes.js'
import { addon, type Eventually, type Handle } from './load.js'
import type { Runtime, RuntimeHandle } from './runtime.js'

export interface TableShape {
  keyType: KeyType
  dtype: TableDtype
  dim: number
  rows?: number
}

export function rowBytesOf({ dim, dtype }: TableShape): number {
  return dim * dtypes[dtype].bytes
}

/** Integer keys are uint64s. String keys are a uint32 each, where its text ends, and then all the text. */
export interface Keys {
  count: number
  bytes: Uint8Array
}

export interface Batch {
  keys: Keys
  rows: Uint8Array
}

export interface Pooling {
  mode: 'sum' | 'mean' | 'max'
  offsets: Uint32Array
  weights?: Float32Array
}

/** By rank: the rows of its keys, then a byte per key that says whether it was found. */
export type Answers = (Uint8Array | undefined)[]

/** The ranks to ask before trying again; or else the position of the first absent key, if there is one. */
export type LookupStep = number[] | number | undefined

export type TableHandle = Handle<'table'>

interface Functions {
  createTable(runtime: RuntimeHandle, id: string, shape: TableShape): TableHandle
  splitByOwner(table: TableHandle, keys: Keys, rows?: Uint8Array): Eventually<Batch[]>
  lookUp(
    table: TableHandle,
    keys: Keys,
    pooling: Pooling | undefined,
    answers: Answers | undefined,
    output: Uint8Array,
    found: Uint8Array | undefined,
  ): Eventually<LookupStep>
}

/** Routes a table's keys, and gathers rows from the shards that this rank can read directly. */
export class TableReader {
  readonly handle: TableHandle
  readonly #native = addon<Functions>()

  constructor(runtime: Runtime, id: string, shape: TableShape) {
    this.handle = this.#native.createTable(runtime.handle, id, shape)
  }

  /** One batch per rank, in the order given. Refuses an index key that is out of range. */
  splitByOwner(keys: Keys, rows?: Uint8Array): Eventually<Batch[]> {
    return this.#native.splitByOwner(this.handle, keys, rows)
  }

  lookUp(
    keys: Keys,
    pooling: Pooling | undefined,
    answers: Answers | undefined,
    output: Uint8Array,
    found: Uint8Array | undefined,
  ): Eventually<LookupStep> {
    return this.#native.lookUp(this.handle, keys, pooling, answers, output, found)
  }
}
