// What a journal entry holds: one group of a shard's writes, as the rows that they resulted in.
import { columnsOf } from '../addon/layout.js'
import type { Change, ShardMemory } from '../addon/shards.js'

export interface ShardEntry {
  /** The names of the columns that each row has, in order. */
  columns: string[]
  /** The shard before the entry, so that a restart takes no more memory than it had. */
  rowCount: number
  indexSlots: number
  /** See idempotency/records.ts. */
  keyRecords: Uint8Array
  changes: Change[]
}

export type ChangeSizes = [kind: Change['kind'], count: number, keyBytes: number, rowBytes: number]
type Head = Omit<ShardEntry, 'keyRecords' | 'changes'> & { keyRecords: number; changes: ChangeSizes[] }

const LENGTH_BYTES = 4

export function encodeEntry({ keyRecords, changes, ...facts }: ShardEntry): Uint8Array[] {
  const sizes = changes.map(({ kind, keys, rows }): ChangeSizes => [
    kind,
    keys.count,
    keys.bytes.length,
    rows.length,
  ])
  const json = JSON.stringify({ ...facts, keyRecords: keyRecords.length, changes: sizes } satisfies Head)
  const head = Buffer.allocUnsafe(LENGTH_BYTES + json.length)
  head.writeUInt32LE(json.length)
  head.write(json, LENGTH_BYTES, 'latin1')
  return [head, keyRecords, ...changes.flatMap(({ keys, rows }) => [keys.bytes, rows])]
}

/** For changes that have the columns of `memory`, and come next. */
export function encodeChanges(
  memory: ShardMemory,
  changes: Change[],
  keyRecords: Uint8Array = new Uint8Array(),
): Uint8Array[] {
  const { rowCount, indexSlots } = memory.layout
  const columns = columnsOf(memory.shape).map(({ name }) => name)
  return encodeEntry({ columns, rowCount, indexSlots, keyRecords, changes })
}

/** Gives the JSON at the start of `bytes`, and a way to take what follows it. */
export function openEntry<T>(bytes: Buffer): [head: T, take: (length: number) => Buffer] {
  let position = LENGTH_BYTES
  const take = (length: number) => bytes.subarray(position, (position += length))
  return [JSON.parse(take(bytes.readUInt32LE()).toString()) as T, take]
}

export function takeChanges(sizes: ChangeSizes[], take: (length: number) => Buffer): Change[] {
  return sizes.map(([kind, count, keyBytes, rowBytes]) => ({
    kind,
    keys: { count, bytes: take(keyBytes) },
    rows: take(rowBytes),
  }))
}

export function decodeEntry(bytes: Buffer): ShardEntry {
  const [head, take] = openEntry<Head>(bytes)
  return { ...head, keyRecords: take(head.keyRecords), changes: takeChanges(head.changes, take) }
}
