// The accepting rank's side of one job. Every member prepares; then the job takes their slots in ascending
// order, which rules out deadlock; then they run. The highest member starts as soon as it has its slot, so a
// job on two ranks costs the lower of them one round trip.
import type { Job } from '../../../schemas/jobs.js'
import { hasEnded, type JobState } from '../../contract/collectives.js'
import type { Dtype } from '../../contract/dtypes.js'
import { HcomdError, type Outcome } from '../../contract/errors.js'
import { invariant } from '../invariant.js'
import { idOf } from './ids.js'
import { type Member, type Step, STOP_GRACE_MS } from './member.js'
import type { TaskResult } from './task.js'

/** Members' own deadlines come this much later, so that the coordinator's names the ranks. */
const MEMBER_SLACK_MS = 1000
const PUBLISH_MS = 15
const SILENT_MS = 250

export interface JobRequest<Spec = unknown> {
  /** The name given to `Jobs.define`. */
  task: string
  facts: Pick<Job, 'kind' | 'op' | 'group' | 'engine' | 'algorithm' | 'segments' | 'outputShape'>
  /** Ascending. A rank with no `spec` is listed in the job but has no task in it. */
  ranks: { rank: number; totalBytes: number; spec?: Spec; input?: Uint8Array; hasOutput?: boolean }[]
  timeoutMs: number
  /** Set when the ranks' inputs travel with the job, and their outputs come back. */
  inline?: Dtype
  /** Roughly what the request and the specs take of the JavaScript heap until the job ends. */
  heldBytes?: number
  /** Preparing may take long, so no slot may be held meanwhile. */
  slowToPrepare?: boolean
  /** What it writes in regions. `input` is an output that takes the place of an input and depends on every member's. */
  writes?: 'output' | 'input'
  /** By `performance.now()`, if that was earlier. */
  acceptedAt?: number
  /** No member is given the job until its Idempotency-Key is `claimed` on them all. */
  key?: { name: string; claimed: Promise<void>; unanswered: ReadonlySet<number> }
}

export interface JobRecord {
  job: Job
  /** Whether a repeat of its Idempotency-Key is answered with this job. */
  keepsKey?: boolean
  outputs?: { dtype: Dtype; values: (Uint8Array | null)[] }
}

type Participant = JobRequest['ranks'][number] & {
  doneBytes: number
  ordered: boolean
  awaited: boolean
  heardAt: number
  /** It has been told to run, and has not refused. */
  mayRun?: boolean
  result?: TaskResult
}

export function membersOf({ ranks }: JobRequest): number[] {
  return ranks.filter(({ spec }) => spec !== undefined).map(({ rank }) => rank)
}

function rounded(ms: number): number {
  return Math.round(ms * 1000) / 1000
}

export class Coordinator {
  readonly id: string
  readonly members: number[]
  /** Never rejects. */
  readonly ended: Promise<JobRecord>
  readonly #ranks: Participant[]
  readonly #acceptedAt: string
  readonly #times: { accepted: number; prepared?: number; started?: number }
  readonly #runs: Promise<void>[] = []
  #state: JobState = 'queued'
  #failure: HcomdError | undefined
  #echo: HcomdError | undefined
  #timer: NodeJS.Timeout | undefined
  #publishedAt = 0
  #unpublished = false
  #claimed = false
  #onStart: (() => void) | undefined
  #resolve!: (record: JobRecord) => void

  constructor(
    private readonly number: number,
    readonly request: JobRequest,
    private readonly member: Member,
    private readonly publish: (job: Job) => void,
  ) {
    const now = performance.now()
    this.id = idOf(number)
    this.#times = { accepted: request.acceptedAt ?? now }
    this.#acceptedAt = new Date(Date.now() - (now - this.#times.accepted)).toISOString()
    this.#ranks = request.ranks.map((rank) => ({
      doneBytes: 0,
      ordered: false,
      awaited: false,
      heardAt: 0,
      ...rank,
    }))
    this.members = membersOf(request)
    this.ended = new Promise((resolve) => (this.#resolve = resolve))
  }

  /** What lies behind an INTERNAL error, for the log. */
  get fault(): unknown {
    return this.#failure?.cause
  }

  start(): void {
    this.#timer = setTimeout(() => this.fail(this.#timedOut()), this.#remainingMs())
    this.publish(this.describe())
    this.#drive().catch((error: unknown) => this.fail(error))
  }

  /** The first reason stands. Does nothing once the job has ended. */
  fail(reason: unknown): void {
    if (this.#failure || hasEnded(this.#state)) return
    const failure = (this.#failure = HcomdError.from(reason).with({ jobId: this.id }))
    clearTimeout(this.#timer)
    for (const { rank, ordered } of this.#ranks) if (ordered) this.member.abort(rank, this.id)
    const end = (): void => this.#end(failure.code === 'CANCELLED' ? 'cancelled' : 'failed')
    this.#timer = setTimeout(end, STOP_GRACE_MS)
    void Promise.all(this.#runs).then(end)
  }

  onProgress(rank: number, doneBytes: number): void {
    if (hasEnded(this.#state)) return
    const participant = this.#ranks.find((each) => each.rank === rank)!
    const now = (participant.heardAt = performance.now())
    // Also when a cancel has crossed the news: the job then ran, however briefly.
    this.#times.started ??= now
    this.#onStart?.()
    this.#unpublished ||= doneBytes > participant.doneBytes
    participant.doneBytes = Math.max(participant.doneBytes, doneBytes)
    if (!this.#unpublished || now - this.#publishedAt < PUBLISH_MS) return
    this.#unpublished = false
    this.#publishedAt = now
    this.publish(this.describe())
  }

  describe(): Job {
    const now = performance.now()
    const { accepted, prepared, started } = this.#times
    return {
      id: this.id,
      ...this.request.facts,
      state: this.#state,
      ranks: this.#ranks.map(({ rank, doneBytes, totalBytes, result }) => ({
        rank,
        doneBytes,
        totalBytes,
        nonFinite: result?.nonFinite,
      })),
      acceptedAt: this.#acceptedAt,
      elapsedMs: rounded(now - accepted),
      prepareMs: rounded((prepared ?? now) - accepted),
      queueMs: prepared && rounded((started ?? now) - prepared),
      runMs: started && rounded(now - started),
    }
  }

  async #drive(): Promise<void> {
    const members = this.#ranks.filter(({ spec }) => spec !== undefined)
    if (this.request.key) await this.request.key.claimed
    this.#claimed = true
    // Two members check on the way to their slots, which still has both agree before either runs.
    if (members.length > 2 || this.request.inline || this.request.slowToPrepare) {
      await Promise.all(members.map((each) => this.#prepare(each)))
    }
    this.#times.prepared = performance.now()
    const highest = members.pop()!
    for (const each of members)
      await this.#ask(each, (step, options) => this.member.reserve(each.rank, step, options))

    await new Promise<void>((resolve) => {
      this.#onStart = resolve
      void this.#run(highest, true).then(resolve)
    })
    this.#onStart = undefined
    if (this.#failure) return
    for (const each of members) void this.#run(each, false)
    this.#times.started ??= performance.now()
    this.#state = 'running'
    this.publish(this.describe())

    await Promise.all(this.#runs)
    if (this.#echo) throw this.#echo
    if (!this.#failure) this.#end('succeeded')
  }

  async #ask<Result>(
    participant: Participant,
    call: (step: Step, options: { timeoutMs: number }) => Promise<Result>,
  ): Promise<Result> {
    if (this.#failure) throw this.#failure
    const { id, number, members } = this
    const timeoutMs = this.#remainingMs() + MEMBER_SLACK_MS
    const { ordered, spec } = participant
    const { task: kind, heldBytes, key } = this.request
    const order = ordered ? undefined : { kind, number, members, timeoutMs, spec, heldBytes, key: key?.name }
    participant.ordered = participant.awaited = true
    const result = await call({ id, order }, { timeoutMs })
    participant.awaited = false
    return result
  }

  async #prepare(participant: Participant): Promise<void> {
    const { rank, input } = participant
    if (!this.request.inline)
      return this.#ask(participant, (step, options) => this.member.prepare(rank, step, options))
    await this.#ask(participant, (step, options) => this.member.prepareInline(rank, step, input, options))
    // An abort on the control link may have overtaken this call on the data link.
    if (this.#failure) this.member.abort(rank, this.id)
  }

  #run(participant: Participant, announce: boolean): Promise<void> {
    const { rank } = participant
    const running = this.#ask(participant, async (step, options) => {
      participant.mayRun = true
      if (!this.request.inline) return this.member.run(rank, { announce, ...step }, options)
      const { result, payload } = await this.member.runInline(rank, { announce, ...step }, undefined, options)
      return { payload, ...result }
    }).then(
      (result) => {
        participant.result = result ?? {}
        participant.doneBytes = participant.totalBytes
      },
      (error: unknown) => {
        // A member that has started says so before it answers with an error.
        const { code } = HcomdError.from(error)
        if (!participant.heardAt && code !== 'RANK_UNAVAILABLE' && code !== 'TIMEOUT')
          participant.mayRun = false
        // A member that finds its peer gone from the job says CANCELLED. That peer's own error is the cause.
        if (code === 'CANCELLED') this.#echo ??= error as HcomdError
        else this.fail(error)
      },
    )
    this.#runs.push(running)
    return running
  }

  #remainingMs(): number {
    return Math.max(0, Math.ceil(this.#times.accepted + this.request.timeoutMs - performance.now()))
  }

  #timedOut(): HcomdError {
    const now = performance.now()
    const subject = `the job did not end within ${this.request.timeoutMs} ms`
    if (now - this.#times.accepted - this.request.timeoutMs > MEMBER_SLACK_MS) {
      return new HcomdError('TIMEOUT', `${subject}: the rank that accepted it stalled`)
    }
    const { prepared, started } = this.#times
    const awaited = this.#ranks.filter((each) => each.awaited || this.request.key?.unanswered.has(each.rank))
    const silent = awaited.filter(({ heardAt }) => started && now - Math.max(heardAt, started) > SILENT_MS)
    const ranks = (silent.length > 0 ? silent : awaited).map(({ rank }) => rank)
    const stage = started ? 'running' : prepared ? 'queued for the engine' : 'being prepared'
    const detail = `${subject}: it was still ${stage} on rank ${ranks.join(', ')}; see /v1/cluster or raise timeoutMs`
    return new HcomdError('TIMEOUT', detail, { ranks })
  }

  /** Whether the job may have had any effect. Until the others run, the highest member can only copy its own bytes. */
  #began(): boolean {
    const running = this.#ranks.filter(({ mayRun }) => mayRun).length
    return running >= (this.request.writes === 'output' ? 1 : this.members.length > 1 ? 2 : 1)
  }

  #outcome(began: boolean): Outcome {
    // A member that has not answered the claim may be the only one to remember an earlier try.
    if (this.request.key && !this.#claimed && this.#state !== 'cancelled') return 'unknown'
    if (!began || !this.request.writes) return 'none'
    return this.#times.started ? 'partial' : 'unknown'
  }

  #end(state: JobState): void {
    if (hasEnded(this.#state)) return
    clearTimeout(this.#timer)
    this.#state = state
    const job = this.describe()
    const record: JobRecord = { job, keepsKey: true }
    if (this.#failure) {
      const { key, writes } = this.request
      const began = this.#began()
      record.keepsKey = began || state === 'cancelled'
      // A retry would read what this job wrote, or be answered with this job again.
      const final = began && (writes === 'input' || key !== undefined)
      job.error = this.#failure
        .with({ outcome: this.#outcome(began), ...(final && { retryable: false }) })
        .toProblem()
    } else {
      invariant(
        this.#ranks.every(({ spec, result }) => spec === undefined || result),
        'a job succeeded before all its members had ended',
      )
      const results = this.#ranks.map(({ result }) => result ?? {})
      job.steps = mostOf(results, 'steps')
      job.scratchBytes = mostOf(results, 'scratchBytes')
      const values = this.#ranks.map(({ hasOutput, result }) =>
        hasOutput ? (result!.payload ?? new Uint8Array()) : null,
      )
      if (this.request.inline) record.outputs = { dtype: this.request.inline, values }
    }
    this.#resolve(record)
  }
}

/** Undefined if no member's engine gives the figure. */
export function mostOf(usages: TaskResult[], figure: 'steps' | 'scratchBytes'): number | undefined {
  const known = usages.map((usage) => usage[figure]).filter((value) => value !== undefined)
  return known.length > 0 ? Math.max(...known) : undefined
}
