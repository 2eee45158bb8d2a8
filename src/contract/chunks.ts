/** A chunk costs a hundred bytes beside its own, so a body that trickles in is joined as it goes. */
const CHUNKS_PER_JOIN = 8192
const LONG_BYTES = 1 << 20

/** Gathers a body as it arrives. */
export class Chunks {
  #chunks: Buffer[] = []
  #joined = 0
  #whole: Buffer | undefined
  #filled = 0

  /** A long body of known length goes straight to its place, so that its chunks die young. */
  constructor(private readonly expectedBytes = 0) {}

  add(chunk: Buffer): void {
    if (this.expectedBytes > LONG_BYTES) {
      this.#filled += chunk.copy((this.#whole ??= Buffer.allocUnsafeSlow(this.expectedBytes)), this.#filled)
      return
    }
    const chunks = this.#chunks
    if (chunks.push(chunk) - this.#joined === CHUNKS_PER_JOIN)
      chunks.push(Buffer.concat(chunks.splice(this.#joined++)))
  }

  /** All that has been added, which stays. */
  peek(): Buffer {
    if (this.#whole) return this.#whole.subarray(0, this.#filled)
    return this.#chunks.length === 1 ? this.#chunks[0]! : Buffer.concat(this.#chunks)
  }

  /** All that was added since the last call. */
  take(): Buffer {
    const all = this.peek()
    this.clear()
    return all
  }

  clear(): void {
    this.#chunks = []
    this.#whole = undefined
    this.#joined = this.#filled = 0
  }
}
