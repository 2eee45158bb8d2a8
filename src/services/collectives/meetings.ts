// Where the members' joins meet: on the group's lowest rank, which they need anyway.
import type { Description } from '../../../schemas/collectives.js'
import type { Job } from '../../../schemas/jobs.js'
import type { Cluster, Method } from '../../base/cluster/cluster.js'
import { HcomdError, quote, unavailable } from '../../contract/errors.js'
import { limits } from '../../contract/limits.js'
import type { Jobs } from '../../base/jobs/jobs.js'
import { RecentMap } from '../../base/jobs/recent-map.js'
import type { Admission } from './admission.js'
import { eachRanks } from './lengths.js'

/** After a disagreement, members that are on their way get this long to have their values in the message. */
const MISMATCH_GRACE_MS = 250

export interface Arrival {
  /** The group, key and round. */
  meeting: string
  members: readonly number[]
  ticket: string
  /** With the defaults filled in, so that equal requests are equal here. */
  request: Description
  timeoutMs: number
  /** Of the input, in elements. */
  length: number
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
  grace?: NodeJS.Timeout
}

function disagreementOf({ guests }: Meeting): HcomdError | undefined {
  const ranks = [...guests.keys()].sort((a, b) => a - b)
  const present = ranks.map((rank) => guests.get(rank)!)
  const fields = new Set(present.flatMap(({ request }) => Object.keys(request) as (keyof Description)[]))
  const clauses: string[] = []
  for (const field of fields) {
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
  /** Only those that some member missed: its late join must not meet the others' next ones. */
  readonly #failed = new RecentMap<HcomdError>(limits.failedJoinMs, limits.jobKeys)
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
    this.cluster.requireUp(members)
    const meeting = this.#open.get(name) ?? { members, guests: new Map<number, Guest>() }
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
      const request = { ...guests[0]!.request, timeoutMs: Math.max(1, timeoutMs) }
      const id = await this.jobs.submit(() => this.admission.ofJoins(request, guests))
      const { job } = await this.jobs.succeeded(id)
      for (const { resolve } of guests) resolve(job)
    } catch (error) {
      for (const { reject } of guests) reject(error as HcomdError)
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
    for (const { reject } of meeting.guests.values()) reject(error)
    if (meeting.guests.size === meeting.members.length) return
    const remedy = `for ${limits.failedJoinMs / 1000} s this key gives the same error, unless round differs`
    this.#failed.set(
      name,
      new HcomdError(error.code, `this join has failed already (${error.message}); ${remedy}`, error.facts),
    )
  }

  #adjourn(name: string, meeting: Meeting): void {
    this.#open.delete(name)
    clearTimeout(meeting.grace)
    for (const { timer } of meeting.guests.values()) clearTimeout(timer)
  }
}
