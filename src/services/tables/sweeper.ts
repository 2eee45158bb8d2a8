// Looks after one shard: deletes its rows by ttlMs and maxRows, and gives the memory of deleted rows back.
// Rows are found and deleted between two writes, so one that has just been written is never taken for old.
import type { Write } from '../../base/addon/shards.js'
import { land } from './landing.js'
import type { LocalTable } from './local-table.js'
import type { Shard } from './shard.js'

export interface SweeperHost {
  /** Throws unless this rank knows that its definition of the table is the current one. */
  requireCurrent(table: LocalTable): void
  /** Not in a shard's turn: the catalog may be waiting for that, to drop the table. */
  whenCurrent(): Promise<void> | undefined
  /** Has the table's shards trimmed, if it has too many rows. */
  enforceMaxRows(table: LocalTable): Promise<void>
  onFailure(table: LocalTable, error: unknown): void
}

/** Of one delete, which holds readers up for under a millisecond. With fewer it would run on the event loop. */
const BATCH_ROWS = 6144
const AFTER_WRITE_MS = 250
const RETRY_MS = 1000
/** A timer does not notice that the clock has been set. */
const LONGEST_SLEEP_MS = 60_000

/** A sweep reads every row's time, so sweeps keep this far apart. */
function pauseMsOf(ttlMs: number): number {
  return Math.min(Math.max(ttlMs / 10, AFTER_WRITE_MS), 30_000)
}

export class Sweeper {
  #timer: NodeJS.Timeout | undefined
  #dueAt = Infinity
  #sweeping = false
  #written = true
  #deleted = true
  /** Keys written since the last delete of old rows. */
  #recentKeys = 0
  /** No row is older. */
  #earliestMs = -Infinity
  #lastExpiryMs = -Infinity
  #mostRows = Infinity

  constructor(
    private readonly table: LocalTable,
    private readonly shard: Shard,
    private readonly host: SweeperHost,
  ) {
    shard.onLanded = (writes) => this.#note(writes)
  }

  /** For a new definition, and for a copy that has become the primary. */
  review(): void {
    this.#written = this.#deleted = true
    this.#earliestMs = -Infinity
    this.#mostRows = Infinity
    this.#lastExpiryMs = -Infinity
    this.#wakeIn(0)
  }

  trimTo(rows: number): void {
    this.#mostRows = rows
    this.#wakeIn(0)
  }

  #note(writes: Write[]): void {
    for (const { kind, keys } of writes) {
      if (kind === 'delete') this.#deleted = true
      else this.#recentKeys += keys.count
      this.#written ||= kind !== 'delete'
      if (kind === 'load') this.#earliestMs = -Infinity
    }
    if (this.#deleted || this.table.spec.timed) this.#wakeIn(AFTER_WRITE_MS)
  }

  #wakeIn(ms: number): void {
    const dueAt = performance.now() + ms
    if (dueAt >= this.#dueAt) return
    this.#dueAt = dueAt
    clearTimeout(this.#timer)
    if (!this.#sweeping) this.#timer = setTimeout(() => void this.#wake(), ms).unref()
  }

  async #wake(): Promise<void> {
    if (this.shard.closed) return
    this.#dueAt = Infinity
    this.#sweeping = true
    const sleepMs = await this.#sweep().catch((error: unknown) => {
      this.#written = this.#deleted = true
      if (!this.shard.closed) this.host.onFailure(this.table, error)
      return RETRY_MS
    })
    const askedMs = this.#dueAt - performance.now()
    this.#sweeping = false
    this.#dueAt = Infinity
    this.#wakeIn(Math.max(0, Math.min(sleepMs, askedMs)))
  }

  /** Gives the time until the next sweep, if no write comes. */
  async #sweep(): Promise<number> {
    const { table, shard } = this
    const { memory, replicator } = shard
    if (replicator?.isPrimary === false) return Infinity
    if (table.spec.timed && !memory.shape.timed) await shard.betweenWrites(() => memory.keepTimes())
    if (this.#untilExpiryMs() <= 0) await this.#expire(table.spec.ttlMs!)
    if (this.#written) {
      this.#written = false
      await this.host.enforceMaxRows(table)
    }
    await this.#trim()
    if (this.#deleted) {
      this.#deleted = false
      await shard.betweenWrites(async () => replicator?.hasEntryInDoubt || memory.compact())
    }
    const sleepMs = this.#untilExpiryMs()
    return sleepMs === Infinity ? sleepMs : Math.min(sleepMs, LONGEST_SLEEP_MS)
  }

  #untilExpiryMs(): number {
    const { ttlMs } = this.table.spec
    if (ttlMs === undefined || this.shard.memory.size.rowCount === 0) return Infinity
    return Math.max(
      this.#earliestMs + ttlMs - Date.now(),
      this.#lastExpiryMs + pauseMsOf(ttlMs) - performance.now(),
    )
  }

  async #expire(ttlMs: number): Promise<void> {
    const startMs = Date.now()
    this.#earliestMs = startMs
    try {
      const earliestKept = await this.#deleteOld(startMs - ttlMs, 0)
      this.#earliestMs = Math.min(this.#earliestMs, earliestKept)
      this.#lastExpiryMs = performance.now()
    } catch (error) {
      this.#earliestMs = -Infinity
      throw error
    }
  }

  async #trim(): Promise<void> {
    const { memory } = this.shard
    const rows = this.#mostRows
    this.#mostRows = Infinity
    const excess = memory.size.rowCount - rows
    if (excess <= 0 || !memory.shape.timed) return
    const latestMs = await memory.timeOfOldest(excess)
    // One write gives many rows the same time, so those that are older go first.
    for (const timeMs of [latestMs - 1, latestMs]) await this.#deleteOld(timeMs, rows)
    // The time was an estimate.
    if (memory.size.rowCount > rows) this.#written = true
    if (this.#written) this.#wakeIn(AFTER_WRITE_MS)
  }

  /** Stops at `leastRows`. Gives the earliest time among the rows that stay, or -Infinity if the definition changed. */
  async #deleteOld(latestMs: number, leastRows: number): Promise<number> {
    const { table, shard } = this
    const { ttlMs, maxRows } = table.spec
    let earliestKept = Infinity
    let position: number | undefined = 0
    const deleteBatch = async (): Promise<number> => {
      const mostRows = Math.min(BATCH_ROWS, shard.memory.size.rowCount - leastRows)
      const found = mostRows > 0 ? await shard.memory.findOldKeys(position!, latestMs, mostRows) : undefined
      this.host.requireCurrent(table)
      const isStale = table.spec.ttlMs !== ttlMs || table.spec.maxRows !== maxRows
      earliestKept = isStale ? -Infinity : Math.min(earliestKept, found?.earliestKept ?? Infinity)
      position = isStale ? undefined : found?.next
      if (isStale || !found?.keys.count) return 0
      await land([{ shard, write: { kind: 'delete', keys: found.keys, rows: found.rows } }])
      table.totals.evictedRows += found.keys.count
      return found.keys.count
    }
    this.#recentKeys = 0
    while (position !== undefined) {
      await this.host.whenCurrent()
      await shard.betweenWrites(async () => {
        // Writers wait until as many rows have gone as they brought, so they cannot outrun this.
        let owed = this.#recentKeys
        this.#recentKeys = 0
        while (
          (await deleteBatch()) === BATCH_ROWS &&
          position !== undefined &&
          (owed -= BATCH_ROWS / 2) > 0
        );
      })
    }
    return earliestKept
  }
}
