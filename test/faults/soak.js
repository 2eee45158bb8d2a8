// npm run soak -- [--faults 500] [--minutes 60] [--seed N] [--silence-ms 1000]
// Random faults, one at a time, under checked load. The seed fixes the faults and the requests, not their timing.
import { readdirSync, readFileSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { parseArgs } from 'node:util'
import { detectionLimitMs, faults, startFaultyCluster, witnessesOf } from './faulty-cluster.js'
import { enterNamespaces } from './network.js'
import { seeded, Workload } from './workload.js'

const SERVER_IDS = ['a', 'a', 'b', 'b']
/** Never killed, so that a leak has the whole run to show. */
const VETERAN = 2
const WARM_UP_MS = 5000
const REPORT_EVERY = 25

function stop(message, code) {
  console.error(`soak: ${message}`)
  process.exit(code)
}

function readSettings() {
  const defaults = { faults: 500, minutes: 60, seed: Date.now() % 2 ** 31, 'silence-ms': 1000 }
  const options = Object.fromEntries(Object.keys(defaults).map((name) => [name, { type: 'string' }]))
  const given = Object.entries(parseArgs({ options }).values).map(([name, text]) =>
    /^\d+$/.test(text) ? [name, Number(text)] : stop(`--${name} takes a whole number`, 2),
  )
  return { ...defaults, ...Object.fromEntries(given) }
}

function resourcesOf({ pid }) {
  const status = readFileSync(`/proc/${pid}/status`, 'utf8')
  const field = (name) => Number(new RegExp(`^${name}:\\s*(\\d+)`, 'm').exec(status)[1])
  const descriptors = readdirSync(`/proc/${pid}/fd`).length
  return { residentMiB: Math.round(field('VmRSS') / 1024), descriptors, threads: field('Threads') }
}

function spreadOf(times) {
  const sorted = times.map(Math.round).sort((a, b) => a - b)
  return { count: sorted.length, medianMs: sorted[sorted.length >> 1], mostMs: sorted.at(-1) }
}

/** A fifth of the faults end early, some just as the others give up. Those have no detection time. */
async function strike(cluster, random, silenceMs) {
  const fault = Object.keys(faults)[random(Object.keys(faults).length)]
  const candidates = cluster.ranks.filter(({ rank }) => fault !== 'kill' || rank !== VETERAN)
  const victim = candidates[random(candidates.length)]
  const [early, lengthMs] = [random(5) === 0, random(1.2 * silenceMs)]
  const mend = await faults[fault](victim)
  const struckAt = performance.now()
  if (early) await sleep(lengthMs)
  else await Promise.all(witnessesOf(fault, victim).map((other) => other.sees(victim.rank, 'down')))
  const mendedAt = performance.now()
  await mend()
  await cluster.allUp()
  if (early) return { fault, victim: victim.rank }
  return {
    fault,
    victim: victim.rank,
    detectionMs: mendedAt - struckAt,
    rejoinMs: performance.now() - mendedAt,
  }
}

/** Empties the logs. Gives the lines by which a healthy rank gave up on another that is not in `victims`. */
function takeFalseAlarms({ ranks }, victims) {
  return ranks.flatMap(({ rank, log, process: { output } }) => {
    output.stderr = ''
    const alarms = [...log.matchAll(/.*rank (\d+) is down".*/g)]
    return alarms
      .filter(([, peer]) => !victims.includes(rank) && !victims.includes(Number(peer)))
      .map(([line]) => line)
  })
}

const settings = readSettings()
await enterNamespaces()
const { seed, 'silence-ms': silenceMs } = settings
console.error('soak:', settings)

const endAt = performance.now() + settings.minutes * 60_000
const cluster = await startFaultyCluster({ teardown() {} }, { serverIds: SERVER_IDS, silenceMs })
const workload = new Workload(cluster, seed)
await workload.start()
await sleep(WARM_UP_MS)
const atStart = cluster.ranks.map(resourcesOf)

const random = seeded(seed)
const struck = []
let falseAlarms = 0
takeFalseAlarms(cluster, [])
try {
  while (struck.length < settings.faults && performance.now() < endAt) {
    struck.push(await strike(cluster, random, silenceMs))
    // A fault that ended early may be noticed only during the next.
    for (const line of takeFalseAlarms(
      cluster,
      struck.slice(-2).map(({ victim }) => victim),
    )) {
      console.error(`false alarm ${++falseAlarms}: ${line}`)
    }
    if (struck.length % REPORT_EVERY === 0) {
      console.error(
        `${struck.length} faults`,
        JSON.stringify([workload.failures, resourcesOf(cluster.ranks[VETERAN])]),
      )
    }
    await sleep(random(400))
  }
  await workload.stop()
} catch (error) {
  for (const { rank, log } of cluster.ranks)
    console.error(`The end of rank ${rank}'s log:\n${log.slice(-3000)}`)
  stop(`a hang after ${struck.length} faults: ${error.message}`, 1)
}

const timed = struck.filter(({ detectionMs }) => detectionMs !== undefined)
const byFault = (time) =>
  Object.fromEntries(
    Object.keys(faults).map((name) => [
      name,
      spreadOf(timed.filter(({ fault }) => fault === name).map((each) => each[time])),
    ]),
  )
const report = {
  seed,
  silenceMs,
  faults: struck.length,
  ...workload.failures,
  falseAlarms,
  lateDetections: timed.filter(({ fault, detectionMs }) => detectionMs > detectionLimitMs(fault, silenceMs))
    .length,
  checked: workload.checked,
  detection: byFault('detectionMs'),
  rejoin: byFault('rejoinMs'),
  resources: cluster.ranks.map((rank) => ({
    rank: rank.rank,
    start: atStart[rank.rank],
    end: resourcesOf(rank),
  })),
}
console.log(JSON.stringify(report, null, 2))
process.exit(Object.values(workload.failures).some(Boolean) ? 1 : 0)
