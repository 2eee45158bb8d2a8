import { join } from 'node:path'
import type { IndexItem } from './frames.js'

/** About what replaying an entry costs beside its bytes, so that a flood of tiny writes is checkpointed too. */
const ENTRY_WEIGHT_BYTES = 256

export function weightOf({ bytes }: IndexItem): number {
  return bytes + ENTRY_WEIGHT_BYTES
}

/** One file of the journal, named after its first frame. */
export class Segment {
  readonly path: string
  nextFrame: number
  bytes = 0
  weight = 0
  /** By copy, its highest entry here. */
  readonly lastSeqs = new Map<number, number>()

  constructor(
    folder: string,
    readonly firstFrame: number,
  ) {
    this.path = join(folder, `${String(firstFrame).padStart(16, '0')}.log`)
    this.nextFrame = firstFrame
  }

  /** Notes a frame that is on disk. */
  add(items: readonly IndexItem[], frameBytes: number): void {
    this.nextFrame++
    this.bytes += frameBytes
    for (const item of items) {
      this.weight += weightOf(item)
      this.lastSeqs.set(item.copy, Math.max(item.seq, this.lastSeqs.get(item.copy) ?? 0))
    }
  }
}
