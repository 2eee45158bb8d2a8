// What a service asks of the job system, and what is left when the job has ended.
import type { Job } from '../../../schemas/jobs.js'
import type { Dtype } from '../../contract/dtypes.js'

export type JobFacts = Omit<Job, 'id' | 'state' | 'ranks' | 'acceptedAt' | 'elapsedMs'>

export interface RequestBase {
  facts: JobFacts
  /** Ascending. */
  ranks: { rank: number; totalBytes: number }[]
  timeoutMs: number
  /** Roughly what the request and the specs take of the JavaScript heap until the job ends. */
  heldBytes?: number
  /** By `performance.now()`, if that was earlier. */
  acceptedAt?: number
  /** No member is given the job until its Idempotency-Key is `claimed` on them all. */
  key?: { name: string; claimed: Promise<void>; unanswered: ReadonlySet<number> }
}

/** A job of one task on each member, under their slots. */
export interface TaskRequest<Spec = unknown> extends RequestBase {
  /** The name given to `Jobs.define`. */
  task: string
  /** A rank with no `spec` is listed in the job but has no task in it. */
  ranks: { rank: number; totalBytes: number; spec?: Spec; input?: Uint8Array; hasOutput?: boolean }[]
  /** Set when the ranks' inputs travel with the job, and their outputs come back. */
  inline?: Dtype
  /** Preparing may take long, so no slot may be held meanwhile. */
  slowToPrepare?: boolean
  /** Its runs can begin with a vote. */
  votes?: boolean
  /** What it writes in regions. `input` is an output that takes the place of an input and depends on every member's. */
  writes?: 'output' | 'input'
}

/** A job that its coordinator does in several steps, holding slots only during some. */
export interface ScriptRequest extends RequestBase {
  /** The ranks whose loss fails it. They keep its Idempotency-Key. */
  members: number[]
  script: (job: ScriptControl) => Promise<void>
}

export type JobRequest = TaskRequest | ScriptRequest

export interface ScriptControl {
  readonly id: string
  /** Aborts once the job has failed or was cancelled. */
  readonly signal: AbortSignal
  remainingMs(): number
  /** Replaces the job's ranks and adds to its facts. */
  revise(ranks: RequestBase['ranks'], facts: Partial<JobFacts>): void
  onProgress(rank: number, doneBytes: number): void
  /** Runs a job that clients do not see. */
  runStep(
    step: Omit<TaskRequest, 'timeoutMs'>,
    onProgress: (rank: number, doneBytes: number) => void,
  ): Promise<void>
  /** The job has no effect before `change`, and nothing stops it from then on. */
  commit(change: () => Promise<void>): Promise<void>
}

export interface JobRecord {
  job: Job
  /** Whether a repeat of its Idempotency-Key is answered with this job. */
  keepsKey?: boolean
  outputs?: { dtype: Dtype; values: (Uint8Array | null)[] }
}

export function membersOf(request: JobRequest): number[] {
  if ('script' in request) return request.members
  return request.ranks.filter(({ spec }) => spec !== undefined).map(({ rank }) => rank)
}
