import { Command, InvalidArgumentError, Option } from 'commander'
import type { Client, TableInfo } from '../client/index.js'
import { tableDtypes } from '../contract/dtypes.js'
import { HcomdError, invalid } from '../contract/errors.js'
import { readRows } from './formats/read-rows.js'
import { type ReadOptions, badKeyChoices, counted, importFormats } from './formats/rows.js'
import { parseSeparator } from './formats/separator.js'
import { clientOf } from './client.js'
import { type FileTask, runFileTask } from './file-task.js'
import { mergeRows } from './merged-import.js'
import { type ClientFlags, option, withClientOptions } from './options.js'
import { type Imported, importRows } from './staged-import.js'
import { describeIfPresent } from './whole-table.js'

interface ImportFlags extends ClientFlags, Omit<ReadOptions, 'notify' | 'keys' | 'noKeys' | 'onlyFinite'> {
  /** False for --no-keys. */
  keys?: string | false
  replace?: boolean
  merge?: boolean
  keepOld?: string
  force?: boolean
}

/** The table that has the name now, if the flags allow for one. */
async function findOld(
  client: Client,
  name: string,
  { replace, merge, keepOld }: ImportFlags,
): Promise<TableInfo | undefined> {
  const old = await describeIfPresent(client.table(name))
  if (merge && !old)
    throw new HcomdError(
      'NOT_FOUND',
      `there is no table ${name} to merge into; without --merge the import makes it`,
    )
  if (old && !replace && !merge && keepOld === undefined) {
    throw new HcomdError(
      'CONFLICT',
      `the table ${name} exists; pass --replace to swap the file in for it, or --merge to write into it`,
    )
  }
  if (keepOld === name) throw invalid('--keep-old needs a name of its own')
  if (keepOld !== undefined && (await describeIfPresent(client.table(keepOld))))
    throw new HcomdError(
      'CONFLICT',
      `the table ${keepOld} exists; give --keep-old another name, or first run: hcomd drop ${keepOld}`,
    )
  return old
}

function summaryOf({ rowsInFile, table }: Imported): string {
  const { rowCount, dim, dtype, keyType, maxRows, ttlMs } = table
  const fewer = rowsInFile - rowCount
  const cause =
    (maxRows ?? ttlMs)
      ? `${counted(fewer, 'row')} of the file had a duplicate key, or went by the table's maxRows or ttlMs.`
      : `${counted(fewer, 'duplicate key')}: the last row of each was kept.`
  return `${counted(rowCount, 'row')} of ${dim} ${dtype}, ${keyType} keys.${fewer > 0 ? `\n${cause}` : ''}`
}

async function importFile(name: string, path: string, flags: ImportFlags, task: FileTask): Promise<string> {
  const { keys, merge, keepOld, dtype, force = false } = flags
  const client = clientOf(flags)
  const old = await findOld(client, name, flags)
  const options: ReadOptions = {
    ...flags,
    keys: keys || undefined,
    noKeys: keys === false,
    // UTF-8 is read as it is, so that a fault in it is reported with its line.
    encoding: flags.encoding === 'utf-8' ? undefined : flags.encoding,
    dtype: dtype ?? old?.dtype,
    onlyFinite:
      old && !force
        ? `${name} was left as it is; to take values that are not finite, pass --force`
        : undefined,
    notify: task.notify,
  }
  return readRows(path, options, async (source, format) => {
    if (merge)
      return `Merged ${counted(await mergeRows(client.table(name), old!, source, task), 'row')} from ${format} into ${name}.`
    const imported = await importRows(client, name, source, { old, dtype, keepOld, force }, task)
    const kept =
      old && keepOld !== undefined
        ? `\nThe old table is now ${keepOld}. To go back: hcomd swap ${name} ${keepOld}`
        : ''
    return `Imported ${name} from ${format}: ${summaryOf(imported)}${kept}`
  })
}

function delimiter(text: string): string {
  const separator = parseSeparator(text)
  if (separator === undefined) throw new InvalidArgumentError('Give one punctuation mark, or tab or space.')
  return separator
}

function encoding(label: string): string {
  try {
    return new TextDecoder(label).encoding
  } catch {
    throw new InvalidArgumentError('Give a label such as utf-16le, windows-1252, gb18030 or shift_jis.')
  }
}

export function importCommand(): Command {
  const command = new Command('import')
    .description('load a vector file into a table, all or nothing')
    .argument('<table>', 'the table to make')
    .argument(
      '<file>',
      'safetensors, npy, npz, Parquet, JSON Lines, CSV, TSV, GloVe or word2vec; a folder of parts or of a model; or - for standard input',
    )
    .addOption(option('--format <format>', 'instead of telling it from the content').choices(importFormats))
    .addOption(
      option('--key-column <column>', "the keys: a column's name or its number from 1, or a tensor's name"),
    )
    .addOption(
      option(
        '--vector-column <columns>',
        'the values: one column of lists, or several as a,b,c or FIRST..LAST',
      ),
    )
    .addOption(
      option('--tensor <name>', 'the matrix to take from safetensors or npz').conflicts('vectorColumn'),
    )
    .addOption(
      option('--vocab <file>', 'a tokenizer.json or vocab.txt that names the rows').conflicts('keys'),
    )
    .addOption(option('--keys <file>', 'an npy, JSON or text file with the id or word of each row'))
    .addOption(new Option('--no-keys', 'number the rows, which makes an index table'))
    .addOption(option('--padded', 'leave out the rows past the last key of --vocab or --keys'))
    .addOption(option('--key-type <type>', 'how to read the keys').choices(['string', 'uint64']))
    .addOption(
      option(
        '--bad-keys <choice>',
        'leave out the rows of keys that cannot be stored, or repair their text',
      ).choices(badKeyChoices),
    )
    .addOption(option('--header', 'the first line of the text names the columns'))
    .addOption(option('--no-header', 'the first line of the text is a row'))
    .addOption(
      option('--delimiter <mark>', 'what parts the columns: a character, tab or space').argParser(delimiter),
    )
    .addOption(option('--encoding <label>', 'of the text, if not UTF-8').argParser(encoding))
    .addOption(
      option('--dtype <dtype>', "the table's, instead of the file's or the replaced table's").choices(
        tableDtypes,
      ),
    )
    .addOption(option('--replace', 'swap the file in for a table of that name, keeping its definition'))
    .addOption(option('--keep-old <name>', 'replace, and keep the old table under this name'))
    .addOption(
      option('--merge', 'write the rows into the live table').conflicts(['replace', 'keepOld', 'dtype']),
    )
    .addOption(option('--force', 'replace even with another dim or key type, under half the rows, or NaN'))
    .addHelpText(
      'after',
      `
Examples:
  hcomd import words examples/words.txt
  hcomd import tokens ./my-model
  hcomd import items items.parquet --key-column sku --replace --keep-old items-old
  xz -dc delta.csv.xz | hcomd import items - --merge`,
    )
    .action(async (name: string, path: string, flags: ImportFlags) => {
      console.log(await runFileTask('Importing', (task) => importFile(name, path, flags, task)))
    })
  return withClientOptions(command)
}
