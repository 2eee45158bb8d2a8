// Loads a backup's tables into staging tables, and renames them all at one instant.
import { TIME_COLUMN } from '../../base/addon/layout.js'
import type { Client } from '../../client/index.js'
import type { Call, Transport } from '../../client/transport.js'
import { HcomdError } from '../../contract/errors.js'
import { SAFETENSORS_TYPE, decodeSafetensors, encodeSafetensors } from '../../contract/safetensors.js'
import type { FileTask } from '../file-task.js'
import { Staging, leaseRanOut } from '../staging.js'
import type { SavedTable } from './manifest.js'
import { Overlap } from './overlap.js'
import { withSavedFile } from './saved-files.js'
import { byteCountOf } from './summary.js'

const LOADS_AT_ONCE = 4
const CALLS_AT_ONCE = 16

export interface Restoration {
  client: Client
  transport: Transport
  folder: string
  /** Under the names that they are to have. */
  tables: SavedTable[]
  replace: boolean
  freshTimes?: boolean
}

function withoutTimes(file: Buffer): Buffer {
  const { tensors } = decodeSafetensors(file)
  return tensors.delete(TIME_COLUMN) ? encodeSafetensors(Object.fromEntries(tensors)) : file
}

function loadFiles(
  { transport, folder, tables, freshTimes }: Restoration,
  stagings: Staging[],
  signal: AbortSignal,
  { onProgress }: FileTask,
): Promise<void> {
  const loads = tables.flatMap(({ files }, at) => files.map((file) => ({ file, staging: stagings[at]! })))
  const allBytes = byteCountOf(tables)
  let [bytes, rows] = [0, 0]
  return Overlap.each(LOADS_AT_ONCE, loads, ({ file, staging }) =>
    withSavedFile(folder, file, async (data) => {
      const call: Call = {
        method: 'POST',
        path: `/v1/tables/${staging.table.name}/load`,
        body: { type: SAFETENSORS_TYPE, data: freshTimes ? withoutTimes(data) : data },
        tableIds: [staging.id],
        repeat: 'safe',
        signal,
      }
      await transport.json<{ written: number }>(call, 'written')
      onProgress((bytes += file.bytes) / allBytes, (rows += file.rowCount))
    }),
  )
}

async function sealWhole(staging: Staging, { name, rowCount, definition }: SavedTable): Promise<void> {
  const loaded = (await staging.seal()).rowCount
  const mayShrink = definition.ttlMs !== undefined || definition.maxRows !== undefined
  if (loaded === rowCount || (mayShrink && loaded < rowCount)) return
  throw new HcomdError('INTERNAL', `${name} has ${rowCount} rows in the backup, but ${loaded} were loaded`)
}

export async function restoreTables(restoration: Restoration, task: FileTask): Promise<void> {
  const { client, tables, replace } = restoration
  const signal = task.catchSignals()
  const stagings: Staging[] = []
  try {
    for (const { name, definition } of tables) {
      signal.throwIfAborted()
      stagings.push(await Staging.create(client, name, definition, tables.length))
    }
    await loadFiles(restoration, stagings, signal, task)
    await Overlap.each(CALLS_AT_ONCE, tables.entries(), ([at, table]) => sealWhole(stagings[at]!, table))
    signal.throwIfAborted()
    task.onLastStep()
    const pairs = stagings.map(({ table, target }) => [table.name, target.name])
    const ids = Object.fromEntries(stagings.map(({ table, id }) => [table.name, id]))
    // All have moved or none has, so the first speaks for them.
    await stagings[0]!.moveBy(() => client.request('POST', '/v1/renames', { pairs, ids, replace }), 'restore')
  } catch (error) {
    await Promise.all(stagings.map((staging) => staging.discard()))
    throw error instanceof HcomdError && error.code === 'NOT_FOUND' ? leaseRanOut() : error
  }
}
