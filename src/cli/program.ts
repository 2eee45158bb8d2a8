// The `hcomd` command: its subcommands, and how a failure ends it.
import { format } from 'node:util'
import { Command, CommanderError } from 'commander'
import { standardError } from '../base/log-output.js'
import { HcomdError, StartError } from '../contract/errors.js'
import { version } from '../contract/version.js'
import { exitOncePrinted } from './exit.js'
import { printable } from './printing.js'
import { hideSecretArguments, withoutSecrets } from './secrets.js'

const EXIT_FAILED = 1
const EXIT_USAGE = 2

// Loaded on demand, so that no command pays for another's libraries.
export const commands: Record<string, () => Promise<Command>> = {
  up: async () => (await import('./up.js')).upCommand(),
  serve: async () => (await import('./serve.js')).serveCommand(),
  import: async () => (await import('./import.js')).importCommand(),
  export: async () => (await import('./export.js')).exportCommand(),
  backup: async () => (await import('./backup/backup.js')).backupCommand(),
  restore: async () => (await import('./backup/restore.js')).restoreCommand(),
  tables: async () => (await import('./table-commands.js')).tablesCommand(),
  lookup: async () => (await import('./row-commands.js')).lookupCommand(),
  nearest: async () => (await import('./row-commands.js')).nearestCommand(),
  rename: async () => (await import('./table-commands.js')).renameCommand(),
  swap: async () => (await import('./table-commands.js')).swapCommand(),
  drop: async () => (await import('./table-commands.js')).dropCommand(),
  publish: async () => (await import('./publish.js')).publishCommand(),
  topology: async () => (await import('./topology.js')).topologyCommand(),
  status: async () => (await import('./status.js')).statusCommand(),
  doctor: async () => (await import('./doctor/doctor.js')).doctorCommand(),
  watch: async () => (await import('./watch.js')).watchCommand(),
  bench: async () => (await import('./bench.js')).benchCommand(),
}

function complain(message: string): void {
  standardError.write(printable(withoutSecrets(message)))
}

function reasonOf(error: unknown): unknown {
  if (error instanceof HcomdError) return `${error.code}: ${error.message}`
  return error instanceof StartError ? error.message : error
}

export async function run(): Promise<void> {
  hideSecretArguments()
  const program = new Command('hcomd')
    .description('Embedding tables, remote memory and collectives behind HTTP')
    .version(version)
  const asked = process.argv[2] ?? ''
  for (const load of Object.hasOwn(commands, asked) ? [commands[asked]!] : Object.values(commands)) {
    program.addCommand(await load())
  }
  for (const command of [program, ...program.commands])
    command.exitOverride().configureOutput({ outputError: complain })

  try {
    await program.parseAsync()
  } catch (error) {
    if (error instanceof CommanderError) process.exit(error.exitCode === 0 ? 0 : EXIT_USAGE)
    complain(`${format('hcomd:', reasonOf(error))}\n`)
    await exitOncePrinted(EXIT_FAILED)
  }
}
