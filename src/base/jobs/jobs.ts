// The jobs that this rank has accepted, and the way to those of the others.
import { randomInt } from 'node:crypto'
import { EventEmitter } from 'node:events'
import type { BaseLogger } from 'pino'
import type { Job, JobList, JobQuery } from '../../../schemas/jobs.js'
import type { Cluster, DataMethod, Method } from '../cluster/cluster.js'
import type { Dtype } from '../../contract/dtypes.js'
import { HcomdError, quote, unavailable } from '../../contract/errors.js'
import { limits } from '../../contract/limits.js'
import { Coordinator, type JobRecord, type JobRequest } from './coordinator.js'
import type { EventLog } from '../events/event-log.js'
import { History } from './history.js'
import { type Idempotency, IdempotencyKeys } from './idempotency.js'
import { Member } from './member.js'
import type { Prepare } from './task.js'
import { decodeValues } from './values.js'

export type { JobRecord, JobRequest }

const HOLD = 'hold'
const PAGE_SIZE = 100
const LIST_TIMEOUT_MS = 1000

interface Question {
  id: string
  action?: 'wait' | 'cancel'
}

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
  readonly #keys: IdempotencyKeys
  readonly #live = new Map<string, Coordinator>()
  readonly #history = new History()
  readonly #askRank: DataMethod<Question, Answer>
  readonly #listRank: Method<JobQuery & { limit: number }, Job[]>
  #heldBytes = 0
  /** Starts at random, so that a restarted rank repeats no id. Times the largest world it stays below 2^53. */
  #sequence = randomInt(2 ** 43, 2 ** 44)

  constructor(
    private readonly cluster: Cluster,
    private readonly events: EventLog,
    private readonly log: BaseLogger,
  ) {
    super()
    this.#keys = new IdempotencyKeys(cluster)
    this.#member = new Member(cluster, ({ id, doneBytes }, from) =>
      this.#live.get(id)?.onProgress(from, doneBytes),
    )
    this.define(HOLD, () => ({
      start: () => Promise.resolve({}),
      doneBytes: () => 0,
      cancel() {},
      close() {},
    }))
    this.#listRank = cluster.method('job.list', (query: JobQuery & { limit: number }) => this.#listOwn(query))
    this.#askRank = cluster.dataMethod<Question, Answer>('job.get', async (question) => {
      const { job, outputs } = await this.#answer(question)
      if (!outputs) return { result: { job } }
      const lengths = outputs.values.map((bytes) => bytes && bytes.byteLength)
      const payload = Buffer.concat(outputs.values.filter((bytes) => bytes !== null))
      return { result: { job, outputs: { dtype: outputs.dtype, lengths } }, payload }
    })
    cluster.on('state', (rank, state) => {
      if (state === 'up') return
      for (const job of this.#live.values()) if (job.members.includes(rank)) job.fail(unavailable([rank]))
    })
  }

  /** Jobs that hold or wait for this rank's slot. */
  get queueLength(): number {
    return this.#member.slot.queueLength
  }

  get busy(): boolean {
    return this.#live.size > 0 || this.#member.busy
  }

  /** Says how members prepare the jobs whose request names `part`. */
  define<Spec>(part: string, prepare: Prepare<Spec>): void {
    this.#member.kinds.set(part, prepare as Prepare<unknown>)
  }

  /** Starts the job that `admit` describes, unless the key has started one already, and gives its id. */
  async submit(admit: () => JobRequest | Promise<JobRequest>, idempotency?: Idempotency): Promise<string> {
    const repeated = idempotency && this.#keys.find(idempotency)
    if (repeated) return repeated
    const job = this.#create(await admit())
    let { id } = job
    try {
      if (idempotency) id = await this.#keys.claim(job.members[0]!, { ...idempotency, id })
      if (idempotency) this.#keys.remember({ ...idempotency, id })
    } catch (error) {
      this.#forget(job)
      throw error
    }
    if (id === job.id) job.start()
    else this.#forget(job)
    return id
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
    const { id, number } = this.#nextIdentity()
    const members = [...new Set(ranks)].sort((a, b) => a - b)
    const order = { kind: HOLD, number, members, timeoutMs, spec: null }
    try {
      for (const rank of members) await this.#member.reserve(rank, { id, order }, { timeoutMs })
      return await work()
    } finally {
      for (const rank of members) this.#member.abort(rank, id)
    }
  }

  get(id: string): Promise<JobRecord> {
    return this.#ask({ id })
  }

  /** Once the job has ended, in whatever state. */
  ended(id: string): Promise<JobRecord> {
    return this.#ask({ id, action: 'wait' })
  }

  /** Throws the job's error unless it succeeds. */
  async succeeded(id: string): Promise<JobRecord> {
    const record = await this.ended(id)
    if (record.job.error) throw HcomdError.fromProblem(record.job.error)
    return record
  }

  /** Gives the job once it has ended, which it may have done before. */
  cancel(id: string): Promise<JobRecord> {
    return this.#ask({ id, action: 'cancel' })
  }

  /** Newest first, from every rank that answers. */
  async list({ limit = PAGE_SIZE, ...query }: JobQuery): Promise<JobList> {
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
    for (const job of this.#live.values()) job.fail(unavailable([this.cluster.rank], 'stopping'))
    this.#member.close()
  }

  #nextIdentity(): { id: string; number: number } {
    const { rank } = this.cluster
    const sequence = this.#sequence++
    return { id: `${rank}-${sequence.toString(36)}`, number: sequence * limits.worldSize + rank }
  }

  #create(request: JobRequest): Coordinator {
    const { rank } = this.cluster
    if (this.#live.size >= limits.queuedJobs) {
      throw new HcomdError(
        'BUSY',
        `rank ${rank} has ${limits.queuedJobs} unfinished jobs (queuedJobs); retry later`,
      )
    }
    const { heldBytes = 0 } = request
    if (this.#heldBytes + heldBytes > limits.queuedJobBytes) {
      throw new HcomdError(
        'BUSY',
        `rank ${rank} has too many large unfinished jobs (queuedJobBytes); retry later`,
      )
    }
    const { id, number } = this.#nextIdentity()
    const publish = (job: Job): void => this.events.announce({ type: 'job', job })
    const coordinator = new Coordinator(id, number, request, this.#member, publish)
    this.cluster.requireUp(coordinator.members)
    this.#live.set(id, coordinator)
    this.#heldBytes += heldBytes
    void coordinator.ended.then((record) => {
      const { job } = record
      this.#forget(coordinator)
      this.#history.add(record)
      publish(job)
      this.emit('ended', job)
      if (job.error)
        this.log.warn({ jobId: id, err: coordinator.fault }, `${job.op} ${job.state}: ${job.error.detail}`)
    })
    return coordinator
  }

  #forget({ id, request }: Coordinator): void {
    if (this.#live.delete(id)) this.#heldBytes -= request.heldBytes ?? 0
  }

  async #ask(question: Question): Promise<JobRecord> {
    const rank = Number(/^(\d+)-[0-9a-z]+$/.exec(question.id)?.[1])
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
    const kept = `a rank keeps its last ${limits.jobHistory} jobs, until it restarts`
    throw new HcomdError('NOT_FOUND', `there is no job ${quote(id)}; ${kept}`)
  }

  #listOwn({ state, cursor, limit }: JobQuery & { limit: number }): Job[] {
    const jobs = [
      ...Array.from(this.#live.values(), (live) => live.describe()),
      ...Array.from(this.#history.records(), ({ job }) => job),
    ]
    const wanted = (job: Job): boolean =>
      (!state || job.state === state) && (!cursor || cursorOf(job) < cursor)
    return newestFirst(jobs.filter(wanted), limit)
  }
}
