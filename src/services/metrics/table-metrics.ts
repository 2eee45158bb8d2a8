// The series of each table. They are made for each scrape, as a token sees only the tables that it reaches.
import { Counter, Gauge, Registry } from 'prom-client'
import { type Reach, reaches } from '../../base/rights/reach.js'
import { limits } from '../../contract/limits.js'
import type { LocalTable, TableCollection } from '../tables/local-table.js'

/** No table can have this name. */
const THE_REST = '(other)'

function sumOverCopies({ shards }: LocalTable, field: 'rowCount' | 'bytes', onlyPrimaries: boolean): number {
  const counted = [...shards.values()].filter(
    ({ replicator }) => !onlyPrimaries || replicator?.isPrimary !== false,
  )
  return counted.reduce((sum, { memory }) => sum + memory.size[field], 0)
}

function shortShardsOf({ drivers = [] }: LocalTable): number {
  return drivers.filter(({ latest, wanted }) => (latest?.record.inSync.length ?? 0) < wanted.length).length
}

const series: [typeof Gauge | typeof Counter, name: string, help: string, (table: LocalTable) => number][] = [
  [
    Gauge,
    'rows',
    'Rows of the shards that this rank serves',
    (table) => sumOverCopies(table, 'rowCount', true),
  ],
  [Gauge, 'bytes', "Memory of all this rank's copies", (table) => sumOverCopies(table, 'bytes', false)],
  [Gauge, 'shards_short_of_copies', 'Its shards with fewer copies in sync than replicas', shortShardsOf],
  [Counter, 'lookups_total', 'Lookups that this rank took', ({ totals }) => totals.lookups],
  [Counter, 'lookup_keys_total', 'Their keys', ({ totals }) => totals.keys],
  [
    Counter,
    'absent_keys_total',
    'Those that were not found; one for a lookup that failed for it',
    ({ totals }) => totals.absentKeys,
  ],
  [
    Counter,
    'evicted_rows_total',
    'Rows that this rank deleted by ttlMs or maxRows',
    ({ totals }) => totals.evictedRows,
  ],
]

/** Staging tables are left out, as each has a new name. */
export function tableMetrics(tables: TableCollection, reach: Reach): Promise<string> {
  const registry = new Registry()
  const entries = tables.list().filter(({ name, leaseMs }) => leaseMs === undefined && reaches(reach, name))
  for (const [Kind, name, help, read] of series) {
    const metric: Gauge | Counter = new Kind({
      name: `hcomd_table_${name}`,
      help,
      labelNames: ['table'],
      registers: [registry],
    })
    entries.forEach(({ id, name }, at) => {
      const table = tables.heldPartOf(id)
      if (table) metric.labels(at < limits.measuredTables ? name : THE_REST).inc(read(table))
    })
  }
  return registry.metrics()
}
