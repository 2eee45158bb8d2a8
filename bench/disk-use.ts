// The disk that a table takes while it is overwritten without pause, and afterwards.
import { lstatSync, readdirSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { Client } from '../src/client/index.js'
import { startCluster } from './cluster.js'
import type { Bench } from './harness.js'
import { CONNECTIONS } from './load.js'
import { type BenchTable, DIM, ROW_BYTES, checkLookup, keysOf, loadTable, rowRanges } from './rows.js'
import { Writer, prepareWrite } from './writes.js'

const MiB = 2 ** 20
const BATCH_ROWS = 4096
const WRITE_MS = 60_000
const REST_MS = 15_000
const SAMPLE_EVERY_MS = 10

/** In allocated blocks. Files come and go meanwhile; one that is met under two names counts once. */
function allocatedBytes(path: string, seen = new Set<number>()): number {
  try {
    const stats = lstatSync(path)
    if (seen.has(stats.ino)) return 0
    seen.add(stats.ino)
    const names = stats.isDirectory() ? readdirSync(path) : []
    return names.reduce((sum, name) => sum + allocatedBytes(join(path, name), seen), stats.blocks * 512)
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return 0
    throw error
  }
}

async function peakBytes(folder: string, work: Promise<unknown>): Promise<number> {
  const ended = work.then(() => false)
  let peak = 0
  do peak = Math.max(peak, allocatedBytes(folder))
  while (await Promise.race([ended, sleep(SAMPLE_EVERY_MS, true)]))
  return peak
}

/** Every row at least once. Gives the MiB of rows written a second. */
function overwrite(url: string, table: BenchTable): Promise<number> {
  const writes = Array.from(rowRanges(table.rows, BATCH_ROWS), (rows) => prepareWrite(url, table, rows))
  return Writer.during(url, CONNECTIONS, async (writers) => {
    const started = performance.now()
    let sent = 0
    await Promise.all(
      writers.map(async (writer) => {
        while (performance.now() - started < WRITE_MS || sent < writes.length)
          await writer.send(writes[sent++ % writes.length]!)
      }),
    )
    return (sent * BATCH_ROWS * ROW_BYTES) / MiB / ((performance.now() - started) / 1000)
  })
}

export async function measureDiskUse(bench: Bench, name: string, tableMiB: number): Promise<void> {
  const { urls, dataDir, processes } = await startCluster(bench)
  const client = new Client(urls[0])
  const table: BenchTable = { name: 'rows', keyType: 'index', rows: (tableMiB * MiB) / ROW_BYTES }
  await loadTable(client, table, { firstRows: 0 })
  // Other values than the writers', so that the last check finds a row that they did not replace.
  for (const rows of rowRanges(table.rows))
    await client.table(table.name).write(keysOf(table, rows), new Float32Array(rows.length * DIM).fill(-1))

  const rate = overwrite(urls[0]!, table)
  const peak = await peakBytes(
    dataDir,
    rate.then(() => sleep(REST_MS)),
  )
  const atRest = allocatedBytes(dataDir)

  // What is left on the disk has to hold the table.
  await Promise.all(processes.map((child) => bench.stop(child, 'SIGKILL')))
  const restarted = await startCluster(bench, { dataDir })
  await checkLookup(new Client(restarted.urls[1]), table, 100_000)

  bench.report(`${name}, written`, 'MiB/s', [await rate])
  bench.report(`${name}, at the peak`, 'MiB', [peak / MiB], 3 * tableMiB + 256)
  bench.report(`${name}, once they have stopped`, 'MiB', [atRest / MiB], Math.floor(1.3 * tableMiB + 64))
}
