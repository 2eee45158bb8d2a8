// An import that makes a table, or takes the place of one.
import type { Client, TableDefinition, TableInfo } from '../client/index.js'
import { HcomdError } from '../contract/errors.js'
import { definitionOf } from '../contract/table-definition.js'
import type { FileTask } from './file-task.js'
import { type RowSource, counted } from './formats/rows.js'
import { Staging, leaseRanOut } from './staging.js'
import type { WholeTable } from './whole-table.js'
import { writeBatches } from './write-batches.js'

interface ImportOptions {
  /** The table that has the name now. */
  old?: TableInfo
  dtype?: TableDefinition['dtype']
  keepOld?: string
  force: boolean
}

export interface Imported {
  rowsInFile: number
  /** It has fewer rows than the file when keys repeat. */
  table: WholeTable
}

function refusal({ name }: TableInfo, facts: string, otherwise = ''): HcomdError {
  return new HcomdError(
    'CONFLICT',
    `${facts}, so ${name} was left as it is; ${otherwise}to replace it all the same, pass --force`,
  )
}

/** How a file's rows differ from a table's, and the flag that may settle it. */
export function mismatchOf(
  table: TableInfo,
  { dim, keyType }: RowSource,
): [facts: string, flag: string] | undefined {
  if (dim === table.dim && keyType === table.keyType) return undefined
  const facts = `the file has dim ${dim} and ${keyType} keys, but the table has dim ${table.dim} and ${table.keyType} keys`
  const flag =
    table.keyType === 'index' ? '--no-keys' : keyType === 'index' ? '--keys' : `--key-type ${table.keyType}`
  return [facts, dim === table.dim ? `if the keys were only misread, pass ${flag}; ` : '']
}

/** A failed job or a cut copy leaves a file that is valid, but short. Rows on ranks that are away are not counted. */
function refuseShrinking(old: TableInfo, rows: number): void {
  const oldRows = old.shards.reduce((sum, { rowCount = 0 }) => sum + rowCount, 0)
  if (rows < oldRows / 2)
    throw refusal(old, `the file has ${counted(rows, 'row')}, under half of the table's ${oldRows}`)
}

function definitionFor({ keyType, dim, rows, dtype }: RowSource, options: ImportOptions): TableDefinition {
  const kept = options.old && definitionOf(options.old)
  return { ...kept, keyType, dim, rows, dtype: options.dtype ?? kept?.dtype ?? dtype }
}

function moveIn(client: Client, { table, target }: Staging, { old, keepOld }: ImportOptions): Promise<void> {
  if (!old || keepOld === undefined) return table.rename(target.name, { replace: old !== undefined })
  const pairs = [
    [table.name, target.name],
    [target.name, keepOld],
  ]
  return client.request('POST', '/v1/renames', { pairs })
}

export async function importRows(
  client: Client,
  name: string,
  source: RowSource,
  options: ImportOptions,
  task: FileTask,
): Promise<Imported> {
  const guarded = options.force ? undefined : options.old
  const mismatch = guarded && mismatchOf(guarded, source)
  if (mismatch) throw refusal(guarded, ...mismatch)
  const signal = task.catchSignals()
  const staging = await Staging.create(client, name, definitionFor(source, options))
  try {
    const rowsInFile = await writeBatches(staging.table, source, signal, task.onProgress)
    const table = await staging.seal()
    if (guarded) refuseShrinking(guarded, table.rowCount)
    signal.throwIfAborted()
    task.onLastStep()
    await staging.moveBy(() => moveIn(client, staging, options), 'import')
    return { rowsInFile, table }
  } catch (error) {
    await staging.discard()
    throw error instanceof HcomdError && error.code === 'NOT_FOUND' ? leaseRanOut() : error
  }
}
