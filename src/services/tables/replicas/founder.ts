// The records that no primary writes: those of a new table, of shards that etcd does not know, and of lost ones.
import type { BaseLogger } from 'pino'
import { onAll } from '../../../base/cluster/all-ranks.js'
import type { Revised, ShardRecord } from '../../../base/replication/protocol.js'
import { FIRST_TERM } from '../../../base/storage/stored-copy.js'
import { unavailable } from '../../../contract/errors.js'
import type { CopyReport, Reporter } from '../reports.js'
import type { Records } from './records.js'
import type { ShardDriver } from './shard-driver.js'

export interface FounderHost {
  readonly records: Records
  readonly reporter: Reporter
  readonly log: BaseLogger
  /** Whether a stale copy is to be served, where none that is in sync is left. */
  readonly acceptsOlder: boolean
  /** Tells the other ranks. */
  announce(driver: ShardDriver): void
}

type Found = NonNullable<CopyReport['log']> & { rank: number }

/** A primary opens its term with an entry, so this copy has all that any other has committed. */
function furthestOf(reports: (CopyReport | undefined)[]): Found | undefined {
  const copies = reports.flatMap((report, rank) => (report?.log ? [{ rank, ...report.log }] : []))
  return copies.sort((a, b) => b.term - a.term || b.seq - a.seq)[0]
}

function soleRecord(
  { rank, incarnation }: Pick<Found, 'rank' | 'incarnation'>,
  term: number,
  since: number,
): ShardRecord {
  return { term, since, primary: rank, inSync: [{ rank, incarnation }], mostInSync: 1 }
}

export class Founder {
  constructor(private readonly host: FounderHost) {}

  /** On the keeper, for a table whose empty copies `ranks` have made. */
  async create(id: string, placement: number[][], ranks: readonly number[]): Promise<void> {
    const reports = await this.host.reporter.gather([id], ranks)
    await onAll([...placement.keys()], async (shard) => {
      const wanted = placement[shard]!
      const inSync = wanted.flatMap((rank) => {
        const incarnation = reports[rank]?.[0]?.[shard]!.log?.incarnation
        return incarnation === undefined ? [] : [{ rank, incarnation }]
      })
      if (inSync.length === 0) throw unavailable(wanted)
      const record = {
        term: FIRST_TERM,
        since: FIRST_TERM,
        primary: inSync[0]!.rank,
        inSync,
        mostInSync: wanted.length,
      }
      await this.host.records.swap(id, shard, { record, revision: 0 })
    })
  }

  /** For shards that this rank has a part in, and is not in sync with. Finds out which are lost, and founds those that etcd lacks. */
  async examine(drivers: ShardDriver[]): Promise<void> {
    const ids = [...new Set(drivers.map(({ table }) => table.id))]
    const before = drivers.map(({ latest }) => latest)
    const all = await this.host.reporter.gather(ids)
    for (const [at, driver] of drivers.entries()) {
      const table = ids.indexOf(driver.table.id)
      const reports = all.map((ofRank) => ofRank?.[table]?.[driver.number])
      for (const report of reports) if (report?.revised) driver.take(report.revised)
      if (driver.latest === before[at] && !driver.closed) await this.#judge(driver, reports)
    }
  }

  /** For a lost shard whose driver holds a new, empty copy. Its term is past every copy's, which marks theirs as of another history. */
  async begin(driver: ShardDriver): Promise<void> {
    const term = (driver.latest?.record.term ?? FIRST_TERM) + 1
    const copy = { rank: driver.rank, incarnation: driver.copy!.firstLog.incarnation }
    await this.#store(driver, {
      record: soleRecord(copy, term, term),
      revision: driver.latest?.revision ?? 0,
    })
  }

  async #judge(driver: ShardDriver, reports: (CopyReport | undefined)[]): Promise<void> {
    const { latest, wanted, rank, table } = driver
    const hasAnswered = (ranks: readonly number[]) => ranks.every((each) => reports[each])
    const inSync = latest?.record.inSync ?? []
    const isGone =
      hasAnswered(inSync.map((copy) => copy.rank)) &&
      inSync.every((copy) => reports[copy.rank]!.log?.incarnation !== copy.incarnation)
    const furthest = isGone && (!latest || this.host.acceptsOlder) && furthestOf(reports)
    const isLost = isGone && !furthest && (latest !== undefined || hasAnswered(wanted))
    if (isLost && !driver.isLost && table.primaries[driver.number] === rank && table.spec.durable)
      this.host.log.warn(
        { table: table.id, shard: driver.number },
        'no rank has a copy of a shard that is in sync. If a folder was moved or its disk is not mounted, put it back and restart its rank',
      )
    driver.isLost = isLost
    if (!furthest || !hasAnswered(wanted) || (!latest && wanted[0] !== rank)) return
    const term = Math.max(furthest.term, latest?.record.term ?? 0)
    await this.#store(driver, {
      record: soleRecord(furthest, term + 1, furthest.term),
      revision: latest?.revision ?? 0,
    })
  }

  async #store(driver: ShardDriver, swap: Revised): Promise<void> {
    const revised = await this.host.records.swap(driver.table.id, driver.number, swap)
    if (revised) driver.start(revised)
    this.host.announce(driver)
  }
}
