import { Command } from 'commander'
import { HcomdError } from '../../contract/errors.js'
import { version } from '../../contract/version.js'
import { clientOf, transportOf } from '../client.js'
import { type FileTask, runFileTask } from '../file-task.js'
import { type ClientFlags, option, withClientOptions } from '../options.js'
import { printable } from '../printing.js'
import { Destination, asFolderError } from './destination.js'
import { readGroups } from './groups.js'
import { FORMAT, type Manifest, type SavedTable } from './manifest.js'
import { Snapshot } from './snapshot.js'
import { rowCountOf, summaryOf } from './summary.js'

interface BackupFlags extends ClientFlags {
  replace?: boolean
}

async function saveTables(
  snapshot: Snapshot,
  destination: Destination,
  signal: AbortSignal,
  { onProgress }: FileTask,
): Promise<SavedTable[]> {
  const tables = snapshot.info.tables.map((table): SavedTable => ({ ...table, files: [] }))
  const allRows = rowCountOf(tables)
  let rows = 0
  await snapshot.eachPage(signal, async ({ table, rowCount, bytes }) => {
    const { name, files } = tables.find(({ name }) => name === table)!
    files.push(await destination.save(name, rowCount, bytes))
    onProgress((rows += rowCount) / allRows, rows)
  })
  for (const { name, rowCount, files } of tables) {
    if (rowCountOf(files) !== rowCount)
      throw new HcomdError(
        'INTERNAL',
        `${name} had ${rowCount} rows at the cut, but ${rowCountOf(files)} came`,
      )
  }
  return tables
}

async function backUp(
  folder: string,
  names: string[],
  flags: BackupFlags,
  task: FileTask,
): Promise<Manifest> {
  const [client, transport] = [clientOf(flags), transportOf(flags)]
  const signal = task.catchSignals()
  const destination = await Destination.open(folder, flags.replace ?? false)
  let snapshot: Snapshot | undefined
  try {
    snapshot = await Snapshot.take(transport, names.length > 0 ? names : undefined, signal)
    const groups = names.length > 0 ? [] : await readGroups(client)
    const tables = await saveTables(snapshot, destination, signal, task)
    const manifest = { format: FORMAT, version, takenAt: snapshot.info.takenAt, tables, groups }
    signal.throwIfAborted()
    task.onLastStep()
    await destination.publish(manifest)
    return manifest
  } finally {
    await Promise.all([snapshot?.release(), destination.close()])
  }
}

export function backupCommand(): Command {
  const command = new Command('backup')
    .description('save a running cluster as it is at one instant')
    .argument('<folder>', 'on this machine; made if need be')
    .argument('[tables...]', 'only these, and no groups')
    .addOption(option('--replace', 'take the place of a backup in that folder, once this one is whole'))
    .addHelpText(
      'after',
      `
Examples:
  hcomd backup backups/monday
  hcomd backup backups/latest users items --replace`,
    )
    .action(async (folder: string, names: string[], flags: BackupFlags) => {
      const { tables, groups, takenAt } = await runFileTask('Saving', (task) =>
        backUp(folder, names, flags, task).catch((error: unknown) => {
          throw asFolderError(error, folder)
        }),
      )
      console.log(printable(`Saved ${summaryOf(tables, groups.length, takenAt)}, in ${folder}.`))
    })
  return withClientOptions(command)
}
