// Runs jobs on the NPUs.
import type { Device } from '../../base/addon/device.js'
import { type HcclCall, HcclJob } from '../../base/addon/hccl.js'
import type { Cluster } from '../../base/cluster/cluster.js'
import type { Capabilities, Engine, Proposal, Run, Terms, Work } from '../../services/collectives/engine.js'
import { HcomdError } from '../../contract/errors.js'
import type { Usage } from '../../base/jobs/task.js'
import { callFor, capabilitiesOf, familyOf } from './chips.js'
import type { Communicators } from './communicators.js'
import type { RemoteTransfers } from './transfers.js'

/** The algorithm of a transfer between device memory and peers' host memory. */
const REMOTE_ACCESS = 'remote-access'

export class HcclEngine implements Engine {
  readonly name = 'hccl'
  readonly capabilities: Capabilities

  /** `host` runs the transfers that touch no device memory. */
  constructor(
    private readonly cluster: Cluster,
    private readonly device: Device,
    private readonly communicators: Communicators,
    private readonly transfers: RemoteTransfers,
    private readonly host: Engine,
  ) {
    this.capabilities = capabilitiesOf(device.chip)
  }

  choose(proposal: Proposal): string {
    const { op, dtype, reduction, members, locations, options } = proposal
    if (op === 'read' || op === 'write') {
      if (locations.remote.has('device')) return 'HcclAlltoAllV'
      return locations.local.has('device') ? REMOTE_ACCESS : this.host.choose(proposal)
    }
    const { cann, chip } = this.device
    if (options.hccl?.algorithm && !cann.readsAlgorithm) {
      throw new HcomdError(
        'UNSUPPORTED',
        `CANN ${cann.version} would ignore the group's hccl.algorithm; leave it out and set HCCL_ALGO for the ranks`,
      )
    }
    const oneServer = new Set(members.map((rank) => this.cluster.serverIdOf(rank))).size === 1
    return callFor({ family: familyOf(chip), op, dtype, reduction, oneServer, symbols: cann.symbols })
  }

  /** HCCL does not tell its steps or scratch, and staging takes nothing from the memory limit. */
  plan(work: Work): Partial<Usage> {
    return this.#runsOnHost(work) ? this.host.plan(work) : {}
  }

  prepare(work: Work, terms: Terms): Run | Promise<Run> {
    if (this.#runsOnHost(work)) return this.host.prepare(work, terms)
    if (work.algorithm === REMOTE_ACCESS) return this.transfers.prepare(work, terms.number)

    const job = new HcclJob(this.device, work, work.algorithm as HcclCall)
    const controller = new AbortController()
    const { signal } = controller
    const use = { number: terms.number, members: work.operations[0]!.members, options: work.options, signal }
    const leave = this.communicators.expect(use)
    return {
      start: async () => {
        this.device.runsJob = true
        await this.communicators
          .use({ ...use, longestPairBytes: job.longestPairBytes }, (name, longestPairBytes) =>
            job.run(name, longestPairBytes, signal),
          )
          .finally(() => (this.device.runsJob = false))
        return { nonFinite: work.checkFinite ? await job.countNonFinite(signal) : undefined }
      },
      doneBytes: () => job.doneBytes,
      cancel: () => controller.abort(new HcomdError('CANCELLED', 'the job was cancelled')),
      close: () => {
        leave()
        void job.close()
      },
    }
  }

  #runsOnHost({ algorithm }: Work): boolean {
    return this.host.capabilities.algorithms.includes(algorithm)
  }
}
