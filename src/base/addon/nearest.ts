// Neighbours are batches, by query and best first. A row is the query's number, as uint32, and a float32 score.
import { viewAs } from '../../contract/dtypes.js'
import type { Caller } from '../caller.js'
import type { Batch, Keys } from './layout.js'
import { addon, type Eventually } from './load.js'
import type { ShardHandle, ShardMemory } from './shards.js'
import type { TableHandle, TableReader } from './tables.js'

export type Metric = 'cosine' | 'dot' | 'l2'

interface Functions {
  findNearest(
    shard: ShardHandle,
    queries: Float32Array,
    k: number,
    metric: Metric,
    stop: Uint8Array,
  ): Promise<Batch>
  mergeNeighbours(
    table: TableHandle,
    answers: Batch[],
    queryCount: number,
    k: number,
    own?: Keys,
  ): Eventually<Batch>
}

export function findNearest(
  { handle }: ShardMemory,
  queries: Uint8Array,
  { k, metric }: { k: number; metric: Metric },
  caller: Caller,
): Promise<Batch> {
  return addon<Functions>().findNearest(handle, viewAs(Float32Array, queries), k, metric, caller.leftFlag)
}

/** Gives as many for each query. `own` has a key for each query, which is left out of its neighbours. */
export async function mergeNeighbours(
  { handle }: TableReader,
  answers: Batch[],
  { queryCount, k, metric, own }: { queryCount: number; k: number; metric: Metric; own?: Keys },
): Promise<{ keys: Keys; scores: Float32Array }> {
  const { keys, rows } = await addon<Functions>().mergeNeighbours(handle, answers, queryCount, k, own)
  const floats = viewAs(Float32Array, rows)
  // The addon ranks distances negated.
  const scoreAt = (i: number) => (metric === 'l2' ? 0 - floats[2 * i + 1]! : floats[2 * i + 1]!)
  return { keys, scores: new Float32Array(keys.count).map((_, i) => scoreAt(i)) }
}
