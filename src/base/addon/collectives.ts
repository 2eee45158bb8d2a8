import type { Algorithm } from '../../contract/collectives.js'
import { addon, type Handle } from './load.js'
import type { Block, BlockHandle } from './memory.js'
import { type EncodedOperations, encodeOperations, type Operations } from './operations.js'
import type { Runtime, RuntimeHandle } from './runtime.js'

export interface Usage {
  /** Rounds of communication that one slice of the message goes through. */
  steps: number
  scratchBytes: number
}

export interface NonFinite {
  count: number
  firstIndex?: number
}

export interface RunOptions {
  /** The same on every member, and never used again. */
  number: number
  timeoutMs: number
  checkFinite: boolean
  /** The members first vote, and this rank counts. */
  leader?: number
  endsWithEngine?: boolean
}

type Result = Usage & { nonFinite?: NonFinite; allDone?: true }

type JobHandle = Handle<'host job'>

interface Functions {
  createHostJob(work: EncodedOperations, servers: readonly number[], algorithm: Algorithm): JobHandle
  planHostJob(job: JobHandle): Usage
  armHostJob(job: JobHandle, runtime: RuntimeHandle, options: RunOptions, scratch?: BlockHandle): void
  runHostJob(job: JobHandle): Result | Promise<Result>
  hostJobBegan(job: JobHandle): boolean
  hostJobDoneBytes(job: JobHandle): number
  cancelHostJob(job: JobHandle): void
  closeHostJob(job: JobHandle): void
}

/** One rank's task in a job on the host engine. It pins its memory until it is closed. */
export class HostJob {
  readonly #native = addon<Functions>()
  readonly #handle: JobHandle

  /** `servers` is by member: those with the same number share a server. */
  constructor(operations: Operations, servers: readonly number[], algorithm: Algorithm) {
    this.#handle = this.#native.createHostJob(encodeOperations(operations), servers, algorithm)
  }

  plan(): Usage {
    return this.#native.planHostJob(this.#handle)
  }

  /** Takes the present connections to the other members, so the job cannot outlive their epoch. */
  arm(runtime: Runtime, options: RunOptions, scratch: Block | undefined): void {
    this.#native.armHostJob(this.#handle, runtime.handle, options, scratch?.handle)
  }

  /** One job at a time. A short one may have ended when this returns; the rest is done on the engine's thread. */
  async run(): Promise<Result> {
    return this.#native.runHostJob(this.#handle)
  }

  began(): boolean {
    return this.#native.hostJobBegan(this.#handle)
  }

  doneBytes(): number {
    return this.#native.hostJobDoneBytes(this.#handle)
  }

  cancel(): void {
    this.#native.cancelHostJob(this.#handle)
  }

  close(): void {
    this.#native.closeHostJob(this.#handle)
  }
}
