import { extname, resolve } from 'node:path'
import type { Rows } from '../../client/tensors.js'
import { invalid } from '../../contract/errors.js'
import { OutputFiles, type RowWriter } from './output-file.js'
import type { Notify, RowLayout } from './rows.js'
import { npyWriter } from './write-npy.js'
import { safetensorsWriter } from './write-safetensors.js'
import { word2vecWriter } from './write-word2vec.js'

export const exportFormats = ['safetensors', 'npy', 'parquet', 'word2vec'] as const
export type ExportFormat = (typeof exportFormats)[number]

export interface WriteOptions {
  format: ExportFormat
  keys?: string
  notify: Notify
}

type TableLayout = RowLayout & { rowCount: number }

const FORMAT_OF_EXTENSION: Partial<Record<string, ExportFormat>> = {
  '.safetensors': 'safetensors',
  '.npy': 'npy',
  '.parquet': 'parquet',
  '.txt': 'word2vec',
  '.vec': 'word2vec',
  '.w2v': 'word2vec',
}

export function formatOfName(path: string): ExportFormat | undefined {
  return FORMAT_OF_EXTENSION[extname(path).toLowerCase()]
}

async function openWriter(
  files: OutputFiles,
  path: string,
  table: TableLayout,
  { format, keys, notify }: WriteOptions,
): Promise<RowWriter<Rows>> {
  if (keys !== undefined && format !== 'npy')
    throw invalid(`--keys is for npy; ${format} holds the keys itself`)
  if (keys !== undefined && resolve(keys) === resolve(path)) throw invalid('--keys must name a second file')
  if (format === 'safetensors') return safetensorsWriter(files, path, table)
  if (format === 'npy' && keys === undefined && table.keyType !== 'index') {
    throw invalid(`npy has no place for this table's ${table.keyType} keys; name a file for them with --keys`)
  }
  if (table.dtype === 'bfloat16')
    notify(`${format} has no bfloat16, so the values are widened to float32, which is exact`)
  if (format === 'parquet') return (await import('./write-parquet.js')).parquetWriter(files, path, table)
  return format === 'npy'
    ? npyWriter(files, path, table, keys)
    : word2vecWriter(files, path, table.dim, table.rowCount)
}

/** Writes `pages` to `path` and gives the number of rows. After a failure, any earlier file there is untouched. */
export async function writeRows(
  path: string,
  table: TableLayout,
  pages: AsyncIterable<Rows> | Iterable<Rows>,
  options: WriteOptions,
): Promise<number> {
  const files = new OutputFiles(path)
  try {
    const writer = await openWriter(files, path, table, options)
    let rows = 0
    for await (const page of pages) {
      await writer.append(page)
      rows += page.keys.length
    }
    await files.publish(await writer.finish(rows))
    return rows
  } catch (error) {
    const { syscall, message } = error as NodeJS.ErrnoException
    throw syscall ? invalid(`cannot write ${path}: ${message}`) : error
  } finally {
    await files.close()
  }
}
