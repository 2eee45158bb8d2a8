// What /metrics serves. Labels come from the code, the cluster's size or the catalog, never from a request.
// Only durations and jobs are recorded as they happen; all else is read from the services at each scrape.
import { Counter, Gauge, type Metric, Registry } from 'prom-client'
import type { Cluster } from '../../base/cluster/cluster.js'
import type { Etcd } from '../../base/etcd/etcd.js'
import type { Jobs } from '../../base/jobs/jobs.js'
import { standardError } from '../../base/log-output.js'
import type { DataFolder } from '../../base/storage/data-folder.js'
import type { Replication } from '../tables/replicas/replication.js'
import type { ShardDriver } from '../tables/replicas/shard-driver.js'
import type { Tables } from '../tables/tables.js'
import { Durations } from './durations.js'
import type { Reach } from '../../base/rights/reach.js'
import type { TableCollection } from '../tables/local-table.js'
import { measureProcess } from './process-metrics.js'
import { tableMetrics } from './table-metrics.js'

/** One value, or a value for each value of the metric's label. */
type Reading = number | Record<string, number>

export interface MeasuredServices {
  cluster: Cluster
  tables: Tables
  jobs: Jobs
  folder: DataFolder
  etcd?: Etcd
  replication?: Replication
}

function sumOf(counts: Iterable<number>): number {
  return [...counts].reduce((sum, count) => sum + count, 0)
}

export class Metrics {
  readonly registry = new Registry()
  readonly #tables: TableCollection
  readonly requests = this.#durations(
    'http_request_duration_seconds',
    'From the headers to the last byte sent',
  )

  constructor({ cluster, tables, jobs, folder, etcd, replication }: MeasuredServices) {
    this.#tables = tables.collection
    this.#measureProcess()
    this.#measureCluster(cluster)
    this.#measureTables(tables)
    this.#measureJobs(jobs)
    this.#measureStorage(folder, replication)
    if (etcd && replication) this.#measureReplicas(etcd, replication)
  }

  /** With the series of the tables that are reached. */
  async text(reach: Reach): Promise<string> {
    return `${await this.registry.metrics()}\n${await tableMetrics(this.#tables, reach)}`
  }

  #measureProcess(): void {
    measureProcess(this.registry)
    this.#read(
      Counter,
      'log_lines_dropped_total',
      'Lines that stderr did not take',
      () => standardError.droppedLines,
    )
  }

  #measureCluster(cluster: Cluster): void {
    const { runtime, ranks, budget } = cluster
    this.#read(Gauge, 'memory_used_bytes', 'Registered memory in use', () => runtime.usedBytes)
    this.#read(Gauge, 'memory_limit_bytes', "This rank's memory limit", () => runtime.limitBytes)
    this.#read(Gauge, 'budget_used_bytes', 'Held beside tables and regions', () => budget.used, 'share')
    const up = () => Object.fromEntries(ranks.map((rank) => [rank, Number(cluster.stateOf(rank) === 'up')]))
    this.#read(Gauge, 'peer_up', 'Whether this rank sees that one as up', up, 'peer')
    const losses = Object.fromEntries(ranks.map((rank) => [rank, 0]))
    cluster.on('state', (rank, state) => (losses[rank]! += Number(state === 'down')))
    this.#read(Counter, 'peer_losses_total', 'How often this rank saw that one go down', () => losses, 'peer')
  }

  #measureTables(tables: Tables): void {
    const { totals } = tables
    const lookups = this.#durations(
      'lookup_duration_seconds',
      'Gathering the rows of one lookup, of any protocol',
    ).series()
    tables.onLookup = (elapsedMs) => lookups.observe(elapsedMs)
    this.#read(Counter, 'lookup_rows_total', 'Rows that lookups returned', () => totals.rowsRead)
    this.#read(Counter, 'lookup_bytes_total', 'Bytes of those rows', () => totals.bytesRead)
    this.#read(Counter, 'written_rows_total', 'Rows set or added to', () => totals.rowsWritten)
    this.#read(Counter, 'deleted_rows_total', 'Rows deleted', () => totals.rowsDeleted)
  }

  #measureJobs(jobs: Jobs): void {
    const durations = this.#durations('job_duration_seconds', 'From acceptance to the end')
    const [registers, labelNames] = [[this.registry], ['op', 'state']]
    const ended = new Counter({
      name: 'hcomd_jobs_total',
      help: 'Jobs accepted here that ended',
      labelNames,
      registers,
    })
    let doneBytes = 0
    jobs.on('ended', ({ op, state, elapsedMs, ranks }) => {
      durations.series({ op }).observe(elapsedMs)
      ended.inc({ op, state })
      for (const rank of ranks) doneBytes += rank.doneBytes
    })
    this.#read(
      Counter,
      'job_bytes_total',
      'Bytes that those jobs had done, over all their ranks',
      () => doneBytes,
    )
    this.#read(
      Gauge,
      'job_queue_depth',
      "Jobs that hold or wait for this rank's slot",
      () => jobs.queueLength,
    )
  }

  #measureStorage({ totals, lostShards }: DataFolder, replication?: Replication): void {
    const lost = () =>
      replication?.drivers.filter(
        ({ isLost, table, number, rank }) => isLost && table.spec.durable && table.primaries[number] === rank,
      ).length ?? sumOf(lostShards.values())
    this.#read(Gauge, 'lost_shards', "This rank's shards of durable tables that have no copy left", lost)
    this.#read(Counter, 'journal_commits_total', 'Frames synced to the journal', () => totals.commits)
    this.#read(Counter, 'journal_bytes_total', 'Bytes of their entries', () => totals.committedBytes)
    const checkpoints = () => ({ succeeded: totals.checkpoints, failed: totals.failedCheckpoints })
    this.#read(Counter, 'checkpoints_total', 'Checkpoints of shards', checkpoints, 'state')
  }

  #measureReplicas(etcd: Etcd, replication: Replication): void {
    const count = (isIt: (driver: ShardDriver) => unknown) => () => replication.drivers.filter(isIt).length
    const copies = () => ({
      primary: count(({ isPrimary }) => isPrimary)(),
      backup: count(({ isPrimary, replica }) => !isPrimary && replica?.isInSync)(),
      learner: count(({ wanted, rank, replica }) => wanted.includes(rank) && !replica?.isInSync)(),
    })
    const isShort = ({ latest, wanted }: ShardDriver) => (latest?.record.inSync.length ?? 0) < wanted.length
    this.#read(Gauge, 'etcd_up', 'Whether the last call to etcd succeeded', () => Number(!etcd.trouble))
    this.#read(Gauge, 'copies', "This rank's copies of shards", copies, 'role')
    this.#read(Gauge, 'copy_lag_entries', 'Journal entries that its learners lack', () =>
      sumOf(replication.catchUps.lags.values()),
    )
    this.#read(
      Gauge,
      'shards_short_of_copies',
      'Shards of the cluster with fewer copies in sync than replicas',
      count(isShort),
    )
    this.#read(
      Gauge,
      'shards_refusing_writes',
      'Those with fewer than minCopies',
      count((driver) => driver.tooFewCopies()),
    )
    this.#read(
      Counter,
      'terms_total',
      'How often this rank became the primary of a shard',
      () => replication.totals.terms,
    )
  }

  #durations(name: string, help: string): Durations {
    const durations = new Durations(`hcomd_${name}`, help)
    this.registry.registerMetric(durations as unknown as Metric)
    return durations
  }

  #read(
    Kind: typeof Gauge | typeof Counter,
    name: string,
    help: string,
    read: () => Reading,
    label?: string,
  ): void {
    const metric: Gauge | Counter = new Kind({
      name: `hcomd_${name}`,
      help,
      labelNames: label ? [label] : [],
      registers: [this.registry],
      collect() {
        const reading = read()
        metric.reset()
        if (typeof reading === 'number') metric.inc(reading)
        else for (const [labelValue, value] of Object.entries(reading)) metric.labels(labelValue).inc(value)
      },
    })
  }
}
