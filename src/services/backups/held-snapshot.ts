// One rank's part of a snapshot: its shards as they were at the cut, handed out once, a page at a time.
import type { Batch } from '../../base/addon/layout.js'
import { ShardSnapshot } from '../../base/addon/snapshots.js'
import type { Hold } from '../../base/budget.js'
import { onAll } from '../../base/cluster/all-ranks.js'
import { invariant } from '../../base/invariant.js'
import { HcomdError } from '../../contract/errors.js'
import { limits } from '../../contract/limits.js'
import { Shard } from '../tables/shard.js'
import type { Closure } from '../tables/write-gate.js'
import { encodeStoredRows } from './stored-rows.js'

export const PAGE_BYTES = 16 << 20
/** A write to the shard waits for at most one such piece to be copied. */
const PIECE_BYTES = 1 << 20
/** With one more piece of the smallest rows, a page is still within what a load takes. */
const PAGE_ROWS = limits.keysPerRequest / 2

export interface NamedShard {
  table: string
  shard: Shard
}

interface Part {
  table: string
  rows: ShardSnapshot
}

export class HeldSnapshot {
  tables: string[] = []
  /** Those that have rows left. */
  readonly #parts = new Set<Part>()
  /** Kept, as its reply may be lost. */
  #latest: { number: number; bytes: Promise<Buffer> } | undefined
  #released = false

  /** `hold` is for the latest page, and `idleTimer` ends the snapshot. */
  constructor(
    readonly closure: Closure,
    private readonly hold: Hold,
    readonly idleTimer: NodeJS.Timeout,
  ) {}

  /** Gives each shard's number of rows. */
  mark(shards: NamedShard[]): Promise<number[]> {
    const markOne = async (at: number) => {
      const { table, shard } = shards[at]!
      const rows = await Shard.betweenWrites([shard], () => ShardSnapshot.of(shard.memory))
      if (rows.rowsLeft === 0 || this.#released) await rows.release()
      else this.#parts.add({ table, rows })
      return rows.rowsLeft
    }
    return onAll([...shards.keys()], markOne)
  }

  page(number: number): Promise<Buffer> {
    const latest = this.#latest
    if (number === latest?.number) return latest.bytes
    const next = (latest?.number ?? -1) + 1
    if (number !== next) throw new HcomdError('CONFLICT', `this rank's next page is ${next}, not ${number}`)
    // Before any row is taken, so that a refusal can be retried.
    if (this.hold.bytes === 0) this.hold.add(2 * PAGE_BYTES)
    const bytes = Promise.resolve(latest?.bytes).then(() => this.#nextPage())
    this.#latest = { number, bytes }
    return bytes
  }

  async release(): Promise<void> {
    this.#released = true
    clearTimeout(this.idleTimer)
    this.closure.open()
    this.hold.release()
    await Promise.all(Array.from(this.#parts, ({ rows }) => rows.release()))
  }

  /** From the shard whose copies take the most memory, as they go first. */
  async #nextPage(): Promise<Buffer> {
    if (this.#parts.size === 0) throw new HcomdError('NOT_FOUND', "all of this rank's pages have been read")
    const part = [...this.#parts].reduce((most, each) =>
      each.rows.keptBytes > most.rows.keptBytes ? each : most,
    )
    const { table, rows } = part
    const batches: Batch[] = []
    for (
      let bytes = 0, count = 0;
      rows.rowsLeft > 0 && bytes + PIECE_BYTES / 2 < PAGE_BYTES && count < PAGE_ROWS;
    ) {
      const batch = await rows.take(PIECE_BYTES)
      invariant(batch.keys.count > 0, 'a snapshot has fewer rows than it counted')
      batches.push(batch)
      bytes += batch.keys.bytes.byteLength + batch.rows.byteLength
      count += batch.keys.count
    }
    if (rows.rowsLeft === 0) {
      this.#parts.delete(part)
      await rows.release()
    }
    return Buffer.concat(encodeStoredRows(table, rows.shape, batches))
  }
}
