// The accepting rank's side of one job. Where it can, it has all members take their slots at once and vote, which
// costs one message each. Otherwise, or if that fails, every member prepares; then the job takes their slots in
// ascending order, which rules out deadlock; then they run. The highest member starts as soon as it has its slot.
import type { Job } from '../../../schemas/jobs.js'
import { hasEnded } from '../../contract/collectives.js'
import { HcomdError, type Outcome } from '../../contract/errors.js'
import { invariant } from '../invariant.js'
import { coordinatorOf } from './ids.js'
import { type JobHost, LiveJob, type RankProgress } from './live-job.js'
import type { Member, Step } from './member.js'
import type { JobRecord, TaskRequest } from './request.js'
import type { TaskResult } from './task.js'

/** Members' own deadlines come this much later, so that the coordinator's names the ranks. */
const MEMBER_SLACK_MS = 1000
const SILENT_MS = 250

type Participant = TaskRequest['ranks'][number] &
  RankProgress & {
    ordered: boolean
    awaited: boolean
    heardAt: number
    /** It has been told to run, and has not refused. */
    mayRun: boolean
    result?: TaskResult
  }

export class Coordinator extends LiveJob<TaskRequest> {
  protected readonly ranks: Participant[]
  readonly #runs: Promise<void>[] = []
  #voting: Promise<boolean> | undefined
  #echo: HcomdError | undefined
  #onStart: (() => void) | undefined

  constructor(
    number: number,
    request: TaskRequest,
    host: JobHost,
    private readonly member: Member,
  ) {
    super(number, request, host)
    this.ranks = request.ranks.map((rank) => ({
      doneBytes: 0,
      ordered: false,
      awaited: false,
      heardAt: 0,
      mayRun: false,
      ...rank,
    }))
  }

  override onProgress(rank: number, doneBytes: number): void {
    if (hasEnded(this.state)) return
    const now = (this.ranks.find((each) => each.rank === rank)!.heardAt = performance.now())
    // Also when a cancel has crossed the news: the job then ran, however briefly.
    this.times.started ??= now
    this.#onStart?.()
    super.onProgress(rank, doneBytes)
  }

  protected stop(): Promise<unknown> {
    for (const { rank, ordered } of this.ranks) if (ordered) this.member.abort(rank, this.id)
    return Promise.resolve(this.#voting).then(() => Promise.all(this.#runs))
  }

  protected async drive(): Promise<void> {
    const members = this.ranks.filter(({ spec }) => spec !== undefined)
    const earlier = this.member.slot.keptPlace
    if (earlier) await earlier.left
    const own = earlier ? undefined : this.#leaderAmong(members)
    const passed = own && (await (this.#voting = this.#startByVote(own, members)))
    if (!passed) await this.#startInOrder(members)
    if (this.failure) return
    this.times.started ??= performance.now()
    this.state = 'running'
    this.publish()

    await Promise.all(this.#runs)
    if (this.#echo) throw this.#echo
  }

  /** This rank, if a vote is worth trying. An inline job's order could be overtaken by the abort of that try. */
  #leaderAmong(members: Participant[]): Participant | undefined {
    const { votes, inline, slowToPrepare } = this.request
    if (!votes || inline || slowToPrepare || members.length === 1 || this.member.busy) return undefined
    return members.find(({ rank }) => rank === coordinatorOf(this.number))
  }

  /** False if no member has begun, for whatever reason: a fault that lasts shows again on the ordered way. */
  async #startByVote(own: Participant, members: Participant[]): Promise<boolean> {
    const triedAt = performance.now()
    const leavePlace = this.member.slot.keepPlace(this.number)
    // This rank goes last, as it may wait for the others on its event loop.
    const voters = [...members.filter((each) => each !== own), own]
    const runs = voters.map((each) =>
      this.#ask(each, (step, options) => this.member.run(each.rank, step, options), true),
    )
    let passed: boolean | undefined = undefined
    let ofAll: TaskResult | undefined
    for (const run of runs) run.catch(() => passed === undefined && this.member.abort(own.rank, this.id))
    // A member reports progress only after the vote, and then does so before it answers with an error.
    passed = await new Promise<boolean>((resolve) => {
      this.#onStart = () => resolve(true)
      const onOwnEnd = (result: TaskResult): void => {
        if (result.allDone) ofAll = result
        resolve(true)
      }
      runs.at(-1)!.then(onOwnEnd, () => resolve(false))
    })
    this.#onStart = undefined
    if (passed) {
      this.times.prepared = this.times.started = triedAt
      leavePlace()
    } else {
      setImmediate(leavePlace)
    }
    voters.forEach((each, at) => {
      each.mayRun = passed
      if (passed) return void this.#follow(each, ofAll ? Promise.resolve(ofAll) : runs[at]!)
      this.member.abort(each.rank, this.id)
      each.ordered = each.awaited = false
    })
    return passed
  }

  async #startInOrder(members: Participant[]): Promise<void> {
    // Two members check on the way to their slots, which still has both agree before either runs.
    if (members.length > 2 || this.request.inline || this.request.slowToPrepare) {
      await Promise.all(members.map((each) => this.#prepare(each)))
    }
    this.times.prepared = performance.now()
    const highest = members.pop()!
    for (const each of members)
      await this.#ask(each, (step, options) => this.member.reserve(each.rank, step, options))

    await new Promise<void>((resolve) => {
      this.#onStart = resolve
      void this.#run(highest, true).then(resolve)
    })
    this.#onStart = undefined
    if (this.failure) return
    for (const each of members) void this.#run(each, false)
  }

  async #ask<Result>(
    participant: Participant,
    call: (step: Step, options: { timeoutMs: number }) => Promise<Result>,
    votes?: boolean,
  ): Promise<Result> {
    if (this.failure) throw this.failure
    const { id, number, members } = this
    const timeoutMs = this.remainingMs() + MEMBER_SLACK_MS
    const { ordered, spec } = participant
    const { task: kind, heldBytes, key } = this.request
    const order = ordered
      ? undefined
      : { kind, number, members, timeoutMs, spec, heldBytes, key: key?.name, votes }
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
    if (this.failure) this.member.abort(rank, this.id)
  }

  #run(participant: Participant, announce: boolean): Promise<void> {
    const { rank } = participant
    const run = this.#ask(participant, async (step, options) => {
      participant.mayRun = true
      if (!this.request.inline) return this.member.run(rank, { announce, ...step }, options)
      const { result, payload } = await this.member.runInline(rank, { announce, ...step }, undefined, options)
      return { payload, ...result }
    })
    return this.#follow(participant, run)
  }

  #follow(participant: Participant, run: Promise<TaskResult>): Promise<void> {
    const running = run.then(
      (result) => {
        participant.result = result ?? {}
        participant.nonFinite = participant.result.nonFinite
        participant.doneBytes = participant.totalBytes
      },
      (error: unknown) => {
        // A member that has started says so before it answers with an error.
        const { code, isUnanswered } = HcomdError.from(error)
        if (!participant.heardAt && !isUnanswered) participant.mayRun = false
        // A member that finds its peer gone from the job says CANCELLED. That peer's own error is the cause.
        if (code === 'CANCELLED') this.#echo ??= error as HcomdError
        else this.fail(error)
      },
    )
    this.#runs.push(running)
    return running
  }

  protected timedOut(subject: string): HcomdError {
    const now = performance.now()
    if (now - this.times.accepted - this.request.timeoutMs > MEMBER_SLACK_MS) {
      return new HcomdError('TIMEOUT', `${subject}: the rank that accepted it stalled`)
    }
    const { prepared, started } = this.times
    const awaited = this.ranks.filter((each) => each.awaited || this.request.key?.unanswered.has(each.rank))
    const silent = awaited.filter(({ heardAt }) => started && now - Math.max(heardAt, started) > SILENT_MS)
    const ranks = (silent.length > 0 ? silent : awaited).map(({ rank }) => rank)
    const stage = started ? 'running' : prepared ? 'queued for the engine' : 'being prepared'
    const detail = `${subject}: it was still ${stage} on rank ${ranks.join(', ')}; see /v1/cluster or raise timeoutMs`
    return new HcomdError('TIMEOUT', detail, { ranks })
  }

  /** Whether the job may have had any effect. Until the others run, the highest member can only copy its own bytes. */
  #began(): boolean {
    const running = this.ranks.filter(({ mayRun }) => mayRun).length
    return running >= (this.request.writes === 'output' ? 1 : this.members.length > 1 ? 2 : 1)
  }

  #outcome(began: boolean): Outcome {
    // A member that has not answered the claim may be the only one to remember an earlier try.
    if (this.request.key && !this.claimed && this.state !== 'cancelled') return 'unknown'
    if (!began || !this.request.writes) return 'none'
    return this.times.started ? 'partial' : 'unknown'
  }

  protected recordOf(job: Job): JobRecord {
    const record: JobRecord = { job, keepsKey: true }
    if (this.failure) {
      const { key, writes } = this.request
      const began = this.#began()
      record.keepsKey = began || job.state === 'cancelled'
      // A retry would read what this job wrote, or be answered with this job again.
      const final = began && (writes === 'input' || key !== undefined)
      job.error = this.failure
        .with({ outcome: this.#outcome(began), ...(final && { retryable: false }) })
        .toProblem()
    } else {
      invariant(
        this.ranks.every(({ spec, result }) => spec === undefined || result),
        'a job succeeded before all its members had ended',
      )
      const results = this.ranks.map(({ result }) => result ?? {})
      job.steps = mostOf(results, 'steps')
      job.scratchBytes = mostOf(results, 'scratchBytes')
      const values = this.ranks.map(({ hasOutput, result }) =>
        hasOutput ? (result!.payload ?? new Uint8Array()) : null,
      )
      if (this.request.inline) record.outputs = { dtype: this.request.inline, values }
    }
    return record
  }
}

/** Undefined if no member's engine gives the figure. */
export function mostOf(usages: TaskResult[], figure: 'steps' | 'scratchBytes'): number | undefined {
  const known = usages.map((usage) => usage[figure]).filter((value) => value !== undefined)
  return known.length > 0 ? Math.max(...known) : undefined
}
