// Runs every workload's users side by side, and sees to it that each gets somewhere.
//
// A workload takes the ranks, sets up what it needs, and gives its loops: `{name, round, pauseMs?}`. A round takes
// a `User`, holds the answers against the documented contract, and gives true if it got as far as its check.
import { setTimeout as sleep } from 'node:timers/promises'
import { until } from '../support/cluster.js'
import { seeded } from './numbers.js'
import { HANG_MS, User } from './user.js'
import { counters } from './workloads/counters.js'
import { deletes } from './workloads/deletes.js'
import { downloads } from './workloads/downloads.js'
import { inlineJobs } from './workloads/inline-jobs.js'
import { joins } from './workloads/joins.js'
import { regionJobs } from './workloads/region-jobs.js'
import { renames } from './workloads/renames.js'
import { rows } from './workloads/rows.js'
import { scans } from './workloads/scans.js'
import { uploads } from './workloads/uploads.js'

const WORKLOADS = [rows, counters, deletes, renames, scans, inlineJobs, regionJobs, joins, uploads, downloads]
const PAUSE_MS = 70

export class Load {
  /** Users dawdle only while it is `stormy`. A rank's count in `strikes` is odd while a fault is on it. */
  weather
  #loops = []
  #running = true
  #lullStart = 0

  constructor(ranks, findings) {
    this.ranks = ranks
    this.findings = findings
    this.weather = { stormy: false, strikes: ranks.map(() => 0) }
  }

  async start(seed) {
    const loops = []
    for (const workload of WORKLOADS) loops.push(...(await workload(this.ranks)))
    const seeds = seeded(seed + 1)
    this.#loops = loops.map(({ name, round, pauseMs = PAUSE_MS }) => {
      const loop = { user: new User(name, seeded(seeds(2 ** 31)), this), lastGoodStart: -Infinity }
      loop.ended = this.#repeat(loop, round, pauseMs)
      return loop
    })
  }

  /** With every rank up, each user must begin and finish a round. One that cannot is a finding of `kind`. */
  async requireProgress(kind) {
    this.weather.stormy = false
    this.#lullStart = performance.now()
    const stuck = () => this.#loops.filter(({ lastGoodStart }) => lastGoodStart < this.#lullStart)
    await until('progress', () => stuck().length === 0, HANG_MS).catch(() => {})
    for (const { user } of stuck()) user.found(`${kind} in ${user.name}`, { checked: user.checked })
  }

  /** Leaves behind a user who is stuck. */
  async stop() {
    this.#running = false
    await Promise.race([Promise.all(this.#loops.map(({ ended }) => ended)), sleep(HANG_MS)])
  }

  /** By workload. */
  get rounds() {
    const totals = {}
    for (const { user } of this.#loops) {
      const total = (totals[user.name] ??= { checked: 0, refusedRequests: 0 })
      total.checked += user.checked
      total.refusedRequests += user.refused
    }
    return totals
  }

  async #repeat(loop, round, pauseMs) {
    while (this.#running) {
      const start = performance.now()
      if (await round(loop.user)) {
        loop.user.checked++
        loop.lastGoodStart = start
      }
      await this.#pause(loop, performance.now() + pauseMs)
    }
  }

  /** In a lull, those who have had their round keep still, and the others hurry. */
  async #pause(loop, end) {
    const isDue = () =>
      this.weather.stormy ? performance.now() >= end : loop.lastGoodStart < this.#lullStart
    do await sleep(PAUSE_MS)
    while (this.#running && !isDue())
  }
}
