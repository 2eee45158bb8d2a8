import { HcomdError } from '../../contract/errors.js'
import { limits } from '../../contract/limits.js'

const SMALLEST_BITS = 12
const LARGEST_BITS = 22
const IDLE_BYTES_PER_SIZE = 8 << 20

/** Buffers for rows on their way out. A fresh one costs page faults and a collection; a used one is in cache. */
export class ReplyBuffers {
  readonly #idle: Buffer[][] = Array.from({ length: LARGEST_BITS + 1 }, () => [])
  #largeBytesOut = 0

  /** At least `bytes` long, with an earlier reply's contents. */
  take(bytes: number): Buffer {
    if (bytes <= 2 ** LARGEST_BITS) {
      const bits = Math.max(SMALLEST_BITS, 32 - Math.clz32(bytes - 1))
      return this.#idle[bits]!.pop() ?? Buffer.allocUnsafeSlow(2 ** bits)
    }
    this.#requireRoom(bytes)
    const buffer = Buffer.allocUnsafeSlow(bytes)
    this.#largeBytesOut += bytes
    return buffer
  }

  /** Counts memory that `work` needs to make a reply, besides the reply's own buffer. */
  async whileHolding<T>(bytes: number, work: () => Promise<T>): Promise<T> {
    if (bytes > 2 ** LARGEST_BITS) this.#requireRoom(bytes)
    this.#largeBytesOut += bytes
    return work().finally(() => (this.#largeBytesOut -= bytes))
  }

  give(buffer: Buffer, reusable: boolean): void {
    if (buffer.length > 2 ** LARGEST_BITS) {
      this.#largeBytesOut -= buffer.length
    } else if (reusable) {
      const idle = this.#idle[31 - Math.clz32(buffer.length)]!
      if (idle.length * buffer.length < IDLE_BYTES_PER_SIZE) idle.push(buffer)
    }
  }

  #requireRoom(bytes: number): void {
    if (this.#largeBytesOut + bytes <= limits.replyBytesInFlight) return
    throw new HcomdError('BUSY', 'too many large replies are on their way out (replyBytesInFlight); retry')
  }
}
