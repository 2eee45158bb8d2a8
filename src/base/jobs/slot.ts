export interface Turn {
  /** Resolves when the slot is held, or when the turn has ended without it. */
  reached: Promise<void>
  /** Leaves the queue or frees the slot. May be repeated. */
  end(): void
}

/** This rank's one place in the engine: first come, first served. */
export class Slot {
  /** In order of arrival; the first holds the slot. */
  readonly #queue = new Set<() => void>()

  get queueLength(): number {
    return this.#queue.size
  }

  request(): Turn {
    let wake!: () => void
    const reached = new Promise<void>((resolve) => (wake = resolve))
    this.#queue.add(wake)
    this.#wakeFirst()
    return {
      reached,
      end: () => {
        this.#queue.delete(wake)
        wake()
        this.#wakeFirst()
      },
    }
  }

  #wakeFirst(): void {
    this.#queue.values().next().value?.()
  }
}
