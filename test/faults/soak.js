// npm run soak -- [--faults 500] [--minutes 60] [--seed N] [--silence-ms 1000] [--outage-ms 4000]
// Random faults, one at a time, under checked load. The seed fixes the faults and the requests, not their timing.
// It goes on after a finding, reports each kind with its first example, and exits with 1 if there was any.
import { readdirSync, readFileSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { parseArgs } from 'node:util'
import { detectionLimitMs, faults, startFaultyCluster, witnessesOf } from './faulty-cluster.js'
import { Findings } from './findings.js'
import { Load } from './load.js'
import { enterNamespaces } from './network.js'
import { seeded } from './numbers.js'

const SERVER_IDS = ['a', 'a', 'b', 'b']
/** Never killed, so that a leak has the whole run to show. */
const VETERAN = 2
/** After so many faults there is a lull, in which every workload must recover. */
const FAULTS_PER_STORM = 25

function refuse(message) {
  console.error(`soak: ${message}`)
  process.exit(2)
}

function readSettings() {
  const defaults = {
    faults: 500,
    minutes: 60,
    seed: Date.now() % 2 ** 31,
    'silence-ms': 1000,
    'outage-ms': 4000,
  }
  const options = Object.fromEntries(Object.keys(defaults).map((name) => [name, { type: 'string' }]))
  const given = Object.entries(parseArgs({ options }).values).map(([name, text]) =>
    /^\d+$/.test(text) ? [name, Number(text)] : refuse(`--${name} takes a whole number`),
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

/**
 * A fifth of the faults end early, some just as the others give up; those have no detection time. Another fifth
 * last for up to `outageMs` after they were noticed.
 */
async function strike(number) {
  const fault = Object.keys(faults)[random(Object.keys(faults).length)]
  const candidates = cluster.ranks.filter(({ rank }) => fault !== 'kill' || rank !== VETERAN)
  const victim = candidates[random(candidates.length)]
  const length = ['early', 'lasting'][random(5)]
  const early = length === 'early'
  const lengthMs = random(early ? 1.2 * silenceMs : outageMs)
  findings.moment = `at fault ${number}, ${fault} of rank ${victim.rank}`
  load.weather.stormy = true
  load.weather.strikes[victim.rank]++
  const mend = await faults[fault](victim)
  const struckAt = performance.now()
  if (early) await sleep(lengthMs)
  else await Promise.all(witnessesOf(fault, victim).map((other) => other.sees(victim.rank, 'down')))
  const detectionMs = performance.now() - struckAt
  if (length === 'lasting') await sleep(lengthMs)
  const mendedAt = performance.now()
  await mend()
  await cluster.allUp()
  load.weather.strikes[victim.rank]++
  if (early) return { fault, victim: victim.rank }
  return {
    fault,
    victim: victim.rank,
    detectionMs,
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
const { seed, 'silence-ms': silenceMs, 'outage-ms': outageMs } = settings
console.error('soak:', settings)

const endAt = performance.now() + settings.minutes * 60_000
const cluster = await startFaultyCluster({ teardown() {} }, { serverIds: SERVER_IDS, silenceMs })
const findings = new Findings()
const load = new Load(cluster.ranks, findings)
await load.start(seed)
await load.requireProgress('no progress')
const atStart = cluster.ranks.map(resourcesOf)

const random = seeded(seed)
const struck = []
let falseAlarms = 0
takeFalseAlarms(cluster, [])
try {
  while (struck.length < settings.faults && performance.now() < endAt) {
    struck.push(await strike(struck.length + 1))
    // A fault that ended early may be noticed only during the next.
    for (const line of takeFalseAlarms(
      cluster,
      struck.slice(-2).map(({ victim }) => victim),
    )) {
      console.error(`false alarm ${++falseAlarms}: ${line}`)
    }
    if (struck.length % FAULTS_PER_STORM === 0) {
      await load.requireProgress('no recovery')
      console.error(
        `${struck.length} faults`,
        JSON.stringify([findings.counts, resourcesOf(cluster.ranks[VETERAN])]),
      )
    }
    await sleep(random(400))
  }
  await load.requireProgress('no recovery')
  await load.stop()
} catch (error) {
  for (const { rank, log } of cluster.ranks)
    console.error(`The end of rank ${rank}'s log:\n${log.slice(-3000)}`)
  findings.add('cluster did not heal', { error: error.message })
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
  findings: findings.byKind,
  falseAlarms,
  lateDetections: timed.filter(({ fault, detectionMs }) => detectionMs > detectionLimitMs(fault, silenceMs))
    .length,
  rounds: load.rounds,
  detection: byFault('detectionMs'),
  rejoin: byFault('rejoinMs'),
  resources: cluster.ranks.map((rank) => ({
    rank: rank.rank,
    start: atStart[rank.rank],
    end: rank.process.exitCode ?? rank.process.signalCode ?? resourcesOf(rank),
  })),
}
console.log(JSON.stringify(report, null, 2))
process.exit(Object.keys(findings.byKind).length > 0 ? 1 : 0)
