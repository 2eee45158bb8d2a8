import { on } from 'node:events'
import { buffer } from 'node:stream/consumers'
import cliProgress from 'cli-progress'
import { Command } from 'commander'
import { WebSocket } from 'ws'
import type { Event } from '../../schemas/events.js'
import type { Job } from '../../schemas/jobs.js'
import { errorOfReply, noAnswer, Transport } from '../client/transport.js'
import type { ClusterInfo } from '../client/types.js'
import { hasEnded } from '../contract/collectives.js'
import { HcomdError } from '../contract/errors.js'
import { type ClientFlags, option, withClientOptions } from './options.js'
import { formatSize } from './sizes.js'

const BAR_WIDTH = 30
const TRY_AGAIN_LATER = 1013

/** A rank runs one job at a time, so it has one bar. */
interface Screen {
  showRank(rank: number, line: string): void
  log(line: string): void
}

function barOf(job: Job, { rank, doneBytes, totalBytes }: Job['ranks'][number]): string {
  const share = totalBytes > 0 ? doneBytes / totalBytes : Number(job.state === 'succeeded')
  const bar = '#'.repeat(Math.floor(share * BAR_WIDTH)).padEnd(BAR_WIDTH, '.')
  const percent = `${Math.floor(share * 100)}%`.padStart(4)
  return `rank ${rank} [${bar}] ${percent}  ${formatSize(doneBytes)} of ${formatSize(totalBytes)}  ${job.op} ${job.id}`
}

function summaryOf({ id, op, group, state, elapsedMs, error }: Job): string {
  const subject = `job ${id}: ${op}${group ? ` on ${group}` : ''} ${state}`
  if (!hasEnded(state)) return subject
  return `${subject} after ${elapsedMs.toFixed(1)} ms${error ? `: ${error.code}: ${error.detail}` : ''}`
}

function terminalScreen({ ranks }: ClusterInfo): Screen {
  const format = (_: unknown, __: unknown, { line }: { line: string }): string => line
  const bars = new cliProgress.MultiBar({
    format,
    stream: process.stdout,
    fps: 30,
    forceRedraw: true,
    linewrap: true,
  })
  const byRank = ranks.map(({ rank, state }) => bars.create(1, 0, { line: `rank ${rank} ${state}` }))
  process.on('exit', () => {
    bars.update()
    bars.stop()
  })
  process.on('SIGINT', () => process.exit())
  return { showRank: (rank, line) => byRank[rank]!.update({ line }), log: (line) => bars.log(`${line}\n`) }
}

/** For a pipe or a file: a line each time a bar changes. */
function plainScreen({ ranks }: ClusterInfo): Screen {
  const shown = new Map<number, string>()
  const showRank = (rank: number, line: string): void => {
    if (shown.get(rank) !== line) console.log(line)
    shown.set(rank, line)
  }
  for (const { rank, state } of ranks) showRank(rank, `rank ${rank} ${state}`)
  return { showRank, log: console.log }
}

function draw(screen: Screen, event: Event): void {
  if (event.type === 'rank') screen.showRank(event.rank, `rank ${event.rank} ${event.state}`)
  if (event.type !== 'job') return
  const { job } = event
  if (job.runMs !== undefined) for (const part of job.ranks) screen.showRank(part.rank, barOf(job, part))
  if (hasEnded(job.state)) screen.log(summaryOf(job))
}

/** Resolves once connected. The events end if the rank finds this watcher too slow, and throw if it is lost. */
async function connect(transport: Transport, job: string | undefined): Promise<AsyncIterable<Event>> {
  const { url, headers } = transport
  const socket = new WebSocket(new URL(transport.target(url, '/v1/events', { job }), url), { headers })
  const messages = on(socket, 'message', { close: ['close'] }) as AsyncIterable<[Buffer]>
  const closed = new Promise<number>((resolve) => socket.on('close', resolve))
  await new Promise((resolve, reject) => {
    socket.on('open', resolve).on('error', (cause) => reject(noAnswer(url, cause)))
    socket.on('unexpected-response', (_, reply) => {
      buffer(reply).then((body) => reject(errorOfReply(url, reply.statusCode!, body)), reject)
    })
  })
  return (async function* () {
    for await (const [message] of messages) yield JSON.parse(message.toString()) as Event
    if ((await closed) === TRY_AGAIN_LATER) return
    throw new HcomdError(
      'RANK_UNAVAILABLE',
      `${url.origin} closed the connection; watch through another rank`,
    )
  })()
}

async function watch(
  job: string | undefined,
  { url, token, json }: ClientFlags & { json?: boolean },
): Promise<void> {
  const transport = new Transport(url.split(','), { token })
  const cluster = await transport.json<ClusterInfo>({ method: 'GET', path: '/v1/cluster', repeat: 'unsent' })
  let events = await connect(transport, job)
  const screen = json ? undefined : (process.stdout.isTTY ? terminalScreen : plainScreen)(cluster)
  for (;;) {
    for await (const event of events) {
      if (screen) draw(screen, event)
      else console.log(JSON.stringify(event))
      if (job && event.type === 'job' && hasEnded(event.job.state)) process.exit(event.job.error ? 1 : 0)
    }
    events = await connect(transport, job)
  }
}

export function watchCommand(): Command {
  const command = new Command('watch')
    .description("show the cluster's jobs live, with a bar per rank")
    .argument('[job]', 'follow only this job, and exit 0 if it succeeds')
    .addOption(option('--json', 'print each event as a line of JSON'))
    .addHelpText('after', '\nExample:\n  hcomd watch --url http://127.0.0.1:7701')
    .action(watch)
  return withClientOptions(command)
}
