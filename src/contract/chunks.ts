/** A chunk costs a hundred bytes beside its own, so a body that trickles in is joined as it goes. */
const CHUNKS_PER_JOIN = 8192

/** Gathers a body as it arrives. */
export class Chunks {
  #chunks: Buffer[] = []
  #joined = 0

  add(chunk: Buffer): void {
    const chunks = this.#chunks
    if (chunks.push(chunk) - this.#joined === CHUNKS_PER_JOIN)
      chunks.push(Buffer.concat(chunks.splice(this.#joined++)))
  }

  /** All that was added since the last call. */
  take(): Buffer {
    const chunks = this.#chunks
    this.clear()
    return chunks.length === 1 ? chunks[0]! : Buffer.concat(chunks)
  }

  clear(): void {
    this.#chunks = []
    this.#joined = 0
  }
}
