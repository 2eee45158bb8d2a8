// Keeps a server's rank processes running. Each asks the kernel to end it if this process dies.
import { type ChildProcess, fork } from 'node:child_process'
import { setTimeout as sleep } from 'node:timers/promises'
import { standardError } from '../base/log-output.js'
import { StartError } from '../contract/errors.js'
import { limits } from '../contract/limits.js'

export interface RankProcess {
  rank: number
  args: string[]
}

const MAIN = new URL('main.js', import.meta.url)
const FIRST_RESTART_MS = 100
const LONGEST_RESTART_MS = 5000
/** Beyond the drain, for closing the journal. */
const EXIT_GRACE_MS = 5000

export class Supervisor {
  readonly #children = new Map<number, ChildProcess>()
  readonly #ready = new WeakSet<ChildProcess>()
  readonly #everReady = new Set<number>()
  readonly #stopping = new AbortController()
  #failure: StartError | undefined

  constructor(
    private readonly ranks: RankProcess[],
    private readonly env: NodeJS.ProcessEnv,
    private readonly onAllReady: () => void,
  ) {}

  pidOf(rank: number): number | undefined {
    return this.#children.get(rank)?.pid
  }

  /** Ends when every process has. Throws if a rank could not start. */
  async run(): Promise<void> {
    await Promise.all(this.ranks.map((rank) => this.#keepRunning(rank)))
    if (this.#failure) throw this.#failure
  }

  /** The ranks drain. Asked a second time, it kills them. */
  stop(): void {
    if (this.#stopping.signal.aborted) return this.#signalAll('SIGKILL')
    this.#stopping.abort()
    this.#signalAll('SIGTERM')
    this.#signalAll('SIGCONT')
    setTimeout(() => this.#signalAll('SIGKILL'), limits.drainMs + EXIT_GRACE_MS).unref()
  }

  /** A rank that is still starting would die of the signal, so it gets it once it is ready. */
  reread(): void {
    for (const child of this.#children.values()) {
      if (this.#ready.has(child)) child.kill('SIGHUP')
      else child.once('message', () => child.kill('SIGHUP'))
    }
  }

  #signalAll(signal: NodeJS.Signals): void {
    for (const child of this.#children.values()) child.kill(signal)
  }

  async #keepRunning({ rank, args }: RankProcess): Promise<void> {
    const { signal: stopping } = this.#stopping
    for (
      let pauseMs = FIRST_RESTART_MS;
      !stopping.aborted;
      pauseMs = Math.min(pauseMs * 2, LONGEST_RESTART_MS)
    ) {
      const child = fork(MAIN, args, { env: this.env, stdio: ['ignore', 2, 2, 'ipc'] })
      this.#children.set(rank, child)
      child.on('message', () => {
        pauseMs = FIRST_RESTART_MS
        this.#ready.add(child)
        if (this.#everReady.has(rank)) return
        if (this.#everReady.add(rank).size === this.ranks.length) this.onAllReady()
      })
      const end = await new Promise<string>((resolve) => {
        child.on('exit', (code, signal) => resolve(signal ?? `exit code ${code}`))
        child.on('error', ({ message }) => resolve(message))
      })
      if (stopping.aborted) return
      if (!this.#everReady.has(rank) && end !== 'SIGKILL') {
        this.#failure = new StartError(`rank ${rank} did not start (${end}); the cause is above`)
        return this.stop()
      }
      standardError.write(`hcomd: rank ${rank} ended (${end}) and is being restarted\n`)
      await sleep(pauseMs, undefined, { signal: stopping }).catch(() => {})
    }
  }
}
