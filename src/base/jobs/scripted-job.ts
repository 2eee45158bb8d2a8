// A job that a service does itself on the accepting rank, in steps, of which only the last has an effect.
import type { Job } from '../../../schemas/jobs.js'
import { HcomdError } from '../../contract/errors.js'
import { type JobHost, LiveJob, type RankProgress } from './live-job.js'
import type {
  JobFacts,
  JobRecord,
  RequestBase,
  ScriptControl,
  ScriptRequest,
  TaskRequest,
} from './request.js'

export interface ScriptHost extends JobHost {
  /** A job that is neither listed nor announced. It has not been started. */
  createStep(request: TaskRequest, publish: (job: Job) => void): LiveJob
  /** Makes a member's claim on the key outlast this rank. */
  storeKey(rank: number, key: string): Promise<void>
}

export class ScriptedJob extends LiveJob<ScriptRequest> implements ScriptControl {
  protected ranks: RankProgress[] = []
  readonly #controller = new AbortController()
  readonly signal: AbortSignal = this.#controller.signal
  #running: Promise<void> | undefined
  #committing = false
  #began = false

  constructor(
    number: number,
    request: ScriptRequest,
    private readonly steps: ScriptHost,
  ) {
    super(number, request, steps)
    this.revise(request.ranks, {})
  }

  override fail(reason: unknown): void {
    if (!this.#committing) super.fail(reason)
  }

  revise(ranks: RequestBase['ranks'], facts: Partial<JobFacts>): void {
    const doneOn = (rank: number): number => this.ranks.find((each) => each.rank === rank)?.doneBytes ?? 0
    this.ranks = ranks.map(({ rank, totalBytes }) => ({ rank, doneBytes: doneOn(rank), totalBytes }))
    Object.assign(this.request.facts, facts)
  }

  async runStep(
    request: Omit<TaskRequest, 'timeoutMs'>,
    onProgress: (rank: number, doneBytes: number) => void,
  ): Promise<void> {
    this.signal.throwIfAborted()
    const report = ({ ranks }: Job): void =>
      ranks.forEach(({ rank, doneBytes }) => onProgress(rank, doneBytes))
    const step = this.steps.createStep({ ...request, timeoutMs: this.remainingMs() }, report)
    const cancel = (): void => step.fail(this.signal.reason)
    this.signal.addEventListener('abort', cancel)
    step.start()
    const { job } = await step.ended
    this.signal.removeEventListener('abort', cancel)
    if (job.error) throw HcomdError.fromProblem({ ...job.error, jobId: undefined, outcome: undefined })
    report(job)
  }

  async commit(change: () => Promise<void>): Promise<void> {
    const { key } = this.request
    if (key) await Promise.all(this.members.map((rank) => this.steps.storeKey(rank, key.name)))
    this.signal.throwIfAborted()
    this.#committing = this.#began = true
    await change()
  }

  protected async drive(): Promise<void> {
    this.times.prepared = this.times.started = performance.now()
    this.state = 'running'
    this.publish()
    await (this.#running = this.request.script(this).finally(() => (this.#committing = false)))
    if (!this.failure) for (const progress of this.ranks) progress.doneBytes = progress.totalBytes
  }

  protected stop(): Promise<unknown> {
    this.#controller.abort(this.failure)
    return Promise.allSettled([this.#running])
  }

  protected timedOut(subject: string): HcomdError {
    const ranks = this.ranks
      .filter(({ doneBytes, totalBytes }) => doneBytes < totalBytes)
      .map(({ rank }) => rank)
    const laggards = ranks.length > 0 ? `: rank ${ranks.join(', ')} had not finished` : ''
    return new HcomdError('TIMEOUT', `${subject}${laggards}; see /v1/cluster or raise timeoutMs`, { ranks })
  }

  protected recordOf(job: Job): JobRecord {
    if (!this.failure) return { job, keepsKey: true }
    const inDoubt = this.#began && this.failure.facts.outcome !== 'none'
    const final = inDoubt && this.request.key !== undefined
    job.error = this.failure
      .with({ outcome: inDoubt ? 'unknown' : 'none', ...(final && { retryable: false }) })
      .toProblem()
    return { job, keepsKey: inDoubt || job.state === 'cancelled' }
  }
}
