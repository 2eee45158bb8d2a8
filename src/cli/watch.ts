import cliProgress from 'cli-progress'
import { Command } from 'commander'
import { eventsFrom } from '../client/events.js'
import type { ClusterEvent, ClusterInfo, JobInfo } from '../client/types.js'
import { hasEnded } from '../contract/collectives.js'
import { HcomdError, quote } from '../contract/errors.js'
import { transportOf } from './client.js'
import { exitOncePrinted } from './exit.js'
import { type ClientFlags, option, withClientOptions } from './options.js'
import { printable } from './printing.js'
import { formatSize } from './sizes.js'

const BAR_WIDTH = 30

/** A rank runs one job at a time, so it has one bar. */
interface Screen {
  showRank(rank: number, line: string): void
  log(line: string): void
}

function barOf(job: JobInfo, { rank, doneBytes, totalBytes }: JobInfo['ranks'][number]): string {
  const share = totalBytes > 0 ? doneBytes / totalBytes : Number(job.state === 'succeeded')
  const bar = '#'.repeat(Math.floor(share * BAR_WIDTH)).padEnd(BAR_WIDTH, '.')
  const percent = `${Math.floor(share * 100)}%`.padStart(4)
  return `rank ${rank} [${bar}] ${percent}  ${formatSize(doneBytes)} of ${formatSize(totalBytes)}  ${workOf(job)} ${job.id}`
}

function workOf({ op, weights, version }: JobInfo): string {
  return weights === undefined ? op : `${op} ${weights} v${version}`
}

function summaryOf(job: JobInfo): string {
  const { id, group, state, elapsedMs, error, labels = {}, skippedRanks = [] } = job
  const notes = Object.entries(labels).map(([name, text]) => `${name}=${quote(text)}`)
  if (skippedRanks.length > 0) notes.push(`skipped rank ${skippedRanks.join(', ')}`)
  const subject = `job ${id}: ${workOf(job)}${group ? ` on ${group}` : ''}${notes.length > 0 ? ` (${notes.join('; ')})` : ''} ${state}`
  return `${subject} after ${elapsedMs.toFixed(1)} ms${error ? `: ${error.code}: ${error.detail}` : ''}`
}

function terminalScreen(): Screen {
  const format = (_: unknown, __: unknown, { line }: { line: string }): string => line
  const bars = new cliProgress.MultiBar({
    format,
    stream: process.stdout,
    fps: 30,
    forceRedraw: true,
    linewrap: true,
  })
  const byRank: cliProgress.SingleBar[] = []
  process
    .on('SIGINT', () => process.exit())
    .on('exit', () => {
      bars.update()
      bars.stop()
    })
  return {
    showRank: (rank, line) => (byRank[rank] ??= bars.create(1, 0, { line })).update({ line }),
    log: (line) => bars.log(`${line}\n`),
  }
}

/** For a pipe or a file: a line each time a bar changes. */
function plainScreen(): Screen {
  const shown = new Map<number, string>()
  const showRank = (rank: number, line: string): void => {
    if (shown.get(rank) !== line) console.log(line)
    shown.set(rank, line)
  }
  return { showRank, log: console.log }
}

function draw(screen: Screen, event: ClusterEvent): void {
  if (event.type === 'rank') screen.showRank(event.rank, `rank ${event.rank} ${event.state}`)
  if (event.type === 'weights') {
    const { name, rank, version } = event
    screen.log(
      `weights ${name}: rank ${rank} holds ${version === null ? 'no version' : `version ${version}`}`,
    )
  }
  if (event.type === 'shard') {
    const { table, shard, rank, copies } = event
    const inSync = copies.filter((copy) => copy.inSync).map((copy) => copy.rank)
    screen.log(
      `table ${table}: shard ${shard} is served by rank ${rank}, and in sync on ${inSync.join(', ')}`,
    )
  }
  if (event.type !== 'job') return
  const { job } = event
  if (job.runMs !== undefined) for (const part of job.ranks) screen.showRank(part.rank, barOf(job, part))
  if (hasEnded(job.state)) screen.log(printable(summaryOf(job)))
}

async function watch(job: string | undefined, flags: ClientFlags & { json?: boolean }): Promise<void> {
  const transport = transportOf(flags)
  const screen = flags.json ? undefined : process.stdout.isTTY ? terminalScreen() : plainScreen()
  let attempt = 0
  for (;;) {
    const { ranks } = await transport.json<ClusterInfo>({
      method: 'GET',
      path: '/v1/cluster',
      repeat: 'read',
    })
    const { url } = transport
    const onOpen = (): void => {
      attempt = 0
      for (const { rank, state } of ranks) screen?.showRank(rank, `rank ${rank} ${state}`)
    }
    try {
      for await (const event of eventsFrom(transport, url, { job, onOpen })) {
        if (screen) draw(screen, event)
        else console.log(printable(JSON.stringify(event)))
        if (job && event.type === 'job' && hasEnded(event.job.state))
          await exitOncePrinted(event.job.error ? 1 : 0)
      }
    } catch (error) {
      // A rank that restarts, or that found this watcher too slow, is back soon.
      if (!(error instanceof HcomdError) || error.code !== 'RANK_UNAVAILABLE' || attempt >= transport.retries)
        throw error
      await transport.moveOn(url, attempt++)
    }
  }
}

export function watchCommand(): Command {
  const command = new Command('watch')
    .description("show the cluster's jobs and weights live, with a bar per rank")
    .argument('[job]', 'follow only this job, and exit 0 if it succeeds')
    .addOption(option('--json', 'print each event as a line of JSON'))
    .addHelpText('after', '\nExample:\n  hcomd watch --url http://127.0.0.1:7701')
    .action(watch)
  return withClientOptions(command)
}
