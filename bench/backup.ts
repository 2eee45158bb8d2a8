// `hcomd backup` and `hcomd restore` beside copying the backup's own files, and how long a backup makes a write wait.
import { rmSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { Client } from '../src/client/index.js'
import { startCluster } from './cluster.js'
import { MOST_MB, timeCommand } from './command.js'
import type { Suite } from './harness.js'
import { type BenchTable, ROW_BYTES, checkLookup, keysOf, loadTable, randomRows, vectorsOf } from './rows.js'

const TABLE: BenchTable = { name: 'saved', keyType: 'uint64', rows: 2 ** 31 / ROW_BYTES }
const MOST_ROUNDS = 3
const WRITE_ROWS = 256
/** A rank begins its last checkpoint 2 s after the last write. */
const QUIET_MS = 2500

export const suite: Suite = async (bench) => {
  const { urls, dataDir } = await startCluster(bench)
  const client = new Client(urls)
  const table = client.table(TABLE.name)
  const scratch = bench.tempDir()
  const [folder, copy] = [join(scratch, 'backup'), join(scratch, 'copy')]
  const rounds = Math.min(bench.rounds, MOST_ROUNDS)

  /** So that no round pays for the writing that another has left. */
  async function settle(): Promise<void> {
    for (let before = '', now; (now = await bench.run('ls', ['-lR', dataDir])) !== before; before = now)
      await sleep(QUIET_MS)
    await bench.run('sync', [])
  }

  async function remove(path: string): Promise<void> {
    rmSync(path, { recursive: true, force: true })
    await bench.run('sync', [])
  }

  async function copyAndSync(): Promise<number> {
    const startMs = performance.now()
    await bench.run('cp', ['-r', '--reflink=never', folder, copy])
    await bench.run('sync', [])
    const seconds = (performance.now() - startMs) / 1000
    await remove(copy)
    return seconds
  }

  async function backUp(peaksMB?: number[]): Promise<number> {
    await remove(folder)
    return timeCommand(bench, ['backup', folder, '--url', urls[0]!], peaksMB)
  }

  async function restore(peaksMB: number[]): Promise<number> {
    const seconds = await timeCommand(bench, ['restore', folder, '--url', urls[0]!], peaksMB)
    await checkLookup(client, TABLE, 10_000)
    await table.drop()
    await bench.run('sync', [])
    return seconds
  }

  async function beside(name: string, run: (peaksMB: number[]) => Promise<number>): Promise<void> {
    const peaksMB: number[] = []
    const ours = () => run(peaksMB)
    await bench.compare({ name, unit: 's', ours, peerName: 'cp and sync', peer: copyAndSync, bar: 4, rounds })
    if (peaksMB.length > 0) bench.report(`${name}, the command's peak memory`, 'MB', peaksMB, MOST_MB)
  }

  await loadTable(client, TABLE)
  await settle()
  await beside('backup of 2 GiB', backUp)

  await remove(folder)
  let isOver = false
  const backup = backUp().finally(() => (isOver = true))
  let longestMs = 0
  while (!isOver) {
    const rows = randomRows(WRITE_ROWS, TABLE.rows)
    const startMs = performance.now()
    await table.write(keysOf(TABLE, rows), vectorsOf(rows))
    longestMs = Math.max(longestMs, performance.now() - startMs)
  }
  await backup
  bench.report(`the longest write of ${WRITE_ROWS} rows during a backup`, 'ms', [longestMs])

  await table.drop()
  await bench.run('sync', [])
  await beside('restore of 2 GiB', restore)
}
