// What every job has on the rank that accepted it: a state, a deadline, progress, and the jobs that it comes after.
import type { Job } from '../../../schemas/jobs.js'
import { hasEnded, type JobState } from '../../contract/collectives.js'
import { HcomdError } from '../../contract/errors.js'
import { Caller } from '../caller.js'
import { idOf } from './ids.js'
import { STOP_GRACE_MS } from './member.js'
import { type JobRecord, type JobRequest, membersOf } from './request.js'

const PUBLISH_MS = 15

export interface JobHost {
  publish(job: Job): void
  untilEnded(id: string, caller: Caller): Promise<JobRecord>
}

export type RankProgress = Job['ranks'][number]

function rounded(ms: number): number {
  return Math.round(ms * 1000) / 1000
}

export abstract class LiveJob<Request extends JobRequest = JobRequest> {
  readonly id: string
  readonly members: number[]
  /** Never rejects. */
  readonly ended: Promise<JobRecord>
  protected readonly times: { accepted: number; released?: number; prepared?: number; started?: number }
  protected state: JobState = 'queued'
  protected failure: HcomdError | undefined
  /** Whether its Idempotency-Key, if it has one, is claimed on all members. */
  protected claimed = false
  protected abstract readonly ranks: RankProgress[]
  readonly #acceptedAt: string
  #waiting: { ids: Set<string>; caller: Caller } | undefined
  #timer: NodeJS.Timeout | undefined
  #publishedAt = 0
  #unpublished = false
  #resolve!: (record: JobRecord) => void

  constructor(
    protected readonly number: number,
    readonly request: Request,
    private readonly host: JobHost,
  ) {
    const now = performance.now()
    this.id = idOf(number)
    this.times = { accepted: request.acceptedAt ?? now }
    this.#acceptedAt = new Date(Date.now() - (now - this.times.accepted)).toISOString()
    this.members = membersOf(request)
    this.ended = new Promise((resolve) => (this.#resolve = resolve))
  }

  /** Resolves when the job has succeeded, or has failed already. */
  protected abstract drive(): Promise<void>
  /** After a failure: resolves once nothing of the job is at work. */
  protected abstract stop(): Promise<unknown>
  /** Adds the job's results or, with its outcome, its error. */
  protected abstract recordOf(job: Job): JobRecord
  /** `subject` says that the time is up. */
  protected abstract timedOut(subject: string): HcomdError

  /** What lies behind an INTERNAL error, for the log. */
  get fault(): unknown {
    return this.failure?.cause
  }

  start(): void {
    this.#timer = setTimeout(() => this.fail(this.#timedOut()), this.remainingMs())
    this.publish()
    this.#run().catch((error: unknown) => this.fail(error))
  }

  /** The first reason stands. Does nothing once the job has ended. */
  fail(reason: unknown): void {
    if (this.failure || hasEnded(this.state)) return
    const failure = (this.failure = HcomdError.from(reason).with({ jobId: this.id }))
    clearTimeout(this.#timer)
    this.#waiting?.caller.leave()
    const end = (): void => this.#end(failure.code === 'CANCELLED' ? 'cancelled' : 'failed')
    this.#timer = setTimeout(end, STOP_GRACE_MS)
    void this.stop().then(end)
  }

  onProgress(rank: number, doneBytes: number): void {
    const progress = this.ranks.find((each) => each.rank === rank)
    if (!progress || hasEnded(this.state)) return
    const now = performance.now()
    this.#unpublished ||= doneBytes > progress.doneBytes
    progress.doneBytes = Math.max(progress.doneBytes, doneBytes)
    if (!this.#unpublished || now - this.#publishedAt < PUBLISH_MS) return
    this.#unpublished = false
    this.#publishedAt = now
    this.publish()
  }

  describe(): Job {
    const now = performance.now()
    const { accepted, prepared, started } = this.times
    const released = this.#waiting ? (this.times.released ?? now) : accepted
    return {
      id: this.id,
      ...this.request.facts,
      state: this.state,
      ranks: this.ranks.map(({ rank, doneBytes, totalBytes, nonFinite }) => ({
        rank,
        doneBytes,
        totalBytes,
        nonFinite,
      })),
      acceptedAt: this.#acceptedAt,
      elapsedMs: rounded(now - accepted),
      afterMs: this.#waiting && rounded(released - accepted),
      prepareMs: rounded((prepared ?? now) - released),
      queueMs: prepared && rounded((started ?? now) - prepared),
      runMs: started && rounded(now - started),
    }
  }

  remainingMs(): number {
    return Math.max(0, Math.ceil(this.times.accepted + this.request.timeoutMs - performance.now()))
  }

  protected publish(): void {
    this.host.publish(this.describe())
  }

  async #run(): Promise<void> {
    const { key, facts } = this.request
    if (key) await key.claimed
    this.claimed = true
    if (facts.after?.length && !this.failure) await this.#waitFor(new Set(facts.after))
    if (!this.failure) await this.drive()
    if (!this.failure) this.#end('succeeded')
  }

  async #waitFor(ids: Set<string>): Promise<void> {
    const { caller } = (this.#waiting = { ids, caller: new Caller() })
    const succeeded = async (id: string): Promise<void> => {
      const { state, error } = (await this.host.untilEnded(id, caller)).job
      if (!error) return void ids.delete(id)
      // A chain of such failures repeats only the first one's text.
      const cause = error.detail.replace(/^job \S+, which this one comes after, has \w+: /, '')
      const end = state === 'cancelled' ? 'ended' : 'failed'
      throw new HcomdError('CONFLICT', `job ${id}, which this one comes after, has ${end}: ${cause}`)
    }
    await Promise.all([...ids].map(succeeded))
    this.times.released = performance.now()
  }

  #timedOut(): HcomdError {
    const subject = `the job did not end within ${this.request.timeoutMs} ms`
    const awaited = [...(this.#waiting?.ids ?? [])]
    if (awaited.length === 0) return this.timedOut(subject)
    const detail = `${subject}: it was still waiting for job ${awaited.join(', ')}; timeoutMs covers that too`
    return new HcomdError('TIMEOUT', detail)
  }

  #end(state: JobState): void {
    if (hasEnded(this.state)) return
    clearTimeout(this.#timer)
    this.state = state
    this.#resolve(this.recordOf(this.describe()))
  }
}
