import { Command } from 'commander'
import { HcomdError, type Rows, type Table, type TableInfo } from '../client/index.js'
import { batchRows, counted } from './formats/rows.js'
import {
  type ExportFormat,
  type WriteOptions,
  exportFormats,
  formatOfName,
  writeRows,
} from './formats/write-rows.js'
import { clientOf } from './client.js'
import { type FileTask, runFileTask } from './file-task.js'
import { type ClientFlags, option, withClientOptions } from './options.js'
import { type WholeTable, describeWhole } from './whole-table.js'

const MOST_SCANS = 3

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
  requireSame(await table.describe({ signal }), id)
}

function requireSame({ name, id }: TableInfo, wantedId: string): void {
  if (id !== wantedId)
    throw new HcomdError('CONFLICT', `the table ${name} was replaced meanwhile; export it again`)
}

/** A rank that restarts refuses the scan's cursor, as its rows have moved. Each try writes a file of its own. */
async function writeTable(
  table: Table,
  path: string,
  options: WriteOptions,
  task: FileTask,
): Promise<{ rows: number; dim: number }> {
  const signal = task.catchSignals()
  const info = await describeWhole(table, signal)
  for (let scans = 1; ; scans++) {
    try {
      return { rows: await writeRows(path, info, pagesOf(table, info, signal, task), options), dim: info.dim }
    } catch (error) {
      if (!(error instanceof HcomdError) || error.code !== 'CONFLICT' || scans === MOST_SCANS) throw error
      requireSame(await describeWhole(table, signal), info.id)
      task.notify('a rank has restarted, so the export starts over')
    }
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
    command.error(`error: end ${path} with .safetensors, .npy, .parquet, .txt or .vec, or pass --format`)
  const table = clientOf({ url, token, tlsCa }).table(name)
  const { rows, dim } = await runFileTask('Exporting', (task) =>
    writeTable(table, path, { format, keys, notify: task.notify }, task),
  )
  console.log(`Exported ${name} to ${path} as ${format}: ${counted(rows, 'row')} of ${dim}.`)
}

export function exportCommand(): Command {
  const command = new Command('export')
    .description('write a table to a file')
    .argument('<table>', 'the table to read')
    .argument('<file>', '.safetensors, .npy, .parquet, or .txt or .vec for word2vec text')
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
