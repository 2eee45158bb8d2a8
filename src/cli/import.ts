import { Command } from 'commander'
import { readRows } from './formats/read-rows.js'
import { type ReadOptions, counted, importFormats } from './formats/rows.js'
import { clientOf } from './client.js'
import { runFileTask } from './file-task.js'
import { type ClientFlags, option, withClientOptions } from './options.js'
import { importRows } from './staged-import.js'

interface ImportFlags extends ClientFlags, Omit<ReadOptions, 'notify'> {
  replace?: boolean
}

async function importFile(
  name: string,
  path: string,
  { url, token, tlsCa, replace = false, ...flags }: ImportFlags,
) {
  const client = clientOf({ url, token, tlsCa })
  const summary = await runFileTask('Importing', ({ notify, onProgress, onLastStep, catchSignals }) =>
    readRows(path, { ...flags, notify }, async (source, format) => {
      const { rowsInFile, rowsInTable } = await importRows(client, name, source, {
        replace,
        onProgress,
        onLastStep,
        signal: catchSignals(),
      })
      const shape = `${counted(rowsInTable, 'row')} of ${source.dim} ${source.dtype}, ${source.keyType} keys`
      const duplicates = rowsInFile - rowsInTable
      const repeats =
        duplicates > 0 ? `\n${counted(duplicates, 'duplicate key')}: the last row of each was kept.` : ''
      return `Imported ${name} from ${format}: ${shape}.${repeats}`
    }),
  )
  console.log(summary)
}

export function importCommand(): Command {
  const command = new Command('import')
    .description('load a vector file into a table, all or nothing')
    .argument('<table>', 'the table to make')
    .argument('<file>', 'safetensors (or its index JSON), npy, GloVe, word2vec, fastText .vec, CSV or TSV')
    .addOption(option('--format <format>', 'instead of telling it from the content').choices(importFormats))
    .addOption(option('--tensor <name>', 'the matrix to take from a safetensors file'))
    .addOption(
      option('--vocab <file>', "a tokenizer.json or vocab.txt that names a matrix's rows").conflicts('keys'),
    )
    .addOption(option('--keys <file>', "an npy or text file of the ids or words of a matrix's rows"))
    .addOption(
      option('--key-type <type>', 'how to read keys that are written as text').choices(['string', 'uint64']),
    )
    .addOption(option('--header', 'the first line of the text names the columns'))
    .addOption(option('--no-header', 'the first line of the text is a row'))
    .addOption(option('--replace', 'swap the file in for a table of that name'))
    .addHelpText(
      'after',
      `
Examples:
  hcomd import words examples/words.txt
  hcomd import tokens model.safetensors --vocab tokenizer.json
  hcomd import items vectors.npy --keys ids.npy --replace`,
    )
    .action(importFile)
  return withClientOptions(command)
}
