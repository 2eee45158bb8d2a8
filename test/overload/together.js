// npm run overload: every kind of overload at once, against rank 0 of two whose memory limit is filled.
import { execFile } from 'node:child_process'
import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { WebSocket } from 'ws'
import { limits } from '../../dist/src/contract/limits.js'
import { startCluster, until } from '../support/cluster.js'
import { loads } from './loads.js'

const MiB = 2 ** 20
const SECONDS = 24
const MEMORY_LIMIT = 1024 * MiB
const MOST_RESIDENT = MEMORY_LIMIT + limits.budgetBytes + 300 * MiB
const REFUSAL_MS = 2000
const failures = []

function check(holds, line) {
  console.log(`${holds ? 'ok    ' : 'FAILED'} ${line}`)
  if (!holds) failures.push(line)
}

function residentBytes({ pid }, field) {
  return (
    1024 * (new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1] ?? NaN)
  )
}

const cluster = await startCluster(
  { teardown() {} },
  { args: ['--memory-limit', '1GiB', '--silence-ms', 15_000] },
)
const [target, owner] = cluster.ranks
await target.must('PUT', '/v1/tables/rows', { dim: 1024, keyType: 'index', rows: 1000 })
await target.must('PUT', '/v1/tables/wide', { dim: 65_536, keyType: 'index', rows: 1000, durable: false })
await target.must('PUT', '/v1/regions/filler', { bytes: 880 * MiB })

const watchers = []
while (watchers.length < 1000) {
  const socket = new WebSocket(`${target.url}/v1/events`).on('message', () => (socket.hasHeard = true))
  await once(socket, 'open')
  watchers.push(socket)
}

const script = fileURLToPath(new URL('loads.js', import.meta.url))
const running = Object.keys(loads).map(async (kind) => {
  const { stdout } = await promisify(execFile)(process.execPath, [script, kind, target.url, SECONDS], {
    timeout: 120_000,
  })
  return [kind, JSON.parse(stdout)]
})
// The owner is up, but takes nothing for the first half.
owner.signal('SIGSTOP')
await sleep((SECONDS * 1000) / 2)
owner.signal('SIGCONT')

let refusals = 0
for (const [kind, answers] of await Promise.all(running)) {
  const entries = Object.entries(answers)
  const refused = entries.filter(([status]) => ['413', '429'].includes(status))
  refusals += refused.reduce((sum, [, { count }]) => sum + count, 0)
  const expected =
    entries.every(([status]) => /^(20.|413|429|left)$/.test(status)) &&
    (kind !== 'small lookups' || 200 in answers)
  const listed = entries.map(
    ([status, { count, longestMs }]) => `${count} x ${status} (at most ${longestMs} ms)`,
  )
  check(
    expected && refused.every(([, { longestMs }]) => longestMs < REFUSAL_MS),
    `${kind}: ${listed.join(', ') || 'no answers'}`,
  )
}
check(refusals > 0, `${refusals} refusals`)
check(
  watchers.every(({ hasHeard, readyState }) => hasHeard && readyState === WebSocket.OPEN),
  'every watcher was served',
)

const inMiB = (bytes) => `${Math.round(bytes / MiB)} MiB`
for (const rank of cluster.ranks) {
  const peak = residentBytes(rank, 'VmHWM')
  check(
    peak <= MOST_RESIDENT,
    `rank ${rank.rank} peaked at ${inMiB(peak)} resident, of ${inMiB(MOST_RESIDENT)}`,
  )
}
for (const rank of cluster.ranks) {
  const held = async () =>
    [
      ...String(await rank.must('GET', '/metrics')).matchAll(
        /^hcomd_budget\w*\{.*?(?:InFlight|Write).*\} (\d+)/gm,
      ),
    ].map(([, bytes]) => Number(bytes))
  const emptied = await until('the budget', async () => (await held()).join() === '0,0,0', 10_000).catch(
    () => false,
  )
  check(
    emptied,
    `rank ${rank.rank} has given back its budget, and has ${inMiB(residentBytes(rank, 'VmRSS'))} resident`,
  )
  check(!/is down|stalled/.test(rank.log), `rank ${rank.rank} lost no peer`)
}
const vectors = [Array(1024).fill(7), Array(1024).fill(8)]
await owner.must('POST', '/v1/tables/rows/write', { keys: [0, 1], vectors })
const found = await target.must('POST', '/v1/tables/rows/lookup', { keys: [0, 1] })
const sum = await target.must('POST', '/v1/collectives?wait=true', {
  op: 'allreduce',
  dtype: 'int32',
  inputs: [[1], [2]],
})
check(
  String(found.vectors) === String(vectors) && String(sum.outputs) === '3,3',
  'a write, a lookup and an allreduce are right',
)
process.exit(failures.length > 0 ? 1 : 0)
