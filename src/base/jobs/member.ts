// A member's side of a job: it prepares its part, takes the slot, and runs when it is told to.
import type { Cluster, DataMethod, Method } from '../cluster/cluster.js'
import { HcomdError, unavailable } from '../../contract/errors.js'
import type { Outcome, Prepare, Run } from './task.js'
import { Slot, type Turn } from './slot.js'

const PROGRESS_MS = 20

/** All that a member needs to know of a job. */
export interface Order {
  kind: string
  number: number
  members: readonly number[]
  timeoutMs: number
  spec: unknown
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

class Part {
  readonly #timer: NodeJS.Timeout
  #run: Run | undefined
  #turn: Turn | undefined
  #running = false
  #abortedBy: HcomdError | undefined

  constructor(
    readonly order: Order,
    readonly coordinator: number,
    private readonly slot: Slot,
    private readonly onClose: () => void,
  ) {
    this.#timer = setTimeout(() => {
      const detail = `rank ${coordinator} accepted the job but did not end it in time`
      this.abort(new HcomdError('TIMEOUT', detail, { ranks: [coordinator] }))
    }, order.timeoutMs)
  }

  async prepare(prepare: Prepare<unknown>, payload: Uint8Array | undefined): Promise<void> {
    const { spec, number, timeoutMs } = this.order
    try {
      this.#run = await prepare(spec, { number, timeoutMs, payload })
      if (this.#abortedBy) throw this.#abortedBy
    } catch (error) {
      this.#close()
      throw error
    }
  }

  async reserve(): Promise<void> {
    if (!this.#abortedBy) await (this.#turn ??= this.slot.request()).reached
    if (this.#abortedBy) throw this.#abortedBy
  }

  async run(report: (doneBytes: number) => void, announce = false): Promise<Outcome> {
    await this.reserve()
    if (this.#abortedBy) throw this.#abortedBy
    const run = this.#run!
    this.#running = true
    // Also while nothing moves: silence tells the coordinator whom to name at the deadline.
    const ticker = setInterval(() => report(run.doneBytes()), PROGRESS_MS)
    try {
      if (announce) report(0)
      return await run.start()
    } catch (error) {
      report(run.doneBytes())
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
    this.#run?.close()
    this.#run = undefined
    this.#turn?.end()
    this.onClose()
  }
}

/** The calls by which a coordinator drives members, and this rank's answers to them. */
export class Member {
  readonly slot = new Slot()
  readonly kinds = new Map<string, Prepare<unknown>>()
  readonly #parts = new Map<string, Part>()
  readonly #report: (rank: number, progress: Progress) => void

  readonly prepare: Method<Step, void>
  readonly reserve: Method<Step, void>
  readonly run: Method<Step, Outcome>
  readonly abort: (rank: number, id: string) => void
  /** For a job whose inputs and outputs travel with it. */
  readonly prepareInline: DataMethod<Step, void>
  readonly runInline: DataMethod<Step, Outcome>

  constructor(
    private readonly cluster: Cluster,
    onProgress: (progress: Progress, from: number) => void,
  ) {
    this.#report = cluster.notice('job.progress', onProgress)
    this.prepare = cluster.method(
      'job.prepare',
      async (step: Step, from) => void (await this.#partFor(step, from)),
    )
    this.reserve = cluster.method('job.reserve', async (step: Step, from) =>
      (await this.#partFor(step, from)).reserve(),
    )
    this.run = cluster.method('job.run', (step: Step, from) => this.#run(step, from))
    this.abort = cluster.notice('job.abort', (id: string) => {
      this.#parts.get(id)?.abort(new HcomdError('CANCELLED', 'the job was cancelled'))
    })
    this.prepareInline = cluster.dataMethod<Step, void>('job.prepareInline', async (step, payload, from) => {
      await this.#partFor(step, from, payload)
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
    return this.#parts.size > 0
  }

  close(): void {
    this.#abortAll(unavailable([this.cluster.rank], 'stopping'), this.cluster.rank)
  }

  #abortAll(reason: HcomdError, rank: number): void {
    for (const part of this.#parts.values()) {
      if (part.coordinator === rank || part.order.members.includes(rank)) part.abort(reason)
    }
  }

  async #partFor({ id, order }: Step, from: number, payload?: Uint8Array): Promise<Part> {
    if (!order) {
      const part = this.#parts.get(id)
      if (part) return part
      const { rank } = this.cluster
      throw unavailable([rank], 'no longer in the job, having lost touch with another of its ranks')
    }
    this.cluster.requireUp(order.members)
    const part = new Part(order, from, this.slot, () => this.#parts.delete(id))
    this.#parts.set(id, part)
    await part.prepare(this.kinds.get(order.kind)!, payload)
    return part
  }

  async #run(step: Step, from: number): Promise<Outcome> {
    const part = await this.#partFor(step, from)
    return part.run((doneBytes) => this.#report(from, { id: step.id, doneBytes }), step.announce)
  }
}
