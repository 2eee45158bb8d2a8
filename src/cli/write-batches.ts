import type { Table } from '../client/index.js'
import type { RowSource } from './formats/rows.js'

/** Reads the next batch while one is being written. Writes stay in order, so the last of equal keys wins. */
export async function writeBatches(
  table: Table,
  source: RowSource,
  signal: AbortSignal,
  onProgress: (progress: number, rows: number) => void,
): Promise<number> {
  let rows = 0
  let writing = Promise.resolve()
  try {
    for await (const { keys, vectors, progress } of source.batches()) {
      await writing
      writing = table.write(keys, vectors, { signal }).then(() => onProgress(progress, (rows += keys.length)))
      // Its failure is thrown by the next await; until then it must not count as unhandled.
      writing.catch(() => {})
    }
  } finally {
    await writing
  }
  return rows
}
