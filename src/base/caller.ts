/** Whom work is for: a client's connection, or a peer's call. What only reads stops once the caller has left. */
export class Caller {
  /** Its byte is set on leaving. The addon's threads watch it, so it has memory of its own. */
  readonly leftFlag = Buffer.allocUnsafeSlow(1).fill(0)
  readonly #onLeave = new Set<() => void>()

  get hasLeft(): boolean {
    return this.leftFlag[0] !== 0
  }

  leave(): void {
    this.leftFlag[0] = 1
    for (const stop of this.#onLeave) stop()
  }

  /** Calls `stop` if the caller leaves before `work` has settled. */
  async whileWaiting<T>(work: Promise<T>, stop: () => void): Promise<T> {
    if (this.hasLeft) stop()
    this.#onLeave.add(stop)
    return work.finally(() => this.#onLeave.delete(stop))
  }
}
