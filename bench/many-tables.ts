// What a durable table costs beside its rows: the time of a step that writes to many, and descriptors.
import { readdirSync } from 'node:fs'
import { Client } from '../src/client/index.js'
import { startCluster } from './cluster.js'
import { type Bench, type Measure, quantile, ROUND_SECONDS } from './harness.js'
import { CONNECTIONS } from './load.js'
import { type BenchTable, checkLookup, loadTable, rowRanges } from './rows.js'
import { type PreparedWrite, Writer, prepareWrite } from './writes.js'

const STEP_TABLES = 26
const STEP_ROWS = 128
const PREPARED_STEPS = 32
const OPEN_TABLES = 1000

function tablesOf(count: number, rows: number): BenchTable[] {
  return Array.from({ length: count }, (_, i) => ({ name: `rows-${i}`, keyType: 'uint64', rows }))
}

/** The median milliseconds of a step, which writes `stepRows` to each table at once. */
async function stepTime(url: string, tables: BenchTable[], stepRows: number): Promise<Measure> {
  const client = new Client(url)
  const steps: PreparedWrite[][] = []
  for (const table of tables) await loadTable(client, table, { firstRows: 0 })
  for (const rows of rowRanges(tables[0]!.rows, stepRows))
    steps.push(tables.map((table) => prepareWrite(url, table, rows)))

  return () =>
    Writer.during(url, tables.length, async (writers) => {
      const taken: number[] = []
      const end = performance.now() + ROUND_SECONDS * 1000
      while (performance.now() < end || taken.length < steps.length) {
        const step = steps[taken.length % steps.length]!
        const started = performance.now()
        await Promise.all(writers.map((writer, i) => writer.send(step[i]!)))
        taken.push(performance.now() - started)
      }
      for (const table of tables) await checkLookup(client, table, STEP_ROWS)
      return quantile(taken, 0.5)
    })
}

export async function compareStep(bench: Bench, name: string): Promise<void> {
  const url = (await startCluster(bench)).urls[0]!
  const rows = PREPARED_STEPS * STEP_ROWS
  const whole: BenchTable = { name: 'whole', keyType: 'uint64', rows: STEP_TABLES * rows }
  await bench.compare({
    name,
    unit: 'ms',
    ours: await stepTime(url, tablesOf(STEP_TABLES, rows), STEP_ROWS),
    peerName: 'the same rows in one write to one table',
    peer: await stepTime(url, [whole], STEP_TABLES * STEP_ROWS),
    bar: 3,
  })
}

export async function countDescriptors(bench: Bench, name: string): Promise<void> {
  const { urls, processes } = await startCluster(bench)
  const client = new Client(urls[0])
  // Enough rows that every rank has some of each table.
  const tables = tablesOf(OPEN_TABLES, 32)
  for (const group of rowRanges(OPEN_TABLES, CONNECTIONS))
    await Promise.all(group.map((i) => loadTable(client, tables[i]!)))
  const counts = processes.map(({ pid }) => readdirSync(`/proc/${pid}/fd`).length)
  for (const table of tables) await checkLookup(client, table, table.rows)
  bench.report(name, 'a rank', [Math.max(...counts)], 200)
}
