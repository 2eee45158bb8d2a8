// Serves a rank's watchers in turn, in slices with rests between them. An event costs the work that causes it the
// same for any number of watchers; more of them only make each wait longer, for a larger batch.
import { LRUCache } from 'lru-cache'
import type { Budget } from '../budget.js'
import type { EventLog } from './event-log.js'
import { type Batch, batchAfter } from './frames.js'
import { type Source, type Watch, Watcher } from './watcher.js'

const SLICE_MS = 1
const REST_MS = 5
/** So many events cut a rest short: a burst must not push a watcher that reads off the end of the log. */
const BURST_EVENTS = 256
const SHARED_BATCHES = 16

export class Watchers implements Source {
  readonly #all = new Set<Watcher>()
  /** Those whose turn is to come, in order. */
  readonly #queue = new Set<Watcher>()
  /** By the `seq` that they follow. Watchers that are level stay so, and share one buffer. */
  readonly #batches = new LRUCache<number, Batch>({ max: SHARED_BATCHES })
  #eventsSinceSlice = 0
  #resting = false

  constructor(
    readonly log: EventLog,
    readonly budget: Budget,
  ) {
    log.on('event', () => {
      if (this.#all.size === 0) return
      if (++this.#eventsSinceSlice < BURST_EVENTS) this.#serveSoon()
      else this.serve(SLICE_MS)
    })
  }

  add(watch: Watch): void {
    const watcher = new Watcher(this, watch)
    this.#all.add(watcher)
    watch.socket.on('close', () => this.#all.delete(watcher))
    this.enqueue(watcher)
  }

  enqueue(watcher: Watcher): void {
    this.#queue.add(watcher)
    this.#serveSoon()
  }

  wholeBatchAfter(seq: number): Batch {
    let batch = this.#batches.get(seq)
    if (!batch) this.#batches.set(seq, (batch = batchAfter(this.log, seq)))
    return batch
  }

  /** Returns after about `sliceMs`, or when every watcher has what it can take. */
  serve(sliceMs: number): void {
    const endMs = performance.now() + sliceMs
    if (this.#eventsSinceSlice > 0) for (const watcher of this.#all) this.#queue.add(watcher)
    this.#eventsSinceSlice = 0
    for (const watcher of this.#queue) {
      this.#queue.delete(watcher)
      watcher.send()
      if (performance.now() > endMs) break
    }
    if (this.#queue.size > 0) this.#serveSoon()
  }

  #serveSoon(): void {
    if (this.#resting) return
    this.#resting = true
    setTimeout(() => {
      this.#resting = false
      this.serve(SLICE_MS)
    }, REST_MS).unref()
  }
}
