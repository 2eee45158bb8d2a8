// The peer for lookups and writes: Redis or Valkey on loopback, with the same rows, driven by redis-benchmark.
import { once } from 'node:events'
import { type Socket, connect } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import { bytesOf } from '../src/contract/dtypes.js'
import { freePort } from './cluster.js'
import { type Bench, type Measure, ROUND_SECONDS } from './harness.js'
import { CONNECTIONS, whileChecking } from './load.js'
import { ROW_BYTES, randomRows, rowRanges, vectorsOf } from './rows.js'

export const VALKEY = process.env.BENCH_VALKEY ?? 'valkey-server'

/** As redis-benchmark spells `key:__rand_int__`. */
const keyOf = (row: number) => `key:${String(row).padStart(12, '0')}`
const valueOf = (row: number) => bytesOf(vectorsOf([row]))
const OK = Buffer.from('+OK\r\n')

function encodeArray(items: (string | Buffer)[]): Buffer {
  const parts = items.flatMap((item) => [`$${item.length}\r\n`, item, '\r\n'])
  return Buffer.concat([`*${items.length}\r\n`, ...parts].map((part) => Buffer.from(part)))
}

export class Redis {
  /** How many redis-benchmark has sent. */
  loadedRequests = 0

  private constructor(
    private readonly bench: Bench,
    readonly pid: number,
    readonly port: number,
    private readonly socket: Socket,
    private readonly rows: number,
  ) {}

  static async start(
    bench: Bench,
    rows: number,
    settings: string[] = [],
    program = 'redis-server',
  ): Promise<Redis> {
    const port = await freePort()
    const flags = ['--bind', '127.0.0.1', '--port', port, '--save', '', '--dir', bench.tempDir(), ...settings]
    const server = bench.spawn(program, flags, { stdio: 'ignore' })
    await once(server, 'spawn')
    let socket: Socket
    while (!(await once((socket = connect(port, '127.0.0.1')), 'connect').catch(() => false))) {
      if (server.exitCode !== null) throw new Error(`${program} did not start`)
      await sleep(20)
    }
    const redis = new Redis(
      bench,
      server.pid!,
      port,
      socket.on('error', () => {}),
      rows,
    )
    for (const range of rowRanges(rows))
      await redis.#expect(['MSET', ...range.flatMap((row) => [keyOf(row), valueOf(row)])], OK)
    return redis
  }

  /** Requests per second. With `pipelined`, all that are in flight share one connection. */
  mget(keys: number, pipelined = false): Measure {
    const check = () => {
      const rows = randomRows(Math.min(keys, 128), this.rows)
      return this.#expect(['MGET', ...rows.map(keyOf)], encodeArray(rows.map(valueOf)))
    }
    return this.#load(['MGET', ...Array<string>(keys).fill('key:__rand_int__')], check, pipelined)
  }

  /** Requests per second. It overwrites the rows. */
  mset(keys: number): Measure {
    const pairs = Array<string[]>(keys).fill(['key:__rand_int__', 'x'.repeat(ROW_BYTES)])
    return this.#load(['MSET', ...pairs.flat()], () =>
      this.#expect(['DBSIZE'], Buffer.from(`:${this.rows}\r\n`)),
    )
  }

  /** redis-benchmark counts requests, not seconds, so each round is sized by the one before. */
  #load(command: string[], check: () => Promise<void>, pipelined = false): Measure {
    const inFlight = pipelined ? ['-c', 1, '-P', CONNECTIONS] : ['-c', CONNECTIONS]
    const run = async (requests: number) => {
      const flags = ['-p', this.port, ...inFlight, '-n', Math.ceil(requests), '-r', this.rows, '--csv']
      const output = await whileChecking(this.bench.run('redis-benchmark', [...flags, ...command]), check)
      this.loadedRequests += Math.ceil(requests)
      return Number(output.trim().split('\n').at(-1)!.split('","')[1])
    }
    let rate: number | undefined
    return async () => {
      rate ??= await run(200 + 20_000 / command.length)
      return (rate = await run(rate * ROUND_SECONDS))
    }
  }

  async #expect(command: (string | Buffer)[], expected: Buffer): Promise<void> {
    this.socket.write(encodeArray(command))
    for (let matched = 0; matched < expected.length;) {
      const chunk = this.socket.read() as Buffer | null
      if (!chunk) await once(this.socket, 'readable')
      else if (!chunk.equals(expected.subarray(matched, (matched += chunk.length)))) {
        throw new Error(`wrong answer from Redis to ${command[0]!.toString()}`)
      }
    }
  }
}
