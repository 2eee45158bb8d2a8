// One safetensors file in sealed memory, and who is using it on this rank.
import type { Segment } from '../../base/addon/segments.js'
import { invariant } from '../../base/invariant.js'
import { LENGTH_PREFIX_BYTES, type Metadata } from '../../contract/safetensors.js'

export class Image {
  /** Its maker's or the holdings', and one for each download, attachment and write to disk. */
  #pins = 1

  /** `metadata` is known where the file was received, and read elsewhere when it is first wanted. */
  constructor(
    readonly segment: Segment,
    readonly checksum: number,
    private known?: Metadata,
  ) {}

  pin(): this {
    invariant(this.#pins++ > 0, 'an image of weights was pinned after it was freed')
    return this
  }

  async unpin(): Promise<void> {
    invariant(this.#pins > 0, 'an image of weights was freed twice')
    if (--this.#pins === 0) await this.segment.release()
  }

  /** Pins it until `work` has settled. */
  async during<T>(work: () => Promise<T>): Promise<T> {
    this.pin()
    try {
      return await work()
    } finally {
      await this.unpin()
    }
  }

  async metadata(): Promise<Metadata> {
    return (this.known ??= await this.during(async () => {
      const headerBytes = (await this.segment.read(0, LENGTH_PREFIX_BYTES)).readUInt32LE()
      const header = await this.segment.read(LENGTH_PREFIX_BYTES, headerBytes)
      return (JSON.parse(header.toString()) as { __metadata__?: Metadata | null }).__metadata__ ?? {}
    }))
  }
}
