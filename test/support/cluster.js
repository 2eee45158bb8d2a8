// A cluster of `hcomd serve` processes on loopback, and a thin HTTP client for each.
import { join } from 'node:path'
import { Agent } from 'undici'
import { optimizeWasmLate } from '../../dist/src/cli/tune-v8.js'
import { freePorts, startHcomd, tempDir, until } from './processes.js'
// For the files that are run without test/run.js.
import './strict-patterns.js'

export { until }

optimizeWasmLate()

function envForLimits(limits) {
  return {
    NODE_OPTIONS: `--import=${import.meta.resolve('./lower-limits.js')}`,
    LOWER_LIMITS: JSON.stringify(limits),
  }
}

class TestRank {
  #agent = new Agent()

  constructor(cluster, rank) {
    this.cluster = cluster
    this.rank = rank
    this.url = cluster.urls[rank]
    this.dataDir = join(cluster.dataDir, `rank-${rank}`)
  }

  get pid() {
    return this.process.pid
  }

  get log() {
    return this.process.output.stderr
  }

  /** Does not wait. `args` and `env` add to the cluster's; `prefix` is a command to run it under. */
  spawn({ args = [], env, prefix } = {}) {
    const { urls, dataDir, options } = this.cluster
    const forRank = (value) => (typeof value === 'function' ? value(this.rank) : value)
    const flags = ['serve', '--rank', this.rank, '--peers', urls.join(), '--data-dir', dataDir]
    if (options.serverIds) flags.push('--server-id', options.serverIds[this.rank])
    if (options.token) flags.push('--token', options.token)
    this.process = startHcomd([...flags, ...(forRank(options.args) ?? []), ...args], {
      env: { ...(options.limits && envForLimits(options.limits)), ...forRank(options.env), ...env },
      prefix: prefix ?? forRank(options.prefix),
    })
    return this.process
  }

  async ready(probe = '/readyz') {
    await until(
      `rank ${this.rank} to be ready`,
      async () => {
        if (this.process.exitCode !== null || this.cluster.hasEnded)
          throw new Error(`rank ${this.rank} exited:\n${this.log}`)
        return (await this.get(probe).catch(() => ({}))).status === 200
      },
      90_000,
    )
  }

  async start(options) {
    this.spawn(options)
    await this.ready()
  }

  /** Resolves, with {code, signal, stderr}, once the process is gone. */
  async kill(signal = 'SIGKILL') {
    this.process?.kill(signal)
    const ended = await this.process?.ended
    const agent = this.#agent
    this.#agent = new Agent()
    agent.close().catch(() => {})
    return ended
  }

  signal(name) {
    this.process.kill(name)
  }

  /**
   * Gives {status, headers, body, bytes}; `body` is parsed if it is JSON. A string is sent as JSON text, bytes
   * and streams as octet-stream, anything else through JSON.stringify.
   */
  async request(method, path, body, headers = {}, options = {}) {
    const raw = body instanceof Uint8Array || typeof body?.pipe === 'function'
    const { token } = this.cluster.options
    const reply = await this.#agent.request({
      origin: this.url,
      method,
      path,
      body: raw || typeof body === 'string' ? body : JSON.stringify(body),
      headers: {
        ...(body !== undefined && { 'content-type': raw ? 'application/octet-stream' : 'application/json' }),
        ...(token && { authorization: `Bearer ${token}` }),
        ...headers,
      },
      ...options,
    })
    const bytes = Buffer.from(await reply.body.arrayBuffer())
    const isJson = method !== 'HEAD' && /json/.test(reply.headers['content-type'])
    return {
      status: reply.statusCode,
      headers: reply.headers,
      bytes,
      body: isJson ? JSON.parse(bytes) : bytes,
    }
  }

  get = (path, headers) => this.request('GET', path, undefined, headers)
  put = (...args) => this.request('PUT', ...args)
  post = (...args) => this.request('POST', ...args)
  delete = (path) => this.request('DELETE', path)

  /** The reply's body; throws unless the status is 2xx. */
  async must(method, path, ...rest) {
    const { status, body } = await this.request(method, path, ...rest)
    if (status >= 300)
      throw new Error(`${method} ${path} on rank ${this.rank} gave ${status}: ${JSON.stringify(body)}`)
    return body
  }

  async sees(rank, state, timeoutMs) {
    const seen = async () => (await this.must('GET', '/v1/cluster')).ranks[rank].state === state
    await until(`rank ${this.rank} to see rank ${rank} ${state}`, seen, timeoutMs)
  }
}

/**
 * Options: `ranks` (2), `serverIds`, `token`, `dataDir`, `limits`, `start` (true), and `args`, `env` and
 * `prefix`, each of which may be a function of the rank. The processes are killed when `t` ends.
 */
export async function startCluster(t, options = {}) {
  const port = await freePorts()
  const size = options.ranks ?? options.serverIds?.length ?? 2
  const cluster = {
    options,
    size,
    urls: Array.from({ length: size }, (_, rank) => `http://127.0.0.1:${port + rank}`),
    dataDir: options.dataDir ?? tempDir(),
    start: () => Promise.all(cluster.ranks.map((rank) => rank.start())),
    kill: (signal) => Promise.all(cluster.ranks.map((rank) => rank.kill(signal))),
    async allUp() {
      for (const rank of cluster.ranks) for (const peer of cluster.ranks) await rank.sees(peer.rank, 'up')
    },
  }
  cluster.ranks = cluster.urls.map((_, rank) => new TestRank(cluster, rank))
  t.teardown(() => {
    cluster.hasEnded = true
    return cluster.kill()
  })
  if (options.start !== false) await cluster.start()
  return cluster
}
