// This process's NPU: its memory, and the two threads that call CANN.
import { HcomdError } from '../../contract/errors.js'
import { limits } from '../../contract/limits.js'
import { addon, type Handle } from './load.js'
import type { Extent, Memory } from './operations.js'

export interface Cann {
  root: string
  version: string
  /** The library in which each symbol was found. */
  symbols: Record<string, string | null>
  hasHcom: boolean
  hasOneSided: boolean
  hasSharing: boolean
  readsAlgorithm: boolean
}

export type DeadlineHandle = Handle<'deadline'>
export type DeviceMemoryHandle = Handle<'device memory'>

/** Bytes in any memory, as one run. */
export interface Pieces {
  memories: readonly (Memory | Uint8Array | undefined)[]
  extents: readonly Extent[]
}

export interface DeviceOptions {
  /** Its index among the devices that this process sees. */
  id: number
  /** How long a call may stay inside CANN after it was given up. */
  stuckMs: number
  /** Must end the process: nothing else takes the memory back from the device. */
  onStuck(what: string): void
  /** Must end the process too: a failed task has left its error in the context, and every call will give it. */
  onBroken(fault: string): void
}

/** A call that waits for peers cannot be given up, but HCCL ends it within this time. */
export const CONNECT_MS = ((Number(process.env.HCCL_CONNECT_TIMEOUT) || 120) + 20) * 1000

type Held = Handle<string> | Uint8Array | undefined

interface Functions {
  findCann(): Cann
  findDevices(): number[]
  findChip(): string
  openDevice(id: number, chunkBytes: number): void
  createDeadline(): DeadlineHandle
  cancelDeadline(deadline: DeadlineHandle): void
  allocateOnDevice(bytes: number): Promise<DeviceMemoryHandle>
  isInHcclCall(): boolean
  findLastingFault(): Promise<string | undefined>
  copyFromFreedMemory(): Promise<boolean>
  share<Kind extends string>(handle: Handle<Kind>): Handle<Kind>
  copyPieces(
    to: Held[],
    toExtents: Float64Array,
    from: Held[],
    fromExtents: Float64Array,
    deadline: DeadlineHandle,
  ): Promise<void>
}

/** Throws ENGINE_ERROR, giving each path that it tried. */
export function findCann(): Cann {
  return addon<Functions>().findCann()
}

/** The physical id of each device that this process sees, by its index. */
export function findDevices(): number[] {
  return addon<Functions>().findDevices()
}

/** Such as Ascend910B3. */
export function findChip(): string {
  return addon<Functions>().findChip()
}

export function piece(memory: Memory | Uint8Array, offset: number, bytes: number): Pieces {
  return { memories: [memory], extents: [[0, offset, bytes]] }
}

export function whole(bytes: Uint8Array): Pieces {
  return piece(bytes, 0, bytes.byteLength)
}

/** Keeps the memory, also if its region is dropped, until the result is released. */
export function pin({ handle }: Memory): Memory {
  return { handle: addon<Functions>().share(handle) }
}

export function release({ handle }: Memory): Promise<void> {
  return addon().release(handle)
}

/** Answers at the deadline, while `work` goes on for as long as the device has its memory. */
export async function withDeadline<T>(
  what: string,
  timeoutMs: number,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const controller = new AbortController()
  const timer = setTimeout(() => {
    controller.abort(
      new HcomdError('TIMEOUT', `${what} did not end within ${timeoutMs} ms; run hcomd doctor`),
    )
  }, timeoutMs)
  try {
    return await unlessAborted(controller.signal, work(controller.signal))
  } finally {
    clearTimeout(timer)
  }
}

export function unlessAborted<T>(signal: AbortSignal, work: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason as Error)
    if (signal.aborted) abort()
    signal.addEventListener('abort', abort)
    void work.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort))
  })
}

/** Gives one of the device's threads a call at a time, so that it is known which call is stuck. */
export class DeviceThread {
  #tail: Promise<unknown> = Promise.resolve()

  constructor(
    private readonly options: DeviceOptions,
    private readonly waitsForPeers = (): boolean => false,
  ) {}

  /** Settles only once CANN has let go of the call's memory, or has never been given it. */
  async run<T>(
    what: string,
    signal: AbortSignal,
    call: (deadline: DeadlineHandle) => Promise<T>,
  ): Promise<T> {
    const native = addon<Functions>()
    const before = this.#tail
    let done!: () => void
    this.#tail = Promise.all([before, new Promise<void>((resolve) => (done = resolve))]).then(() => {})

    const deadline = native.createDeadline()
    let watchdog: NodeJS.Timeout | undefined
    const giveUp = (): void => {
      native.cancelDeadline(deadline)
      const patientUntil = performance.now() + CONNECT_MS
      // It is stuck once a whole period has begun and ended outside a call that HCCL will end by itself.
      const watch = (waited: boolean): void => {
        watchdog = setTimeout(() => {
          const waits = this.waitsForPeers() && performance.now() < patientUntil
          if (waits || waited) watch(waits)
          else this.options.onStuck(what)
        }, this.options.stuckMs)
      }
      watch(this.waitsForPeers())
    }
    try {
      await unlessAborted(signal, before)
      signal.throwIfAborted()
      signal.addEventListener('abort', giveUp)
      return await call(deadline).catch((error: unknown) => {
        void native.findLastingFault().then((fault) => fault && this.options.onBroken(fault))
        throw error
      })
    } finally {
      signal.removeEventListener('abort', giveUp)
      clearTimeout(watchdog)
      done()
    }
  }

  /** For a call that nobody gives up: it waits for its turn, and counts as stuck `limitMs` later. */
  runToEnd<T>(what: string, limitMs: number, call: () => Promise<T>): Promise<T> {
    return this.run(what, new AbortController().signal, () => {
      const watchdog = setTimeout(() => this.options.onStuck(what), limitMs + this.options.stuckMs)
      return new Promise<T>((resolve) => resolve(call())).finally(() => clearTimeout(watchdog))
    })
  }
}

export class Device {
  readonly id: number
  readonly physicalId: number
  readonly cann = findCann()
  readonly chip: string
  /** For every call into HCCL. */
  readonly submitter: DeviceThread
  /** Whether a job has the submitting thread, which it may keep for long. */
  runsJob = false
  /** For allocations and copies. */
  readonly copier: DeviceThread
  readonly #native = addon<Functions>()

  /** One per process. */
  constructor(options: DeviceOptions) {
    this.id = options.id
    this.#native.openDevice(options.id, limits.deviceChunkBytes)
    this.physicalId = findDevices()[options.id]!
    this.chip = findChip()
    this.submitter = new DeviceThread(options, () => this.#native.isInHcclCall())
    this.copier = new DeviceThread(options)
  }

  /** Zero-filled. */
  async allocate(bytes: number): Promise<DeviceMemory> {
    const handle = await withDeadline('allocating device memory', limits.deviceCallMs, (signal) =>
      this.copier.run('aclrtMalloc', signal, () => this.#native.allocateOnDevice(bytes)),
    )
    return new DeviceMemory(this, handle, bytes)
  }

  /** Why the device takes no more work from this process, if so. */
  findLastingFault(): Promise<string | undefined> {
    return this.#native.findLastingFault()
  }

  /** Breaks this process's context on purpose; native/hccl/provoked_fault.h says how. */
  copyFromFreedMemory(): Promise<boolean> {
    return this.copier.runToEnd('a copy from freed memory', limits.deviceCallMs, () =>
      this.#native.copyFromFreedMemory(),
    )
  }

  /** Each side may be on the host, on the device or both. */
  copy(to: Pieces, from: Pieces, signal: AbortSignal): Promise<void> {
    const encode = ({ memories, extents }: Pieces): [Held[], Float64Array] => [
      memories.map((memory) => (memory instanceof Uint8Array ? memory : memory?.handle)),
      new Float64Array(extents.flat()),
    ]
    return this.copier.run('a copy', signal, (deadline) =>
      this.#native.copyPieces(...encode(to), ...encode(from), deadline),
    )
  }
}

/** Memory on the device, with the methods of a Block. */
export class DeviceMemory {
  constructor(
    private readonly device: Device,
    readonly handle: DeviceMemoryHandle,
    readonly bytes: number,
  ) {}

  async read(offset: number, length: number): Promise<Buffer> {
    const target = Buffer.allocUnsafe(length)
    await this.readInto(whole(target), offset, length)
    return target
  }

  readInto(target: Pieces, offset: number, length: number): Promise<void> {
    return this.#copy(target, piece(this, offset, length))
  }

  write(offset: number, source: Uint8Array): Promise<void> {
    return this.#copy(piece(this, offset, source.byteLength), whole(source))
  }

  release(): Promise<void> {
    return release(this)
  }

  #copy(to: Pieces, from: Pieces): Promise<void> {
    return withDeadline('a copy to or from the device', limits.deviceCallMs, (signal) =>
      this.device.copy(to, from, signal),
    )
  }
}
