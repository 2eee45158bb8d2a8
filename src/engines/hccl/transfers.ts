// Transfers between one rank's device and its peers' host memory. The job's rank, the root, drives them: by
// remote access where it has a route, and otherwise by asking the owner over the links. An owner only lends its
// bytes, which it keeps pinned until the root's device has let go of them.
import { type Device, type Pieces, piece, pin, release, whole } from '../../base/addon/device.js'
import type { Extent, Memory } from '../../base/addon/operations.js'
import { addressOf } from '../../base/addon/remote-access.js'
import { Segment } from '../../base/addon/segments.js'
import type { Cluster, DataMethod } from '../../base/cluster/cluster.js'
import type { Run, Work } from '../../services/collectives/engine.js'
import type { TransferType } from '../../contract/collectives.js'
import { HcomdError } from '../../contract/errors.js'
import { limits } from '../../contract/limits.js'
import { bytesOf, viewAs } from '../../contract/dtypes.js'
import { type Slice, slicesOf } from './slices.js'
import type { RemoteAccess } from './remote-access.js'

function cancelled(): HcomdError {
  return new HcomdError('CANCELLED', 'the job was cancelled')
}

/** One rank's task, with its memory pinned. */
class Task {
  readonly type: TransferType
  readonly root: number
  readonly memories: (Memory | undefined)[]
  readonly controller = new AbortController()
  /** What the root does for itself, by member; and what it does to this rank's memory. */
  readonly local: Extent[][]
  readonly lent: Extent[]
  readonly lentSlices: Slice[]
  /** HCCL has registered only the heap, so bytes in a segment are staged. */
  readonly lendsSegment: boolean
  doneBytes = 0
  /** Whether the root knows where the lent bytes are. */
  located = false
  /** Copies for the root that are under way. */
  readonly copies = new Set<Promise<void>>()
  readonly rootEnded: Promise<boolean>
  onRootEnded!: (succeeded: boolean) => void

  constructor({ operations, memories }: Work) {
    const { op, members, root, sends, receives } = operations[0]!
    this.type = op as TransferType
    this.root = members[root]!
    this.memories = memories.map((memory) => memory && pin(memory))
    this.local = (op === 'read' ? receives : sends)!
    this.lent = (op === 'read' ? sends : receives)![root]!
    this.lendsSegment = this.lent.some(([memory]) => memories[memory] instanceof Segment)
    this.lentSlices = slicesOf(this.lent, limits.deviceChunkBytes)
    this.rootEnded = new Promise((resolve) => (this.onRootEnded = resolve))
  }

  /** Whether the root's device may be writing the lent bytes. */
  get exposed(): boolean {
    return this.located && this.type === 'write'
  }

  cancel(): void {
    this.controller.abort(cancelled())
    if (!this.exposed) this.onRootEnded(false)
  }

  piecesOf({ extents }: Slice): Pieces {
    return { memories: this.memories, extents }
  }

  addresses(): Float64Array {
    const starts: number[] = []
    return Float64Array.from(
      this.lent,
      ([memory, offset]) => (starts[memory] ??= addressOf(this.memories[memory]!)) + offset,
    )
  }
}

interface Report {
  number: number
  doneBytes?: number
  succeeded?: boolean
}

function endOf(addresses: Float64Array, extents: readonly Extent[]): number {
  return extents.reduce((end, [, , bytes], item) => Math.max(end, addresses[item]! + bytes), 0)
}

export class RemoteTransfers {
  readonly #tasks = new Map<number, Task>()
  readonly #device: Device
  readonly #locate: DataMethod<{ number: number }, null>
  readonly #stage: DataMethod<{ number: number; slice: number }, null>
  readonly #report: (rank: number, report: Report) => void

  constructor(
    private readonly cluster: Cluster,
    private readonly remote: RemoteAccess,
  ) {
    this.#device = remote.device
    this.#locate = cluster.dataMethod('transfer.locate', ({ number }) => {
      const task = this.#taskOf(number)
      if (task.lendsSegment) return { result: null }
      task.located = true
      return { result: null, payload: bytesOf(task.addresses()) }
    })
    this.#stage = cluster.dataMethod('transfer.stage', async ({ number, slice }, given) => {
      const task = this.#taskOf(number)
      const lent = task.lentSlices[slice]!
      const payload = task.type === 'read' ? Buffer.allocUnsafe(lent.bytes) : undefined
      const copy = this.#copy(task, task.type === 'read' ? 'write' : 'read', lent, whole(payload ?? given))
      task.copies.add(copy)
      await copy.finally(() => task.copies.delete(copy))
      return { result: null, payload }
    })
    this.#report = cluster.notice('transfer.report', ({ number, doneBytes, succeeded }: Report) => {
      const task = this.#tasks.get(number)
      if (task && doneBytes !== undefined) task.doneBytes = doneBytes
      if (succeeded !== undefined) task?.onRootEnded(succeeded)
    })
    cluster.on('state', (rank, state) => {
      for (const task of this.#tasks.values()) {
        if (state === 'up' || task.root !== rank) continue
        // A root that has only stalled may yet wake and write.
        void Promise.resolve(task.exposed && remote.revoke(rank)).finally(() => task.onRootEnded(false))
      }
    })
  }

  async prepare(work: Work, number: number): Promise<Run> {
    const task = new Task(work)
    const { members } = work.operations[0]!
    const isRoot = task.root === this.cluster.rank
    // Now, while the job holds no slot, the route can still be made to cover these bytes.
    if (!isRoot && !task.lendsSegment)
      await this.remote.reach(task.root, { ownBytes: endOf(task.addresses(), task.lent) })
    this.#tasks.set(number, task)
    return {
      start: async () => {
        await (isRoot ? this.#drive(task, number, members) : this.#lend(task))
        return {}
      },
      doneBytes: () => task.doneBytes,
      cancel: () => task.cancel(),
      close: () => this.#close(task, number),
      lent: !isRoot && task.type === 'write',
    }
  }

  /** A job may be closed here before it has started, when the root is already writing. */
  async #close(task: Task, number: number): Promise<void> {
    task.cancel()
    await task.rootEnded
    await Promise.allSettled(task.copies)
    this.#tasks.delete(number)
    await Promise.all(task.memories.filter((memory) => memory !== undefined).map(release))
  }

  #taskOf(number: number): Task {
    const task = this.#tasks.get(number)
    if (!task || task.controller.signal.aborted) throw cancelled()
    return task
  }

  /** A read fills the slice from `other`; a write fills `other`. */
  #copy(task: Task, type: TransferType, slice: Slice, other: Pieces): Promise<void> {
    const [to, from] = type === 'read' ? [task.piecesOf(slice), other] : [other, task.piecesOf(slice)]
    return this.#device.copy(to, from, task.controller.signal)
  }

  async #lend(task: Task): Promise<void> {
    const succeeded = await task.rootEnded
    await Promise.allSettled(task.copies)
    if (!succeeded) throw cancelled()
  }

  async #drive(task: Task, number: number, members: readonly number[]): Promise<void> {
    let succeeded = false
    try {
      for (const [member, peer] of members.entries())
        await this.#driveOne(task, number, peer, task.local[member]!)
      succeeded = true
    } finally {
      for (const peer of members) this.#report(peer, { number, succeeded })
    }
  }

  async #driveOne(task: Task, number: number, peer: number, extents: Extent[]): Promise<void> {
    const isOwn = peer === this.cluster.rank
    const hasRoute = this.remote.current(peer, {}) !== undefined
    const addresses = hasRoute
      ? viewAs(Float64Array, (await this.#locate(peer, { number })).payload)
      : undefined
    let doneBytes = 0
    for (const [index, slice] of slicesOf(extents, limits.deviceChunkBytes).entries()) {
      if (isOwn) await this.#copy(task, task.type, slice, task.piecesOf(task.lentSlices[index]!))
      else if (!addresses?.length || !(await this.#byRemoteAccess(task, peer, slice, addresses)))
        await this.#staged(task, peer, slice, { number, slice: index })
      task.doneBytes += slice.bytes
      if (!isOwn) this.#report(peer, { number, doneBytes: (doneBytes += slice.bytes) })
    }
  }

  async #staged(
    task: Task,
    peer: number,
    slice: Slice,
    request: { number: number; slice: number },
  ): Promise<void> {
    if (task.type === 'read')
      return this.#copy(task, 'read', slice, whole((await this.#stage(peer, request)).payload))
    const bytes = Buffer.allocUnsafe(slice.bytes)
    await this.#copy(task, 'write', slice, whole(bytes))
    await this.#stage(peer, request, bytes)
  }

  async #byRemoteAccess(task: Task, peer: number, slice: Slice, addresses: Float64Array): Promise<boolean> {
    const items = new Float64Array(3 * slice.extents.length)
    let landed = 0
    let peerBytes = 0
    slice.extents.forEach(([, , bytes], at) => {
      const address = addresses[slice.firstItem + at]! + (at === 0 ? slice.skippedBytes : 0)
      items.set([address, landed, bytes], 3 * at)
      landed += bytes
      peerBytes = Math.max(peerBytes, address + bytes)
    })
    const route = this.remote.current(peer, { peerBytes })
    if (!route) return false

    const { type, controller } = task
    return this.remote.landing.use(controller.signal, async (pool) => {
      const inPool = piece(pool, 0, slice.bytes)
      if (type === 'write') await this.#copy(task, type, slice, inPool)
      const moved = await this.remote.move(route, type, items, controller.signal)
      if (moved && type === 'read') await this.#copy(task, type, slice, inPool)
      return moved
    })
  }
}
