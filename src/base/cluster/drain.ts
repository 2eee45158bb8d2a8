// A clean stop: refuse new requests, finish those in flight, and stay for peers that are doing the same.
import type { Writable } from 'node:stream'
import { setTimeout as sleep } from 'node:timers/promises'
import { limits } from '../../contract/limits.js'
import type { Cluster, Method } from './cluster.js'

const POLL_MS = 10
/** Ranks that are stopped together do not hear of it at the same instant. */
const SIGNAL_SKEW_MS = 200

export class Drain {
  #inFlight = 0
  #drained: Promise<void> | undefined
  readonly #work: (() => boolean)[] = [() => this.#inFlight > 0]
  readonly #waitIfDraining: Method<null, void>
  readonly #onClose = () => this.#inFlight--

  /** `whenCurrent` is undefined if the catalog can be served by at once. */
  constructor(
    private readonly cluster: Cluster,
    private readonly whenCurrent: () => Promise<void> | undefined,
  ) {
    this.#waitIfDraining = cluster.method('drain.wait', () => this.#drained)
  }

  /** Throws unless this rank takes new work, which waits if this gives a promise. A drain waits for `response` to close. */
  admit(response?: Writable): Promise<void> | undefined {
    this.cluster.requireServing()
    if (response && !response.destroyed) {
      this.#inFlight++
      response.on('close', this.#onClose)
    }
    return this.whenCurrent()
  }

  /** For work that outlives its request. */
  waitWhile(busy: () => boolean): void {
    this.#work.push(busy)
  }

  async run(): Promise<void> {
    this.cluster.readiness.note('stopAsked')
    const deadline = performance.now() + limits.drainMs
    this.#drained = (async () => {
      while (this.#work.some((busy) => busy()) && performance.now() < deadline) await sleep(POLL_MS)
    })()
    await Promise.all([this.#drained, sleep(SIGNAL_SKEW_MS)])
    const timeoutMs = Math.max(1, deadline - performance.now())
    await Promise.allSettled(
      this.cluster.ranks.map((rank) => this.#waitIfDraining(rank, null, { timeoutMs })),
    )
  }
}
