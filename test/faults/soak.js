// npm run soak -- [--replicas] [--faults 500] [--minutes 60] [--seed N] [--servers a,a,b,b] [--silence-ms MS]
//                 [--outage-ms 3000] [--slowness 3] [--lull-every 25] [--workloads PATTERN] [--busy-machine]
// Random faults, one at a time, under checked load. The seed fixes the faults, not their timing, and which
// rank is never restarted.
// On a busy machine healthy ranks miss their leases, so --busy-machine lets replicas refuse requests too.
// It goes on after a finding, reports each kind with its first example, and exits with 1 if there was any.
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { parseArgs } from 'node:util'
import { startEtcd } from '../support/etcd.js'
import { tempDir } from '../support/processes.js'
import { startFaultyCluster } from './faulty-cluster.js'
import { Findings } from './findings.js'
import { Load } from './load.js'
import { HUB_ADDRESS, enterNamespaces } from './network.js'
import { seeded } from './numbers.js'
import { READER } from './reader.js'
import { WEIGHABLE, resourcesOf, trendsOf } from './resources.js'
import { Strikes } from './strikes.js'
import { cpuSecondsOf, summaryOf } from './summary.js'

const SLOW_HEALING_MS = 10_000
const LOG_TAIL_CHARACTERS = 5000
/** The kernel ends all that runs in the namespaces. */
const NO_TEARDOWN = { teardown() {} }

function readSettings() {
  const replicas = process.argv.includes('--replicas')
  const defaults = {
    faults: 500,
    minutes: 60,
    seed: Date.now() % 2 ** 31,
    servers: replicas ? 'a,a,b' : 'a,a,b,b',
    'silence-ms': replicas ? 3000 : 1000,
    'outage-ms': 3000,
    slowness: 3,
    'lull-every': 25,
    workloads: '',
  }
  const options = Object.fromEntries(Object.keys(defaults).map((name) => [name, { type: 'string' }]))
  const { values } = parseArgs({
    options: { ...options, replicas: { type: 'boolean' }, 'busy-machine': { type: 'boolean' } },
  })
  for (const [name, text] of Object.entries(values)) {
    if (typeof defaults[name] !== 'number') continue
    if (!/^\d+$/.test(text)) throw new Error(`--${name} takes a whole number`)
    values[name] = Number(text)
  }
  return { ...defaults, ...values }
}

async function startRanks({ servers, replicas, seed, 'silence-ms': silenceMs }) {
  const folder = tempDir()
  writeFileSync(join(folder, 'tokens'), JSON.stringify([READER]), { mode: 0o600 })
  let etcd
  const moreArgs = async () => {
    if (replicas) etcd = await startEtcd(NO_TEARDOWN, { size: 3, address: HUB_ADDRESS })
    const ofReplicas = etcd ? [...etcd.flags, '--replicas', 2] : []
    return ['--tokens', join(folder, 'tokens'), '--socket-dir', folder, ...ofReplicas]
  }
  const serverIds = servers.split(',')
  const veteran = seed % serverIds.length
  const env = (rank) => (rank === veteran ? WEIGHABLE : undefined)
  const { ranks } = await startFaultyCluster(NO_TEARDOWN, { serverIds, silenceMs, env, moreArgs })
  return { ranks, etcd, veteran: ranks[veteran] }
}

function printLogs(ranks) {
  for (const { rank, log } of ranks) {
    const telling = log.replaceAll(/.* failed: .*(is not up|is out of reach).*\n/g, '')
    console.error(`The end of rank ${rank}'s log:\n${telling.slice(-LOG_TAIL_CHARACTERS)}`)
  }
}

/** Empties the logs. Counts the lines by which a healthy rank gave up on another that is not in `victims`. */
function takeFalseAlarms(ranks, victims) {
  return ranks.flatMap(({ rank, log, process: { output } }) => {
    output.stderr = ''
    const peers = [...log.matchAll(/rank (\d+) is down"/g)].map(([, peer]) => Number(peer))
    return victims.includes(rank) ? [] : peers.filter((peer) => !victims.includes(peer))
  }).length
}

const settings = readSettings()
await enterNamespaces()
console.error('soak:', JSON.stringify(settings))
const { seed, slowness, 'silence-ms': silenceMs, 'outage-ms': outageMs } = settings
const endAt = performance.now() + settings.minutes * 60_000
const { ranks, etcd, veteran } = await startRanks(settings)
const findings = new Findings()
const load = new Load(ranks, findings, {
  servesThroughFaults: Boolean(etcd) && !settings['busy-machine'],
  slowness,
})
await load.start(seed, new RegExp(settings.workloads))

const strikes = new Strikes(load, { etcd, veteran, random: seeded(seed), silenceMs, outageMs })
const isRunning = ({ exitCode, signalCode }) => (exitCode ?? signalCode) === null
const cpuSeconds = () =>
  cpuSecondsOf(
    [...ranks, ...(etcd?.members ?? [])]
      .map((each) => each.process)
      .filter(isRunning)
      .map(({ pid }) => pid),
  )
const [startMs, cpuAtStart] = [performance.now(), cpuSeconds()]
const samples = []
let falseAlarms = 0
takeFalseAlarms(ranks, [])
try {
  for (let isLast = false; !isLast;) {
    const known = findings.total
    const strike = await strikes.next()
    if (strike.healedMs > SLOW_HEALING_MS)
      console.error(`slow to heal ${findings.moment}:`, JSON.stringify(strike))
    if (strike.healedMs > SLOW_HEALING_MS || (known === 0 && findings.total > 0)) printLogs(ranks)
    // A fault that ended early may be noticed only during the next.
    falseAlarms += takeFalseAlarms(
      ranks,
      strikes.past.slice(-2).map(({ victim }) => victim),
    )
    isLast = strikes.past.length >= settings.faults || performance.now() > endAt
    if (!isLast && strikes.past.length % settings['lull-every'] !== 0) continue
    await load.requireProgress('no recovery')
    samples.push(await resourcesOf(veteran))
    console.error(`${strikes.past.length} faults`, JSON.stringify([findings.counts, samples.at(-1)]))
  }
} catch (error) {
  printLogs(ranks)
  findings.add('cluster did not heal', { error: error.message })
}

const trends = trendsOf(samples)
findings.moment = 'at the end'
for (const { name, thirds, isFlat } of trends ?? []) if (!isFlat) findings.add(`rising ${name}`, thirds)
const cost = { seconds: (performance.now() - startMs) / 1000, cpuSeconds: cpuSeconds() - cpuAtStart }
console.log(
  summaryOf({
    seed,
    strikes: strikes.past,
    ...cost,
    falseAlarms,
    checked: load.checked,
    veteran,
    trends,
    findings,
  }),
)
process.exit(findings.total > 0 ? 1 : 0)
