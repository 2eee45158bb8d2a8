// What each rank says of its own copies of some tables' shards.
import type { ShardSize } from '../../base/addon/shards.js'
import type { Cluster, Method } from '../../base/cluster/cluster.js'
import type { Position, Revised } from '../../base/replication/protocol.js'
import { type LocalTable, type TableCollection, isLost } from './local-table.js'

export interface CopyReport {
  /** Left out if the rank has no copy. */
  size?: ShardSize
  serves: boolean
  lost: boolean
  /** With replicas: the record as the rank knows it, and its copy's last entry, unless that copy is partial. */
  revised?: Revised
  log?: Position & { incarnation: string }
  lag?: number
}

/** By rank, table and shard. A rank that is out of reach, or lacks a table, has nothing there. */
export type Reports = ((CopyReport[] | null)[] | undefined)[]

export class Reporter {
  readonly #ask: Method<string[], (CopyReport[] | null)[]>

  constructor(
    private readonly cluster: Cluster,
    tables: TableCollection,
    lagOf: (table: LocalTable, shard: number) => number | undefined,
  ) {
    this.#ask = cluster.method('table.report', (ids: string[]) =>
      ids.map((id) => {
        const table = tables.partOf(id)
        return (
          table?.primaries.map((_, shard) => ({ ...reportOf(table, shard), lag: lagOf(table, shard) })) ??
          null
        )
      }),
    )
  }

  gather(ids: string[], ranks: readonly number[] = this.cluster.ranks): Promise<Reports> {
    return Promise.all(
      this.cluster.ranks.map(async (rank) =>
        ranks.includes(rank) ? this.#ask(rank, ids).catch(() => undefined) : undefined,
      ),
    )
  }
}

function reportOf(table: LocalTable, shard: number): CopyReport {
  const size = table.shards.get(shard)?.memory.size
  const driver = table.drivers?.[shard]
  const lost = isLost(table, shard)
  if (!driver) return { size, serves: size !== undefined, lost }
  const { log } = driver
  const last = log?.pending ?? log?.applied
  const own = log && { incarnation: log.incarnation, term: last!.term, seq: last!.seq }
  return { size, serves: driver.isServed, lost, revised: driver.latest, log: own }
}
