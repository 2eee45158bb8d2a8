// What the shards of a table know of an Idempotency-Key. Another body under the same key may have gone to other
// shards, so all are asked; but a write waits without end only for its own.
import type { Cluster, Method } from '../../base/cluster/cluster.js'
import type { Idempotency } from '../../base/idempotency/keys.js'
import { HcomdError } from '../../contract/errors.js'
import { type LocalTable, type TableCollection, localTable } from './local-table.js'

export interface Knowledge {
  /** A write under the key has landed there, or still may. */
  known: boolean
  /** What this very write gave there, if it has landed. */
  result?: number
}

/** How long a write waits for a rank that owns none of its keys, and a refused one for any. */
const BYSTANDER_MS = 200
const REFUSAL_MS = 1000

export class KeyInquiries {
  readonly #ask: Method<{ id: string; shard: number; key: string; fingerprint?: string }, Knowledge>
  /** Ranks that have let a question wait that long, and not answered it yet. */
  readonly #slow = new Set<number>()

  constructor(
    private readonly cluster: Cluster,
    tables: TableCollection,
  ) {
    this.#ask = cluster.method('table.key', ({ id, shard: number, key, fingerprint }) => {
      const shard = localTable(tables, id).shards.get(number)
      const result = fingerprint === undefined ? undefined : shard?.resultOf({ key, fingerprint })
      return { known: result !== undefined || (shard?.knows(key) ?? false), result }
    })
  }

  /** By shard; undefined for one that did not say. With a fingerprint, throws CONFLICT if the key had another. */
  async ask(
    { id, primaries }: LocalTable,
    idempotency: Idempotency | { key: string },
    written: readonly number[],
  ): Promise<(Knowledge | undefined)[]> {
    const askFor = (rank: number, shard: number) =>
      this.#ask(rank, { id, shard, ...idempotency }).catch((error: unknown) => {
        if (error instanceof HcomdError && ['RANK_UNAVAILABLE', 'TIMEOUT'].includes(error.code))
          return undefined
        throw error
      })
    const patienceMs = written.length > 0 ? BYSTANDER_MS : REFUSAL_MS
    return Promise.all(
      primaries.map(async (rank, shard) => {
        if (written.includes(shard) || rank === this.cluster.rank) return askFor(rank, shard)
        return this.#slow.has(rank) ? undefined : this.#briefly(rank, askFor(rank, shard), patienceMs)
      }),
    )
  }

  #briefly(
    rank: number,
    asking: Promise<Knowledge | undefined>,
    patienceMs: number,
  ): Promise<Knowledge | undefined> {
    return new Promise((resolve, reject) => {
      let settled = false
      // After one more look at the sockets, in case it was this rank that was busy.
      const timer = setTimeout(() => setImmediate(giveUp), patienceMs)
      const giveUp = () => {
        if (!settled) this.#slow.add(rank)
        resolve(undefined)
      }
      void asking.then(resolve, reject).then(() => {
        settled = true
        clearTimeout(timer)
        this.#slow.delete(rank)
      })
    })
  }
}
