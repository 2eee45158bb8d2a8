// Files to import, with values as training leaves them: random, and written with all the digits of a float32.
import { appendFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { formatFloat32 } from '../src/cli/formats/decimal.js'
import { batchRows } from '../src/cli/formats/rows.js'
import { type ExportFormat, writeRows } from '../src/cli/formats/write-rows.js'
import type { Client, Rows } from '../src/client/index.js'
import { bytesOf } from '../src/contract/dtypes.js'
import type { Bench } from './harness.js'
import { randomRows, rowRanges } from './rows.js'

const DIM = 128
/** The rows repeat after so many, which is too many for a branch predictor to learn. */
const POOL = Array.from({ length: 4099 }, () => Float32Array.from({ length: DIM }, () => Math.random() - 0.5))
const TEXTS = POOL.map((vector) => Array.from(vector, formatFloat32))
/** About 500 MB of text. */
export const TEXT_ROWS = 340_000

const vectorOf = (row: number) => POOL[row % POOL.length]!

function textWriter(
  head: (rows: number) => string,
  mark: string,
  line: (row: number, values: string) => string,
) {
  return (path: string, rows: number) => {
    const joined = TEXTS.map((texts) => texts.join(mark))
    writeFileSync(path, head(rows))
    for (const range of rowRanges(rows))
      appendFileSync(path, range.map((row) => `${line(row, joined[row % POOL.length]!)}\n`).join(''))
  }
}

function* pagesOf(rows: number): Generator<Rows> {
  for (const range of rowRanges(rows, batchRows(DIM))) {
    const vectors = new Float32Array(range.length * DIM)
    range.forEach((row, at) => vectors.set(vectorOf(row), at * DIM))
    yield { keys: BigUint64Array.from(range, BigInt), vectors }
  }
}

function exportWriter(format: ExportFormat) {
  return (path: string, rows: number) =>
    writeRows(path, { keyType: 'index', dtype: 'float32', dim: DIM, rowCount: rows }, pagesOf(rows), {
      format,
      notify() {},
    })
}

const writers = {
  csv: textWriter(
    () => `id,${[...POOL[0]!.keys()].join()}\n`,
    ',',
    (row, values) => `${row},${values}`,
  ),
  'csv of lists': textWriter(
    () => 'id,embedding\n',
    ', ',
    (row, values) => `${row},"[${values}]"`,
  ),
  jsonl: textWriter(
    () => '',
    ',',
    (row, values) => `{"id":${row},"embedding":[${values}]}`,
  ),
  glove: textWriter(
    () => '',
    ' ',
    (row, values) => `w${row} ${values}`,
  ),
  word2vec: textWriter(
    (rows) => `${rows} ${DIM}\n`,
    ' ',
    (row, values) => `w${row} ${values}`,
  ),
  'word2vec-binary'(path: string, rows: number) {
    writeFileSync(path, `${rows} ${DIM}\n`)
    for (const range of rowRanges(rows))
      appendFileSync(
        path,
        Buffer.concat(range.flatMap((row) => [Buffer.from(`w${row} `), bytesOf(vectorOf(row))])),
      )
  },
  parquet: exportWriter('parquet'),
  npy: exportWriter('npy'),
  async npz(path: string, rows: number, bench: Bench) {
    await exportWriter('npy')(`${path}.npy`, rows)
    const save = 'import numpy, sys; numpy.savez(open(sys.argv[1], "wb"), numpy.load(sys.argv[1] + ".npy"))'
    await bench.run(process.env.BENCH_PYTHON ?? 'python3', ['-c', save, path])
  },
}

export type FileKind = keyof typeof writers
export const fileKinds = Object.keys(writers) as FileKind[]

export async function writeVectorFile(
  bench: Bench,
  folder: string,
  kind: FileKind,
  rows: number,
): Promise<string> {
  const path = join(folder, `${rows}-rows`)
  await writers[kind](path, rows, bench)
  return path
}

export async function checkImported(client: Client, name: string, rows: number): Promise<void> {
  const table = client.table(name)
  const { keyType, rowCount } = await table.describe()
  const picked = randomRows(1000, rows)
  const { vectors } = await table.lookup(keyType === 'string' ? picked.map((row) => `w${row}`) : picked)
  const wanted = Buffer.concat(picked.map((row) => bytesOf(vectorOf(row))))
  if (rowCount !== rows || !bytesOf(vectors).equals(wanted)) throw new Error(`wrong rows in ${name}`)
}
