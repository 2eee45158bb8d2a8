// Runs jobs on the NPUs.
import type { Device } from '../../base/addon/device.js'
import { type HcclCall, HcclJob } from '../../base/addon/hccl.js'
import type { Cluster } from '../../base/cluster/cluster.js'
import type { Capabilities, Engine, Proposal, Run, Terms, Work } from '../../services/collectives/engine.js'
import { HcomdError } from '../../contract/errors.js'
import type { Usage } from '../../base/jobs/task.js'
import { limits } from '../../contract/limits.js'
import { callFor, capabilitiesOf, familyOf } from './chips.js'
import type { Communicators } from './communicators.js'
import { objectionToLayout, type Seat } from './layouts.js'
import type { Stops } from './stops.js'
import type { RemoteTransfers } from './transfers.js'

/** The algorithm of a transfer between device memory and peers' host memory. */
const REMOTE_ACCESS = 'remote-access'

function cancelled(): HcomdError {
  return new HcomdError('CANCELLED', 'the job was cancelled')
}

/** CANN 8's staged alltoall takes any message up to HCCL_BUFFSIZE to fit the communicator's buffer. */
function chunkBytesOf({ algorithm, options }: Work): number {
  const bufferMiB = algorithm.startsWith('HcclAlltoAll') ? options.hccl?.bufferMiB : undefined
  return Math.min(limits.deviceChunkBytes, (bufferMiB ?? Infinity) * 2 ** 20)
}

export class HcclEngine implements Engine {
  readonly name = 'hccl'
  readonly capabilities: Capabilities

  /** `host` runs the transfers that touch no device memory. */
  constructor(
    private readonly cluster: Cluster,
    private readonly device: Device,
    private readonly communicators: Communicators,
    private readonly stops: Stops,
    private readonly transfers: RemoteTransfers,
    private readonly host: Engine,
  ) {
    this.capabilities = capabilitiesOf(device.chip)
  }

  choose(proposal: Proposal): string {
    const { op, dtype, reduction, members, locations, options } = proposal
    if (op === 'read' || op === 'write') {
      if (locations.remote.has('device')) return this.#ifItFits('HcclAlltoAllV', this.#seatsOf(members))
      return locations.local.has('device') ? REMOTE_ACCESS : this.host.choose(proposal)
    }
    const { cann, chip } = this.device
    if (options.hccl?.algorithm && !cann.readsAlgorithm) {
      throw new HcomdError(
        'UNSUPPORTED',
        `CANN ${cann.version} would ignore the group's hccl.algorithm; leave it out and set HCCL_ALGO for the ranks`,
      )
    }
    const seats = this.#seatsOf(members)
    return this.#ifItFits(
      callFor({ family: familyOf(chip), op, dtype, reduction, seats, symbols: cann.symbols }),
      seats,
    )
  }

  /** HCCL does not tell its steps or scratch, and staging takes nothing from the memory limit. */
  plan(work: Work): Partial<Usage> {
    return this.#runsOnHost(work) ? this.host.plan(work) : {}
  }

  prepare(work: Work, terms: Terms): Run | Promise<Run> {
    if (this.#runsOnHost(work)) return this.host.prepare(work, terms)
    if (work.algorithm === REMOTE_ACCESS) return this.transfers.prepare(work, terms.number)

    const job = new HcclJob(this.device, work, work.algorithm as HcclCall, chunkBytesOf(work))
    const controller = new AbortController()
    const { signal } = controller
    const use = { number: terms.number, members: work.operations[0]!.members, options: work.options, signal }
    const leave = this.communicators.expect(use)
    const stop = this.stops.open(use.number, use.members, job)
    return {
      start: async () => {
        this.device.runsJob = true
        const isWhole = await this.communicators
          .use({ ...use, longestPairBytes: job.longestPairBytes }, (name, longestPairBytes) => {
            stop.follow(signal)
            return job.run(name, longestPairBytes, stop.abandoned)
          })
          .catch((error: unknown) => {
            stop.fail()
            throw error
          })
          .finally(() => (this.device.runsJob = false))
        if (!isWhole) throw cancelled()
        return { nonFinite: work.checkFinite ? await job.countNonFinite(signal) : undefined }
      },
      doneBytes: () => job.doneBytes,
      cancel: () => controller.abort(cancelled()),
      close: () => {
        leave()
        stop.close()
        void job.close()
      },
    }
  }

  #seatsOf(members: readonly number[]): Seat[] {
    const { cluster } = this
    cluster.requireUp(members)
    return members.map((rank) => ({ server: cluster.serverIdOf(rank)!, device: cluster.deviceIdOf(rank)! }))
  }

  #ifItFits(call: HcclCall, seats: Seat[]): HcclCall {
    const objection = objectionToLayout(familyOf(this.device.chip), call, seats)
    if (!objection) return call
    throw new HcomdError(
      'UNSUPPORTED',
      `${objection}; choose other ranks, or send "engine": "host" for host memory`,
    )
  }

  #runsOnHost({ algorithm }: Work): boolean {
    return this.host.capabilities.algorithms.includes(algorithm)
  }
}
