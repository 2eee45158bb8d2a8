// Holds back the writes that this rank takes, so that a snapshot can find none of them half landed.

export interface Closure {
  /** When the writes that were under way have ended, or the closure has. */
  drained: Promise<void>
  /** False if its time had run out, so that writes may have passed. May be repeated. */
  open: () => boolean
}

export class WriteGate {
  /** Each resolves when its closure ends. */
  readonly #closures = new Set<Promise<void>>()
  readonly #onDrained = new Set<() => void>()
  #underWay = 0

  async pass<T>(write: () => Promise<T>): Promise<T> {
    while (this.#closures.size > 0) await Promise.all(this.#closures)
    this.#underWay++
    try {
      return await write()
    } finally {
      if (--this.#underWay === 0) for (const wake of this.#onDrained) wake()
    }
  }

  /** It opens by itself after `mostMs`, as whoever closed it may be gone. */
  close(mostMs: number): Closure {
    let onOpen: () => void
    let onDrained: () => void
    const opened = new Promise<void>((resolve) => (onOpen = resolve))
    const drained = new Promise<void>((resolve) => this.#onDrained.add((onDrained = resolve)))
    const open = () => {
      clearTimeout(timer)
      onOpen()
      onDrained()
      this.#onDrained.delete(onDrained)
      return this.#closures.delete(opened)
    }
    const timer = setTimeout(open, mostMs)
    this.#closures.add(opened)
    if (this.#underWay === 0) onDrained!()
    return { drained, open }
  }
}
