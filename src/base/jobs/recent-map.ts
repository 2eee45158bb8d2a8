/** Forgets an entry after `lifeMs`, or some time after `keep` newer ones have been set. */
export class RecentMap<Value> {
  readonly #entries = new Map<string, { value: Value; until: number }>()

  constructor(
    private readonly lifeMs: number,
    private readonly keep: number,
  ) {}

  get(key: string): Value | undefined {
    const entry = this.#entries.get(key)
    return entry && entry.until > performance.now() ? entry.value : undefined
  }

  set(key: string, value: Value): void {
    this.#entries.delete(key)
    this.#entries.set(key, { value, until: performance.now() + this.lifeMs })
    // In batches: finding a Map's first key means stepping over all that were deleted before it.
    if (this.#entries.size <= this.keep * 1.125) return
    for (const oldest of this.#entries.keys()) {
      if (this.#entries.size <= this.keep) break
      this.#entries.delete(oldest)
    }
  }
}
