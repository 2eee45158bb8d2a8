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

  /** All that was added since the last call. */
  take(): Buffer {
    const chunks = this.#whole ? [this.#whole.subarray(0, this.#filled)] : this.#chunks
    this.clear()
    return chunks.length === 1 ? chunks[0]! : Buffer.concat(chunks)
  }

  clear(): void {
    this.#chunks = []
    this.#whole = undefined
    this.#joined = this.#filled = 0
  }
}
