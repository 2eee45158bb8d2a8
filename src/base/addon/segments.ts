// Blocks that are files of their own, so that clients and the server's other ranks can be given one and no more.
import type { Socket } from 'node:net'
import { availableParallelism } from 'node:os'
import { addon } from './load.js'
import { Block, type BlockHandle } from './memory.js'
import type { Runtime, RuntimeHandle } from './runtime.js'

/** How another rank of this server opens a segment. */
export interface Locator {
  path: string
  inode: number
}

interface Steps {
  commit?: boolean
  source?: BlockHandle
  sourceOffset?: number
  sums?: Uint32Array
}

interface Functions {
  createSegment(runtime: RuntimeHandle, bytes: number): BlockHandle
  shareSegment(runtime: RuntimeHandle, locator: Locator): BlockHandle
  locateSegment(segment: BlockHandle): Locator
  passOverSegment(segment: BlockHandle, offset: number, bytes: number, steps: Steps): Promise<void>
  crc32c(bytes: Uint32Array): number
  sealSegment(segment: BlockHandle, contents: boolean): Promise<void>
  sendSegment(segment: BlockHandle, socket: number, line: Uint8Array): boolean
  peerOfSocket(socket: number): { pid: number; uid: number }
}

/** native/kernels/checksum.h. */
const CHECKSUM_PIECE_BYTES = 64 << 10
/** A few milliseconds of a thread's work, and whole huge pages. */
const STRETCH_BYTES = 16 << 20
const THREADS = Math.min(4, availableParallelism())

function descriptorOf(socket: Socket): number {
  return (socket as Socket & { _handle: { fd: number } })._handle.fd
}

/** The process at the other end of a Unix socket. Its `pid` is 0 in a namespace that this rank cannot see. */
export function peerOf(socket: Socket): { pid: number; uid: number } {
  return addon<Functions>().peerOfSocket(descriptorOf(socket))
}

/** A checksum in the making: one sum for each piece of a segment. */
export class Sums {
  readonly pieces: Uint32Array

  constructor(bytes: number) {
    this.pieces = new Uint32Array(Math.ceil(bytes / CHECKSUM_PIECE_BYTES))
  }

  get checksum(): number {
    return addon<Functions>().crc32c(this.pieces)
  }
}

export class Segment extends Block {
  /** Counted against the limit at once. Commit each range before it is written. */
  static withoutPages(runtime: Runtime, bytes: number): Segment {
    return new Segment(addon<Functions>().createSegment(runtime.handle, bytes), bytes)
  }

  /** Zeros, with their pages. */
  static async create(runtime: Runtime, bytes: number): Promise<Segment> {
    return Segment.#made(runtime, bytes, (segment) => segment.commit(0, bytes))
  }

  /** The checksum is of the copy, as a client may be changing the source. */
  static async copyOf(
    runtime: Runtime,
    { source, offset, bytes }: { source: Block; offset: number; bytes: number },
    signal?: AbortSignal,
  ): Promise<{ segment: Segment; checksum: number }> {
    const sums = new Sums(bytes)
    const steps = { commit: true, source: source.handle, sourceOffset: offset, sums: sums.pieces }
    const segment = await Segment.#made(runtime, bytes, (made) => made.#pass(steps, 0, bytes, signal))
    return { segment, checksum: sums.checksum }
  }

  /** Throws NOT_FOUND if its rank has let go of it. */
  static share(runtime: Runtime, locator: Locator, bytes: number): Segment {
    return new Segment(addon<Functions>().shareSegment(runtime.handle, locator), bytes)
  }

  static async #made(
    runtime: Runtime,
    bytes: number,
    fill: (segment: Segment) => Promise<void>,
  ): Promise<Segment> {
    const segment = Segment.withoutPages(runtime, bytes)
    try {
      await fill(segment)
    } catch (error) {
      await segment.release()
      throw error
    }
    return segment
  }

  get locator(): Locator {
    return addon<Functions>().locateSegment(this.handle)
  }

  /** Here and in `sum`, a range starts at a multiple of 2 MiB. */
  commit(start: number, end: number): Promise<void> {
    return this.#pass({ commit: true }, start, end)
  }

  sum(sums: Sums, start: number, end: number): Promise<void> {
    return this.#pass({ sums: sums.pieces }, start, end)
  }

  async checksum(): Promise<number> {
    const sums = new Sums(this.bytes)
    await this.sum(sums, 0, this.bytes)
    return sums.checksum
  }

  /** Before any client gets it. After `contents` this rank cannot write it either. */
  seal(what: 'size' | 'contents'): Promise<void> {
    return addon<Functions>().sealSegment(this.handle, what === 'contents')
  }

  /** Sends `line` with the file's descriptor, as the first bytes on a Unix socket. False if the client has gone. */
  sendTo(socket: Socket, line: string): boolean {
    return addon<Functions>().sendSegment(this.handle, descriptorOf(socket), Buffer.from(line))
  }

  /** Settles only when no thread is at work on it. */
  async #pass(steps: Steps, start: number, end: number, signal?: AbortSignal): Promise<void> {
    let next = start
    const failures: unknown[] = []
    const work = async (): Promise<void> => {
      while (next < end && failures.length === 0) {
        signal?.throwIfAborted()
        const offset = next
        const bytes = Math.min(STRETCH_BYTES, end - offset)
        next += bytes
        await addon<Functions>().passOverSegment(this.handle, offset, bytes, steps)
      }
    }
    await Promise.all(
      Array.from({ length: THREADS }, () => work().catch((error: unknown) => failures.push(error))),
    )
    if (failures.length > 0) throw failures[0]
  }
}
