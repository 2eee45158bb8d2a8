import { Command, InvalidArgumentError } from 'commander'
import type { Client } from '../../client/index.js'
import { HcomdError, invalid, quote } from '../../contract/errors.js'
import { limits } from '../../contract/limits.js'
import { clientOf, transportOf } from '../client.js'
import { type FileTask, runFileTask } from '../file-task.js'
import { type ClientFlags, option, withClientOptions } from '../options.js'
import { printable } from '../printing.js'
import { type GroupChange, planGroups, restoreGroup } from './groups.js'
import { type Manifest, type SavedTable, readManifest } from './manifest.js'
import { Overlap } from './overlap.js'
import { withSavedFile } from './saved-files.js'
import { restoreTables } from './staged-restore.js'
import { byteCountOf, rowCountOf, summaryOf } from './summary.js'

interface RestoreFlags extends ClientFlags {
  replace?: boolean
  suffix: string
  freshTimes?: boolean
  check?: boolean
}

const CHECKS_AT_ONCE = 2
/** Of the progress bar, when a load follows. */
const CHECK_SHARE = 0.15

/** Under the names that they are to have. */
function chosenTables({ tables }: Manifest, names: string[], suffix: string): SavedTable[] {
  const unknown = names.find((name) => !tables.some((table) => table.name === name))
  if (unknown !== undefined) {
    const held = tables.map(({ name }) => name).join(', ') || 'none'
    throw new HcomdError('NOT_FOUND', `the backup has no table named ${quote(unknown)}; it has ${held}`)
  }
  return tables
    .filter(({ name }) => names.length === 0 || names.includes(name))
    .map((table) => {
      const name = table.name + suffix
      if (name.length <= limits.nameCharacters) return { ...table, name }
      throw invalid(
        `with that --suffix, ${quote(name)} is longer than ${limits.nameCharacters} characters (nameCharacters)`,
      )
    })
}

async function refuseOverwriting(client: Client, tables: SavedTable[]): Promise<void> {
  const taken = (await client.tables())
    .map(({ name }) => name)
    .filter((name) => tables.some((table) => table.name === name))
  if (taken.length === 0) return
  const which = taken.length === 1 ? `the table ${taken[0]} exists` : `the tables ${taken.join(', ')} exist`
  throw new HcomdError(
    'CONFLICT',
    `${which}; pass --replace to overwrite, or --suffix to restore under other names`,
  )
}

/** A backup is restored into any cluster, also one that cannot hold as many copies. */
async function withCopiesThatFit(
  client: Client,
  tables: SavedTable[],
  { notify }: FileTask,
): Promise<SavedTable[]> {
  const { etcd, worldSize } = await client.cluster()
  const most = etcd ? worldSize : 1
  return tables.map((table) => {
    const { replicas = 1, minCopies } = table.definition
    if (replicas <= most) return table
    notify(
      `${table.name} had ${replicas} replicas, and gets ${most}, as this cluster has no ${etcd ? 'more ranks' : 'etcd'}`,
    )
    return {
      ...table,
      definition: { ...table.definition, replicas: most, minCopies: minCopies && Math.min(minCopies, most) },
    }
  })
}

function checkFiles(
  folder: string,
  tables: SavedTable[],
  onProgress: (progress: number) => void,
): Promise<void> {
  const allBytes = byteCountOf(tables)
  let checked = 0
  return Overlap.each(
    CHECKS_AT_ONCE,
    tables.flatMap(({ files }) => files),
    (file) => withSavedFile(folder, file, ({ length }) => onProgress((checked += length) / allBytes)),
  )
}

function noteExpiry(tables: SavedTable[], takenAt: string, { notify }: FileTask): void {
  for (const {
    name,
    definition: { ttlMs },
    rowCount,
  } of tables) {
    if (ttlMs !== undefined && rowCount > 0 && Date.parse(takenAt) + ttlMs < Date.now())
      notify(
        `the backup is older than the ttlMs of ${name}, so its rows expire at once; --fresh-times keeps them`,
      )
  }
}

async function restoreGroups(client: Client, changes: GroupChange[]): Promise<void> {
  for (const change of changes) {
    await restoreGroup(client, change).catch((thrown: unknown) => {
      const { code, message } = HcomdError.from(thrown)
      const state = `The tables are restored, but not the group ${change.saved.name} and those after it.`
      throw new HcomdError(code, `${message}\n${state}`, { outcome: 'partial' })
    })
  }
}

async function restore(
  folder: string,
  names: string[],
  flags: RestoreFlags,
  task: FileTask,
): Promise<string> {
  const { replace = false, suffix } = flags
  const manifest = await readManifest(folder)
  const tables = chosenTables(manifest, names, suffix)
  const groups = names.length > 0 ? [] : manifest.groups
  if (flags.check) {
    await checkFiles(folder, tables, (progress) =>
      task.onProgress(progress, Math.round(progress * rowCountOf(tables))),
    )
    return `The backup is whole: ${summaryOf(tables, groups.length, manifest.takenAt)}.`
  }

  const client = clientOf(flags)
  if (!replace) await refuseOverwriting(client, tables)
  const differing = suffix ? 'keep' : replace ? 'replace' : 'refuse'
  const groupChanges = await planGroups(client, groups, differing, task.notify)
  if (!flags.freshTimes) noteExpiry(tables, manifest.takenAt, task)
  await checkFiles(folder, tables, (progress) => task.onProgress(progress * CHECK_SHARE, 0))
  const onProgress = (progress: number, rows: number) =>
    task.onProgress(CHECK_SHARE + progress * (1 - CHECK_SHARE), rows)
  if (tables.length > 0)
    await restoreTables(
      {
        client,
        transport: transportOf(flags),
        folder,
        tables: await withCopiesThatFit(client, tables, task),
        replace,
        freshTimes: flags.freshTimes,
      },
      { ...task, onProgress },
    )
  task.onLastStep()
  await restoreGroups(client, groupChanges)
  const named = suffix ? `\nTheir names end in ${suffix}; hcomd swap puts them in place.` : ''
  return `Restored ${summaryOf(tables, groupChanges.length, manifest.takenAt)}.${named}`
}

function nameEnding(text: string): string {
  if (/^[\w.-]*$/.test(text)) return text
  throw new InvalidArgumentError('A name has only letters, digits, "_", "." and "-".')
}

export function restoreCommand(): Command {
  const command = new Command('restore')
    .description('check a backup, and load it into any number of ranks; its tables appear together')
    .argument('<folder>', 'what hcomd backup wrote')
    .argument('[tables...]', 'only these, and no groups')
    .addOption(option('--replace', 'take the place of tables and groups that have those names'))
    .addOption(
      option('--suffix <text>', "add this to each table's name").argParser(nameEnding).default('', 'none'),
    )
    .addOption(option('--fresh-times', 'count every row as written now, so that ttlMs starts over'))
    .addOption(option('--check', 'only check the files; needs no cluster'))
    .addHelpText(
      'after',
      `
Examples:
  hcomd restore backups/monday
  hcomd restore backups/monday users items --suffix .monday`,
    )
    .action(async (folder: string, names: string[], flags: RestoreFlags) => {
      const verb = flags.check ? 'Checking' : 'Restoring'
      console.log(printable(await runFileTask(verb, (task) => restore(folder, names, flags, task))))
    })
  return withClientOptions(command)
}
