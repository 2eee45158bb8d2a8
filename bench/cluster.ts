import type { ChildProcess } from 'node:child_process'
import { randomInt } from 'node:crypto'
import { once } from 'node:events'
import { createServer } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import { request } from 'undici'
import type { Bench } from './harness.js'

export const HCOMD = fileURLToPath(new URL('../src/cli/main.js', import.meta.url))

export interface BenchCluster {
  urls: string[]
  dataDir: string
  processes: ChildProcess[]
  /** Stops the rank if it runs, and resolves once it is ready again. */
  restart(rank: number): Promise<void>
  stop(): Promise<void>
}

export interface ClusterOptions {
  ranks?: number
  /** One per rank. Ranks whose ids differ use the ucx link. */
  serverIds?: string[]
  dataDir?: string
  args?: string[]
  /** For node itself. */
  nodeArgs?: string[]
}

/** Below the range that the kernel hands out, so that no outgoing connection takes it meanwhile. */
export async function freePort(): Promise<number> {
  for (;;) {
    const port = randomInt(2000, 10_000)
    const server = createServer().listen(port, '127.0.0.1')
    if (await once(server, 'listening').catch(() => false)) {
      await once(server.close(), 'close')
      return port
    }
  }
}

/** Not with fetch, which refuses some ports. */
async function isReady(url: string): Promise<boolean> {
  const reply = await request(`${url}/readyz`).catch(() => undefined)
  await reply?.body.dump()
  return reply?.statusCode === 200
}

/** Ranks on loopback with default settings. Resolves once all are ready. */
export async function startCluster(bench: Bench, options: ClusterOptions = {}): Promise<BenchCluster> {
  const { serverIds, ranks = serverIds?.length ?? 2, dataDir = bench.tempDir(), args = [] } = options
  const ports = new Set<number>()
  while (ports.size < ranks) ports.add(await freePort())
  const urls = [...ports].map((port) => `http://127.0.0.1:${port}`)
  const spawn = (rank: number) => {
    const flags = ['--rank', rank, '--peers', urls.join(), '--data-dir', dataDir, '--log-level', 'error']
    const server = serverIds ? ['--server-id', serverIds[rank]!] : []
    return bench.spawn(process.execPath, [
      ...(options.nodeArgs ?? []),
      HCOMD,
      'serve',
      ...flags,
      ...server,
      ...args,
    ])
  }
  const processes = urls.map((_, rank) => spawn(rank))
  const ready = async (rank: number) => {
    while (!(await isReady(urls[rank]!))) {
      if (processes.some(({ exitCode }) => exitCode !== null)) throw new Error('a rank did not start')
      await sleep(20)
    }
  }
  for (const rank of urls.keys()) await ready(rank)
  const restart = async (rank: number) => {
    await bench.stop(processes[rank]!)
    processes[rank] = spawn(rank)
    await ready(rank)
  }
  const stop = async () => void (await Promise.all(processes.map((child) => bench.stop(child))))
  return { urls, dataDir, processes, restart, stop }
}
