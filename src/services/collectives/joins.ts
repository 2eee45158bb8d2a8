// A client's join, on its own rank. The tensors stay here; only their description goes to the meeting.
import { randomUUID } from 'node:crypto'
import type { Description } from '../../../schemas/collectives.js'
import type { Job } from '../../../schemas/jobs.js'
import type { Cluster } from '../../base/cluster/cluster.js'
import { DEFAULT_TIMEOUT_MS, reduces } from '../../contract/collectives.js'
import { dtypes } from '../../contract/dtypes.js'
import { HcomdError, invalid, quote } from '../../contract/errors.js'
import { limits } from '../../contract/limits.js'
import type { Jobs } from '../../base/jobs/jobs.js'
import type { Group, Groups } from '../groups/groups.js'
import { checkCollective, hasRoot, sizeFieldOf } from './collective.js'
import type { Engines } from './engines.js'
import { hasInput } from './layout.js'
import { factsOf, type Meetings } from './meetings.js'
import type { Tasks, Ticket } from './tasks.js'

/** The meeting's own deadline comes this much sooner, as it knows whom to name. */
const HOST_SLACK_MS = 2000

export interface Join {
  key: string
  round: number
  request: Description
  input: Uint8Array
  /** Registers what to do once the client has left, with its reply or without. */
  onLeave: (then: () => void) => void
}

export interface Joined {
  job: Job
  output: Buffer
  nonFinite: Job['ranks'][number]['nonFinite']
}

export class Joins {
  /** The ticket of each meeting that a client of this rank is in. */
  readonly #waiting = new Map<string, string>()

  constructor(
    private readonly cluster: Cluster,
    private readonly jobs: Jobs,
    private readonly groups: Groups,
    private readonly engines: Engines,
    private readonly tasks: Tasks,
    private readonly meetings: Meetings,
  ) {}

  async join({ key, round, request, input, onLeave }: Join): Promise<Joined> {
    const group = this.groups.get(request.group)
    const members = group.ranks
    const meeting = `${group.id}/${key}/${round}`
    const terms = this.#check(request, group, input)
    if (this.#waiting.has(meeting)) {
      const detail = `rank ${this.cluster.rank} has joined ${quote(key)} already; each member's client joins through its own rank`
      throw new HcomdError('CONFLICT', detail)
    }
    if (this.tasks.tickets.size >= limits.queuedJobs) {
      throw new HcomdError(
        'BUSY',
        `${limits.queuedJobs} joins are waiting on this rank (queuedJobs); retry later`,
      )
    }

    const joinedAt = performance.now()
    const hold = this.cluster.budget.take('replyBytesInFlight')
    const ticket = randomUUID()
    const tensors: Ticket = { input, hold }
    const leave = (): boolean => this.#waiting.get(meeting) === ticket && this.#waiting.delete(meeting)
    this.#waiting.set(meeting, ticket)
    this.tasks.tickets.set(ticket, tensors)
    const host = members[0]!
    const withdraw = (): void => {
      if (leave()) this.meetings.withdraw(host, { meeting, ticket })
    }
    try {
      const timeoutMs = request.timeoutMs ?? DEFAULT_TIMEOUT_MS
      const arrival = { meeting, members, ticket, timeoutMs, ...terms }
      const ended = this.meetings.arrive(host, arrival, { timeoutMs: timeoutMs + HOST_SLACK_MS })
      onLeave(withdraw)
      const job = await ended
      const { nonFinite } = job.ranks.find(({ rank }) => rank === this.cluster.rank)!
      return { job, output: tensors.output ?? Buffer.alloc(0), nonFinite }
    } catch (thrown) {
      const error = HcomdError.from(thrown)
      withdraw()
      if (error.facts.jobId !== undefined || error.code === 'CANCELLED') throw error
      // The meeting's rank did not answer, so the failure is recorded here.
      throw this.jobs.recordFailure(factsOf(terms.request), members, joinedAt, error)
    } finally {
      onLeave(() => hold.release())
      leave()
      this.tasks.tickets.delete(ticket)
    }
  }

  /** Leaves out what need not be agreed on, and fills in the defaults of what must. */
  #check(
    given: Description,
    group: Group,
    input: Uint8Array,
  ): { request: Description; length: number; evenLength: boolean } {
    const self = group.ranks.indexOf(this.cluster.rank)
    if (self < 0) {
      throw invalid(
        `rank ${this.cluster.rank} is not in the group ${group.name}; join through rank ${group.ranks.join(', ')}`,
      )
    }
    const collective = checkCollective(given, group)
    const { op, dtype, reduction } = collective
    const length = input.byteLength / dtypes[dtype].bytes
    if (!Number.isInteger(length)) {
      throw invalid(
        `the body has ${input.byteLength} bytes, which is not a whole number of ${dtype} elements`,
      )
    }
    const request: Description = {
      ...given,
      group: group.name,
      dtype,
      reduce: reduces(op) ? reduction : undefined,
      root: hasRoot(op) ? given.root : undefined,
      engine: this.engines.get(given.engine).name,
      checkFinite: given.checkFinite ?? false,
      timeoutMs: undefined,
    }
    return { request, length, evenLength: sizeFieldOf(op) === 'count' && hasInput(collective, self) }
  }
}
