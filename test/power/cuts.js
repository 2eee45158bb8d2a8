// Cuts of power among keyed writes, checkpoints, creates, renames and drops.
//   node test/power/cuts.js CUTS [SEED] [--without SYNC] [--ranks N] [--with ENOSPC|EIO]
// SYNC is a name in SYNCS, or a pattern as in disk.js; with it taken out, the run should fail. A seed fixes the
// choices, but not how the rank's threads interleave. --with makes one call fail some time before each cut.
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import { parseArgs } from 'node:util'
import { ROOT } from '../support/processes.js'
import { seededChooser } from './image.js'
import {
  BROKEN_EXIT_CODE,
  BUSY_STORAGE,
  becomeReady,
  clusterOnDisks,
  isOrderlyRefusal,
  isRunning,
  shapeOf,
} from './machines.js'
import { Owner, Unanswered } from './owner.js'
import { randomSource } from './random.js'
import { Totals } from './totals.js'

const SYNCS = {
  journal: '^sync .*/journal/[0-9]+\\.log',
  checkpoint: '^sync .*\\.safetensors',
  manifest: '^sync .*/manifest\\.json',
  label: '^sync .*/folder\\.json',
  'data-folder': '^syncdir \\.$',
  'rank-folder': '^syncdir rank-[0-9]+$',
  'journal-folder': '^syncdir .*/journal$',
  'tables-folder': '^syncdir .*/tables$',
  'table-folder': '^syncdir .*/tables/[^/]+$',
}

const OWNERS = 4
/** Then the disks are formatted, as some calls are made only at a first start. The first clusters get fewer. */
const MOST_CUTS_PER_CLUSTER = 24
/** Each owner's, after which the cut falls even if the call that it waits for has not come. */
const CHANGES_PER_ROUND = 40
/** Long enough for a rank to begin the checkpoints that wait for a pause. */
const PAUSE_MS = 2500
const PATIENCE_MS = 60_000

const lastLine = (log) => log.trim().split('\n').at(-1)

class Series {
  totals = new Totals()
  /** Of the calls seen so far. Aiming at a shape hits a rare call as often as a common one. */
  #shapes = { starting: new Set(), serving: new Set() }

  constructor({ seed, without, error }) {
    this.error = error
    this.random = randomSource(seed)
    this.skipped = without ? [{ action: 'skip', at: SYNCS[without] ?? without, lasting: true }] : []
  }

  async run(cluster, cuts) {
    const { ranks } = cluster
    const owners = Array.from(
      { length: OWNERS },
      (_, i) => new Owner(`owner${i}`, ranks, this.random.fork(), this.totals),
    )
    for (const rank of ranks) rank.disk.format()
    for (const goal = this.totals.sum('cuts') + cuts; this.totals.sum('cuts') < goal;)
      await this.#round(ranks, owners, this.random.fork())
    this.#startStopped(ranks)
    if (await becomeReady(ranks)) await this.#eachOwner(ranks, owners, (owner) => owner.check())
    for (const rank of ranks)
      if (!isRunning(rank)) throw new Error(`rank ${rank.rank} ended: ${lastLine(rank.log)}`)
    await cluster.kill()
  }

  #startStopped(ranks, victim, fault) {
    for (const rank of ranks) {
      rank.disk.inject(...(rank === victim ? [fault] : []), ...this.skipped)
      if (!isRunning(rank)) rank.spawn()
    }
  }

  #aim(phase, random) {
    const shapes = [...this.#shapes[phase]].sort()
    const starting = phase === 'starting'
    const fault = { action: this.error ?? 'stop', shortWrite: random.percent(50) }
    fault.statfsAgrees = this.error === 'ENOSPC' && random.percent(80)
    if (shapes.length === 0 || random.percent(30)) return { ...fault, nth: 1 + random(starting ? 20 : 250) }
    const at = `^${random.pick(shapes).replaceAll('.', '\\.').replaceAll('*', '[0-9a-f]+')}$`
    return { ...fault, at, nth: starting ? 1 : 1 + random(2), later: random.pick([0, 0, 1, 1 + random(12)]) }
  }

  /** Runs `act` for all owners at once, each until it is answered or a rank has ended. */
  async #eachOwner(ranks, owners, act, times = 1) {
    const persist = async (owner) => {
      for (let done = 0, deadline = Date.now() + PATIENCE_MS; done < times && ranks.every(isRunning);) {
        try {
          await act(owner)
          done++
        } catch (error) {
          if (!(error instanceof Unanswered) || Date.now() > deadline) throw error
          // A disk that has shown itself full gets room again, or a repeated write would never land.
          for (const { disk } of this.error ? ranks : [])
            if (disk.calls().some(({ action }) => action === this.error)) disk.inject(...this.skipped)
          await sleep(10)
        }
      }
    }
    await Promise.all(owners.map(persist))
  }

  async #round(ranks, owners, random) {
    const victim = random.pick(ranks)
    const early = !isRunning(victim) && random.percent(20)
    const [fault, pauses] = [this.#aim(early ? 'starting' : 'serving', random), random.percent(4)]
    this.#startStopped(ranks, early && victim, fault)
    const ready = await becomeReady(ranks)
    const callsToStart = ready ? victim.disk.calls().length : Infinity
    await this.#eachOwner(ranks, owners, (owner) => owner.check())
    if (pauses) await this.#eachOwner(ranks, owners, (owner) => owner.step(), 5)
    if (!early) victim.disk.inject(fault, ...this.skipped)
    if (pauses) await Promise.race([sleep(PAUSE_MS), victim.process.ended])
    else await this.#eachOwner(ranks, owners, (owner) => owner.step(), CHANGES_PER_ROUND)
    if (this.error) {
      victim.disk.inject(...this.skipped)
      await this.#eachOwner(ranks, owners, (owner) => owner.check())
    }

    const all = ranks.length > 1 && random.percent(40)
    const struck = ranks.filter((rank) => all || rank === victim || !isRunning(rank))
    for (const end of await Promise.all(struck.map((rank) => rank.kill()))) {
      if (end.signal === 'SIGKILL') continue
      const mayEnd = this.error && (end.code === BROKEN_EXIT_CODE || (!ready && isOrderlyRefusal(end)))
      if (!mayEnd || !victim.disk.calls().some(({ action }) => action === this.error))
        throw new Error(`a rank ended with ${end.signal ?? end.code}: ${lastLine(end.stderr)}`)
      this.totals.count('endedItself', end.code)
    }

    const calls = victim.disk.calls()
    for (const [i, { call }] of calls.entries())
      this.#shapes[i < callsToStart ? 'starting' : 'serving'].add(shapeOf(call))
    const hit = calls.find(({ action }) => action === fault.action)
    const place = `${ready ? '' : 'start: '}${hit ? shapeOf(hit.call) : 'between calls'}`
    // A plain kill leaves unsynced changes for the next start to read, and for the next cut to take away.
    if (random.percent(15)) {
      for (const rank of struck) rank.disk.crash()
      return this.totals.count('kills', ready ? 'serving' : 'starting')
    }
    for (const rank of struck) rank.disk.cut(seededChooser(random))
    this.totals.count('cuts', `${struck.length} of ${ranks.length} ranks`)
    this.totals.count('fellAt', place)
  }
}

/** Gives the totals, with `failure` if there was one. Unless `ranks` is given, every fifth cluster has two. */
export async function cutSeries(t, options) {
  const { cuts, seed, ranks } = options
  const series = new Series(options)
  const clusters = {}
  let size
  try {
    for (let turn = 0; series.totals.sum('cuts') < cuts; turn++) {
      size = ranks ?? (turn % 5 === 2 ? 2 : 1)
      clusters[size] ??= await clusterOnDisks(t, { ranks: size, limits: BUSY_STORAGE })
      await series.run(
        clusters[size],
        Math.min(MOST_CUTS_PER_CLUSTER, 2 * (turn + 1), cuts - series.totals.sum('cuts')),
      )
      options.onProgress?.(series.totals)
    }
  } catch (error) {
    series.totals.failure = `after ${series.totals.sum('cuts')} cuts with seed ${seed}: ${error.message}`
    options.onFailure?.(clusters[size].ranks)
  }
  for (const cluster of Object.values(clusters)) await cluster.kill()
  return series.totals
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const options = { without: { type: 'string' }, with: { type: 'string' }, ranks: { type: 'string' } }
  const { values, positionals } = parseArgs({ options, allowPositionals: true })
  const [cuts = 100, seed = 1] = positionals.map(Number)
  const ranks = values.ranks && Number(values.ranks)
  const onProgress = (totals) => console.log(`${totals.sum('cuts')} cuts`)
  const onFailure = (ranks) => {
    const path = join(ROOT, 'build', `power-failure-${process.pid}.txt`)
    writeFileSync(
      path,
      ranks
        .flatMap(({ disk, log }) => [...disk.history, ...disk.calls().map(({ call }) => call), log])
        .join('\n'),
    )
    console.log(`The ranks' calls and last logs are in ${path}`)
  }
  const totals = await cutSeries(
    { teardown() {} },
    { cuts, seed, without: values.without, error: values.with, onProgress, onFailure, ranks },
  )
  console.log(totals)
  process.exitCode = totals.failure ? 1 : 0
}
