// Redis and Valkey with the same rows. A lookup is held against whichever of them is faster at it.
import { availableParallelism } from 'node:os'
import type { BenchCluster } from './cluster.js'
import { cpuSeconds } from './cpu.js'
import { type Bench, type Measure, quantile, ROUND_SECONDS } from './harness.js'
import { Redis, VALKEY } from './redis.js'

interface LookupCase {
  name: string
  cluster: BenchCluster
  /** Rows per second, over a round. */
  ours: Measure
  keys: number
  pipelined?: boolean
  bar?: number
}

/** Of one server in one case, by round. */
class Side {
  readonly rates: number[] = []
  readonly cpuNs: number[] = []

  constructor(
    readonly name: string,
    private readonly pids: number[],
    private readonly run: () => Promise<{ rate: number; rows: number }>,
  ) {}

  async measure(): Promise<void> {
    const before = cpuSeconds(this.pids)
    const { rate, rows } = await this.run()
    this.rates.push(rate)
    this.cpuNs.push(((cpuSeconds(this.pids) - before) * 1e9) / rows)
  }
}

export class LookupPeers {
  private constructor(
    private readonly bench: Bench,
    private readonly servers: Record<string, Redis>,
  ) {}

  static async start(bench: Bench, rows: number): Promise<LookupPeers> {
    const ioThreads = ['--io-threads', String(Math.min(availableParallelism(), 8))]
    return new LookupPeers(bench, {
      Redis: await Redis.start(bench, rows),
      Valkey: await Redis.start(bench, rows, ioThreads, VALKEY),
    })
  }

  async compare({ name, cluster, ours, keys, pipelined, bar }: LookupCase): Promise<void> {
    const pids = cluster.processes.map(({ pid }) => pid!)
    const own = new Side('hcomd', pids, () => ours().then((rate) => ({ rate, rows: rate * ROUND_SECONDS })))
    const peers = Object.entries(this.servers).map(([server, redis]) => {
      const mget = redis.mget(keys, pipelined)
      return new Side(`${server} MGET`, [redis.pid], async () => {
        const before = redis.loadedRequests
        return { rate: keys * (await mget()), rows: keys * (redis.loadedRequests - before) }
      })
    })
    await ours()
    for (let round = 0; round < this.bench.rounds; round++)
      for (const side of [own, ...peers]) await side.measure()

    const [faster, slower] = peers.sort((a, b) => quantile(b.rates, 0.5) - quantile(a.rates, 0.5)) as [
      Side,
      Side,
    ]
    const peerName = faster.name
    this.bench.reportBeside({ name, unit: 'rows/s', peerName, bar }, own.rates, faster.rates)
    this.bench.report(`${name}, ${slower.name}`, 'rows/s', slower.rates)
    this.bench.reportBeside(
      { name: `${name}, server CPU`, unit: 'ns a row', peerName },
      own.cpuNs,
      faster.cpuNs,
    )
  }
}
