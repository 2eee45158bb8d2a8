// An import that makes a table, or takes the place of one.
import type { Client, TableDefinition, TableInfo } from '../client/index.js'
import { HcomdError } from '../contract/errors.js'
import type { FileTask } from './file-task.js'
import { type RowSource, counted } from './formats/rows.js'
import { Staging, leaseRanOut } from './staging.js'
import { type WholeTable, definitionOf } from './whole-table.js'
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

async function swapIn(client: Client, staging: Staging, old: TableInfo, keepOld: string): Promise<void> {
  const { table, id } = staging
  const swap = { pairs: [[table.name, old.name]], ids: { [table.name]: id, [old.name]: old.id } }
  await staging.moveBy(() => client.request('POST', '/v1/swaps', swap), 'import')
  await table.rename(keepOld).catch((error: HcomdError) => {
    const state = `${old.name} holds the file, but the old table may still be named ${table.name} and not ${keepOld}`
    throw new HcomdError(error.code, `${error.message}\n${state}.`, error.facts)
  })
}

export async function importRows(
  client: Client,
  name: string,
  source: RowSource,
  options: ImportOptions,
  task: FileTask,
): Promise<Imported> {
  const { old, keepOld } = options
  const guarded = options.force ? undefined : old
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
    if (old && keepOld !== undefined) await swapIn(client, staging, old, keepOld)
    else await staging.moveBy(() => staging.table.rename(name, { replace: old !== undefined }), 'import')
    return { rowsInFile, table }
  } catch (error) {
    await staging.discard()
    throw error instanceof HcomdError && error.code === 'NOT_FOUND' ? leaseRanOut() : error
  }
}
