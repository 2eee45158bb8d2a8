// Writes stored rows to whichever shards have their keys now.
import type { Arrays } from '../tables/arrays.js'
import type { Names } from '../tables/names.js'
import type { Tables } from '../tables/tables.js'
import { decodeStoredRows } from './stored-rows.js'

/** The columns are joined, split by shard and packed for their owners. */
const COPIES = 3

export async function loadStoredRows(
  tables: Tables,
  call: Names,
  request: Arrays,
): Promise<{ written: number }> {
  const { names, deliveries, totals } = tables
  const bytes = [...request.tensors!.values()].reduce((sum, { data }) => sum + data.byteLength, 0)
  const written = await names.on(call, ([table]) =>
    deliveries.holding(COPIES * bytes, async (hold) => {
      const { keys, rows, columnBytes } = decodeStoredRows(request, table!.spec)
      const batches = await table!.reader.splitByShard(keys, rows, columnBytes)
      const shares = batches.map((batch, shard) => ({
        table: table!,
        shard,
        write: { kind: 'load' as const, ...batch },
      }))
      return deliveries.deliver({ shares, hold })
    }),
  )
  totals.rowsWritten += written
  return { written }
}
