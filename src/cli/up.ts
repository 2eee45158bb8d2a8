import { isIPv6 } from 'node:net'
import { Command } from 'commander'
import { addon } from '../addon/load.js'
import { limits } from '../contract/limits.js'
import { DEFAULT_PORT, option, wholeNumber } from './options.js'
import { type RankFlags, requireClosed, withRankOptions } from './settings.js'
import { Supervisor } from './supervisor.js'

interface UpFlags extends RankFlags {
  ranks: number
  port: number
  host: string
}

const LAST_PORT = 65_535
/** One Ctrl-C reaches this process twice when npm passes it on. */
const REPEATED_SIGNAL_MS = 500

/** As variables, which keeps secrets out of the process list. */
function sharedEnvironment(command: Command): NodeJS.ProcessEnv {
  const env = { ...process.env }
  for (const shared of withRankOptions(new Command()).options) {
    const value = command.getOptionValue(shared.attributeName()) as string | number | undefined
    if (value !== undefined) env[shared.envVar!] = String(value)
  }
  return env
}

function firstSteps({ origin }: URL, hasToken: boolean): string {
  const curl = `curl${hasToken ? ' -H "Authorization: Bearer $HCOMD_TOKEN"' : ''} -H 'Content-Type: application/json'`
  const table = `${origin}/v1/tables/demo`
  return [
    'Make a table, write a row and look it up:',
    `  ${curl} -d '{"dim":2,"keyType":"string"}' -X PUT ${table}`,
    `  ${curl} -d '{"keys":["hello"],"vectors":[[1,2]]}' ${table}/write`,
    `  ${curl} -d '{"keys":["hello"]}' ${table}/lookup`,
  ].join('\n')
}

async function up(flags: UpFlags, command: Command): Promise<void> {
  const { ranks, port } = flags
  if (port + ranks - 1 > LAST_PORT) command.error(`error: ${ranks} ranks do not fit from --port ${port} up`)
  const host = URL.parse(`http://${isIPv6(flags.host) ? `[${flags.host}]` : flags.host}:1`)?.hostname
  if (host === undefined)
    command.error(`error: --host ${JSON.stringify(flags.host)} is not a host name or address`)
  const reachedAt = ['0.0.0.0', '[::]'].includes(host) ? '127.0.0.1' : host
  const urls = Array.from({ length: ranks }, (_, rank) => new URL(`http://${reachedAt}:${port + rank}`))
  requireClosed(command, flags, host, urls)
  // Says once, instead of once per rank, if the addon is not built.
  addon()

  const peers = urls.map(({ origin }) => origin).join(',')
  const processes = urls.map((_, rank) => ({
    rank,
    args: ['serve', '--rank', String(rank), '--peers', peers, '--listen', `${host}:${port + rank}`],
  }))
  const supervisor = new Supervisor(processes, sharedEnvironment(command), () => {
    const lines = urls.map(({ origin }, rank) => `  rank ${rank}  ${origin}  (pid ${supervisor.pidOf(rank)})`)
    console.log(`hcomd is ready:\n${lines.join('\n')}\n\n${firstSteps(urls[0]!, flags.token !== undefined)}`)
  })
  let signalledAt = -Infinity
  for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) {
    process.on(signal, () => {
      if (performance.now() - signalledAt > REPEATED_SIGNAL_MS) supervisor.stop()
      signalledAt = performance.now()
    })
  }
  await supervisor.run()
}

export function upCommand(): Command {
  const command = new Command('up')
    .description("run this server's ranks, and restart one that dies")
    .addOption(option('--ranks <count>', 'how many').argParser(wholeNumber(1, limits.worldSize)).default(2))
    .addOption(
      option('--port <port>', "rank 0's; the others take the next")
        .argParser(wholeNumber(1, LAST_PORT))
        .default(DEFAULT_PORT),
    )
    .addOption(option('--host <host>', 'the address to listen on').default('127.0.0.1'))
    .addHelpText('after', '\nExample:\n  hcomd up --ranks 4 --data-dir /var/lib/hcomd --memory-limit 16GiB')
    .action(up)
  return withRankOptions(command)
}
