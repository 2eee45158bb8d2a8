// Collectives and transfers as the routes use them.
import type { CollectiveRequest, Plan, TransferRequest } from '../../../schemas/collectives.js'
import type { Cluster } from '../../base/cluster/cluster.js'
import type { Tensor } from '../../contract/safetensors.js'
import type { Groups } from '../groups/groups.js'
import { mostOf } from '../../base/jobs/coordinator.js'
import { idempotencyOf } from '../../base/jobs/idempotency.js'
import type { Jobs } from '../../base/jobs/jobs.js'
import type { Regions } from '../regions/regions.js'
import { Admission } from './admission.js'
import { BlockPool } from './block-pool.js'
import type { Engine } from './engine.js'
import { Engines } from './engines.js'
import { FusionPlans } from './fusion-plans.js'
import { Joins } from './joins.js'
import { Meetings } from './meetings.js'
import { Parts } from './tasks.js'
import { admitTransfer } from './transfers.js'

export class Collectives {
  readonly engines: Engines
  readonly joins: Joins
  readonly fusionPlans: FusionPlans
  readonly #admission: Admission
  readonly #parts: Parts
  readonly #meetings: Meetings

  /** The first engine is the default. They take their scratch memory from the pool. */
  constructor(
    private readonly cluster: Cluster,
    private readonly jobs: Jobs,
    groups: Groups,
    private readonly regions: Regions,
    startEngines: (pool: BlockPool) => Engine[],
  ) {
    const pool = new BlockPool(cluster.runtime)
    this.engines = new Engines(startEngines(pool))
    this.#admission = new Admission(cluster, groups, regions, this.engines)
    this.#parts = new Parts(cluster, jobs, regions, this.engines, pool)
    this.#meetings = new Meetings(cluster, jobs, this.#admission)
    this.joins = new Joins(cluster, groups, this.engines, this.#parts, this.#meetings)
    this.fusionPlans = new FusionPlans(groups, jobs, this.#admission)
  }

  /** Gives the job's id. `binary` holds inline inputs, as the tensors `inputs.0`, `inputs.1` and so on. */
  start(
    request: CollectiveRequest,
    idempotencyKey?: string,
    binary?: ReadonlyMap<string, Tensor>,
  ): Promise<string> {
    const idempotency = idempotencyOf(idempotencyKey, request, binary)
    return this.jobs.submit(() => this.#admission.ofRequest(request, binary), idempotency)
  }

  /** Gives the job's id. */
  transfer(request: TransferRequest, idempotencyKey?: string): Promise<string> {
    const idempotency = idempotencyOf(idempotencyKey, request)
    return this.jobs.submit(
      () => admitTransfer(request, this.cluster, this.regions, this.engines),
      idempotency,
    )
  }

  /** Refuses what `start` would. With no places or inputs, it plans for tensors that are sent with the job. */
  async plan(request: CollectiveRequest): Promise<Plan> {
    const placed = request.input ?? request.output ?? request.inputs ?? request.tensors
    const admitted = placed ? await this.#admission.ofRequest(request) : this.#admission.ofSizes(request)
    const { facts, ranks, inputBytes, outputBytes } = admitted
    const usages = await Promise.all(
      ranks.flatMap(({ rank, spec }) => (spec ? [this.#parts.plan(rank, spec)] : [])),
    )
    return {
      engine: facts.engine,
      algorithm: facts.algorithm!,
      steps: mostOf(usages, 'steps'),
      inputBytes,
      outputBytes,
      scratchBytes: mostOf(usages, 'scratchBytes') ?? 0,
      estimated: facts.engine !== 'host',
      fits: usages.every(({ fits }) => fits),
      segments: facts.segments,
      outputShape: facts.outputShape,
    }
  }

  /** Fails the joins that wait for members and need this rank. */
  close(): void {
    this.#meetings.close()
  }
}
