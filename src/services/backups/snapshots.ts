// Cuts all shards of some tables at one instant, and brings their pages from any rank.
//
// Every rank closes its gate and lets the writes that it has taken end. Only then do the ranks mark their shards,
// and only when all have marked do the gates open. So no write is in some shards and not in others. A gate opens by
// itself after snapshotCutMs, and then the cut fails.
import { randomBytes } from 'node:crypto'
import type { SnapshotInfo } from '../../../schemas/backups.js'
import type { Hold } from '../../base/budget.js'
import type { Entry } from '../../base/catalog/catalog.js'
import { onAll } from '../../base/cluster/all-ranks.js'
import type { Cluster, DataMethod, Method } from '../../base/cluster/cluster.js'
import { bytesOf } from '../../contract/dtypes.js'
import { HcomdError, invalid } from '../../contract/errors.js'
import { limits } from '../../contract/limits.js'
import { definitionOf } from '../../contract/table-definition.js'
import type { TableSpec } from '../tables/definition.js'
import { localTable, shardOf } from '../tables/local-table.js'
import type { Tables } from '../tables/tables.js'
import { HeldSnapshot, PAGE_BYTES } from './held-snapshot.js'
import { type Reach, reaches } from '../../base/rights/reach.js'

interface Marking {
  id: string
  /** With the shards that the rank is to mark. */
  tables: { id: string; name: string; shards: number[] }[]
}

export class Snapshots {
  readonly #held = new Map<string, HeldSnapshot>()
  readonly #close: Method<string, void>
  readonly #mark: Method<Marking, number[]>
  readonly #tablesOf: Method<string, string[]>
  readonly #open: Method<string, void>
  readonly #release: Method<string, void>
  readonly #renew: (rank: number, id: string) => void
  readonly #page: DataMethod<{ id: string; page: number }, null>

  constructor(
    private readonly cluster: Cluster,
    private readonly tables: Tables,
  ) {
    this.#close = cluster.method('snapshot.close', (id: string) => this.#begin(id).closure.drained)
    this.#mark = cluster.method('snapshot.mark', (marking: Marking) => this.#markHere(marking))
    this.#tablesOf = cluster.method('snapshot.tables', (id: string) => this.#heldAs(id).tables)
    this.#open = cluster.method('snapshot.open', (id: string) => {
      if (this.#heldAs(id).closure.open()) return
      throw new HcomdError(
        'BUSY',
        'writes that were under way did not end in time for the cut (snapshotCutMs); retry',
      )
    })
    this.#release = cluster.method('snapshot.release', (id: string) => this.#end(id))
    this.#renew = cluster.notice(
      'snapshot.renew',
      (id: string) => void this.#held.get(id)?.idleTimer.refresh(),
    )
    this.#page = cluster.dataMethod('snapshot.page', async ({ id, page }: { id: string; page: number }) => {
      const held = this.#heldAs(id)
      held.idleTimer.refresh()
      return { result: null, payload: await held.page(page) }
    })
  }

  async take(names: string[] | undefined, reach: Reach): Promise<SnapshotInfo> {
    const { cluster } = this
    const { ranks } = cluster
    // What is sure to fail must not hold writes up.
    cluster.requireUp(ranks)
    this.#entriesOf(names, reach)
    const id = randomBytes(8).toString('hex')
    const options = { timeoutMs: 2 * limits.snapshotCutMs }
    try {
      await onAll(ranks, (rank) => this.#close(rank, id, options))
      if (this.tables.collection.mayLag) await this.tables.collection.catchUp()
      const entries = this.#entriesOf(names, reach)
      const takenAt = new Date().toISOString()
      // By one rank's view, so that a failover can fail the cut but not leave a shard out.
      const placed = entries.map(({ id, name }) => ({
        id,
        name,
        primaries: [...localTable(this.tables.collection, id).primaries],
      }))
      const tablesOf = (rank: number) =>
        placed.map(({ primaries, ...table }) => ({
          ...table,
          shards: [...primaries.keys()].filter((shard) => primaries[shard] === rank),
        }))
      const counts = await onAll(ranks, (rank) => this.#mark(rank, { id, tables: tablesOf(rank) }, options))
      await onAll(ranks, (rank) => this.#open(rank, id, options))
      return {
        id,
        takenAt,
        tables: entries.map(({ name, spec }, at) => ({
          name,
          definition: definitionOf(spec),
          rowCount: sumOf(counts.map((ofRank) => ofRank[at]!)),
        })),
        ranks: ranks.map((rank) => ({ rank, rowCount: sumOf(counts[rank]!) })),
      }
    } catch (error) {
      await this.release(id)
      throw error
    }
  }

  /** Gives the reply's bytes, which `hold` counts. */
  async page({ id, rank, page }: { id: string; rank: number; page: number }, hold: Hold): Promise<Buffer> {
    const { worldSize } = this.cluster
    if (rank >= worldSize) throw invalid(`rank is ${rank}, but the ranks are 0 to ${worldSize - 1}`)
    hold.add(PAGE_BYTES)
    const { payload } = await this.#page(rank, { id, page })
    hold.resize(payload.byteLength)
    return bytesOf(payload)
  }

  /** Also asks the other ranks, as this one may have restarted. */
  async tablesOf(id: string): Promise<string[]> {
    const held = this.#held.get(id)?.tables
    return (
      held ??
      (await Promise.all(this.cluster.ranks.map((rank) => this.#tablesOf(rank, id).catch(() => [])))).flat()
    )
  }

  renew(id: string): void {
    this.#heldAs(id)
    for (const rank of this.cluster.ranks) this.#renew(rank, id)
  }

  /** A rank that is out of reach lets go after snapshotIdleMs. */
  async release(id: string): Promise<void> {
    const options = { timeoutMs: limits.snapshotCutMs }
    await Promise.allSettled(this.cluster.ranks.map((rank) => this.#release(rank, id, options)))
  }

  /** A table with a lease is being filled. */
  #entriesOf(names: string[] | undefined, reach: Reach): Entry<TableSpec>[] {
    const { collection } = this.tables
    if (names) return [...new Set(names)].map((name) => collection.get(name))
    return collection
      .list()
      .filter(({ name, leaseMs }) => leaseMs === undefined && reaches(reach, name))
      .map(({ name }) => collection.get(name))
  }

  #begin(id: string): HeldSnapshot {
    if (this.#held.size >= limits.snapshots)
      throw new HcomdError('BUSY', 'too many backups are under way (snapshots); retry later')
    const held = new HeldSnapshot(
      this.tables.deliveries.gate.close(limits.snapshotCutMs),
      this.cluster.budget.take('replyBytesInFlight'),
      setTimeout(() => void this.#end(id), limits.snapshotIdleMs).unref(),
    )
    this.#held.set(id, held)
    return held
  }

  /** Gives the rows that this rank has of each table. */
  async #markHere({ id, tables }: Marking): Promise<number[]> {
    try {
      const shards = tables.flatMap(({ id, name, shards: own }, at) => {
        const table = localTable(this.tables.collection, id)
        return own.map((number) => ({
          at,
          table: name,
          shard: namingTable(name, () => shardOf(table, number)),
        }))
      })
      this.#heldAs(id).tables = tables.map(({ name }) => name)
      const counts = tables.map(() => 0)
      ;(await this.#heldAs(id).mark(shards)).forEach((count, each) => (counts[shards[each]!.at]! += count))
      return counts
    } catch (error) {
      if (!(error instanceof HcomdError) || error.code !== 'NOT_FOUND') throw error
      throw new HcomdError('BUSY', 'a table was made, dropped or replaced during the cut; retry')
    }
  }

  async #end(id: string): Promise<void> {
    const held = this.#held.get(id)
    this.#held.delete(id)
    await held?.release()
  }

  #heldAs(id: string): HeldSnapshot {
    const held = this.#held.get(id)
    if (held) return held
    throw new HcomdError(
      'NOT_FOUND',
      `rank ${this.cluster.rank} does not hold the snapshot ${id}: it has restarted, or the snapshot was released or not renewed (snapshotIdleMs); take another`,
    )
  }
}

function sumOf(counts: number[]): number {
  return counts.reduce((sum, count) => sum + count, 0)
}

function namingTable<T>(name: string, find: () => T): T {
  try {
    return find()
  } catch (thrown) {
    const { code, message, facts } = HcomdError.from(thrown)
    throw new HcomdError(code, `${name} cannot be backed up: ${message}`, facts)
  }
}
