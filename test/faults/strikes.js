// The soak's faults: which comes next, whom it strikes, how long it lasts, and what must hold before the next.
import { readFileSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { isWhole, wipe } from '../replicas/support.js'
import { PORT, faults, othersOf, witnessesOf } from './faulty-cluster.js'
import { HUB_ADDRESS } from './network.js'
import { range } from './numbers.js'
import { HANG_MS } from './user.js'

const POLL_MS = 80
const HEALING_MS = 2 * HANG_MS

/** Less and less often. */
async function poll(what, condition) {
  const start = performance.now()
  for (let waitedMs = 0; waitedMs < HEALING_MS; waitedMs = performance.now() - start) {
    if (await condition()) return
    await sleep(POLL_MS + waitedMs / 10)
  }
  throw new Error(`waited ${HEALING_MS} ms for ${what}`)
}

/** The body of a 200, or undefined. */
async function read(rank, path) {
  const ended = rank.process.exitCode ?? rank.process.signalCode
  if (ended !== null) throw new Error(`rank ${rank.rank} ended by itself, with ${ended}`)
  const options = { signal: AbortSignal.timeout(HANG_MS) }
  const reply = await rank.request('GET', path, undefined, {}, options).catch(() => undefined)
  return reply?.status === 200 ? reply.body : undefined
}

function untilSeen(witness, ranks, state) {
  return poll(`rank ${witness.rank} to see ${ranks.map(({ rank }) => rank)} ${state}`, async () => {
    const seen = await read(witness, '/v1/cluster')
    return ranks.every(({ rank }) => seen?.ranks[rank].state === state)
  })
}

/** Gives where the time went. `starvedMs` is how long its main thread waited for a core. */
async function restart(rank) {
  const start = performance.now()
  const since = () => Math.round(performance.now() - start)
  rank.spawn()
  await poll(`rank ${rank.rank} to listen`, () => read(rank, '/healthz'))
  const listeningMs = since()
  await poll(`rank ${rank.rank} to be ready`, () => read(rank, '/readyz'))
  const [ranMs, starvedMs] = readFileSync(`/proc/${rank.pid}/schedstat`, 'utf8')
    .split(' ')
    .map((nanoseconds) => Math.round(nanoseconds / 1e6))
  return { readyMs: since(), listeningMs, ranMs, starvedMs }
}

async function stop(victim) {
  const timer = setTimeout(() => victim.signal('SIGKILL'), HANG_MS)
  const { code, signal } = await victim.kill('SIGTERM')
  clearTimeout(timer)
  if (code !== 0) throw new Error(`rank ${victim.rank} answered SIGTERM with ${code ?? signal}`)
}

function isolate(victim) {
  victim.host.cutFrom([...othersOf(victim).map(({ host }) => host), { address: HUB_ADDRESS }], [], PORT)
  return () => victim.host.mend()
}

async function killMembers({ members, ready }, count) {
  const leads = await Promise.all(members.map((member) => member.isLeader()))
  const chosen = range(count).map((at) => members.at((leads.indexOf(true) + at) % members.length))
  await Promise.all(chosen.map((member) => member.kill()))
  return async () => {
    for (const member of chosen) member.spawn()
    for (const member of chosen)
      await poll('a member of etcd', () => member.isLeader().then(String, () => false))
    await ready()
  }
}

/** `begin` has taken hold when it resolves, and gives the function that ends it. Restarts cost the most. */
function kindsOf(etcd) {
  const ending = (weight, end) => ({
    weight,
    ends: true,
    begin: (victim) => end(victim).then(() => () => restart(victim)),
  })
  const cutting = (weight, begin) => ({ weight, cuts: true, begin })
  return {
    kill: ending(3, (victim) => victim.kill()),
    stop: ending(1, stop),
    freeze: { weight: 4, begin: faults.freeze },
    partition: cutting(4, faults.partition),
    cutData: cutting(3, faults.cutData),
    ...(etcd && {
      wipe: ending(1, wipe),
      'partition, from etcd too': cutting(2, isolate),
      "etcd's leader": { weight: 1, ofEtcd: true, begin: () => killMembers(etcd, 1) },
      "etcd's quorum": { weight: 1, ofEtcd: true, begin: () => killMembers(etcd, 2) },
    }),
  }
}

export class Strikes {
  /** Each has `fault`, `victim` and `healedMs`, and may have `noticedMs` and `restart`. */
  past = []

  /** The process of `veteran` is never ended, so that a leak has the whole run to show. */
  constructor(load, { etcd, veteran, random, silenceMs, outageMs }) {
    Object.assign(this, { load, ranks: load.ranks, etcd, veteran, random, silenceMs, outageMs })
    this.kinds = kindsOf(etcd)
  }

  async next() {
    const { load } = this
    const fault = this.#chooseFault()
    const victim = this.#chooseVictim(this.kinds[fault])
    load.findings.moment = `at fault ${this.past.length + 1}, ${fault}${victim ? ` of rank ${victim.rank}` : ''}`
    await load.stir()
    if (victim) load.weather.strikes[victim.rank]++
    const mend = await this.kinds[fault].begin(victim)
    const noticedMs = await this.#last(fault, victim)
    const mendedAt = performance.now()
    const restart = await mend()
    await this.#untilHealed()
    if (victim) load.weather.strikes[victim.rank]++
    const healedMs = Math.round(performance.now() - mendedAt)
    const strike = {
      fault,
      victim: victim?.rank,
      noticedMs,
      healedMs,
      ...(this.kinds[fault].ends && { restart }),
    }
    this.past.push(strike)
    return strike
  }

  /** The first ones are one of each. */
  #chooseFault() {
    const names = Object.keys(this.kinds)
    const lots = names.flatMap((name) => Array(this.kinds[name].weight).fill(name))
    return names[this.past.length] ?? lots[this.random(lots.length)]
  }

  /** Leases between the ranks of one server go through their memory, which no network cuts. */
  #chooseVictim({ ends, cuts, ofEtcd }) {
    if (ofEtcd) return undefined
    const { serverIds } = this.veteran.cluster.options
    const isAlone = ({ rank }) => serverIds.filter((id) => id === serverIds[rank]).length === 1
    const candidates = this.ranks.filter((rank) =>
      ends ? rank !== this.veteran : !cuts || !this.etcd || isAlone(rank),
    )
    return candidates[this.random(candidates.length)]
  }

  /**
   * Some faults end early, or just as the others give up. The rest last until they are noticed, and a quarter of those
   * for up to `outageMs` more. Replicas act long before that, so most of their faults end early. Gives the time to notice.
   */
  async #last(fault, victim) {
    const { random, etcd, silenceMs, outageMs } = this
    if (!victim || random(5) < (etcd ? 4 : 1)) return sleep(random(etcd ? 2000 : 1.2 * silenceMs))
    const start = performance.now()
    for (const witness of witnessesOf(fault, victim)) await untilSeen(witness, [victim], 'down')
    const noticedMs = Math.round(performance.now() - start)
    if (random(4) === 0) await sleep(random(outageMs))
    return noticedMs
  }

  async #untilHealed() {
    for (const rank of this.ranks) await untilSeen(rank, this.ranks, 'up')
    if (!this.etcd) return
    for (const rank of this.ranks) await poll(`rank ${rank.rank} to be ready`, () => read(rank, '/readyz'))
    let short
    await poll('every copy to be in sync', async () => {
      short = (await read(this.veteran, '/v1/tables'))?.items.filter((table) => !isWhole(table))
      return short?.length === 0
    }).catch((error) => {
      throw new Error(`${error.message}: ${JSON.stringify(short)}`)
    })
    // A version that skipped ranks may be on one disk alone, which the next fault may wipe.
    const areLevel = async () =>
      (await read(this.veteran, '/v1/weights'))?.items.every(({ version, ranks }) =>
        ranks.every((held) => held.version === version),
      )
    await poll('every rank to hold the newest weights', areLevel)
  }
}
