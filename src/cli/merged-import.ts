// An import into a live table. The file is read to its end before a row is written, so a fault in it changes nothing.
import type { Table, TableInfo } from '../client/index.js'
import { HcomdError, invalid } from '../contract/errors.js'
import type { FileTask } from './file-task.js'
import { type RowSource, counted } from './formats/rows.js'
import { mismatchOf } from './staged-import.js'
import { describeWhole } from './whole-table.js'
import { writeBatches } from './write-batches.js'

async function rehearse(info: TableInfo, source: RowSource, { onProgress }: FileTask): Promise<void> {
  const { name, keyType, rows } = info
  // An index table's rows can be named by their numbers.
  const mismatch = mismatchOf(
    info,
    keyType === 'index' && source.keyType === 'uint64' ? { ...source, keyType } : source,
  )
  if (mismatch) throw new HcomdError('CONFLICT', `${mismatch.join('; ')}nothing was merged into ${name}`)
  for await (const { keys, progress } of source.batches()) {
    const beyond = rows === undefined ? undefined : (keys as BigUint64Array).find((key) => key >= rows)
    if (beyond !== undefined)
      throw invalid(
        `the file has the key ${beyond}, but ${name} has rows 0 to ${rows! - 1}; nothing was merged`,
      )
    onProgress(progress / 2, 0)
  }
}

/** Gives the number of rows written. */
export async function mergeRows(
  table: Table,
  info: TableInfo,
  source: RowSource,
  task: FileTask,
): Promise<number> {
  await rehearse(info, source, task)
  if ((await describeWhole(table)).id !== info.id)
    throw new HcomdError('CONFLICT', `the table ${table.name} was replaced meanwhile; nothing was merged`)
  const signal = task.catchSignals()
  let written = 0
  task.onLastStep()
  try {
    return await writeBatches(table, source, signal, (progress, rows) =>
      task.onProgress((1 + progress) / 2, (written = rows)),
    )
  } catch (error) {
    if (!(error instanceof HcomdError)) throw error
    const state = `The first ${counted(written, 'row')} of the file are merged, and some more may be. Merging it again is harmless.`
    throw new HcomdError(error.code, `${signal.aborted ? 'stopped by a signal' : error.message}\n${state}`, {
      outcome: 'partial',
    })
  }
}
