// Lines to stderr or stdout that never block and never throw. A thread could not write them instead: Node waits
// for its threads at exit, also for one that a full pipe holds.
import { writeSync } from 'node:fs'
import { limits } from '../contract/limits.js'

const LONGEST_RETRY_MS = 1000
/** How long an exit waits for a reader that takes nothing, and for one that is slow. */
const EXIT_STALL_MS = 500
const EXIT_PATIENCE_MS = 2000

/** Files have no handle. */
type Stream = NodeJS.WriteStream & { fd: number; _handle?: { setBlocking(blocking: boolean): void } }

export class LogOutput {
  droppedLines = 0
  #stream: Stream | undefined
  readonly #unwritten: Buffer[] = []
  #unwrittenBytes = 0
  /** Of the first unwritten line. */
  #doneBytes = 0
  #retry: NodeJS.Timeout | undefined

  constructor(private readonly name: 'stdout' | 'stderr') {}

  write(text: string): void {
    const line = Buffer.from(text)
    this.#unwritten.push(line)
    this.#unwrittenBytes += line.length
    if (!this.#retry) this.#flushOrRetry(1)
    // The oldest go, since the newest say why a rank ended.
    while (this.#unwrittenBytes > limits.unwrittenLogBytes && this.#dropOldest());
  }

  #open(): Stream {
    process.on('exit', () => this.#flushAtExit())
    // Node's own warnings take this way.
    return process[this.name].on('error', () => {})
  }

  #flushOrRetry(pauseMs: number): void {
    const before = this.#unwrittenBytes
    this.#retry = undefined
    if (this.#flush()) return
    const nextMs = this.#unwrittenBytes < before ? 1 : Math.min(2 * pauseMs, LONGEST_RETRY_MS)
    this.#retry = setTimeout(() => this.#flushOrRetry(nextMs), nextMs).unref()
  }

  /** False if the reader is behind. A write a line keeps those of ranks that share a pipe apart. */
  #flush(): boolean {
    const { fd, _handle: handle } = (this.#stream ??= this.#open())
    try {
      for (let line; (line = this.#unwritten[0]);) {
        // Each time: the mode is shared with other processes, and the start or exit of one resets it.
        handle?.setBlocking(false)
        this.#doneBytes += writeSync(fd, line, this.#doneBytes)
        if (this.#doneBytes < line.length) continue
        this.#unwrittenBytes -= this.#unwritten.shift()!.length
        this.#doneBytes = 0
      }
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === 'EAGAIN') return false
      while (this.#dropOldest());
    }
    return true
  }

  /** A line that is begun stays, or the next would be joined to its first half. */
  #dropOldest(): boolean {
    const [line] = this.#unwritten.splice(this.#doneBytes > 0 ? 1 : 0, 1)
    if (!line) return false
    this.#unwrittenBytes -= line.length
    this.droppedLines++
    return true
  }

  #flushAtExit(): void {
    const nothing = new Int32Array(new SharedArrayBuffer(4))
    const startMs = performance.now()
    for (let movedMs = startMs, left = this.#unwrittenBytes; !this.#flush(); left = this.#unwrittenBytes) {
      const nowMs = performance.now()
      if (this.#unwrittenBytes < left) movedMs = nowMs
      if (nowMs - movedMs > EXIT_STALL_MS || nowMs - startMs > EXIT_PATIENCE_MS) return
      Atomics.wait(nothing, 0, 0, 1)
    }
  }
}

export const standardError = new LogOutput('stderr')
