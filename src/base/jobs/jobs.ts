// The jobs that this rank has accepted, and the way to those of the others.
import { randomInt } from 'node:crypto'
import { EventEmitter } from 'node:events'
import type { BaseLogger } from 'pino'
import type { Job, JobList, JobQuery, Labels } from '../../../schemas/jobs.js'
import type { Hold } from '../budget.js'
import type { Cluster, DataMethod, Method } from '../cluster/cluster.js'
import { type Dtype, dtypes } from '../../contract/dtypes.js'
import { HcomdError, quote, unavailable } from '../../contract/errors.js'
import { limits } from '../../contract/limits.js'
import type { Caller } from '../caller.js'
import { Coordinator } from './coordinator.js'
import type { EventLog } from '../events/event-log.js'
import { History, outputBytesOf } from './history.js'
import type { Idempotency } from '../idempotency/keys.js'
import { invariant } from '../invariant.js'
import { Claims } from './claims.js'
import { coordinatorOfId, idOf } from './ids.js'
import { KeyedStarts } from './keyed-starts.js'
import type { LiveJob } from './live-job.js'
import { Member } from './member.js'
import { type JobFacts, type JobRecord, type JobRequest, membersOf, type ScriptRequest } from './request.js'
import { ScriptedJob, type ScriptHost } from './scripted-job.js'
import type { Prepare } from './task.js'
import { decodeValues } from './values.js'
import { Waiters } from './waiters.js'
import { type Reach, reachesJob } from '../rights/reach.js'

export type { JobRecord }

const HOLD = 'hold'
const PAGE_SIZE = 100
const LIST_TIMEOUT_MS = 1000
/** An output's value in the heap, in the JSON text and in the bytes of that text. */
const RENDERED_VALUE_BYTES = 96

interface Question {
  id: string
  action?: 'wait' | 'cancel'
}

/** With its labels parsed. */
export type JobFilter = Omit<JobQuery, 'labels'> & { labels?: Labels; reach?: Reach }

/** A record on its way between ranks: the outputs lie end to end in the payload. */
interface Answer {
  job: Job
  outputs?: { dtype: Dtype; lengths: (number | null)[] }
}

/** The job as clients see it. */
export function withOutputs({ job, outputs }: JobRecord): Job {
  if (!outputs) return job
  return { ...job, outputs: outputs.values.map((bytes) => bytes && decodeValues(outputs.dtype, bytes)) }
}

function cursorOf({ acceptedAt, id }: Job): string {
  return `${acceptedAt}_${id}`
}

function newestFirst(jobs: Job[], most: number): Job[] {
  const keyed = jobs.map((job) => ({ job, cursor: cursorOf(job) }))
  return keyed
    .sort((a, b) => (a.cursor < b.cursor ? 1 : -1))
    .slice(0, most)
    .map(({ job }) => job)
}

/** `ended` is emitted for the jobs that this rank accepted. */
export class Jobs extends EventEmitter<{ ended: [job: Job] }> {
  readonly #member: Member
  readonly #keyed: KeyedStarts
  readonly #live = new Map<string, LiveJob>()
  /** The steps of scripts, and scripts that no client has asked for. */
  readonly #hidden = new Map<string, LiveJob>()
  readonly #waiters = new Waiters((id) => this.ended(id))
  readonly #host: ScriptHost
  readonly #history: History
  readonly #askRank: DataMethod<Question, Answer>
  readonly #listRank: Method<JobFilter & { limit: number }, Job[]>
  /** Starts at random, so that a restarted rank repeats no id. Times the largest world it stays below 2^53. */
  #sequence = randomInt(2 ** 43, 2 ** 44)

  constructor(
    private readonly cluster: Cluster,
    events: EventLog,
    private readonly log: BaseLogger,
  ) {
    super()
    const claims = new Claims(cluster)
    this.#history = new History(cluster.budget)
    this.#keyed = new KeyedStarts(cluster, claims, {
      nextNumber: () => this.#nextNumber(),
      create: (number, request) => this.#create(number, request),
      keepsKey: (id) => this.#live.has(id) || this.#history.get(id)?.keepsKey,
    })
    this.#member = new Member(cluster, claims, ({ id, doneBytes }, from) =>
      (this.#live.get(id) ?? this.#hidden.get(id))?.onProgress(from, doneBytes),
    )
    this.#host = {
      publish: (job) => events.announce({ type: 'job', job }),
      untilEnded: (id, caller) => this.untilEnded(id, caller),
      storeKey: cluster.method('job.storeKey', (key: string) => claims.store(key)),
      createStep: (request, publish) =>
        this.#unlisted(
          new Coordinator(this.#nextNumber(), request, { ...this.#host, publish }, this.#member),
        ),
    }
    this.define(HOLD, () => ({
      start: () => Promise.resolve({}),
      doneBytes: () => 0,
      cancel() {},
      close() {},
    }))
    this.#listRank = cluster.method('job.list', (query: JobFilter & { limit: number }) =>
      this.#listOwn(query),
    )
    this.#askRank = cluster.dataMethod<Question, Answer>('job.get', async (question) => {
      const { job, outputs } = await this.#answer(question)
      if (!outputs) return { result: { job } }
      const lengths = outputs.values.map((bytes) => bytes && bytes.byteLength)
      const payload = Buffer.concat(outputs.values.filter((bytes) => bytes !== null))
      return { result: { job, outputs: { dtype: outputs.dtype, lengths } }, payload }
    })
    cluster.on('state', (rank, state) => {
      if (state === 'up') return
      for (const job of this.#unfinished()) if (job.members.includes(rank)) job.fail(unavailable([rank]))
    })
  }

  /** Jobs that hold or wait for this rank's slot. */
  get queueLength(): number {
    return this.#member.slot.queueLength
  }

  get busy(): boolean {
    return this.#live.size > 0 || this.#member.busy
  }

  /** Says how members prepare the jobs whose request names `task`. */
  define<Spec>(task: string, prepare: Prepare<Spec>): void {
    this.#member.kinds.set(task, prepare as Prepare<unknown>)
  }

  /** Starts the job that `admit` describes, unless the key has started one already, and gives its id. */
  async submit(admit: () => JobRequest | Promise<JobRequest>, idempotency?: Idempotency): Promise<string> {
    const admitted = async (): Promise<JobRequest> => {
      const request = await admit()
      if (request.facts.after) await this.requireKnown(request.facts.after)
      return request
    }
    if (idempotency) return this.#keyed.start(admitted, idempotency)
    try {
      const job = this.#create(this.#nextNumber(), await admitted())
      job.start()
      return job.id
    } catch (error) {
      throw error instanceof HcomdError && error.retryable ? error.beforeAnyChange() : error
    }
  }

  /** Makes a failed job of what no member was given, such as a join that not all came to. Gives its error. */
  recordFailure(
    facts: JobFacts,
    members: readonly number[],
    acceptedAt: number,
    reason: HcomdError,
  ): HcomdError {
    const ranks = members.map((rank) => ({ rank, totalBytes: 0 }))
    const job = this.#track(this.#nextNumber(), { task: HOLD, facts, ranks, timeoutMs: 0, acceptedAt })
    job.fail(reason)
    return reason.with({ jobId: job.id, outcome: 'none' })
  }

  /**
   * Runs `work` while holding the slots of `ranks`, for an engine's own business. They are freed when it
   * settles, at the deadline, or when this rank or one of them is lost.
   */
  async hold<Result>(
    ranks: readonly number[],
    timeoutMs: number,
    work: () => Promise<Result>,
  ): Promise<Result> {
    const number = this.#nextNumber()
    const id = idOf(number)
    const members = [...new Set(ranks)].sort((a, b) => a - b)
    const order = { kind: HOLD, number, members, timeoutMs, spec: null }
    try {
      for (const rank of members) await this.#member.reserve(rank, { id, order }, { timeoutMs })
      return await work()
    } finally {
      for (const rank of members) this.#member.abort(rank, id)
    }
  }

  /** Runs a script that no client has asked for, and that none sees. */
  async runUnlisted(timeoutMs: number, script: ScriptRequest['script']): Promise<void> {
    const facts = { kind: 'unlisted', op: 'unlisted', engine: 'host' } as const
    const request = { facts, ranks: [], members: [], timeoutMs, script }
    const job = this.#unlisted(new ScriptedJob(this.#nextNumber(), request, { ...this.#host, publish() {} }))
    job.start()
    const { error } = (await job.ended).job
    if (error) throw new HcomdError(error.code, error.detail, { ranks: error.ranks }, { cause: job.fault })
  }

  /** Tells a job's coordinator how far this rank is with a script's work. */
  report(id: string, doneBytes: number): void {
    this.#member.report(coordinatorOfId(id), { id, doneBytes })
  }

  /** For a job's `after`. */
  async requireKnown(ids: readonly string[]): Promise<void> {
    await Promise.all(ids.map((id) => this.get(id)))
  }

  get(id: string): Promise<JobRecord> {
    return this.#ask({ id })
  }

  /** Once the job has ended, in whatever state. */
  ended(id: string): Promise<JobRecord> {
    return this.#ask({ id, action: 'wait' })
  }

  /** The same, for a caller that may leave. */
  untilEnded(id: string, caller: Caller): Promise<JobRecord> {
    return this.#waiters.untilEnded(id, caller)
  }

  /** Throws the job's error unless it succeeds. */
  async succeeded(id: string): Promise<JobRecord> {
    const record = await this.ended(id).catch((lost: unknown) => {
      throw HcomdError.from(lost).with({ jobId: id, outcome: 'unknown' })
    })
    if (record.job.error) throw HcomdError.fromProblem(record.job.error)
    return record
  }

  /** Gives the job once it has ended, which it may have done before. */
  cancel(id: string): Promise<JobRecord> {
    return this.#ask({ id, action: 'cancel' })
  }

  /** Counts what `withOutputs` and its JSON will take. Throws BUSY. */
  holdRendered(record: JobRecord): Hold {
    const values = record.outputs ? outputBytesOf(record) / dtypes[record.outputs.dtype].bytes : 0
    return this.cluster.budget.take('replyBytesInFlight', values * RENDERED_VALUE_BYTES)
  }

  /** Newest first, from every rank that answers. */
  async list({ limit = PAGE_SIZE, ...query }: JobFilter): Promise<JobList> {
    const pages = await Promise.all(
      this.cluster.ranks.map((rank) =>
        this.#listRank(rank, { ...query, limit: limit + 1 }, { timeoutMs: LIST_TIMEOUT_MS }).catch(() => []),
      ),
    )
    const jobs = pages.flat()
    const items = newestFirst(jobs, limit)
    return { items, next: jobs.length > limit ? cursorOf(items.at(-1)!) : undefined }
  }

  /** Fails what is still queued or running here. */
  close(): void {
    for (const job of this.#unfinished()) job.fail(unavailable([this.cluster.rank], 'stopping'))
    this.#member.close()
  }

  #nextNumber(): number {
    return this.#sequence++ * limits.worldSize + this.cluster.rank
  }

  #unfinished(): LiveJob[] {
    return [...this.#live.values(), ...this.#hidden.values()]
  }

  #unlisted(job: LiveJob): LiveJob {
    this.#hidden.set(job.id, job)
    void job.ended.then(() => this.#hidden.delete(job.id))
    return job
  }

  #create(number: number, request: JobRequest): LiveJob {
    if (this.#live.size >= limits.queuedJobs) {
      const detail = `rank ${this.cluster.rank} has ${limits.queuedJobs} unfinished jobs (queuedJobs); retry later`
      throw new HcomdError('BUSY', detail)
    }
    this.cluster.requireUp(membersOf(request))
    return this.#track(number, request)
  }

  #track(number: number, request: JobRequest): LiveJob {
    const hold = this.cluster.budget.take('queuedJobBytes', request.heldBytes)
    const coordinator =
      'script' in request
        ? new ScriptedJob(number, request, this.#host)
        : new Coordinator(number, request, this.#host, this.#member)
    const { id } = coordinator
    invariant(!this.#live.has(id), 'two jobs have one id')
    this.#live.set(id, coordinator)
    void coordinator.ended.then((record) => {
      const { job } = record
      hold.release()
      this.#live.delete(id)
      this.#history.add(record)
      this.#host.publish(job)
      this.emit('ended', job)
      if (job.error)
        this.log.warn({ jobId: id, err: coordinator.fault }, `${job.op} ${job.state}: ${job.error.detail}`)
    })
    return coordinator
  }

  async #ask(question: Question): Promise<JobRecord> {
    const rank = coordinatorOfId(question.id)
    if (!(rank < this.cluster.worldSize) || rank === this.cluster.rank) return this.#answer(question)
    const timeoutMs = limits.peerCallMs + (question.action === 'wait' ? limits.jobTimeoutMs : 0)
    const { result, payload } = await this.#askRank(rank, question, undefined, { timeoutMs })
    if (!result.outputs) return { job: result.job }
    let end = 0
    const values = result.outputs.lengths.map((length) =>
      length === null ? null : payload.subarray(end, (end += length)),
    )
    return { job: result.job, outputs: { dtype: result.outputs.dtype, values } }
  }

  #answer({ id, action }: Question): JobRecord | Promise<JobRecord> {
    const live = this.#live.get(id)
    if (action === 'cancel') live?.fail(new HcomdError('CANCELLED', 'the job was cancelled'))
    if (live) return action ? live.ended : { job: live.describe() }
    const record = this.#history.get(id)
    if (record) return record
    const kept = `a rank keeps its last ${limits.jobHistory} successes and ${limits.failedJobHistory} failures, until it restarts`
    throw new HcomdError('NOT_FOUND', `there is no job ${quote(id)}; ${kept}`)
  }

  #listOwn({ state, labels = {}, cursor, limit, reach }: JobFilter & { limit: number }): Job[] {
    const jobs = [
      ...Array.from(this.#live.values(), (live) => live.describe()),
      ...this.#history.records().map(({ job }) => job),
    ]
    const wanted = (job: Job): boolean =>
      (!state || job.state === state) &&
      reachesJob(reach, job) &&
      (!cursor || cursorOf(job) < cursor) &&
      Object.entries(labels).every(([name, text]) => job.labels?.[name] === text)
    return newestFirst(jobs.filter(wanted), limit)
  }
}
