// Runs every workload's users side by side, and sees to it that each gets somewhere.
//
// A workload takes the ranks, sets up what it needs, and gives its loops: `{name, round, pauseMs?, brief?}`. A round
// takes a `User`, holds the answers against the documented contract, and gives true if it got as far as its check.
// A `brief` one needs every rank, and fails at once without, so it has its chance only between two faults.
import { readdirSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { until } from '../support/cluster.js'
import { seeded } from './numbers.js'
import { HANG_MS, User } from './user.js'
import { Weather } from './weather.js'

const WORKLOADS = new URL('workloads/', import.meta.url)
const PAUSE_MS = 700
/** A stir wakes a loop with the chance of this over its usual pause. */
const STIR_MS = 3600
const LONGEST_STIR_MS = 3000
const HURRIED_MS = 100

export class Load {
  weather
  #loops = []
  #lullStart = 0

  /** `slowness` multiplies the users' pauses. */
  constructor(ranks, findings, { servesThroughFaults, slowness }) {
    Object.assign(this, { ranks, findings, slowness })
    this.weather = new Weather(ranks, servesThroughFaults)
  }

  /** Of the files in workloads/ that match `pattern`. */
  async start(seed, pattern) {
    const loops = []
    for (const file of readdirSync(WORKLOADS).filter((name) => pattern.test(name))) {
      const [workload] = Object.values(await import(new URL(file, WORKLOADS)))
      loops.push(...(await this.#setUp(workload)))
    }
    this.random = seeded(seed + 1)
    this.#loops = loops.map(({ name, round, pauseMs = PAUSE_MS, brief }) => ({
      user: new User(name, seeded(this.random(2 ** 31)), this),
      round,
      pauseMs,
      brief,
      lastGoodStart: -Infinity,
    }))
    for (const loop of this.#loops) void this.#repeat(loop)
    await this.requireProgress('no progress')
    this.weather.settled = true
  }

  /** On a busy machine a rank may be called down before any fault. */
  async #setUp(workload) {
    for (const end = performance.now() + HANG_MS; ; await sleep(HURRIED_MS)) {
      try {
        return await workload(this.ranks)
      } catch (error) {
        if (performance.now() > end || !/RANK_UNAVAILABLE|NOT_FOUND/.test(error.message)) throw error
      }
    }
  }

  /** Ends a lull, and cuts pauses short. Resolves when some of the brief rounds have ended, and the rest are on their way. */
  async stir() {
    const start = performance.now()
    this.weather.stormy = true
    this.weather.healed()
    const resting = this.#loops.filter(({ wake }) => wake)
    const woken = resting.filter(({ pauseMs }) => this.random(this.slowness * pauseMs) < STIR_MS)
    for (const loop of resting) this.#wakeLater(loop)
    for (const loop of woken) loop.wake()
    const brief = woken.filter((loop) => loop.brief)
    const wanted = this.random(brief.length + 1)
    const isTime = () => brief.filter(({ lastEnd }) => lastEnd > start).length >= wanted
    await until('brief rounds', isTime, LONGEST_STIR_MS).catch(() => {})
    await sleep(this.random(20))
  }

  /**
   * With every rank up, each user must begin and finish a round, and then keeps still. One that cannot is a finding
   * of `kind`.
   */
  async requireProgress(kind) {
    this.weather.stormy = false
    this.weather.healed()
    this.#lullStart = performance.now()
    for (const loop of this.#loops) loop.wake?.()
    const stuck = () => this.#loops.filter(({ lastGoodStart }) => lastGoodStart < this.#lullStart)
    await until('progress', () => stuck().length === 0, 2 * HANG_MS).catch(() => {})
    for (const { user } of stuck()) user.found(`${kind} in ${user.name}`, { checked: user.checked })
  }

  /** By user: the rounds that reached their check. */
  get checked() {
    const totals = {}
    for (const { user } of this.#loops) totals[user.name] = (totals[user.name] ?? 0) + user.checked
    return totals
  }

  async #repeat(loop) {
    for (;;) {
      const start = performance.now()
      if (await loop.round(loop.user)) {
        loop.user.checked++
        loop.lastGoodStart = start
      }
      loop.lastEnd = performance.now()
      if (!this.weather.stormy && loop.lastGoodStart < this.#lullStart) await sleep(HURRIED_MS)
      else await this.#pause(loop)
    }
  }

  async #pause(loop) {
    await new Promise((wake) => {
      loop.wake = wake
      if (this.weather.stormy) this.#wakeLater(loop)
    })
    clearTimeout(loop.timer)
    loop.wake = undefined
  }

  #wakeLater(loop) {
    clearTimeout(loop.timer)
    loop.timer = setTimeout(
      loop.wake,
      this.random(2 * this.slowness * this.weather.drowsiness * loop.pauseMs),
    )
  }
}
