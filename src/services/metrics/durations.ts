// A histogram for prom-client's registry. Its own builds a key from the labels at each observation, which costs a
// small lookup over 3%; here a caller keeps its series, and an observation is two additions.
const BOUNDS_MS = [0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 25, 50, 100, 250, 1000, 5000, 30_000, Infinity]

type Labels = Record<string, string | number>

interface Sample {
  metricName: string
  labels: Labels
  value: number
}

export class Series {
  readonly #counts = new Float64Array(BOUNDS_MS.length)
  #totalMs = 0

  constructor(private readonly labels: Labels) {}

  observe(elapsedMs: number): void {
    let bucket = 0
    while (elapsedMs > BOUNDS_MS[bucket]!) bucket++
    this.#counts[bucket]!++
    this.#totalMs += elapsedMs
  }

  samples(name: string): Sample[] {
    const { labels } = this
    let count = 0
    const buckets = BOUNDS_MS.map((boundMs, bucket) => ({
      metricName: `${name}_bucket`,
      labels: { le: boundMs === Infinity ? '+Inf' : boundMs / 1000, ...labels },
      value: (count += this.#counts[bucket]!),
    }))
    return [
      ...buckets,
      { metricName: `${name}_sum`, labels, value: this.#totalMs / 1000 },
      { metricName: `${name}_count`, labels, value: count },
    ]
  }
}

export class Durations {
  readonly #series = new Map<string, Series>()

  constructor(
    readonly name: string,
    readonly help: string,
  ) {}

  series(labels: Labels = {}): Series {
    const key = JSON.stringify(labels)
    if (!this.#series.has(key)) this.#series.set(key, new Series(labels))
    return this.#series.get(key)!
  }

  /** What the registry calls at a scrape. */
  get(): { name: string; help: string; type: 'histogram'; values: Sample[] } {
    const { name, help } = this
    return {
      name,
      help,
      type: 'histogram',
      values: [...this.#series.values()].flatMap((series) => series.samples(name)),
    }
  }
}
