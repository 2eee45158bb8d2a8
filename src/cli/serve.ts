import { lookup } from 'node:dns/promises'
import { createRequire } from 'node:module'
import { isIP } from 'node:net'
import { join } from 'node:path'
import { Command, InvalidArgumentError } from 'commander'
import { dieWithParent } from '../base/addon/process.js'
import type { buildRank, Rank } from '../app.js'
import { addressOf } from '../base/cluster/dial.js'
import { quote, StartError } from '../contract/errors.js'
import { limits } from '../contract/limits.js'
import { credentialsOf } from './credentials.js'
import { onHangup } from './hangup.js'
import { createLogger } from './logger.js'
import { option, wholeNumber } from './options.js'
import {
  isGiven,
  parsePeers,
  peerSecretOf,
  type RankFlags,
  rankTableOf,
  requireClosed,
  withRankOptions,
} from './settings.js'
import { tuneV8 } from './tune-v8.js'

interface ServeFlags extends RankFlags {
  rank: number
  peers: URL[]
  listen?: URL
  address?: string
  device?: number
}

/** A pod of a StatefulSet is named after its number. */
function parseRank(text: string): number {
  return wholeNumber(0, limits.worldSize - 1)(text.replace(/^[a-z0-9][a-z0-9.-]*-(?=\d+$)/, ''))
}

function parseAddress(text: string): string {
  if (isIP(text)) return text
  throw new InvalidArgumentError('It must be an IP address.')
}

function parseListen(text: string): URL {
  const url = URL.parse(text.includes('://') ? text : `http://${text}`)
  if (url && /:\d+\/?$/.test(text)) return url
  throw new InvalidArgumentError('Write it as HOST:PORT, such as 0.0.0.0:7700.')
}

async function numericAddressOf(url: URL): Promise<string> {
  const { host } = addressOf(url)
  const found = await lookup(host).catch((error: NodeJS.ErrnoException) => {
    throw new StartError(
      `this rank's host name, ${host}, does not resolve (${error.code}); check --peers, or pass --address`,
    )
  })
  return found.address
}

/** Late, so that a usage error is quick. `require` loads its thousand modules in two thirds of the time of `import`. */
function loadServer(): { buildRank: typeof buildRank } {
  return createRequire(import.meta.url)('../app.js') as ReturnType<typeof loadServer>
}

async function listen({ app }: Rank, url: URL): Promise<void> {
  const { host, port } = addressOf(url)
  await app.ready()
  try {
    await app.listen({ host, port, listenTextResolver: () => `listening on ${url.host}` })
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException
    throw new StartError(
      code === 'EADDRINUSE'
        ? `port ${port} is in use on ${host}. Stop what holds it, or choose another: --port for "up", --peers for "serve".`
        : `cannot listen on ${url.host} (${message}); use an address and port of this machine, or --listen`,
    )
  }
}

async function serve(flags: ServeFlags, command: Command): Promise<void> {
  const { peers: urls, dataDir, engine, silenceMs } = flags
  const url = urls[flags.rank]
  if (!url) command.error(`error: --rank is ${flags.rank}, but --peers lists ranks 0 to ${urls.length - 1}`)
  requireClosed(command, flags, (flags.listen ?? url).hostname, urls)
  const credentials = credentialsOf(command, flags, urls)
  const rankTable = rankTableOf(command, flags)
  const { serverId } = rankTable?.ranks[flags.rank] ?? flags
  if (isGiven(command, 'serverId') && serverId !== flags.serverId) {
    command.error(
      `error: --server-id is ${quote(flags.serverId)}, but the rank table has rank ${flags.rank} on ${quote(serverId)}`,
    )
  }
  if (process.send) {
    // Started by `up`, which may have died before the kernel was asked to pass that on.
    dieWithParent()
    process.on('disconnect', () => process.exit(1))
    if (!process.connected) process.exit(1)
  }
  let reread = () => void (mustReread = true)
  let mustReread = false
  const stopAsked = new Promise<void>((stop) => {
    for (const signal of ['SIGTERM', 'SIGINT']) process.on(signal, () => stop())
    onHangup(() => reread(), stop)
  })

  tuneV8()
  const log = await createLogger(flags.logLevel, flags.rank)
  const settings = {
    rank: flags.rank,
    urls,
    serverId,
    hostAddress: flags.address ?? (await numericAddressOf(url)),
    dataDir: join(dataDir, `rank-${flags.rank}`),
    socketDir: flags.socketDir,
    engine,
    device: flags.device,
    remoteAccess: flags.remoteAccess,
    hcclStuckMs: flags.hcclStuckMs,
    peerSecret: peerSecretOf(flags),
    ...credentials,
    rankTable,
    memoryLimitBytes: flags.memoryLimit,
    silenceMs,
    replicas: flags.replicas,
  }
  const rank = await loadServer().buildRank(settings, log)
  reread = () => {
    try {
      rank.renew(credentialsOf(command, flags, urls))
      log.info('read the tokens and certificates again')
    } catch (error) {
      log.error({ reason: (error as Error).message }, 'the tokens and certificates stay as they were')
    }
  }
  if (mustReread) reread()
  await listen(rank, flags.listen ?? url)

  const failed = new Promise((_, reject) => {
    rank.cluster.membership.on('fatal', reject)
    rank.join().then(() => {
      log.info('ready')
      process.send?.('ready')
    }, reject)
  })
  await Promise.race([stopAsked, failed])
  log.info('draining')
  await rank.stop()
  process.exit(0)
}

export function serveCommand(): Command {
  const command = new Command('serve')
    .description('run one rank')
    .addOption(
      option('--rank <rank>', 'which one this is: a number, or a name that ends in one, such as hcomd-2')
        .argParser(parseRank)
        .makeOptionMandatory(),
    )
    .addOption(
      option('--peers <urls>', "every rank's URL, in order, with commas")
        .argParser(parsePeers)
        .makeOptionMandatory(),
    )
    .addOption(option('--listen <host:port>', 'bind here instead of to its own URL').argParser(parseListen))
    .addOption(
      option(
        '--address <ip>',
        "where other servers reach it; by default what its URL's host resolves to",
      ).argParser(parseAddress),
    )
    .addOption(
      option(
        '--device <id>',
        "its NPU's index; by default the rank table's, or else its place among its host's ranks",
      ).argParser(wholeNumber(0, 1023)),
    )
    .addHelpText(
      'after',
      '\nExample:\n  hcomd serve --rank 0 --peers http://127.0.0.1:7700,http://127.0.0.1:7701',
    )
    .action(serve)
  return withRankOptions(command)
}
