import { Block } from '../../base/addon/memory.js'
import type { Runtime } from '../../base/addon/runtime.js'
import { invariant } from '../../base/invariant.js'

const PAGE_BYTES = 4096
const IDLE_MS = 1000
const MOST_IDLE_BLOCKS = 64
const SHARE_OF_LIMIT = 1 / 32

/** A block of the pool that has several users, and goes back when the last has released it. */
export class Loan {
  #users = 1

  constructor(
    private readonly pool: BlockPool,
    readonly block: Block,
    readonly length: number,
  ) {}

  /** The block's own, and so valid only until the release. */
  get bytes(): Buffer {
    return this.block.view.subarray(0, this.length)
  }

  retain(): this {
    invariant(this.#users++ > 0, 'a block was used after it had gone back to its pool')
    return this
  }

  release(): void {
    if (--this.#users === 0) this.pool.give(this.block)
  }
}

/**
 * Registered memory for the length of a job. Committing pages, and faulting them in on every peer, costs more
 * than most jobs do, so blocks are kept for the next job until the pool has been idle for a second.
 */
export class BlockPool {
  #idle: Block[] = []
  readonly #timer = setTimeout(() => void this.#drain(), IDLE_MS).unref()

  constructor(private readonly runtime: Runtime) {}

  get availableBytes(): number {
    return this.runtime.limitBytes - this.runtime.usedBytes + this.#idleBytes()
  }

  /** Holds whatever its last user left in it. */
  async take(bytes: number): Promise<Block> {
    const size = Math.ceil(bytes / PAGE_BYTES) * PAGE_BYTES
    const at = this.#idle.findLastIndex((block) => block.bytes === size)
    if (at >= 0) return this.#idle.splice(at, 1)[0]!
    if (size > this.runtime.limitBytes - this.runtime.usedBytes) await this.#drain()
    return Block.allocate(this.runtime, size)
  }

  async lend(bytes: number): Promise<Loan> {
    return new Loan(this, await this.take(bytes), bytes)
  }

  give(block: Block): void {
    this.#idle.push(block)
    while (
      this.#idle.length > MOST_IDLE_BLOCKS ||
      this.#idleBytes() > this.runtime.limitBytes * SHARE_OF_LIMIT
    ) {
      void this.#idle.shift()!.release()
    }
    this.#timer.refresh()
  }

  #idleBytes(): number {
    return this.#idle.reduce((total, { bytes }) => total + bytes, 0)
  }

  async #drain(): Promise<void> {
    await Promise.all(this.#idle.splice(0).map((block) => block.release()))
  }
}
