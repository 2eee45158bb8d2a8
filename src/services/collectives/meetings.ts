// Where the members' joins meet: on the group's lowest rank, which they need anyway.
import { LRUCache } from 'lru-cache'
import type { Description } from '../../../schemas/collectives.js'
import type { Job, Orchestration } from '../../../schemas/jobs.js'
import type { Cluster, Method } from '../../base/cluster/cluster.js'
import { HcomdError, quote, unavailable } from '../../contract/errors.js'
import { limits, requireWithin } from '../../contract/limits.js'
import type { Jobs } from '../../base/jobs/jobs.js'
import type { JobFacts } from '../../base/jobs/request.js'
import type { Admission, JoinedTensors } from './admission.js'
import { eachRanks } from './lengths.js'

/** After a disagreement, members that are on their way get this long to have their values in the message. */
const MISMATCH_GRACE_MS = 250

export interface Arrival extends JoinedTensors {
  /** The group, key and round. */
  meeting: string
  members: readonly number[]
  /** With the defaults filled in, so that equal requests are equal here. */
  request: Description
  timeoutMs: number
  /** The members that must send equal lengths have this set. */
  evenLength: boolean
}

interface Guest extends Arrival {
  deadline: number
  timer: NodeJS.Timeout
  resolve: (job: Job) => void
  reject: (error: HcomdError) => void
}

interface Meeting {
  members: readonly number[]
  guests: Map<number, Guest>
  openedAt: number
  grace?: NodeJS.Timeout
}

/** Of a join that fails before it is admitted. */
export function factsOf({ op, group, engine, labels }: Description): JobFacts {
  return { kind: 'collective', op, group, labels, engine: engine! }
}

/** The members need not agree on these: the job comes after all that any names, and a lower rank's label wins. */
function orchestrationOf(guests: Guest[]): Orchestration {
  const after = [...new Set(guests.flatMap(({ request }) => request.after ?? []))]
  const labels = new Map(guests.toReversed().flatMap(({ request }) => Object.entries(request.labels ?? {})))
  requireWithin('jobsAfter', after.length, "jobs in the members' after")
  requireWithin('jobLabels', labels.size, 'labels of the members')
  return {
    after: after.length > 0 ? after : undefined,
    labels: labels.size > 0 ? Object.fromEntries(labels) : undefined,
  }
}

function disagreementOf({ guests }: Meeting): HcomdError | undefined {
  const ranks = [...guests.keys()].sort((a, b) => a - b)
  const present = ranks.map((rank) => guests.get(rank)!)
  const fields = new Set(present.flatMap(({ request }) => Object.keys(request) as (keyof Description)[]))
  const clauses: string[] = []
  for (const field of fields) {
    if (field === 'after' || field === 'labels') continue
    const values = present.map(({ request }) => request[field])
    if (new Set(values.map((value) => JSON.stringify(value))).size === 1) continue
    clauses.push(
      eachRanks(
        ranks,
        values.map((value) => (value === undefined ? `gave no ${field}` : `gave ${field} ${quote(value)}`)),
      ),
    )
  }
  if (new Set(present.filter(({ evenLength }) => evenLength).map(({ length }) => length)).size > 1) {
    clauses.push(
      eachRanks(
        ranks,
        present.map(({ length }) => `sent ${length} elements`),
      ),
    )
  }
  if (clauses.length === 0) return undefined
  return new HcomdError('MISMATCH', `${clauses.join('; ')}; all members must send the same`, { ranks })
}

export class Meetings {
  readonly #open = new Map<string, Meeting>()
  /** Only those that some member missed: it is told at once, and does not wait for those who have left. */
  readonly #failed = new LRUCache<string, HcomdError>({
    ttl: limits.failedJoinMs,
    max: limits.failedJobHistory,
  })
  readonly #sayStopping: (rank: number, nothing: null) => void
  /** Gives the succeeded job. */
  readonly arrive: Method<Arrival, Job>
  /** Does nothing once all have come, as the others then need this member's input. */
  readonly withdraw: (rank: number, arrival: Pick<Arrival, 'meeting' | 'ticket'>) => void

  constructor(
    private readonly cluster: Cluster,
    private readonly jobs: Jobs,
    private readonly admission: Admission,
  ) {
    this.arrive = cluster.method('join.arrive', (arrival: Arrival, from) => this.#arrive(arrival, from))
    this.withdraw = cluster.notice('join.withdraw', ({ meeting: name, ticket }, from) => {
      const meeting = this.#open.get(name)
      const guest = meeting?.guests.get(from)
      if (!meeting || guest?.ticket !== ticket) return
      clearTimeout(guest.timer)
      meeting.guests.delete(from)
      if (meeting.guests.size === 0) this.#adjourn(name, meeting)
      guest.reject(new HcomdError('CANCELLED', 'the client withdrew its join'))
    })
    this.#sayStopping = cluster.notice('join.stopping', (_: null, from) =>
      this.#failAll(from, unavailable([from], 'stopping')),
    )
    cluster.on('state', (rank, state) => {
      if (state !== 'up') this.#failAll(rank, unavailable([rank]))
    })
  }

  /** Fails the meetings that still need this rank, wherever they are, so that none holds up its stop. */
  close(): void {
    for (const rank of this.cluster.ranks) this.#sayStopping(rank, null)
  }

  #arrive(arrival: Arrival, from: number): Promise<Job> {
    const { meeting: name, members, timeoutMs } = arrival
    const failure = this.#failed.get(name)
    if (failure) throw failure
    // The guest's rank records this failure.
    this.cluster.requireUp(members)
    const meeting = this.#open.get(name) ?? {
      members,
      guests: new Map<number, Guest>(),
      openedAt: performance.now(),
    }
    this.#open.set(name, meeting)
    return new Promise((resolve, reject) => {
      const deadline = performance.now() + timeoutMs
      const timer = setTimeout(() => this.#giveUp(name, meeting, timeoutMs), timeoutMs)
      meeting.guests.set(from, { ...arrival, deadline, timer, resolve, reject })
      const disagreement = disagreementOf(meeting)
      if (meeting.guests.size === members.length) {
        if (disagreement) this.#fail(name, meeting, disagreement)
        else void this.#run(name, meeting)
      } else if (disagreement) {
        meeting.grace ??= setTimeout(() => {
          meeting.grace = undefined
          const standing = disagreementOf(meeting)
          if (standing) this.#fail(name, meeting, standing)
        }, MISMATCH_GRACE_MS)
      }
    })
  }

  async #run(name: string, meeting: Meeting): Promise<void> {
    this.#adjourn(name, meeting)
    const guests = meeting.members.map((rank) => meeting.guests.get(rank)!)
    const timeoutMs = Math.ceil(Math.min(...guests.map(({ deadline }) => deadline)) - performance.now())
    try {
      const request = { ...guests[0]!.request, ...orchestrationOf(guests), timeoutMs: Math.max(1, timeoutMs) }
      const id = await this.jobs.submit(() => this.admission.ofJoins(request, guests))
      const { job } = await this.jobs.succeeded(id)
      for (const { resolve } of guests) resolve(job)
    } catch (error) {
      this.#reject(meeting, HcomdError.from(error))
    }
  }

  #giveUp(name: string, meeting: Meeting, timeoutMs: number): void {
    const ranks = meeting.members.filter((rank) => !meeting.guests.has(rank))
    const detail = `rank ${ranks.join(', ')} did not join within ${timeoutMs} ms; check that all use the same key and round`
    this.#fail(name, meeting, disagreementOf(meeting) ?? new HcomdError('TIMEOUT', detail, { ranks }))
  }

  #failAll(rank: number, error: HcomdError): void {
    for (const [name, meeting] of this.#open)
      if (meeting.members.includes(rank)) this.#fail(name, meeting, error)
  }

  #fail(name: string, meeting: Meeting, error: HcomdError): void {
    this.#adjourn(name, meeting)
    if (meeting.guests.size === meeting.members.length) return void this.#reject(meeting, error)
    const remedy = `this round gives the same error for ${limits.failedJoinMs / 1000} s, so go on with another`
    const facts = { ...error.facts, retryable: false }
    const failure = this.#reject(meeting, new HcomdError(error.code, `${error.message}; ${remedy}`, facts))
    this.#failed.set(
      name,
      new HcomdError(error.code, `this join has failed already: ${failure.message}`, failure.facts),
    )
  }

  /** All guests get one error, which is a job's. */
  #reject({ members, guests, openedAt }: Meeting, reason: HcomdError): HcomdError {
    const [first] = guests.values()
    const error = reason.facts.jobId
      ? reason
      : this.jobs.recordFailure(factsOf(first!.request), members, openedAt, reason)
    for (const { reject } of guests.values()) reject(error)
    return error
  }

  #adjourn(name: string, meeting: Meeting): void {
    this.#open.delete(name)
    clearTimeout(meeting.grace)
    for (const { timer } of meeting.guests.values()) clearTimeout(timer)
  }
}
