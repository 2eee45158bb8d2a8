import { Command } from 'commander'
import { addon } from '../base/addon/load.js'
import { addressOf } from '../base/cluster/dial.js'
import { LogOutput } from '../base/log-output.js'
import { limits } from '../contract/limits.js'
import { credentialsOf } from './credentials.js'
import { REPEATED_SIGNAL_MS } from './exit.js'
import { onHangup } from './hangup.js'
import { DEFAULT_PORT, option, wholeNumber } from './options.js'
import { LAST_PORT, placeRanks, type UpFlags } from './placement.js'
import { parsePeers, requireClosed, withRankOptions } from './settings.js'
import { Supervisor } from './supervisor.js'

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
  const { urls, serverId, own } = placeRanks(command, flags)
  for (const { listenHost } of own) requireClosed(command, flags, listenHost, urls)
  // These say once, instead of once per rank, if a file is unfit or the addon is not built.
  const { tokens } = credentialsOf(command, flags, urls)
  addon()

  const peers = urls.map(({ origin }) => origin).join(',')
  const processes = own.map(({ rank, listenHost }) => {
    const listen = `${listenHost}:${addressOf(urls[rank]!).port}`
    return { rank, args: ['serve', '--rank', String(rank), '--peers', peers, '--listen', listen] }
  })
  const env = { ...sharedEnvironment(command), HCOMD_SERVER_ID: serverId }
  const supervisor = new Supervisor(processes, env, () => {
    const lines = own.map(
      ({ rank }) => `  rank ${rank}  ${urls[rank]!.origin}  (pid ${supervisor.pidOf(rank)})`,
    )
    new LogOutput('stdout').write(
      `hcomd is ready:\n${lines.join('\n')}\n\n${firstSteps(urls[own[0]!.rank]!, tokens !== undefined)}\n`,
    )
  })
  let signalledAt = -Infinity
  const stop = () => {
    if (performance.now() - signalledAt > REPEATED_SIGNAL_MS) supervisor.stop()
    signalledAt = performance.now()
  }
  for (const signal of ['SIGTERM', 'SIGINT']) process.on(signal, stop)
  onHangup(() => supervisor.reread(), stop)
  await supervisor.run()
}

export function upCommand(): Command {
  const command = new Command('up')
    .description("run this server's ranks, and restart one that dies")
    .addOption(option('--ranks <count>', 'how many').argParser(wholeNumber(1, limits.worldSize)).default(2))
    .addOption(
      option('--port <port>', "the first rank's; the others take the next")
        .argParser(wholeNumber(1, LAST_PORT))
        .default(DEFAULT_PORT),
    )
    .addOption(option('--host <host>', "the address to listen on (default: 127.0.0.1, or the rank table's)"))
    .addOption(
      option('--peers <urls>', "with --rank-table: every rank's URL, in order, with commas").argParser(
        parsePeers,
      ),
    )
    .addHelpText(
      'after',
      `
Examples:
  hcomd up --ranks 4 --data-dir /var/lib/hcomd --memory-limit 16GiB
  hcomd up --rank-table ranks.json --server-id node_0

Give the token and the peer secret as HCOMD_TOKEN and HCOMD_PEER_SECRET. Other users can read a command line.`,
    )
    .action(up)
  return withRankOptions(command)
}
