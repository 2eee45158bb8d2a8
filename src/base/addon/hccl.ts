// Communicators, and the jobs that run on them.
import type { NonFinite } from './collectives.js'
import { CONNECT_MS, type DeadlineHandle, type Device } from './device.js'
import { addon, type Handle } from './load.js'
import { type EncodedOperations, encodeOperations, type Operations } from './operations.js'

/** The call that carries a job; native/hccl/steps.h says how. */
export type HcclCall =
  | `Hccl${'AllReduce' | 'Reduce' | 'ReduceScatter' | 'ReduceScatterV' | 'Broadcast' | 'Scatter'}`
  | `Hccl${'AllGather' | 'AllGatherV' | 'AlltoAll' | 'AlltoAllV' | 'Send' | 'Barrier'}`

/** Has either a rank table's path or root info. */
export interface CommunicatorSpec {
  name: string
  size: number
  self: number
  rankTable?: string
  rootInfo?: Uint8Array
  bufferMiB?: number
  deterministic?: number
  trafficClass?: number
  serviceLevel?: number
  algorithm?: string
}

type JobHandle = Handle<'hccl job'>

interface Functions {
  makeRootInfo(): Promise<Buffer>
  createCommunicator(spec: CommunicatorSpec): Promise<void>
  destroyCommunicator(name: string): Promise<void>
  createHcclJob(work: EncodedOperations, call: HcclCall, chunkBytes: number): JobHandle
  hcclJobLongestPairBytes(job: JobHandle): number
  runHcclJob(
    job: JobHandle,
    name: string,
    longestPairBytes: number,
    deadline: DeadlineHandle,
  ): Promise<boolean>
  haltHcclJob(job: JobHandle): number
  stopHcclJobAfter(job: JobHandle, calls: number): void
  countNonFiniteOfHcclJob(job: JobHandle, deadline: DeadlineHandle): Promise<NonFinite>
  hcclJobDoneBytes(job: JobHandle): number
}

/** In base64, for the control link. */
export async function makeRootInfo({ submitter }: Device): Promise<string> {
  const info = await submitter.runToEnd('HcclGetRootInfo', CONNECT_MS, () =>
    addon<Functions>().makeRootInfo(),
  )
  return info.toString('base64')
}

export function createCommunicator({ submitter }: Device, spec: CommunicatorSpec): Promise<void> {
  return submitter.runToEnd('making a communicator', CONNECT_MS, () =>
    addon<Functions>().createCommunicator(spec),
  )
}

export function destroyCommunicator({ submitter }: Device, name: string): Promise<void> {
  return submitter.runToEnd('HcclCommDestroy', 0, () => addon<Functions>().destroyCommunicator(name))
}

/** One rank's task in a job on HCCL. It pins its memory until it is closed. */
export class HcclJob {
  readonly #native = addon<Functions>()
  readonly #handle: JobHandle

  constructor(
    private readonly device: Device,
    work: Operations,
    private readonly call: HcclCall,
    chunkBytes: number,
  ) {
    this.#handle = this.#native.createHcclJob(encodeOperations(work), call, chunkBytes)
  }

  /** The most that this member sends to any one member. */
  get longestPairBytes(): number {
    return this.#native.hcclJobLongestPairBytes(this.#handle)
  }

  get doneBytes(): number {
    return this.#native.hcclJobDoneBytes(this.#handle)
  }

  /** `longestPairBytes` is the greatest of all the members'. False if `stopAfter` ended it early. */
  run(communicator: string, longestPairBytes: number, signal: AbortSignal): Promise<boolean> {
    return this.device.submitter.run(this.call, signal, (deadline) =>
      this.#native.runHcclJob(this.#handle, communicator, longestPairBytes, deadline),
    )
  }

  /** Makes no further call into HCCL until `stopAfter`. Gives how many it has made, or is bound to make. */
  halt(): number {
    return this.#native.haltHcclJob(this.#handle)
  }

  stopAfter(calls: number): void {
    this.#native.stopHcclJobAfter(this.#handle, calls)
  }

  countNonFinite(signal: AbortSignal): Promise<NonFinite> {
    return this.device.submitter.run('reading the outputs back', signal, (deadline) =>
      this.#native.countNonFiniteOfHcclJob(this.#handle, deadline),
    )
  }

  close(): Promise<void> {
    return this.#native.release(this.#handle)
  }
}
