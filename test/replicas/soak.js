// npm run soak:replicas -- [--faults 1000] [--seed N] [--servers a,b,c]
// Three ranks with two copies, on hosts of their own, and a three-node etcd. Faults come one at a time, under lookups
// and keyed adds through every rank. It exits with 1 if there was any finding.
import { setTimeout as sleep } from 'node:timers/promises'
import { parseArgs } from 'node:util'
import { faults as rankFaults, startFaultyCluster } from '../faults/faulty-cluster.js'
import { Findings } from '../faults/findings.js'
import { HUB_ADDRESS, enterNamespaces } from '../faults/network.js'
import { range, seeded } from '../faults/numbers.js'
import { startEtcd } from '../support/etcd.js'
import { untilWhole, wipe } from './support.js'

const TABLE = '/v1/tables/counters'
const KEYS_PER_ADDER = 12
const HANG_MS = 30_000

const text = (usual) => ({ type: 'string', default: String(usual) })
const { values: settings } = parseArgs({
  options: { faults: text(1000), seed: text(Date.now() % 2 ** 31), servers: text('a,b,c') },
})
await enterNamespaces()
const random = seeded(Number(settings.seed))
const serverIds = settings.servers.split(',')
const never = { teardown() {} }
let etcd
const cluster = await startFaultyCluster(never, {
  serverIds,
  silenceMs: 3000,
  moreArgs: async () => [
    ...(etcd = await startEtcd(never, { size: 3, address: HUB_ADDRESS })).flags,
    '--replicas',
    2,
  ],
})
const { ranks } = cluster
const findings = new Findings()

async function stopMembers(count) {
  const leads = await Promise.all(etcd.members.map((member) => member.isLeader()))
  const members = range(count).map((at) => etcd.members[(leads.indexOf(true) + 3 + at) % 3])
  await Promise.all(members.map((member) => member.kill()))
  return () => members.forEach((member) => member.spawn())
}

/** Each has taken hold when it resolves, and gives the function that ends it. */
const faults = {
  kill: rankFaults.kill,
  freeze: rankFaults.freeze,
  partition: rankFaults.partition,
  async 'partition, from etcd too'(victim) {
    const others = ranks.filter((rank) => rank !== victim).map(({ host }) => host)
    victim.host.cutFrom([...others, { address: HUB_ADDRESS }], [], 7700)
    return () => victim.host.mend()
  },
  wipe: (victim) => wipe(victim).then(() => () => victim.start()),
  stop: (victim) => victim.kill('SIGTERM').then(() => () => victim.start()),
  "etcd's leader": () => stopMembers(1),
  "etcd's quorum": () => stopMembers(2),
}

/** By rank: odd from a fault's start until the rank has recovered. */
const strikes = ranks.map(() => 0)
const totals = { lookups: 0, adds: 0 }
/** By key, the most that was acknowledged or read, and the most that can be there. */
const least = Array(ranks.length * KEYS_PER_ADDER).fill(0)
const most = [...least]
let longestMs = 0
let ended = false

async function ask(via, what, body, headers) {
  const [struck, startMs] = [strikes[via.rank], performance.now()]
  const signal = AbortSignal.timeout(HANG_MS)
  const reply = await via
    .request('POST', `${TABLE}/${what}`, body, headers, { signal })
    .catch((error) => ({ body: error.message }))
  const isHealthy = struck % 2 === 0 && strikes[via.rank] === struck
  if (isHealthy) longestMs = Math.max(longestMs, performance.now() - startMs)
  if (reply.status === 200) return reply.body
  if (signal.aborted) findings.add('hang', { via: via.rank, what })
  else if (isHealthy)
    findings.add(`failed ${what} through a healthy rank`, { via: via.rank, error: reply.body })
  await sleep(50)
  return undefined
}

async function keepAdding(home) {
  const keys = range(KEYS_PER_ADDER).map((at) => home.rank * KEYS_PER_ADDER + at)
  const body = { keys, vectors: keys.map(() => [1]), mode: 'add' }
  for (let count = 1; !ended; count++, await sleep(10)) {
    for (const key of keys) most[key] = count
    const headers = { 'idempotency-key': `${home.rank} ${count}` }
    for (let via = home; !(await ask(via, 'write', body, headers));)
      via = ranks[(via.rank + 1) % ranks.length]
    for (const key of keys) least[key] = count
    totals.adds++
  }
}

async function lookUp(via, keys = [...least.keys()]) {
  const floors = keys.map((key) => least[key])
  const { vectors } = (await ask(via, 'lookup', { keys, missing: 'zeros' })) ?? {}
  vectors?.forEach(([count], at) => {
    const key = keys[at]
    const evidence = { via: via.rank, key, count, least: floors[at], most: most[key] }
    if (count < floors[at]) findings.add('stale read or lost add', evidence)
    else if (count > most[key]) findings.add('add landed twice', evidence)
    else least[key] = Math.max(least[key], count)
  })
  if (vectors) totals.lookups++
}

/** A rank that is cut off could answer for one key from its own copy. */
async function keepLookingUp(via, keysOf) {
  for (; !ended; await sleep(10)) await lookUp(via, keysOf())
}

await ranks[0].must('PUT', TABLE, { dim: 1, keyType: 'uint64' })
const load = ranks.flatMap((rank) => [
  keepAdding(rank),
  keepLookingUp(rank, () => undefined),
  keepLookingUp(rank, () => [Math.floor(Math.random() * least.length)]),
])

const pauses = Object.fromEntries(Object.keys(faults).map((name) => [name, []]))
try {
  for (let number = 1; number <= Number(settings.faults); number++) {
    // The first ones are one of each.
    const name =
      Object.keys(faults)[
        number <= Object.keys(faults).length ? number - 1 : random(Object.keys(faults).length)
      ]
    // No network lies between the ranks of one server.
    const isAlone = ({ rank }) =>
      serverIds.indexOf(serverIds[rank]) === serverIds.lastIndexOf(serverIds[rank])
    const candidates = name.startsWith('etcd')
      ? []
      : ranks.filter((rank) => !name.startsWith('partition') || isAlone(rank))
    const victim = candidates[random(candidates.length)]
    findings.moment = `at fault ${number}, ${name}${victim ? ` of rank ${victim.rank}` : ''}`
    longestMs = 0
    if (victim) strikes[victim.rank]++
    const mend = await faults[name](victim)
    // Some end before anyone acts, and some outlast the sessions.
    await sleep(random(random(5) === 0 ? 4500 : 1800))
    await mend()
    await etcd.ready()
    await untilWhole(
      ranks.find((rank) => rank !== victim),
      60_000,
    )
    await cluster.allUp()
    if (victim) await victim.ready().then(() => strikes[victim.rank]++)
    pauses[name].push(Math.round(longestMs))
    for (const rank of ranks) rank.process.output.stderr = rank.log.slice(-3000)
    if (number % 50 === 0) console.error(`${number} faults`, JSON.stringify(findings.counts))
  }
  ended = true
  await Promise.all(load)
  for (const via of ranks) await lookUp(via)
} catch (error) {
  for (const { rank, log } of ranks) console.error(`The end of rank ${rank}'s log:\n${log.slice(-3000)}`)
  findings.add('cluster did not heal', { error: error.message })
}

const spreadOf = (times) => ({
  count: times.length,
  medianMs: times.sort((a, b) => a - b)[times.length >> 1],
  mostMs: times.at(-1),
})
const longestWaits = Object.fromEntries(
  Object.entries(pauses).map(([name, times]) => [name, spreadOf(times)]),
)
console.log(JSON.stringify({ ...settings, findings: findings.byKind, ...totals, longestWaits }, null, 1))
process.exit(Object.keys(findings.byKind).length > 0 ? 1 : 0)
