// The flags that `up` and `serve` share, and the rules that keep a cluster closed by default.
import { randomBytes } from 'node:crypto'
import { mkdirSync, lstatSync, linkSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { hostname, tmpdir } from 'node:os'
import { join } from 'node:path'
import { type Command, InvalidArgumentError } from 'commander'
import { isLoopback } from '../base/cluster/loopback.js'
import { type RankTable, readRankTable } from '../base/cluster/rank-table/rank-table.js'
import { StartError } from '../contract/errors.js'
import { limits } from '../contract/limits.js'
import { type EtcdFlags, withEtcdOptions } from './etcd-settings.js'
import { option, parseOrigins, wholeNumber } from './options.js'
import { sizeBetween } from './sizes.js'
import { TOKEN_TEXT, type TokenFlags } from './token-file.js'

export interface RankFlags extends EtcdFlags, TokenFlags {
  dataDir: string
  socketDir?: string
  engine: 'auto' | 'host' | 'hccl'
  remoteAccess: 'auto' | 'hcom' | 'one-sided' | 'staged'
  hcclStuckMs: number
  serverId: string
  rankTable?: string
  tlsCert?: string
  tlsKey?: string
  tlsCa?: string
  memoryLimit: number
  silenceMs: number
  logLevel: string
}

const LEAST_MEMORY = 2 ** 20
const MOST_MEMORY = 2 ** 44

export function parsePeers(text: string): URL[] {
  const urls = parseOrigins(text, "a rank's URL, such as http://127.0.0.1:7700")
  if (new Set(urls.map(String)).size < urls.length) throw new InvalidArgumentError('A URL is there twice.')
  if (urls.length > limits.worldSize) throw new InvalidArgumentError(`At most ${limits.worldSize} ranks.`)
  return urls
}

/** Whether a flag was given, on the command line or as a variable. */
export function isGiven(command: Command, name: string): boolean {
  return ['cli', 'env'].includes(command.getOptionValueSource(name) ?? '')
}

/** The table of --rank-table, which has as many ranks as `peers`. */
export function rankTableOf(command: Command, flags: RankFlags & { peers?: URL[] }): RankTable | undefined {
  if (flags.rankTable === undefined) return undefined
  const table = readRankTable(flags.rankTable)
  const { length } = table.ranks
  if (length > limits.worldSize) {
    throw new StartError(
      `the rank table has ${length} ranks, past the limit of ${limits.worldSize} (worldSize)`,
    )
  }
  if (flags.peers && flags.peers.length !== length) {
    command.error(`error: --peers lists ${flags.peers.length} URLs, but the rank table has ${length} ranks`)
  }
  return table
}

export function withRankOptions(command: Command): Command {
  const levels = ['trace', 'debug', 'info', 'warn', 'error', 'fatal', 'silent']
  command
    .addOption(option('--data-dir <dir>', 'rank R keeps its data in DIR/rank-R').default('hcomd-data'))
    .addOption(
      option('--socket-dir <dir>', 'where workers find the socket for attaching (default: in $TMPDIR)'),
    )
    .addOption(
      option('--engine <engine>', 'what runs jobs').choices(['auto', 'host', 'hccl']).default('auto'),
    )
    .addOption(
      option('--server-id <id>', 'ranks that share it share memory').default(hostname(), 'the host name'),
    )
    .addOption(option('--rank-table <file>', "HCCL's rank table, which gives each rank's server and device"))
    .addOption(
      option('--token <token>', 'what clients must send; needed beyond loopback. Prefer the variable'),
    )
    .addOption(option('--tokens <file>', 'JSON: more tokens, each with its rights. SIGHUP reads it again'))
    .addOption(
      option(
        '--peer-secret <secret>',
        'what ranks prove to each other; needed beyond loopback. Prefer the variable',
      ),
    )
    .addOption(option('--tls-cert <file>', 'serve HTTPS with this PEM certificate, followed by its chain'))
    .addOption(option('--tls-key <file>', "the certificate's PEM key"))
    .addOption(option('--tls-ca <file>', "the PEM certificates of whoever signs the peers' certificates"))
    .addOption(
      option('--memory-limit <size>', 'for tables, regions and weights, per rank')
        .argParser(sizeBetween(LEAST_MEMORY, MOST_MEMORY))
        .default(8 * 2 ** 30, '8GiB'),
    )
    .addOption(
      option('--silence-ms <ms>', 'a peer that is silent this long is down')
        .argParser(wholeNumber(100, 3_600_000))
        .default(3000),
    )
    .addOption(
      option('--remote-access <path>', "the first way to try from an NPU to a peer's host memory")
        .choices(['auto', 'hcom', 'one-sided', 'staged'])
        .default('auto'),
    )
    .addOption(
      option('--hccl-stuck-ms <ms>', 'a rank ends if CANN keeps an abandoned call this long')
        .argParser(wholeNumber(100, 3_600_000))
        .default(30_000),
    )
    .addOption(option('--log-level <level>', 'the least that is logged').choices(levels).default('info'))
  return withEtcdOptions(command)
}

/** Checks the flags against where this rank listens and where its peers are. */
export function requireClosed(command: Command, flags: RankFlags, listenHost: string, urls: URL[]): void {
  const { token, peerSecret } = flags
  if (token !== undefined && !TOKEN_TEXT.test(token)) {
    command.error('error: --token must be printable ASCII without spaces, and not empty')
  }
  if (peerSecret === '') command.error('error: --peer-secret is empty')
  const remote = urls.find((url) => !isLoopback(url.hostname))?.hostname
  const exposed = isLoopback(listenHost) ? remote : listenHost
  if (exposed !== undefined && (token ?? flags.tokens) === undefined) {
    command.error(
      `error: ${exposed} is not loopback, so clients must be given a token: pass --tokens or --token, or set HCOMD_TOKEN`,
    )
  }
  if (remote !== undefined && urls.length > 1 && peerSecret === undefined) {
    command.error(
      `error: ${remote} is not loopback, so ranks must share a secret: pass --peer-secret or set HCOMD_PEER_SECRET`,
    )
  }
  if (token !== undefined && token === peerSecret) {
    command.error('error: --peer-secret must differ from --token, or any client could pose as a rank')
  }
}

/**
 * Without a token, whoever reaches loopback may do anything already. With one, the peer route must not be a
 * way around it, so ranks that were given no secret share one that only their user can read.
 */
export function peerSecretOf({ peerSecret, token, tokens }: RankFlags): string {
  if (peerSecret !== undefined || (token ?? tokens) === undefined) return peerSecret ?? ''
  const uid = process.getuid!()
  const folder = join(tmpdir(), `hcomd-${uid}`)
  mkdirSync(folder, { recursive: true, mode: 0o700 })
  const stats = lstatSync(folder)
  if (stats.uid !== uid || (stats.mode & 0o077) !== 0) {
    throw new StartError(
      `others can reach ${folder}, where ranks keep their secret; remove it or pass --peer-secret`,
    )
  }
  // Linking a finished file lets ranks that start together agree on one.
  const [path, draft] = [join(folder, 'peer-secret'), join(folder, `draft-${process.pid}`)]
  writeFileSync(draft, randomBytes(32).toString('hex'))
  try {
    linkSync(draft, path)
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error
  } finally {
    rmSync(draft)
  }
  return readFileSync(path, 'utf8')
}
