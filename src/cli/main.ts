#!/usr/bin/env node
import { Command, CommanderError } from 'commander'
import { HcomdError, StartError } from '../contract/errors.js'
import { version } from '../contract/version.js'

const EXIT_FAILED = 1
const EXIT_USAGE = 2

// Loaded on demand, so that no command pays for another's libraries.
const commands: Record<string, () => Promise<Command>> = {
  up: async () => (await import('./up.js')).upCommand(),
  serve: async () => (await import('./serve.js')).serveCommand(),
  import: async () => (await import('./import.js')).importCommand(),
  export: async () => (await import('./export.js')).exportCommand(),
  topology: async () => (await import('./topology.js')).topologyCommand(),
  status: async () => (await import('./status.js')).statusCommand(),
  doctor: async () => (await import('./doctor/doctor.js')).doctorCommand(),
  watch: async () => (await import('./watch.js')).watchCommand(),
  bench: async () => (await import('./bench.js')).benchCommand(),
}

const program = new Command('hcomd')
  .description('Embedding tables, remote memory and collectives behind HTTP')
  .version(version)
  .exitOverride()
const asked = process.argv[2] ?? ''
for (const load of Object.hasOwn(commands, asked) ? [commands[asked]!] : Object.values(commands)) {
  program.addCommand((await load()).exitOverride())
}

try {
  await program.parseAsync()
} catch (error) {
  if (error instanceof CommanderError) process.exit(error.exitCode === 0 ? 0 : EXIT_USAGE)
  if (error instanceof HcomdError) console.error(`hcomd: ${error.code}: ${error.message}`)
  else console.error('hcomd:', error instanceof StartError ? error.message : error)
  process.exit(EXIT_FAILED)
}
