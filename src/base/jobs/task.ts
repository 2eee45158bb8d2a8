// What a kind of job does on each of its members.
import type { NonFinite, Usage } from '../addon/collectives.js'

export type { Usage }

export interface TaskResult extends Partial<Usage> {
  nonFinite?: NonFinite
  /** After a vote, on the coordinator: every member has succeeded, and this is the result of them all. */
  allDone?: true
  /** Goes back to the accepting rank, for a job with inline outputs. */
  payload?: Uint8Array
}

/** One member's prepared task in a job. */
export interface Run {
  /**
   * Called at most once, when every member has prepared and the job holds all their slots, or is to find that out
   * by a vote. This rank's slot is held until the promise settles, which must not be before the engine has let go
   * of the memory.
   */
  start(): Promise<TaskResult>
  /** It has not heard that the vote has passed, and so has changed nothing. */
  isVoting?(): boolean
  /** Bytes really done, rising to the sum of the operations' `totalBytes`. Polled while it runs. */
  doneBytes(): number
  /** Makes a started run reject soon. May be repeated. */
  cancel(): void
  /** Called last and once, whether or not it was started: drops the pins. The slot waits for a promise. */
  close(): void | Promise<void>
  /** Set if a peer may write this rank's memory at any time until `close` has settled. */
  lent?: boolean
  /** When something other than this coordinator's jobs last began to write the memory that it will write. */
  writtenAt?(): number
}

export interface TaskContext {
  /** Below 2^53, the same on every member, and never used again. */
  number: number
  /** What is left of the job's time. */
  timeoutMs: number
  /** The rank that accepted the job. */
  coordinator: number
  /** The run begins with a vote, which the coordinator counts. */
  votes: boolean
  /** This member's inline input. */
  payload: Uint8Array | undefined
}

/** Checks a job on one member, and changes no byte. */
export type Prepare<Spec> = (spec: Spec, context: TaskContext) => Run | Promise<Run>
