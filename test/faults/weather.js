// What the users may know of the faults.
import { setTimeout as sleep } from 'node:timers/promises'

const CALM_RETRY_MS = 100
const STORMY_RETRY_MS = 1200
const USUAL_FAULT_MS = 2000

export class Weather {
  /** Users dawdle only while it is. */
  stormy = false
  /** Whether every rank knows of what the workloads have set up. One that was out of reach learns of it late. */
  settled = false
  #sleepers = new Set()
  #healedAt = 0

  constructor(ranks, servesThroughFaults) {
    this.servesThroughFaults = servesThroughFaults
    /** By rank: odd while a fault is on it. */
    this.strikes = ranks.map(() => 0)
  }

  /** Stretches pauses as a fault drags on. Otherwise a slow machine would get the more requests for each fault. */
  get drowsiness() {
    return Math.max(1, (performance.now() - this.#healedAt) / USUAL_FAULT_MS)
  }

  /** Most retries during a fault are in vain, so they are few, and all come at once when it has healed. */
  async beforeRetry() {
    if (!this.stormy) return sleep(CALM_RETRY_MS)
    await new Promise((wake) => {
      this.#sleepers.add(wake)
      setTimeout(wake, 2 * Math.random() * STORMY_RETRY_MS * this.drowsiness)
    })
  }

  healed() {
    this.#healedAt = performance.now()
    for (const wake of this.#sleepers) wake()
    this.#sleepers.clear()
  }
}
