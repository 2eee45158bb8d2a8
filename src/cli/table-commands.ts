// The everyday commands that list and change whole tables.
import { createInterface } from 'node:readline/promises'
import { Command } from 'commander'
import type { TableInfo } from '../client/index.js'
import { HcomdError } from '../contract/errors.js'
import { clientOf } from './client.js'
import { columns } from './columns.js'
import { counted } from './formats/rows.js'
import { option } from './options.js'
import { type PrintFlags, print, withPrintOptions } from './printing.js'
import { formatSize } from './sizes.js'

export function tableLines(tables: TableInfo[]): string {
  const rows = tables.map(({ name, keyType, dim, dtype, rowCount, bytes, replicas, shards }) => {
    const troubles = shards
      .filter(({ state }) => state !== 'up')
      .map(({ rank, state }) => `rank ${rank} ${state}`)
    const short = shards.filter(
      ({ copies }) => replicas > 1 && copies.filter(({ inSync }) => inSync).length < replicas,
    )
    if (short.length > 0) troubles.push(`${short.length} short of copies`)
    return [
      name,
      keyType,
      dim,
      dtype,
      rowCount ?? '-',
      bytes === undefined ? '-' : formatSize(bytes),
      troubles.join(', ') || 'up',
    ]
  })
  return columns([['TABLE', 'KEYS', 'DIM', 'DTYPE', 'ROWS', 'MEMORY', 'SHARDS'], ...rows])
}

export function tablesCommand(): Command {
  const command = new Command('tables').description('list the tables').action(async (flags: PrintFlags) => {
    const items = await clientOf(flags).tables()
    print(flags, { items }, () =>
      items.length > 0 ? tableLines(items) : 'There are no tables; hcomd import makes one.',
    )
  })
  return withPrintOptions(command, 'hcomd tables --json')
}

export function renameCommand(): Command {
  const command = new Command('rename')
    .description('give a table another name')
    .argument('<table>')
    .argument('<name>', 'its new name')
    .addOption(option('--replace', 'drop a table that has that name'))
    .action(async (name: string, to: string, flags: PrintFlags & { replace?: boolean }) => {
      await clientOf(flags).table(name).rename(to, { replace: flags.replace })
      print(flags, { renamed: name, to }, () => `Renamed ${name} to ${to}.`)
    })
  return withPrintOptions(command, 'hcomd rename items-new items')
}

export function swapCommand(): Command {
  const command = new Command('swap')
    .description('exchange the tables under each pair of names, all at one instant; the same again goes back')
    .argument('<tables...>', 'A B [C D ...]')
    .action(async (names: string[], flags: PrintFlags) => {
      if (names.length % 2 === 1)
        command.error(`error: swap takes pairs of names, and ${names.at(-1)} has no partner`)
      const pairs = names.flatMap((name, at): [string, string][] =>
        at % 2 === 0 ? [[name, names[at + 1]!]] : [],
      )
      await clientOf(flags).swap(pairs)
      print(flags, { swapped: pairs }, () => `Swapped ${pairs.map((pair) => pair.join(' and ')).join(', ')}.`)
    })
  return withPrintOptions(command, 'hcomd swap users users-new items items-new')
}

/** Where nobody can answer, the answer is no. */
async function confirm(question: string): Promise<boolean> {
  if (!process.stdin.isTTY) return false
  const terminal = createInterface({ input: process.stdin, output: process.stderr })
  const closed = new Promise<string>((resolve) => terminal.once('close', () => resolve('')))
  const answer = await Promise.race([terminal.question(`${question} [y/N] `).catch(() => ''), closed])
  terminal.close()
  return /^\s*y(es)?\s*$/i.test(answer)
}

export function dropCommand(): Command {
  const command = new Command('drop')
    .description('delete a table and its rows, for good')
    .argument('<table>')
    .addOption(option('-y, --yes', 'do not ask'))
    .action(async (name: string, flags: PrintFlags & { yes?: boolean }) => {
      const table = clientOf(flags).table(name)
      if (!flags.yes) {
        const { id, rowCount } = await table.describe()
        if (
          !(await confirm(
            `Drop ${name} and its ${rowCount === undefined ? 'rows' : counted(rowCount, 'row')}?`,
          ))
        )
          throw new HcomdError(
            'CANCELLED',
            `${name} was not dropped; answer yes at a terminal, or pass --yes`,
          )
        if ((await table.describe()).id !== id)
          throw new HcomdError('CONFLICT', `${name} was replaced meanwhile, and was not dropped`)
      }
      await table.drop()
      print(flags, { dropped: name }, () => `Dropped ${name}.`)
    })
  return withPrintOptions(command, 'hcomd drop items-old --yes')
}
