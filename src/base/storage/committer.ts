// Entries of any shards that arrive while one frame is being synced form the next frame.
import { setImmediate as nextTurn } from 'node:timers/promises'
import { isOutOfSpace } from './faults.js'
import type { Entry } from './frames.js'

interface Waiting {
  entries: Entry[]
  bytes: number
  resolve: () => void
  reject: (error: unknown) => void
}

const FRAME_BYTES = 16 << 20

export class Committer {
  readonly #waiting: Waiting[] = []
  #draining = false

  /** `commit` must leave nothing on disk if it rejects. */
  constructor(private readonly commit: (entries: Entry[]) => Promise<void>) {}

  /** The entries share a frame, so they land together or not at all. */
  append(entries: Entry[]): Promise<void> {
    const bytes = entries.reduce((sum, entry) => sum + entry.bytes, 0)
    return new Promise((resolve, reject) => {
      this.#waiting.push({ entries, bytes, resolve, reject })
      if (!this.#draining) void this.#drain()
    })
  }

  async #drain(): Promise<void> {
    this.#draining = true
    while (this.#waiting.length > 0) {
      // For the requests that have been read in this turn, and the shards that the last frame has set free.
      await nextTurn()
      let bytes = 0
      const past = this.#waiting.findIndex((waiting) => (bytes += waiting.bytes) > FRAME_BYTES)
      await this.#land(this.#waiting.splice(0, past < 0 ? Infinity : Math.max(1, past)))
    }
    this.#draining = false
  }

  async #land(frame: Waiting[]): Promise<void> {
    try {
      await this.commit(frame.flatMap(({ entries }) => entries))
      for (const { resolve } of frame) resolve()
    } catch (error) {
      // One shard that has no room must not fail the others.
      if (frame.length > 1 && isOutOfSpace(error)) for (const waiting of frame) await this.#land([waiting])
      else for (const { reject } of frame) reject(error)
    }
  }
}
