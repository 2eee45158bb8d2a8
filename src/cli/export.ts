import { Command } from 'commander'
import { HcomdError, type Rows, type Table } from '../client/index.js'
import { batchRows, counted } from './formats/rows.js'
import { type ExportFormat, exportFormats, formatOfName, writeRows } from './formats/write-rows.js'
import { clientOf } from './client.js'
import { type FileTask, runFileTask } from './file-task.js'
import { type ClientFlags, option, withClientOptions } from './options.js'
import { type WholeTable, describeWhole } from './whole-table.js'

interface ExportFlags extends ClientFlags {
  format?: ExportFormat
  keys?: string
}

async function* pagesOf(
  table: Table,
  { id, dim, rowCount }: WholeTable,
  signal: AbortSignal,
  { onProgress }: FileTask,
): AsyncGenerator<Rows, void> {
  let rows = 0
  for await (const page of table.scan({ limit: batchRows(dim), signal })) {
    yield page
    rows += page.keys.length
    onProgress(rows / Math.max(rows, rowCount), rows)
  }
  if ((await table.describe({ signal })).id !== id) {
    throw new HcomdError('CONFLICT', `the table ${table.name} was replaced meanwhile; export it again`)
  }
}

async function exportTable(
  name: string,
  path: string,
  { url, token, tlsCa, keys, ...flags }: ExportFlags,
  command: Command,
) {
  const format =
    flags.format ??
    formatOfName(path) ??
    command.error(`error: end ${path} with .safetensors, .npy, .txt or .vec, or pass --format`, {
      exitCode: 2,
    })
  const table = clientOf({ url, token, tlsCa }).table(name)
  const info = await describeWhole(table)
  const rows = await runFileTask('Exporting', (task) =>
    writeRows(path, info, pagesOf(table, info, task.catchSignals(), task), {
      format,
      keys,
      notify: task.notify,
    }),
  )
  console.log(`Exported ${name} to ${path} as ${format}: ${counted(rows, 'row')} of ${info.dim}.`)
}

export function exportCommand(): Command {
  const command = new Command('export')
    .description('write a table to a file')
    .argument('<table>', 'the table to read')
    .argument('<file>', '.safetensors (imports back exactly), .npy, or .txt or .vec for word2vec text')
    .addOption(
      option('--format <format>', "instead of telling it from the file's name").choices(exportFormats),
    )
    .addOption(option('--keys <file>', 'with npy: where the keys go, an .npy or a text file'))
    .addHelpText(
      'after',
      `
Examples:
  hcomd export words words.safetensors
  hcomd export items vectors.npy --keys ids.npy`,
    )
    .action(exportTable)
  return withClientOptions(command)
}
