// The peer for failovers: a Valkey Cluster of three primaries with a replica each, which syncs every write.
import type { ChildProcess } from 'node:child_process'
import { once } from 'node:events'
import { type Socket, connect } from 'node:net'
import { dirname, join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { freePort } from './cluster.js'
import type { Bench } from './harness.js'
import { VALKEY } from './redis.js'
import { longestPauseMs } from './pauses.js'

const CLI = join(dirname(VALKEY), 'valkey-cli')
/** Half of our lease. A replica waits 0.5 to 1 s more before it stands, whatever this is. */
const NODE_TIMEOUT_MS = 500
const REPLY_MS = 100

interface Node {
  port: number
  flags: (string | number)[]
  process: ChildProcess
}

export class ValkeyCluster {
  /** Acknowledged, and not there afterwards. */
  readonly lostWrites: number[] = []
  #lastList = 0

  private constructor(
    private readonly bench: Bench,
    private readonly nodes: Node[],
  ) {}

  static async start(bench: Bench): Promise<ValkeyCluster> {
    const nodes: Node[] = []
    while (nodes.length < 6) {
      const port = await freePort()
      const settings = {
        ...{
          port,
          bind: '127.0.0.1',
          dir: bench.tempDir(),
          save: '',
          appendonly: 'yes',
          appendfsync: 'always',
        },
        ...{
          'cluster-enabled': 'yes',
          'cluster-port': await freePort(),
          'cluster-node-timeout': NODE_TIMEOUT_MS,
        },
        ...{ 'cluster-replica-validity-factor': 0, 'repl-diskless-sync-delay': 0 },
      }
      const flags = Object.entries(settings).flatMap(([name, value]) => [`--${name}`, value])
      nodes.push({ port, flags, process: bench.spawn(VALKEY, flags, { stdio: 'ignore' }) })
    }
    await sleep(1000)
    await bench.run(CLI, [
      '--cluster',
      'create',
      ...nodes.map(({ port }) => `127.0.0.1:${port}`),
      '--cluster-replicas',
      1,
      '--cluster-yes',
    ])
    return new ValkeyCluster(bench, nodes)
  }

  /** The longest time without an acknowledged write, as a list's primary gets the signal. */
  async pauseMs(signal: 'SIGKILL' | 'SIGSTOP'): Promise<number> {
    await this.#untilWhole()
    const list = `list${++this.#lastList}`
    const acknowledged: string[] = []
    let [at, count] = [0, 0]
    let socket: Socket | undefined
    const push = async () => {
      for (; ; await sleep(2)) {
        const value = String(++count)
        socket ??= connect(this.nodes[at]!.port, '127.0.0.1').on('error', () => {})
        socket.write(`RPUSH ${list} ${value}\r\n`)
        const [reply] = (await once(socket, 'data', { signal: AbortSignal.timeout(REPLY_MS) }).catch(
          () => [],
        )) as Buffer[]
        if (String(reply).startsWith(':')) return void acknowledged.push(value)
        socket.destroy()
        ;[socket, at] = [undefined, (at + 1) % this.nodes.length]
      }
    }
    await push()
    const victim = this.nodes[at]!
    const pauseMs = await longestPauseMs([push], () => void victim.process.kill(signal))
    socket?.destroy()
    const kept = new Set((await this.#ask(this.nodes[at]!, 'LRANGE', list, '0', '-1')).split('\n'))
    this.lostWrites.push(acknowledged.filter((value) => !kept.has(value)).length)
    if (signal === 'SIGSTOP') victim.process.kill('SIGCONT')
    else victim.process = this.bench.spawn(VALKEY, victim.flags, { stdio: 'ignore' })
    return pauseMs
  }

  #ask({ port }: Node, ...command: string[]): Promise<string> {
    return this.bench.run(CLI, ['-p', port, ...command], { stdio: ['ignore', 'pipe', 'ignore'] })
  }

  async #untilWhole(): Promise<void> {
    for (let linked = 0; linked < this.nodes.length / 2; await sleep(1000)) {
      const infos = await Promise.all(
        this.nodes.map((node) => this.#ask(node, 'INFO', 'replication').catch(() => '')),
      )
      linked = infos.filter((info) => info.includes('master_link_status:up')).length
    }
  }
}
