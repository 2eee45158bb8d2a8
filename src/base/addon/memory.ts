import { addon, type Eventually, type Handle } from './load.js'
import type { Runtime, RuntimeHandle } from './runtime.js'

export type BlockHandle = Handle<'block'>

interface Functions {
  allocate(runtime: RuntimeHandle, bytes: number): Eventually<BlockHandle>
  viewBlock(block: BlockHandle): Buffer
  readBlock(block: BlockHandle, offset: number, target: Uint8Array): Eventually<void>
  writeBlock(block: BlockHandle, offset: number, source: Uint8Array): Eventually<void>
  detachBuffer(buffer: ArrayBufferLike): void
}

/**
 * Frees a chunk of a body that has been copied to its place, and leaves it empty. Left to the collector, such chunks
 * cause a full collection every few dozen megabytes, and each new one lands in memory that is in no cache.
 */
export function freeChunk(chunk: Buffer): void {
  const isItsOwn = chunk.length > Buffer.poolSize && chunk.length === chunk.buffer.byteLength
  if (isItsOwn) addon<Functions>().detachBuffer(chunk.buffer)
}

/** The same for the payload of a peer's message, once nothing reads any of that message. */
export function freePayload(payload: Uint8Array): void {
  if (payload.length > Buffer.poolSize) addon<Functions>().detachBuffer(payload.buffer)
}

/** Zero-filled registered memory, counted against the memory limit. */
export class Block {
  #view: Buffer | undefined

  protected constructor(
    readonly handle: BlockHandle,
    readonly bytes: number,
  ) {}

  static async allocate(runtime: Runtime, bytes: number): Promise<Block> {
    return new Block(await addon<Functions>().allocate(runtime.handle, bytes), bytes)
  }

  /** The bytes themselves, of a block in the heap. They become another block's once this one is released. */
  get view(): Buffer {
    return (this.#view ??= addon<Functions>().viewBlock(this.handle))
  }

  read(offset: number, length: number): Promise<Buffer> {
    return this.readInto(offset, Buffer.allocUnsafe(length))
  }

  async readInto(offset: number, target: Buffer): Promise<Buffer> {
    await addon<Functions>().readBlock(this.handle, offset, target)
    return target
  }

  async write(offset: number, source: Uint8Array): Promise<void> {
    await addon<Functions>().writeBlock(this.handle, offset, source)
  }

  /** Native work that has the block keeps its memory until it ends; new work gets NOT_FOUND. */
  release(): Promise<void> {
    return addon().release(this.handle)
  }
}
