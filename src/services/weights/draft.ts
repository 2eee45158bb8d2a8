// Memory that a broadcast fills slice by slice. While one slice crosses the network, the next one gets its pages and
// the one before is summed.
import type { Runtime } from '../../base/addon/runtime.js'
import { Segment, Sums } from '../../base/addon/segments.js'
import type { Run } from '../../base/jobs/task.js'
import { Image } from './image.js'

export class Draft {
  readonly segment: Segment
  readonly #sums: Sums
  #committedBytes = 0
  #committing: Promise<unknown> = Promise.resolve()
  #summing: Promise<unknown> = Promise.resolve()

  /** Throws if it is past the memory limit. */
  constructor(runtime: Runtime, bytes: number) {
    this.segment = Segment.withoutPages(runtime, bytes)
    this.#sums = new Sums(bytes)
  }

  /** Slices come in order. `prepare` is called once this one has its pages. */
  async receive(offset: number, bytes: number, prepare: () => Run | Promise<Run>): Promise<Run> {
    const end = offset + bytes
    await this.#commitUpTo(end)
    this.#commitUpTo(end + bytes).catch(() => {})
    const run = await prepare()
    return {
      start: async () => {
        const result = await run.start()
        this.#summing = Promise.all([this.#summing, this.segment.sum(this.#sums, offset, end)])
        this.#summing.catch(() => {})
        return result
      },
      doneBytes: () => run.doneBytes(),
      cancel: () => run.cancel(),
      close: () => run.close(),
    }
  }

  /** Once every slice has come. */
  async seal(): Promise<Image> {
    await this.#summing
    await this.segment.seal('contents')
    return new Image(this.segment, this.#sums.checksum)
  }

  #commitUpTo(end: number): Promise<unknown> {
    const start = this.#committedBytes
    this.#committedBytes = Math.max(start, Math.min(end, this.segment.bytes))
    return (this.#committing = Promise.all([
      this.#committing,
      this.segment.commit(start, this.#committedBytes),
    ]))
  }
}
