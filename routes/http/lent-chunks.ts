import type { Readable } from 'node:stream'
import { freeChunk } from '../../src/base/addon/memory.js'
import { Chunks } from '../../src/contract/chunks.js'
import type { Loan } from '../../src/services/collectives/block-pool.js'

export type Lend = (bytes: number) => Promise<Loan>

/** Gathers a body in memory that is lent for it, so that it is not copied again and leaves nothing to collect. */
export class LentChunks extends Chunks {
  loan: Loan | undefined
  #target: Buffer | undefined
  #filled = 0
  #asked = false
  #cleared = false

  constructor(
    private readonly declaredBytes: number,
    private readonly lend: Lend,
  ) {
    super()
  }

  /** May leave `chunk` empty. */
  override add(chunk: Buffer): void {
    if (!this.#target) return super.add(chunk)
    this.#filled += chunk.copy(this.#target, this.#filled)
    freeChunk(chunk)
  }

  /** Where there is no room the chunks stay as they are, and the job says so to all its members. */
  askForMemory(stream: Readable): void {
    if (this.#asked) return
    this.#asked = true
    stream.pause()
    const moveIn = (loan: Loan): void => {
      if (this.#cleared) return loan.release()
      this.loan = loan
      this.#filled = this.peek().copy((this.#target = loan.bytes))
      super.clear()
    }
    void this.lend(this.declaredBytes)
      .then(moveIn, () => {})
      .finally(() => stream.resume())
  }

  override take(): Buffer {
    return this.#target ?? super.take()
  }

  override clear(): void {
    this.#cleared = true
    super.clear()
  }
}
