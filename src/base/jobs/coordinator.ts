// The accepting rank's side of one job. Every member prepares; then the job takes their slots in ascending
// order, which rules out deadlock; then they run. The highest member starts as soon as it has its slot, so a
// job on two ranks costs the lower of them one round trip.
import type { Job } from '../../../schemas/jobs.js'
import { hasEnded, type JobState } from '../../contract/collectives.js'
import type { Dtype } from '../../contract/dtypes.js'
import { HcomdError } from '../../contract/errors.js'
import type { Member, Step } from './member.js'
import type { Outcome } from './task.js'

/** Members' own deadlines come this much later, so that the coordinator's names the ranks. */
const MEMBER_SLACK_MS = 1000
/** How long a failure waits for members to let go of their memory before it is reported. */
const STOP_GRACE_MS = 200
const PUBLISH_MS = 15
const SILENT_MS = 250

export interface JobRequest<Spec = unknown> {
  /** The name given to `Jobs.define`. */
  part: string
  facts: Pick<Job, 'kind' | 'op' | 'group' | 'engine' | 'algorithm' | 'segments' | 'outputShape'>
  /** Ascending. A rank with no `spec` is listed in the job but takes no part in it. */
  ranks: { rank: number; totalBytes: number; spec?: Spec; input?: Uint8Array; hasOutput?: boolean }[]
  timeoutMs: number
  /** Set when the ranks' inputs travel with the job, and their outputs come back. */
  inline?: Dtype
  /** Roughly what the request and the specs take of the JavaScript heap until the job ends. */
  heldBytes?: number
  /** Preparing may take long, so no slot may be held meanwhile. */
  slowToPrepare?: boolean
}

export interface JobRecord {
  job: Job
  outputs?: { dtype: Dtype; values: (Uint8Array | null)[] }
}

type Participant = JobRequest['ranks'][number] & {
  doneBytes: number
  ordered: boolean
  awaited: boolean
  heardAt: number
  outcome?: Outcome
}

function rounded(ms: number): number {
  return Math.round(ms * 1000) / 1000
}

export class Coordinator {
  readonly members: number[]
  /** Never rejects. */
  readonly ended: Promise<JobRecord>
  readonly #ranks: Participant[]
  readonly #acceptedAt = new Date().toISOString()
  readonly #times: { accepted: number; prepared?: number; started?: number } = { accepted: performance.now() }
  readonly #runs: Promise<void>[] = []
  #state: JobState = 'queued'
  #failure: HcomdError | undefined
  #echo: HcomdError | undefined
  #timer: NodeJS.Timeout | undefined
  #publishedAt = 0
  #unpublished = false
  #onStart: (() => void) | undefined
  #resolve!: (record: JobRecord) => void

  constructor(
    readonly id: string,
    private readonly number: number,
    readonly request: JobRequest,
    private readonly member: Member,
    private readonly publish: (job: Job) => void,
  ) {
    this.#ranks = request.ranks.map((rank) => ({
      doneBytes: 0,
      ordered: false,
      awaited: false,
      heardAt: 0,
      ...rank,
    }))
    this.members = request.ranks.filter(({ spec }) => spec !== undefined).map(({ rank }) => rank)
    this.ended = new Promise((resolve) => (this.#resolve = resolve))
  }

  /** What lies behind an INTERNAL error, for the log. */
  get fault(): unknown {
    return this.#failure?.cause
  }

  start(): void {
    if (this.#failure) return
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
      ranks: this.#ranks.map(({ rank, doneBytes, totalBytes, outcome }) => ({
        rank,
        doneBytes,
        totalBytes,
        nonFinite: outcome?.nonFinite,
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
    const order = ordered ? undefined : { kind: this.request.part, number, members, timeoutMs, spec }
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
      if (!this.request.inline) return this.member.run(rank, { announce, ...step }, options)
      const { result, payload } = await this.member.runInline(rank, { announce, ...step }, undefined, options)
      return { payload, ...result }
    }).then(
      (outcome) => {
        participant.outcome = outcome
        participant.doneBytes = participant.totalBytes
      },
      (error: unknown) => {
        // A member that finds its peer gone from the job says CANCELLED. That peer's own error is the cause.
        if (error instanceof HcomdError && error.code === 'CANCELLED') this.#echo ??= error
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
    const awaited = this.#ranks.filter((each) => each.awaited)
    const silent = awaited.filter(({ heardAt }) => started && now - Math.max(heardAt, started) > SILENT_MS)
    const ranks = (silent.length > 0 ? silent : awaited).map(({ rank }) => rank)
    const stage = started ? 'running' : prepared ? 'queued for the engine' : 'being prepared'
    const detail = `${subject}: it was still ${stage} on rank ${ranks.join(', ')}; see /v1/cluster or raise timeoutMs`
    return new HcomdError('TIMEOUT', detail, { ranks })
  }

  #end(state: JobState): void {
    if (hasEnded(this.#state)) return
    clearTimeout(this.#timer)
    this.#state = state
    const job = this.describe()
    const record: JobRecord = { job }
    if (this.#failure) {
      job.error = this.#failure.toProblem()
    } else {
      const outcomes = this.#ranks.map(({ outcome }) => outcome ?? {})
      job.steps = mostOf(outcomes, 'steps')
      job.scratchBytes = mostOf(outcomes, 'scratchBytes')
      const values = this.#ranks.map(({ hasOutput, outcome }) =>
        hasOutput ? (outcome!.payload ?? new Uint8Array()) : null,
      )
      if (this.request.inline) record.outputs = { dtype: this.request.inline, values }
    }
    this.#resolve(record)
  }
}

/** Undefined if no member's engine gives the figure. */
export function mostOf(usages: Outcome[], figure: 'steps' | 'scratchBytes'): number | undefined {
  const known = usages.map((usage) => usage[figure]).filter((value) => value !== undefined)
  return known.length > 0 ? Math.max(...known) : undefined
}
