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
  /** Of the job whose vote this rank is counting. Later jobs wait, so that it is still first if the vote fails. */
  keptPlace: { job: number; left: Promise<void> } | undefined

  get queueLength(): number {
    return this.#queue.size
  }

  isFreeFor(job: number): boolean {
    return this.#queue.size === 0 && (this.keptPlace?.job ?? job) === job
  }

  /** Gives the function that leaves it. */
  keepPlace(job: number): () => void {
    let leave!: () => void
    this.keptPlace = { job, left: new Promise((resolve) => (leave = resolve)) }
    return () => {
      this.keptPlace = undefined
      leave()
    }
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
