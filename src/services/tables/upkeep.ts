// Gives each of this rank's shards its sweeper, and shares a table's maxRows out among its shards.
import type { BaseLogger } from 'pino'
import type { Cluster } from '../../base/cluster/cluster.js'
import { HcomdError, unavailable } from '../../contract/errors.js'
import type { Descriptions } from './descriptions.js'
import { type LocalTable, type TableCollection, localTable } from './local-table.js'
import type { Shard } from './shard.js'
import { Sweeper, type SweeperHost } from './sweeper.js'

/** By chance a shard of a small table has this many rows less than half its share, at most. */
const CHANCE_ROWS = 64
const WARN_EVERY_MS = 60_000

/** The most rows that each shard may keep: the large ones are cut to one level. */
function sharesOf(counts: readonly number[], maxRows: number): number[] {
  const shares = [...counts]
  let left = maxRows
  const smallestFirst = [...counts.keys()].sort((a, b) => counts[a]! - counts[b]!)
  for (const [done, shard] of smallestFirst.entries())
    left -= shares[shard] = Math.min(counts[shard]!, Math.floor(left / (counts.length - done)))
  return shares
}

export class Upkeep implements SweeperHost {
  readonly #sweepers = new WeakMap<Shard, Sweeper>()
  readonly #trim: (rank: number, order: { id: string; shard: number; maxRows: number; rows: number }) => void
  #warnedAt = -Infinity

  constructor(
    private readonly cluster: Cluster,
    private readonly tables: TableCollection,
    private readonly descriptions: Descriptions,
    private readonly log: BaseLogger,
  ) {
    this.#trim = cluster.notice('table.trim', ({ id, shard: number, maxRows, rows }) => {
      const table = localTable(tables, id)
      const shard = table.shards.get(number)
      if (shard && table.spec.maxRows === maxRows) this.#sweepers.get(shard)?.trimTo(rows)
    })
  }

  /** For a table that has a new shard or a new spec. */
  review(table: LocalTable): void {
    for (const shard of table.spec.keyType === 'index' ? [] : table.shards.values()) {
      if (!this.#sweepers.has(shard)) this.#sweepers.set(shard, new Sweeper(table, shard, this))
      this.#sweepers.get(shard)!.review()
    }
  }

  whenCurrent(): Promise<void> | undefined {
    return this.tables.whenCurrent()
  }

  requireCurrent({ id }: LocalTable): void {
    this.cluster.requireServing()
    if (this.whenCurrent()?.catch(() => {})) throw unavailable([this.cluster.rank], 'not sure of its catalog')
    localTable(this.tables, id)
  }

  async enforceMaxRows(table: LocalTable): Promise<void> {
    const { id, spec, shards, primaries } = table
    const { maxRows, shardCount } = spec
    if (maxRows === undefined) return
    const share = Math.floor(maxRows / shardCount)
    if ([...shards.values()].every(({ memory }) => memory.size.rowCount < share / 2 - CHANCE_ROWS)) return
    await this.whenCurrent()
    this.requireCurrent(table)
    const [states] = await this.descriptions.shardsOf([table])
    // One that is out of reach is taken to have its share.
    const counts = states!.map(({ state, rowCount }) => rowCount ?? (state === 'lost' ? 0 : share))
    sharesOf(counts, maxRows).forEach((rows, shard) => {
      if (rows < counts[shard]!) this.#trim(primaries[shard]!, { id, shard, maxRows, rows })
    })
  }

  onFailure({ id }: LocalTable, error: unknown): void {
    const isPassing = error instanceof HcomdError && ['RANK_UNAVAILABLE', 'NOT_FOUND'].includes(error.code)
    if (isPassing || performance.now() < this.#warnedAt + WARN_EVERY_MS) return
    this.#warnedAt = performance.now()
    this.log.warn(
      { table: id, reason: (error as Error).message },
      'old rows could not be deleted; trying again',
    )
  }
}
