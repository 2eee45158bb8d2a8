// Clients that go on through faults and check every answer.
import { setTimeout as sleep } from 'node:timers/promises'

const WRITERS = 2
const KEYS_PER_WRITER = 24
const DIM = 64
const COUNTERS = 8
const REGION_COUNT = 100_000
const HANG_MS = 60_000
const PAUSE_MS = 30
/** What a fault may cause. */
const OUTAGES = ['RANK_UNAVAILABLE', 'NO_ANSWER']

const range = (length) => Array.from({ length }, (_, index) => index)
const sum = (values) => values.reduce((total, value) => total + value, 0)

/** Whole numbers below a bound, by a linear congruential generator. */
export function seeded(seed) {
  let state = seed
  return (bound) => Math.floor(((state = (Math.imul(state, 1664525) + 1013904223) >>> 0) / 2 ** 32) * bound)
}

export class Workload {
  checked = { lookups: 0, writes: 0, adds: 0, collectives: 0, refusedInOutages: 0 }
  failures = { hangs: 0, wrongResults: 0, lostWrites: 0, unexpectedErrors: 0 }
  #running = true
  #clients = []
  /** A row holds its key and then its version. `possible` are the versions that may have landed. */
  #rows = range(WRITERS * KEYS_PER_WRITER).map(() => ({ acknowledged: 0, possible: new Set([0]) }))
  #lastVersion = 0
  #added = 0

  constructor(cluster, seed) {
    this.ranks = cluster.ranks
    this.seed = seed
  }

  async start() {
    const [first] = this.ranks
    const keys = range(this.#rows.length)
    await first.must('PUT', '/v1/tables/rows', { dim: DIM, keyType: 'uint64' })
    await first.must('POST', '/v1/tables/rows/write', { keys, vectors: keys.map((key) => rowOf(key, 0)) })
    await first.must('PUT', '/v1/tables/counters', { dim: 1, keyType: 'index', rows: COUNTERS })
    const steps = [
      ...range(WRITERS).map((writer) => (random) => this.#write(random, writer)),
      (random) => this.#lookUp(this.#anyRank(random), this.#someKeys(random, 0, this.#rows.length)),
      (random) => this.#lookUp(this.#anyRank(random), [random(this.#rows.length)]),
      (random) => this.#add(random),
      (random) => this.#reduceInline(random),
      (random) => this.#reduceRegions(random),
    ]
    this.#clients = steps.map(async (step, index) => {
      const random = seeded(this.seed + 1000 * (index + 1))
      for (; this.#running; await sleep(PAUSE_MS)) await step(random)
    })
  }

  /** With every rank up. Ends by reading everything through each. */
  async stop() {
    this.#running = false
    await Promise.all(this.#clients)
    for (const rank of this.ranks) {
      while (!(await this.#lookUp(rank, range(this.#rows.length)))) await sleep(PAUSE_MS)
      while (!(await this.#checkCounters(rank))) await sleep(PAUSE_MS)
    }
  }

  fail(kind, evidence) {
    this.failures[kind]++
    console.error(kind, JSON.stringify(evidence).slice(0, 1000))
  }

  #anyRank(random) {
    return this.ranks[random(this.ranks.length)]
  }

  #someKeys(random, first, count) {
    return [...new Set(range(1 + random(6)).map(() => first + random(count)))]
  }

  /** Gives `{result}` or `{error}`. */
  async #ask(rank, method, path, body, { headers, allowed = [] } = {}) {
    const hang = setTimeout(() => this.fail('hangs', { rank: rank.rank, path }), HANG_MS)
    const signal = AbortSignal.timeout(HANG_MS + 1000)
    const reply = await rank.request(method, path, body, headers, { signal }).catch(() => undefined)
    clearTimeout(hang)
    if (reply?.status < 300) return { result: reply.body }
    const error = reply?.body ?? { code: 'NO_ANSWER' }
    if ([...OUTAGES, ...allowed].includes(error.code)) this.checked.refusedInOutages++
    else this.fail('unexpectedErrors', { rank: rank.rank, path, error })
    return { error }
  }

  async #write(random, writer) {
    const keys = this.#someKeys(random, writer * KEYS_PER_WRITER, KEYS_PER_WRITER)
    const version = ++this.#lastVersion
    for (const key of keys) this.#rows[key].possible.add(version)
    const vectors = keys.map((key) => rowOf(key, version))
    const { error } = await this.#ask(this.#anyRank(random), 'POST', '/v1/tables/rows/write', {
      keys,
      vectors,
    })
    for (const key of keys) {
      if (!error) this.#rows[key].acknowledged = version
      if (error?.outcome === 'none') this.#rows[key].possible.delete(version)
    }
    if (!error) this.checked.writes++
  }

  async #lookUp(rank, keys) {
    const floors = keys.map((key) => this.#rows[key].acknowledged)
    const { result } = await this.#ask(rank, 'POST', '/v1/tables/rows/lookup', { keys })
    if (!result) return false
    keys.forEach((key, at) => {
      const row = result.vectors[at]
      const evidence = { rank: rank.rank, key, row, acknowledged: floors[at] }
      if (!this.#rows[key].possible.has(row[1]) || `${row}` !== `${rowOf(key, row[1])}`)
        this.fail('wrongResults', evidence)
      else if (row[1] < floors[at]) this.fail('lostWrites', evidence)
    })
    return ++this.checked.lookups
  }

  /** Repeated under one key, through any rank, it must land exactly once on each shard. */
  async #add(random) {
    const body = { keys: range(COUNTERS), vectors: range(COUNTERS).map(() => [1]), mode: 'add' }
    const headers = { 'idempotency-key': `add-${this.#added}` }
    const add = () => this.#ask(this.#anyRank(random), 'POST', '/v1/tables/counters/write', body, { headers })
    while ((await add()).error) await sleep(PAUSE_MS)
    this.checked.adds = ++this.#added
    await this.#checkCounters(this.#anyRank(random))
  }

  async #checkCounters(rank) {
    const { result } = await this.#ask(rank, 'POST', '/v1/tables/counters/lookup', { keys: range(COUNTERS) })
    const wrong = result?.vectors.flat().find((count) => count !== this.#added)
    if (wrong !== undefined)
      this.fail(wrong < this.#added ? 'lostWrites' : 'wrongResults', { result, added: this.#added })
    return result
  }

  async #reduceInline(random) {
    const length = 1 + random(50)
    const inputs = this.ranks.map(() => range(length).map(() => random(1000)))
    const body = { op: 'allreduce', dtype: 'int32', inputs }
    const { result } = await this.#ask(this.#anyRank(random), 'POST', '/v1/collectives?wait=true', body)
    if (!result) return
    const sums = range(length).map((at) => sum(inputs.map((input) => input[at])))
    if (`${result.outputs}` !== `${inputs.map(() => sums)}`) this.fail('wrongResults', { inputs, result })
    this.checked.collectives++
  }

  /** In place, so that a failed job which ran on late would spoil the next one's sums. */
  async #reduceRegions(random) {
    const ask = (method, path, body) =>
      this.#ask(this.#anyRank(random), method, path, body, { allowed: ['DATA_LOST'] })
    const ramp = (base, slope) =>
      Buffer.from(new Int32Array(REGION_COUNT).map((_, at) => base + slope * at).buffer)
    const bases = this.ranks.map(() => random(1_000_000))
    if ((await ask('PUT', '/v1/regions/sums', { bytes: REGION_COUNT * 4 })).error) return
    for (const { rank } of this.ranks) {
      if ((await ask('PUT', `/v1/regions/sums/ranks/${rank}`, ramp(bases[rank], 1))).error) return
    }
    const body = { op: 'allreduce', dtype: 'int32', count: REGION_COUNT, input: { region: 'sums' } }
    if ((await ask('POST', '/v1/collectives?wait=true', body)).error) return
    const { rank } = this.#anyRank(random)
    const { result } = await ask('GET', `/v1/regions/sums/ranks/${rank}`)
    if (!result) return
    if (!result.equals(ramp(sum(bases), bases.length))) this.fail('wrongResults', { region: rank, bases })
    this.checked.collectives++
  }
}

function rowOf(key, version) {
  return [key, ...Array(DIM - 1).fill(version)]
}
