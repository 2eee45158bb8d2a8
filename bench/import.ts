// `hcomd import` of each format: its time beside the usual reader's and beside a tenth of the rows, and its peak memory.
import { appendFileSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { Client } from '../src/client/index.js'
import { bytesOf } from '../src/contract/dtypes.js'
import { encodeHeader } from '../src/contract/safetensors.js'
import { startCluster } from './cluster.js'
import { MOST_MB, timeCommand } from './command.js'
import type { Bench, Measure, Suite } from './harness.js'
import { DIM, ROW_BYTES, checkLookup, rowRanges, vectorsOf } from './rows.js'
import { type FileKind, TEXT_ROWS, checkImported, fileKinds, writeVectorFile } from './vector-files.js'

const ROWS = 2 ** 31 / ROW_BYTES
const MOST_ROUNDS = 3
const READ_FILE = fileURLToPath(new URL('../../bench/peers/read_file.py', import.meta.url))
const PEERS: Partial<Record<FileKind, { name: string; bar: number }>> = {
  csv: { name: 'pandas.read_csv', bar: 2 },
  word2vec: { name: "gensim's load_word2vec_format", bar: 0.5 },
}

export function writeMatrix(bench: Bench, rows: number): string {
  const path = join(bench.tempDir(), 'rows.safetensors')
  writeFileSync(path, encodeHeader({ embeddings: { dtype: 'F32', shape: [rows, DIM] } }))
  for (const range of rowRanges(rows)) appendFileSync(path, bytesOf(vectorsOf(range)))
  return path
}

export const suite: Suite = async (bench) => {
  const [url] = (await startCluster(bench)).urls
  const client = new Client(url)
  const rounds = Math.min(bench.rounds, MOST_ROUNDS)

  function importOf(path: string, check: () => Promise<void>, peaksMB: number[] = []): Measure {
    return async () => {
      const seconds = await timeCommand(bench, ['import', 'imported', path, '--url', url!], peaksMB)
      await check()
      await client.table('imported').drop()
      return seconds
    }
  }

  async function tenTimes(
    name: string,
    rows: number,
    prepare: (rows: number, peaksMB: number[]) => Promise<Measure> | Measure,
  ) {
    if (!bench.wants(name)) return
    const peaksMB: [number[], number[]] = [[], []]
    const [ours, peer] = [await prepare(rows, peaksMB[0]), await prepare(Math.round(rows / 10), peaksMB[1])]
    await bench.compare({ name, unit: 's', ours, peerName: 'a tenth of the rows', peer, bar: 12, rounds })
    bench.report(`${name}, the command's peak memory`, 'MB', peaksMB[0], MOST_MB)
    bench.report(`${name}, that with a tenth of the rows`, 'MB', peaksMB[1])
  }

  for (const kind of fileKinds) {
    const folder = bench.tempDir()
    const importOfRows = async (rows: number, peaksMB?: number[]) =>
      importOf(
        await writeVectorFile(bench, folder, kind, rows),
        () => checkImported(client, 'imported', rows),
        peaksMB,
      )
    const peer = PEERS[kind]
    if (peer && bench.wants(`import of 500 MB of ${kind}`)) {
      const path = await writeVectorFile(bench, folder, kind, TEXT_ROWS)
      await bench.compare({
        name: `import of 500 MB of ${kind} (${statSync(path).size} bytes)`,
        unit: 's',
        ours: importOf(path, () => checkImported(client, 'imported', TEXT_ROWS)),
        peerName: peer.name,
        async peer() {
          const output = await bench.run(process.env.BENCH_PYTHON ?? 'python3', [READ_FILE, kind, path])
          const [seconds, rows] = output.split(' ').map(Number)
          if (rows !== TEXT_ROWS) throw new Error(`${peer.name} read ${rows} rows`)
          return seconds!
        },
        bar: peer.bar,
        rounds,
      })
    }
    await tenTimes(`ten times the rows of ${kind}`, TEXT_ROWS, importOfRows)
    rmSync(folder, { recursive: true })
  }

  await tenTimes('import of 2 GiB of safetensors', ROWS, (rows, peaksMB) =>
    importOf(
      writeMatrix(bench, rows),
      () => checkLookup(client, { name: 'imported', keyType: 'index', rows }, 10_000),
      peaksMB,
    ),
  )
}
