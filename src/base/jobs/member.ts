// A member's side of a job: it prepares its task, takes the slot, and runs when it is told to.
import type { Cluster, DataMethod, Method } from '../cluster/cluster.js'
import { HcomdError, unavailable } from '../../contract/errors.js'
import type { Claims } from './claims.js'
import type { TaskResult, Prepare, Run } from './task.js'
import { Slot, type Turn } from './slot.js'

const PROGRESS_MS = 20
/** How long a failure waits for members to let go of their memory before it is reported. */
export const STOP_GRACE_MS = 200
/** For this long after a member has asked, no client hears of a failure that the answer did not bring. */
const NEWS_LIFE_MS = STOP_GRACE_MS * 0.75

/** All that a member needs to know of a job. */
export interface Order {
  kind: string
  number: number
  members: readonly number[]
  timeoutMs: number
  spec: unknown
  /** Roughly what `spec` takes of the heap. */
  heldBytes?: number
  /** The job's Idempotency-Key, which it has claimed here. */
  key?: string
  /** Take the slot only if it is free, and vote. */
  votes?: boolean
}

/** The first step that reaches a member carries the order, and prepares it there. */
export interface Step {
  id: string
  order?: Order
  /** Say so on taking the slot: the other members wait to hear it. */
  announce?: boolean
}

export interface Progress {
  id: string
  doneBytes: number
}

interface TaskHost {
  slot: Slot
  claims: Claims
  /** Undefined if any abort that a client knew of at `time` has arrived. Otherwise it asks the coordinator. */
  catchUp(coordinator: number, time: number): Promise<void> | undefined
}

class Task {
  readonly #timer: NodeJS.Timeout
  #run: Run | undefined
  #turn: Turn | undefined
  #running = false
  #abortedBy: HcomdError | undefined
  #closing: void | Promise<void> = undefined

  constructor(
    readonly order: Order,
    readonly coordinator: number,
    private readonly host: TaskHost,
    private readonly onClose: () => void,
  ) {
    this.#timer = setTimeout(() => {
      const detail = `rank ${coordinator} accepted the job but did not end it in time`
      this.abort(new HcomdError('TIMEOUT', detail, { ranks: [coordinator] }))
    }, order.timeoutMs)
  }

  async prepare(prepare: Prepare<unknown>, payload: Uint8Array | undefined): Promise<void> {
    const { spec, number, timeoutMs, votes = false } = this.order
    try {
      this.#run = await prepare(spec, { number, timeoutMs, coordinator: this.coordinator, votes, payload })
      if (this.#abortedBy) throw this.#abortedBy
    } catch (error) {
      this.#close()
      throw error
    }
  }

  async reserve(): Promise<void> {
    const kept = this.host.slot.keptPlace
    if (kept && kept.job !== this.order.number) await kept.left
    if (!this.#abortedBy) await (this.#turn ??= this.host.slot.request()).reached
    if (this.#abortedBy) throw this.#abortedBy
  }

  async run(report: (doneBytes: number) => void, announce = false): Promise<TaskResult> {
    // Slots are taken in any order here, so waiting for one could deadlock.
    if (this.order.votes && !this.host.slot.isFreeFor(this.order.number))
      this.abort(new HcomdError('BUSY', 'the slot is taken'))
    await this.reserve()
    // The job may have failed while its order was on the way, and its client may have refilled the memory since.
    while (!this.#abortedBy) {
      const asking = this.host.catchUp(this.coordinator, this.#run?.writtenAt?.() ?? -Infinity)
      if (!asking) break
      await asking
    }
    if (this.#abortedBy) throw this.#abortedBy
    if (this.order.key !== undefined) this.host.claims.store(this.order.key)
    const run = this.#run!
    this.#running = true
    // Also while nothing moves: silence tells the coordinator whom to name at the deadline.
    const tell = (): void => void (run.isVoting?.() || report(run.doneBytes()))
    const ticker = setInterval(tell, PROGRESS_MS)
    try {
      if (announce) report(0)
      return await run.start()
    } catch (error) {
      tell()
      if (this.order.key !== undefined && run.isVoting?.()) this.host.claims.unstore(this.order.key)
      throw this.#abortedBy ?? error
    } finally {
      clearInterval(ticker)
      this.#close()
    }
  }

  abort(reason: HcomdError): void {
    this.#abortedBy ??= reason
    if (this.#running) this.#run?.cancel()
    else this.#close()
  }

  #close(): void {
    clearTimeout(this.#timer)
    if (this.#run) this.#closing = this.#run.close()
    this.#run = undefined
    const leave = (): void => {
      this.#turn?.end()
      this.onClose()
    }
    if (this.#closing) void this.#closing.finally(leave)
    else leave()
  }
}

/** The calls by which a coordinator drives members, and this rank's answers to them. */
export class Member implements TaskHost {
  readonly slot = new Slot()
  readonly kinds = new Map<string, Prepare<unknown>>()
  readonly #tasks = new Map<string, Task>()
  /** Its answer comes behind every abort that the coordinator has sent. */
  readonly #ping: Method<null, void>
  /** By coordinator: when the last answered ping was sent. */
  readonly #pingedAt = new Map<number, number>()

  readonly prepare: Method<Step, void>
  readonly reserve: Method<Step, void>
  readonly run: Method<Step, TaskResult>
  readonly report: (rank: number, progress: Progress) => void
  readonly abort: (rank: number, id: string) => void
  /** For a job whose inputs and outputs travel with it. */
  readonly prepareInline: DataMethod<Step, void>
  readonly runInline: DataMethod<Step, TaskResult>

  constructor(
    private readonly cluster: Cluster,
    readonly claims: Claims,
    onProgress: (progress: Progress, from: number) => void,
  ) {
    this.report = cluster.notice('job.progress', onProgress)
    this.#ping = cluster.method('job.ping', () => {})
    this.prepare = cluster.method(
      'job.prepare',
      async (step: Step, from) => void (await this.#taskFor(step, from)),
    )
    this.reserve = cluster.method('job.reserve', async (step: Step, from) =>
      (await this.#taskFor(step, from)).reserve(),
    )
    this.run = cluster.method('job.run', (step: Step, from) => this.#run(step, from))
    this.abort = cluster.notice('job.abort', (id: string) => {
      this.#tasks.get(id)?.abort(new HcomdError('CANCELLED', 'the job was cancelled'))
    })
    this.prepareInline = cluster.dataMethod<Step, void>('job.prepareInline', async (step, payload, from) => {
      await this.#taskFor(step, from, payload)
      return { result: undefined }
    })
    this.runInline = cluster.dataMethod('job.runInline', async (step: Step, _, from) => {
      const { payload, ...result } = await this.#run(step, from)
      return { result, payload }
    })
    cluster.on('state', (rank, state) => {
      if (state !== 'up') this.#abortAll(unavailable([rank]), rank)
    })
  }

  /** Whether any job is prepared, queued or running on this rank. */
  get busy(): boolean {
    return this.#tasks.size > 0
  }

  catchUp(coordinator: number, time: number): Promise<void> | undefined {
    const newsUntil = (this.#pingedAt.get(coordinator) ?? -Infinity) + NEWS_LIFE_MS
    if (coordinator === this.cluster.rank || time <= newsUntil) return undefined
    const sentAt = performance.now()
    return this.#ping(coordinator, null).then(() => void this.#pingedAt.set(coordinator, sentAt))
  }

  close(): void {
    this.#abortAll(unavailable([this.cluster.rank], 'stopping'), this.cluster.rank)
  }

  #abortAll(reason: HcomdError, rank: number): void {
    for (const task of this.#tasks.values()) {
      if (task.coordinator === rank || task.order.members.includes(rank)) task.abort(reason)
    }
  }

  async #taskFor({ id, order }: Step, from: number, payload?: Uint8Array): Promise<Task> {
    if (!order) {
      const task = this.#tasks.get(id)
      if (task) return task
      const { rank } = this.cluster
      throw unavailable([rank], 'no longer in the job, having lost touch with another of its ranks')
    }
    this.cluster.requireUp(order.members)
    // The coordinator has counted its own.
    const heldBytes = from === this.cluster.rank ? 0 : (order.heldBytes ?? 0) + (payload?.byteLength ?? 0)
    const hold = this.cluster.budget.take('queuedJobBytes', heldBytes)
    const task: Task = new Task(order, from, this, () => {
      hold.release()
      // After a vote that failed, the job's next task may have come already.
      if (this.#tasks.get(id) === task) this.#tasks.delete(id)
    })
    this.#tasks.set(id, task)
    await task.prepare(this.kinds.get(order.kind)!, payload)
    return task
  }

  async #run(step: Step, from: number): Promise<TaskResult> {
    const task = await this.#taskFor(step, from)
    return task.run((doneBytes) => this.report(from, { id: step.id, doneBytes }), step.announce)
  }
}
