// This rank's communicators: one for each set of members and options, made on first use.
//
// Any member may have lost its own, by a restart, a failed job or the cap. So before each job the members meet
// at the lowest of them, and unless all hold the same communicator they all make a new one. No member enters
// HCCL, which would wait for minutes, before the others have come.
import type { BaseLogger } from 'pino'
import type { GroupOptions } from '../../../schemas/groups.js'
import { type Device, unlessAborted } from '../../base/addon/device.js'
import { createCommunicator, destroyCommunicator, makeRootInfo } from '../../base/addon/hccl.js'
import type { Cluster, Method } from '../../base/cluster/cluster.js'
import { HcomdError } from '../../contract/errors.js'
import { limits } from '../../contract/limits.js'

export interface Use {
  /** The job's. */
  number: number
  members: readonly number[]
  options: GroupOptions
  longestPairBytes: number
  signal: AbortSignal
}

interface Arrival {
  number: number
  held?: string
  longestPairBytes: number
}

interface Agreement {
  name: string
  /** Absent if the communicator exists, or is made from the rank table. */
  rootInfo?: string
  /** The greatest of the members'. */
  longestPairBytes: number
}

class Meeting {
  readonly arrivals: Arrival[] = []
  readonly agreement: Promise<Agreement>
  end!: (outcome: Promise<Agreement>) => void

  readonly size: number

  constructor(
    readonly members: readonly number[],
    readonly fromTable: boolean,
  ) {
    this.size = members.length
    this.agreement = new Promise((resolve) => (this.end = resolve))
    this.agreement.catch(() => {})
  }
}

function configOf({ deterministic, hccl = {} }: GroupOptions) {
  const { algorithm, bufferMiB, trafficClass, serviceLevel } = hccl
  return { deterministic: deterministic ? 1 : undefined, algorithm, bufferMiB, trafficClass, serviceLevel }
}

function left(): HcomdError {
  return new HcomdError('CANCELLED', 'a member left the job as it began')
}

export class Communicators {
  /** By members and options, least recently used first. */
  readonly #held = new Map<string, { name: string; ranks: number[] }>()
  readonly #meetings = new Map<number, Meeting>()
  readonly #arrive: Method<Arrival, Agreement>

  constructor(
    private readonly cluster: Cluster,
    private readonly device: Device,
    private readonly rankTable: string | undefined,
    private readonly log: BaseLogger,
  ) {
    this.#arrive = cluster.method('hccl.arrive', (arrival: Arrival) => {
      const meeting = this.#meetings.get(arrival.number)
      if (!meeting) throw left()
      if (meeting.arrivals.push(arrival) === meeting.size) meeting.end(this.#agree(meeting))
      return meeting.agreement
    })
  }

  list(): { name: string; ranks: number[] }[] {
    return [...this.#held.values()]
  }

  /** When a job is prepared, as other members may start first. Call the result when the job is closed. */
  expect({ number, members, options }: Omit<Use, 'signal' | 'longestPairBytes'>): () => void {
    if (members[0] !== this.cluster.rank) return () => {}
    // HCCL makes only one communicator from a rank table, so that is the world's with no options.
    const plain = Object.values(configOf(options)).every((value) => value === undefined)
    const fromTable = this.rankTable !== undefined && members.length === this.cluster.worldSize && plain
    const meeting = new Meeting(members, fromTable)
    this.#meetings.set(number, meeting)
    return () => {
      this.#meetings.delete(number)
      if (meeting.arrivals.length < meeting.size) meeting.end(Promise.reject(left()))
    }
  }

  /** While the job holds the members' slots. If `work` fails, the communicator is given up. */
  async use<T>(use: Use, work: (name: string, longestPairBytes: number) => Promise<T>): Promise<T> {
    const { number, members, options, signal } = use
    const key = JSON.stringify([members, configOf(options)])
    const arrival = { number, held: this.#held.get(key)?.name, longestPairBytes: use.longestPairBytes }
    signal.throwIfAborted()
    const agreed = this.#arrive(members[0]!, arrival, { timeoutMs: limits.jobTimeoutMs })
    // Having arrived, a member that can make the communicator does so even if the job is cancelled: the others may
    // be inside HCCL already. If some never arrive, the lowest member ends the meeting when it leaves.
    const lowest = this.#meetings.get(number)
    const { name, rootInfo, longestPairBytes } = await (lowest ? this.#lead(lowest, agreed, signal) : agreed)

    if (name !== arrival.held) {
      await this.#destroy(key)
      if (this.#held.size >= limits.communicators) await this.#destroy(this.#held.keys().next().value!)
      this.cluster.requireUp(members)
      const source = rootInfo ? { rootInfo: Buffer.from(rootInfo, 'base64') } : { rankTable: this.rankTable }
      const self = members.indexOf(this.cluster.rank)
      await createCommunicator(this.device, {
        name,
        size: members.length,
        self,
        ...source,
        ...configOf(options),
      })
    }
    this.#held.delete(key)
    this.#held.set(key, { name, ranks: [...members] })
    try {
      return await work(name, longestPairBytes)
    } catch (error) {
      // HCCL's own streams may touch the job's memory until then. A lost member may have taken it off the list.
      this.#held.delete(key)
      await this.#destroyNamed(name)
      throw error
    }
  }

  /** Frees the device memory of those that `rank` is in. The submitting thread gets to it after any job. */
  async dropThoseWith(rank: number): Promise<void> {
    const keys = [...this.#held].filter(([, { ranks }]) => ranks.includes(rank)).map(([key]) => key)
    await Promise.all(keys.map((key) => this.#destroy(key)))
  }

  #lead(meeting: Meeting, agreed: Promise<Agreement>, signal: AbortSignal): Promise<Agreement> {
    return unlessAborted(signal, agreed).catch((error: unknown) => {
      if (meeting.arrivals.length === meeting.size) return agreed
      // Whoever comes later must not complete the meeting.
      this.#meetings.delete(meeting.arrivals[0]!.number)
      throw error
    })
  }

  async #agree({ arrivals, members, fromTable }: Meeting): Promise<Agreement> {
    const { number, held } = arrivals[0]!
    const longestPairBytes = Math.max(...arrivals.map((arrival) => arrival.longestPairBytes))
    if (held && arrivals.every((arrival) => arrival.held === held)) return { name: held, longestPairBytes }
    // Root info that nobody uses keeps its listener waiting for minutes, and may spoil the next.
    this.cluster.requireUp(members)
    const rootInfo = fromTable ? undefined : await makeRootInfo(this.device)
    return { name: `hcomd-${number.toString(36)}`, rootInfo, longestPairBytes }
  }

  async #destroy(key: string): Promise<void> {
    const held = this.#held.get(key)
    if (!held) return
    this.#held.delete(key)
    await this.#destroyNamed(held.name)
  }

  #destroyNamed(name: string): Promise<void> {
    return destroyCommunicator(this.device, name).catch((error: Error) => this.log.warn(error.message))
  }
}
