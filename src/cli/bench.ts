import { Command } from 'commander'
import type { Group } from '../../schemas/groups.js'
import { algorithms, engineNames, WORLD_GROUP } from '../contract/collectives.js'
import { dtypeNames } from '../contract/dtypes.js'
import { clientOf } from './client.js'
import { catchStopSignal } from './exit.js'
import { type ClientFlags, option, wholeNumber, withClientOptions } from './options.js'
import { sizeBetween } from './sizes.js'
import { Workload, workloadOps, type WorkloadOptions } from './workload.js'

const MOST_BYTES = 2 ** 30
const WARM_UP_RUNS = 5

interface BenchFlags extends ClientFlags, Omit<WorkloadOptions, 'engine'> {
  group: string
  jobEngine?: WorkloadOptions['engine']
  minBytes: number
  maxBytes: number
  factor: number
  iterations: number
  rewrite?: boolean
  json?: boolean
}

interface Row {
  bytes: number
  count: number
  algorithm: string | undefined
  timeUs: number
  algbwGBps: number
  busbwGBps: number
  wrong: number
}

const HEAD = ['size (B)', 'count', 'algorithm', 'time (us)', 'algbw (GB/s)', 'busbw (GB/s)', 'wrong']
const WIDTHS = [12, 12, 18, 12, 14, 14, 8]

function printCells(cells: (string | number | undefined)[]): void {
  console.log(cells.map((cell, column) => String(cell).padStart(WIDTHS[column]!)).join(''))
}

async function measure(
  workload: Workload,
  { iterations, rewrite }: BenchFlags,
  signal: AbortSignal,
): Promise<Row> {
  const times: number[] = []
  let algorithm: string | undefined
  for (let run = -WARM_UP_RUNS; run < iterations && !signal.aborted; run++) {
    // Also once after the warm-up, so that its output cannot pass for that of the timed runs.
    if (run === 0 || (rewrite && run > 0)) await workload.rewriteInputs()
    const { ms, job } = await workload.time()
    algorithm = job.algorithm
    if (run >= 0) times.push(ms)
  }
  const { bytes, count, busShare } = workload
  const timeUs = 1000 * times.sort((a, b) => a - b)[times.length >> 1]!
  const algbwGBps = bytes / timeUs / 1000
  return {
    bytes,
    count,
    algorithm,
    timeUs,
    algbwGBps,
    busbwGBps: algbwGBps * busShare,
    wrong: await workload.countWrong(),
  }
}

async function bench(flags: BenchFlags, command: Command): Promise<void> {
  const { op, dtype, group, algorithm, jobEngine: engine, minBytes, maxBytes, json } = flags
  if (minBytes > maxBytes) command.error('error: --min-bytes is more than --max-bytes')
  const client = clientOf(flags)
  const { members } = await client.request<Group>('GET', `/v1/groups/${encodeURIComponent(group)}`)
  const ranks = members.map(({ worldRank }) => worldRank)
  // The regions must not outlive an interrupted run.
  const interruption = new AbortController()
  catchStopSignal(() => interruption.abort())

  if (!json) {
    console.log(
      `# ${op} of ${dtype} on ${ranks.length} ranks, out of place; median of ${flags.iterations} requests`,
    )
    printCells(HEAD)
  }
  const rows: Row[] = []
  for (let bytes = minBytes; bytes <= maxBytes; bytes *= flags.factor) {
    const workload = new Workload(client, { op, dtype, group, algorithm, engine }, ranks)
    const row = await workload
      .open(bytes)
      .then(() => measure(workload, flags, interruption.signal))
      .finally(() => workload.close())
    if (interruption.signal.aborted) break
    rows.push(row)
    const rates = [row.algbwGBps.toFixed(3), row.busbwGBps.toFixed(3)]
    if (!json) printCells([row.bytes, row.count, row.algorithm, row.timeUs.toFixed(1), ...rates, row.wrong])
  }
  if (json) console.log(JSON.stringify({ op, dtype, ranks: ranks.length, results: rows }))
  if (interruption.signal.aborted || rows.some(({ wrong }) => wrong > 0)) process.exitCode = 1
}

export function benchCommand(): Command {
  const size = sizeBetween(1, MOST_BYTES)
  const command = new Command('bench')
    .description('time a collective over a range of sizes; exits 1 if any element is wrong')
    .addOption(option('--op <op>', 'the collective').choices(workloadOps).default('allreduce'))
    .addOption(option('--dtype <dtype>', 'its elements').choices(dtypeNames).default('float32'))
    .addOption(option('--group <name>', 'its group').default(WORLD_GROUP))
    .addOption(
      option('--algorithm <name>', 'on the host engine; by default chosen by size').choices(algorithms),
    )
    .addOption(option('--job-engine <name>', "by default the cluster's").choices(engineNames))
    .addOption(option('--min-bytes <size>', 'the first size').argParser(size).default(1024, '1KiB'))
    .addOption(
      option('--max-bytes <size>', 'the last size')
        .argParser(size)
        .default(2 ** 26, '64MiB'),
    )
    .addOption(option('--factor <n>', 'from one size to the next').argParser(wholeNumber(2, 1024)).default(4))
    .addOption(
      option('--iterations <n>', 'timed requests per size').argParser(wholeNumber(1, 1e6)).default(20),
    )
    .addOption(option('--rewrite', 'write new inputs before each request, untimed'))
    .addOption(option('--json', 'print JSON'))
    .addHelpText('after', '\nExample:\n  hcomd bench --op allgather --min-bytes 4KiB --max-bytes 16MiB')
    .action(bench)
  return withClientOptions(command)
}
