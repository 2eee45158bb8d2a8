// This rank's part of one region: its memory, and who is using it.
import { randomUUID } from 'node:crypto'
import { type DeviceMemory, unlessAborted } from '../../base/addon/device.js'
import type { Block } from '../../base/addon/memory.js'
import { invariant } from '../../base/invariant.js'
import { HcomdError } from '../../contract/errors.js'
import { limits } from '../../contract/limits.js'

/** In place of a coordinator's rank, for uploads and lookups. */
const CLIENT = -1

/** A task that will write to the part. */
export interface Writer {
  /** Whether it may be writing any of these bytes now. */
  isAt(part: RegionPart, offset: number, bytes: number): boolean
  /** Once it can write no more. */
  ended(): Promise<void>
}

export class RegionPart {
  /** Tells this memory from the zeros that take its place after a restart and a reset. */
  readonly generation = randomUUID()
  readonly writers = new Set<Writer>()
  /** By the coordinator of the job that wrote. */
  readonly #writtenAt = new Map<number, number>()
  /** The catalog's, and one for each download and attachment. */
  #pins = 1

  constructor(readonly memory: Block | DeviceMemory) {}

  pin(): void {
    invariant(this.#pins++ > 0, "a region's part was pinned after it was freed")
  }

  async unpin(): Promise<void> {
    invariant(this.#pins > 0, "a region's part was freed twice")
    if (--this.#pins === 0) await this.memory.release()
  }

  noteWrite(coordinator: number): void {
    this.#writtenAt.set(coordinator, performance.now())
  }

  /** When a client, or a job of any other coordinator, last began to write. */
  writtenAtBesides(coordinator: number): number {
    let last = -Infinity
    for (const [writer, at] of this.#writtenAt) if (writer !== coordinator) last = Math.max(last, at)
    return last
  }

  /** Before a client's write. The client may have been told of a job's failure before this rank has. */
  async awaitWriters(offset: number, bytes: number): Promise<void> {
    this.noteWrite(CLIENT)
    const ahead = [...this.writers].filter((writer) => writer.isAt(this, offset, bytes))
    if (ahead.length === 0) return
    const ended = Promise.all(ahead.map((writer) => writer.ended()))
    await unlessAborted(AbortSignal.timeout(limits.busyMs), ended).catch(() => {
      throw new HcomdError(
        'BUSY',
        'a job is still writing these bytes of the region; retry when it has ended',
      )
    })
  }
}
