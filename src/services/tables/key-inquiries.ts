// What the shards of some tables know of an Idempotency-Key. Another body under the same key may have gone to other
// shards, so all are asked; but a write waits without end only for its own.
import type { Cluster, Method } from '../../base/cluster/cluster.js'
import type { Idempotency } from '../../base/idempotency/keys.js'
import { HcomdError } from '../../contract/errors.js'
import { type ShardOf, type TableCollection, byOwner, isLost, localTable } from './local-table.js'
import type { Owners } from './owners.js'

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
  readonly #ask: Method<
    { shards: [id: string, shard: number][]; key: string; fingerprint?: string },
    (Knowledge | null)[]
  >
  /** Ranks that have let a question wait that long, and not answered it yet. */
  readonly #slow = new Set<number>()

  constructor(
    private readonly cluster: Cluster,
    tables: TableCollection,
    private readonly owners: Owners,
  ) {
    this.#ask = cluster.method('table.key', ({ shards, key, fingerprint }) =>
      shards.map(([id, number]) => {
        const table = localTable(tables, id)
        const driver = table.drivers?.[number]
        if (isLost(table, number)) return { known: false }
        if (driver && (!driver.isServed || driver.hasEntryInDoubt)) return null
        const shard = table.shards.get(number)!
        const result = fingerprint === undefined ? undefined : shard.resultOf({ key, fingerprint })
        // With too few copies it is not acknowledged yet.
        return {
          known: result !== undefined || shard.knows(key),
          result: driver?.tooFewCopies() ? undefined : result,
        }
      }),
    )
  }

  /** Leaves out the shards that did not say. With a fingerprint, throws CONFLICT if the key had another. */
  async ask<Item extends ShardOf>(
    items: readonly Item[],
    idempotency: Idempotency | { key: string },
    writtenRanks: readonly number[],
  ): Promise<Map<Item, Knowledge>> {
    const askFor = (rank: number, own: Item[]) =>
      this.owners
        .once(rank, own, () =>
          this.#ask(rank, { shards: own.map(({ table, shard }) => [table.id, shard]), ...idempotency }),
        )
        .catch((error: unknown) => {
          if (error instanceof HcomdError && error.isUnanswered) return undefined
          throw error
        })
    const patienceMs = writtenRanks.length > 0 ? BYSTANDER_MS : REFUSAL_MS
    const knowledge = new Map<Item, Knowledge>()
    await Promise.all(
      Array.from(byOwner(items), async ([rank, own]) => {
        const isNeeded = rank === this.cluster.rank || writtenRanks.includes(rank)
        if (!isNeeded && this.#slow.has(rank)) return
        const answers = await (isNeeded
          ? askFor(rank, own)
          : this.#briefly(rank, askFor(rank, own), patienceMs))
        answers?.forEach((answer, at) => answer && knowledge.set(own[at]!, answer))
      }),
    )
    return knowledge
  }

  #briefly<T>(rank: number, asking: Promise<T>, patienceMs: number): Promise<T | undefined> {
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
