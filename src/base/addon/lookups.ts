// Reads of any number of tables, each set in one call.
import { viewAs } from '../../contract/dtypes.js'
import type { Caller } from '../caller.js'
import type { Keys } from './layout.js'
import { addon, type Eventually } from './load.js'
import type { Pooling, TableHandle, TableReader } from './tables.js'

/** What an absent key gives. */
export type Missing = 'error' | 'zeros' | 'init' | 'skip'

/** By shard; see `newAnswer`. */
export type Answers = (Uint8Array | undefined)[]

/** Which rows of a table to read, and how. */
export interface Read {
  table: { reader: TableReader }
  keys: Keys
  pooling?: Pooling
}

/** Where they go. */
export interface Target {
  /** From the first row to the end of the last. */
  rows: Uint8Array
  /** The rows are float32, this many apart. With zero they are as they are stored, end to end. */
  stride: number
  /** A byte per key. */
  found?: Uint8Array
  /** For the shards whose owners have been asked. */
  answers?: Answers
}

export interface Manner {
  missing: Missing
  caller: Caller
}

/** The shards to ask for before trying again; or else the position of the first absent key, if there is one. */
export type LookupStep = number[] | number | undefined

type Packed = [
  TableHandle,
  Keys,
  Pooling?,
  Answers?,
  rows?: Uint8Array,
  found?: Uint8Array,
  stride?: number,
  missing?: number,
]

interface Functions {
  lookUp(reads: Packed[], stop: Uint8Array): Eventually<LookupStep[]>
  splitReads(
    reads: Packed[],
    stop: Uint8Array,
  ): Eventually<{ keys: Keys; offsets?: Buffer; weights?: Buffer }[][]>
  mergeBags(reads: Packed[], stop: Uint8Array, first: number, end: number): Eventually<(number | undefined)[]>
}

const MISSING_NUMBERS = { error: 0, zeros: 0, init: 1, skip: 2 }

function pack(reads: readonly (Read & Partial<Target>)[], { missing }: Manner): Packed[] {
  const number = MISSING_NUMBERS[missing]
  return reads.map(({ table, keys, pooling, answers, rows, found, stride = 0 }) => [
    table.reader.handle,
    keys,
    pooling,
    answers,
    rows,
    found,
    stride,
    number,
  ])
}

/** Gathers from the shards that this rank can read directly, and from the answers. Takes at least one read. */
export function lookUp(reads: readonly (Read & Target)[], manner: Manner): Eventually<LookupStep[]> {
  return addon<Functions>().lookUp(pack(reads, manner), manner.caller.leftFlag)
}

/** For each read and shard, its own keys, and their pooling in the bags that have any. `mergeBags` divides a mean. */
export async function splitReads(reads: readonly Read[], manner: Manner): Promise<Omit<Read, 'table'>[][]> {
  const split = await addon<Functions>().splitReads(pack(reads, manner), manner.caller.leftFlag)
  return split.map((shares, at) => {
    const mode = reads[at]!.pooling?.mode === 'max' ? 'max' : 'sum'
    return shares.map(({ keys, offsets, weights }) => ({
      keys,
      pooling: offsets && {
        mode,
        offsets: viewAs(Uint32Array, offsets),
        weights: weights && viewAs(Float32Array, weights),
      },
    }))
  })
}

/** Shards are merged in order, from 0 to the last. Gives the position of these shards' first absent key. */
export function mergeBags(
  reads: readonly (Read & Target)[],
  manner: Manner,
  [firstShard, endShard]: [number, number],
): Eventually<(number | undefined)[]> {
  return addon<Functions>().mergeBags(pack(reads, manner), manner.caller.leftFlag, firstShard, endShard)
}
