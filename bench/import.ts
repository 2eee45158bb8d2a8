// `hcomd import` of a 2 GiB safetensors file: its peak memory, and its time beside that of a tenth of the rows.
import { appendFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { Client } from '../src/client/index.js'
import { bytesOf } from '../src/contract/dtypes.js'
import { encodeHeader } from '../src/contract/safetensors.js'
import { HCOMD, startCluster } from './cluster.js'
import type { Bench, Measure, Suite } from './harness.js'
import { DIM, ROW_BYTES, checkLookup, rowRanges, vectorsOf } from './rows.js'

const ROWS = 2 ** 31 / ROW_BYTES
const MOST_ROUNDS = 3
/** Loaded into the command, so that the figure is the kernel's own high-water mark. */
const PRINT_PEAK =
  'data:text/javascript,process.on("exit",()=>console.log("peak",process.resourceUsage().maxRSS))'

export function writeMatrix(bench: Bench, rows: number): string {
  const path = join(bench.tempDir(), 'rows.safetensors')
  writeFileSync(path, encodeHeader({ embeddings: { dtype: 'F32', shape: [rows, DIM] } }))
  for (const range of rowRanges(rows)) appendFileSync(path, bytesOf(vectorsOf(range)))
  return path
}

export const suite: Suite = async (bench) => {
  const name = 'import of 2 GiB'
  if (!bench.wants(name)) return
  const [url] = (await startCluster(bench)).urls
  const client = new Client(url)
  const peaksMB: number[] = []

  function importOf(rows: number): Measure {
    const path = writeMatrix(bench, rows)
    const command = ['--import', PRINT_PEAK, HCOMD, 'import', 'imported', path, '--url', url!]
    return async () => {
      const startMs = performance.now()
      const output = await bench.run(process.execPath, command)
      const seconds = (performance.now() - startMs) / 1000
      if (rows === ROWS) peaksMB.push((Number(/peak (\d+)/.exec(output)![1]) * 1024) / 1e6)
      await checkLookup(client, { name: 'imported', keyType: 'index', rows }, 10_000)
      await client.table('imported').drop()
      return seconds
    }
  }

  await bench.compare({
    name,
    unit: 's',
    ours: importOf(ROWS),
    peerName: 'a tenth of the rows',
    peer: importOf(Math.round(ROWS / 10)),
    bar: 12,
    rounds: Math.min(bench.rounds, MOST_ROUNDS),
  })
  bench.report(`${name}, the command's peak memory`, 'MB', peaksMB, 300)
}
