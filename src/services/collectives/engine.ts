// What runs jobs. Requests are checked, agreed on and given their slots before an engine sees them.
import type { Capabilities } from '../../../schemas/engines.js'
import type { GroupOptions } from '../../../schemas/groups.js'
import type { Operations } from '../../base/addon/operations.js'
import type { Algorithm, EngineName, Op, Reduction, TransferType } from '../../contract/collectives.js'
import type { Dtype } from '../../contract/dtypes.js'
import type { Run, Usage } from '../../base/jobs/task.js'

export type { Capabilities, Run }
export type Location = Capabilities['locations'][number]

/** A job as the rank that accepts it sees it. It is inside the engine's capability table. */
export interface Proposal {
  op: Op | TransferType
  dtype: Dtype
  reduction: Reduction
  members: readonly number[]
  /** The longest input or output of any member. */
  bytes: number
  /** Of the regions that the job names. Only a transfer has remote ones. */
  locations: { local: ReadonlySet<Location>; remote: ReadonlySet<Location> }
  /** What the request asked for. */
  algorithm?: Algorithm
  options: GroupOptions
}

/** One member's task in a job. Its memories are regions' parts, or a Block of inline or joined tensors. */
export interface Work extends Operations {
  /** What `choose` gave. */
  algorithm: string
  options: GroupOptions
  checkFinite: boolean
}

export interface Terms {
  /** Below 2^53, the same on every member, and never used again. */
  number: number
  /** What is left of the job's time. The job is also cancelled when it runs out. */
  timeoutMs: number
  /** Set if the members are to vote: the rank that counts. */
  leader?: number
  /** Nothing is left of the task once the engine is done, so the engine may tell the leader that. */
  endsWithEngine?: boolean
}

export interface Engine {
  readonly name: EngineName
  /** Served by `GET /v1/engines`. What is outside it is refused with UNSUPPORTED. */
  readonly capabilities: Capabilities
  /** On the accepting rank: the algorithm to run and echo. Throws UNSUPPORTED for what the table cannot say. */
  choose(proposal: Proposal): string
  /** On the accepting rank: whether the engine can have the members vote, which saves rounds of messages. */
  votes?(proposal: Proposal): boolean
  /** On each member, for a plan: the memories are undefined. Figures that the engine cannot give are left out. */
  plan(work: Work): Partial<Usage>
  /**
   * On each member, without the slot and perhaps long before the run. Pins the memory and makes the last
   * checks; changes no byte and waits for no peer.
   */
  prepare(work: Work, terms: Terms): Run | Promise<Run>
}
