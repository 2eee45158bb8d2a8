/** Forgets an entry after `lifeMs`, and the oldest entries past `maxSize`. */
export class RecentMap<Value> {
  readonly #entries = new Map<string, { value: Value; until: number }>()

  constructor(
    private readonly lifeMs: number,
    private readonly maxSize: number,
  ) {}

  get(key: string): Value | undefined {
    const entry = this.#entries.get(key)
    return entry && entry.until > performance.now() ? entry.value : undefined
  }

  set(key: string, value: Value): void {
    const now = performance.now()
    this.#entries.delete(key)
    this.#entries.set(key, { value, until: now + this.lifeMs })
    for (const [oldest, { until }] of this.#entries) {
      if (until > now && this.#entries.size <= this.maxSize) break
      this.#entries.delete(oldest)
    }
  }
}
