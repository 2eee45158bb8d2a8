// A client's join, on its own rank. The tensors stay here; only their description goes to the meeting.
import { randomUUID } from 'node:crypto'
import type { Description, JoinPlaces, JoinRequest } from '../../../schemas/collectives.js'
import type { Job } from '../../../schemas/jobs.js'
import type { Caller } from '../../base/caller.js'
import type { Cluster } from '../../base/cluster/cluster.js'
import { DEFAULT_TIMEOUT_MS, reduces } from '../../contract/collectives.js'
import { dtypes } from '../../contract/dtypes.js'
import { HcomdError, invalid, quote } from '../../contract/errors.js'
import { limits } from '../../contract/limits.js'
import type { Jobs } from '../../base/jobs/jobs.js'
import type { Group, Groups } from '../groups/groups.js'
import type { Regions } from '../regions/regions.js'
import type { Loan } from './block-pool.js'
import { checkCollective, hasRoot, sizeFieldOf } from './collective.js'
import type { Engines } from './engines.js'
import { type CheckedPlaces, checkPlaces } from './join-places.js'
import { hasInput } from './layout.js'
import { factsOf, type Meetings } from './meetings.js'
import type { Tasks, Ticket } from './tasks.js'

/** The meeting's own deadline comes this much sooner, as it knows whom to name. */
const HOST_SLACK_MS = 2000

export interface Join {
  key: string
  round: number
  request: Description & JoinPlaces
  /** The body. A loan stays the caller's until the join has settled. */
  input: Uint8Array | Loan
  /** The join is withdrawn if its client leaves before all members have come. */
  caller: Caller
}

export interface Joined {
  job: Job
  /** Valid, and counted, until `release`. */
  output: Buffer
  release: () => void
  nonFinite: Job['ranks'][number]['nonFinite']
}

export class Joins {
  /** The ticket of each meeting that a client of this rank is in. */
  readonly #waiting = new Map<string, string>()

  constructor(
    private readonly cluster: Cluster,
    private readonly jobs: Jobs,
    private readonly groups: Groups,
    private readonly regions: Regions,
    private readonly engines: Engines,
    private readonly tasks: Tasks,
    private readonly meetings: Meetings,
  ) {}

  async join({ key, round, request, input, caller }: Join): Promise<Joined> {
    const group = this.groups.get(request.group)
    const members = group.ranks
    const meeting = `${group.id}/${key}/${round}`
    const { parts = [], ...terms } = this.#check(request, group, input.length)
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
    const tensors: Ticket = { input, hold, parts }
    const release = (): void => {
      hold.release()
      tensors.output?.release()
      tensors.output = undefined
    }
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
      const job = await caller.whileWaiting(ended, withdraw).finally(() => {
        tensors.ended = true
        this.tasks.tickets.delete(ticket)
      })
      const { nonFinite } = job.ranks.find(({ rank }) => rank === this.cluster.rank)!
      return { job, output: tensors.output?.bytes ?? Buffer.alloc(0), release, nonFinite }
    } catch (thrown) {
      const error = HcomdError.from(thrown)
      withdraw()
      release()
      // The client may refill its memory as soon as it is told, and no rank would hear of that.
      await tensors.run?.forbid()
      if (error.facts.jobId !== undefined || error.code === 'CANCELLED') throw error
      // The meeting's rank did not answer, so the failure is recorded here.
      const failure = this.jobs.recordFailure(factsOf(terms.request), members, joinedAt, error)
      throw tensors.run ? failure.with({ outcome: 'unknown', retryable: false }) : failure
    } finally {
      leave()
    }
  }

  /** For a caller that has no bodies, such as /v1/rpc. Gives the succeeded job. */
  async joinByPlace(key: string, { round, ...request }: JoinRequest, caller: Caller): Promise<Job> {
    if (request.op !== 'barrier' && request.inputRegion === undefined && request.outputRegion === undefined)
      throw invalid('this join carries no tensors; give inputRegion or outputRegion')
    const { job, release } = await this.join({ key, round, request, input: new Uint8Array(), caller })
    release()
    return job
  }

  /** Leaves out what need not be agreed on, and fills in the defaults of what must. */
  #check(
    {
      inputRegion,
      inputOffset,
      inputGeneration,
      outputRegion,
      outputOffset,
      outputGeneration,
      ...given
    }: Join['request'],
    group: Group,
    bodyBytes: number,
  ): { request: Description; length: number; evenLength: boolean } & Partial<CheckedPlaces> {
    const self = group.ranks.indexOf(this.cluster.rank)
    if (self < 0) {
      throw invalid(
        `rank ${this.cluster.rank} is not in the group ${group.name}; join through rank ${group.ranks.join(', ')}`,
      )
    }
    const collective = checkCollective(given, group)
    const { op, dtype, reduction } = collective
    const named = { inputRegion, inputOffset, inputGeneration, outputRegion, outputOffset, outputGeneration }
    const places = checkPlaces(this.regions, collective, self, named)
    if (places && bodyBytes > 0)
      throw invalid(`a join that names a region takes no body, but has ${bodyBytes} bytes`)
    const length = bodyBytes / dtypes[dtype].bytes
    if (!Number.isInteger(length)) {
      throw invalid(`the body has ${bodyBytes} bytes, which is not a whole number of ${dtype} elements`)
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
    return {
      request,
      length,
      evenLength: sizeFieldOf(op) === 'count' && hasInput(collective, self),
      ...places,
    }
  }
}
