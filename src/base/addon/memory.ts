import { addon, type Eventually, type Handle } from './load.js'
import type { Runtime, RuntimeHandle } from './runtime.js'

export type BlockHandle = Handle<'block'>

interface Functions {
  allocate(runtime: RuntimeHandle, bytes: number): Eventually<BlockHandle>
  readBlock(block: BlockHandle, offset: number, target: Uint8Array): Eventually<void>
  writeBlock(block: BlockHandle, offset: number, source: Uint8Array): Eventually<void>
}

/** Zero-filled registered memory, counted against the memory limit. */
export class Block {
  private constructor(
    readonly handle: BlockHandle,
    readonly bytes: number,
  ) {}

  static async allocate(runtime: Runtime, bytes: number): Promise<Block> {
    return new Block(await addon<Functions>().allocate(runtime.handle, bytes), bytes)
  }

  async read(offset: number, length: number): Promise<Buffer> {
    const target = Buffer.allocUnsafe(length)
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
