import type { Table, TableInfo } from '../client/index.js'
import { HcomdError, unavailable } from '../contract/errors.js'

export type WholeTable = TableInfo & { rowCount: number }

/** Describes a table, and throws unless all of its shards are there to be counted. */
export async function describeWhole(table: Table, signal?: AbortSignal): Promise<WholeTable> {
  const info = await table.describe({ signal })
  const { rowCount, shards } = info
  if (rowCount !== undefined) return { ...info, rowCount }
  const ranksThatAre = (wanted: string) =>
    shards.filter(({ state }) => state === wanted).map(({ rank }) => rank)
  const ranks = ranksThatAre('lost')
  if (ranks.length === 0) throw unavailable(ranksThatAre('unavailable'))
  const detail = `the rows of ${table.name} on rank ${ranks.join(', ')} are lost; import it again with --replace`
  throw new HcomdError('DATA_LOST', detail, { ranks })
}

export async function describeIfPresent(table: Table): Promise<TableInfo | undefined> {
  try {
    return await table.describe()
  } catch (error) {
    if (error instanceof HcomdError && error.code === 'NOT_FOUND') return undefined
    throw error
  }
}
