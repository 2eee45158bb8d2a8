// Collectives and transfers as the routes use them.
import { stringify } from 'safe-stable-stringify'
import type { CollectiveRequest, Plan, TransferRequest } from '../../../schemas/collectives.js'
import type { Cluster } from '../../base/cluster/cluster.js'
import type { Tensor } from '../../contract/safetensors.js'
import type { Groups } from '../groups/groups.js'
import { mostOf } from '../../base/jobs/coordinator.js'
import { idempotencyOf } from '../../base/idempotency/keys.js'
import { exactItems } from '../../contract/json.js'
import { limits } from '../../contract/limits.js'
import type { Jobs } from '../../base/jobs/jobs.js'
import type { Regions } from '../regions/regions.js'
import { Admission } from './admission.js'
import { BlockPool } from './block-pool.js'
import type { Engine } from './engine.js'
import { Engines } from './engines.js'
import { FusionPlans } from './fusion-plans.js'
import { Joins } from './joins.js'
import { Meetings } from './meetings.js'
import { Tasks } from './tasks.js'
import { admitTransfer } from './transfers.js'

/** Equal for bodies that differ only in spacing and the order of their fields. */
function* contentOf(body: object, tensors?: ReadonlyMap<string, Tensor>): Iterable<string | Uint8Array> {
  yield stringify(body, (_, value) => (Array.isArray(value) ? exactItems(value as unknown[]) : value))!
  for (const [name, { data }] of tensors ?? []) yield* [`${name} ${data.length}`, data]
}

export class Collectives {
  readonly engines: Engines
  readonly pool: BlockPool
  readonly joins: Joins
  readonly fusionPlans: FusionPlans
  readonly #admission: Admission
  readonly #tasks: Tasks
  readonly #meetings: Meetings

  /** The first engine is the default. They take their scratch memory from the pool. */
  constructor(
    private readonly cluster: Cluster,
    private readonly jobs: Jobs,
    groups: Groups,
    private readonly regions: Regions,
    startEngines: (pool: BlockPool) => Engine[],
  ) {
    const pool = (this.pool = new BlockPool(cluster.runtime))
    this.engines = new Engines(startEngines(pool))
    this.#admission = new Admission(cluster, groups, regions, this.engines)
    this.#tasks = new Tasks(cluster, jobs, regions, this.engines, pool)
    this.#meetings = new Meetings(cluster, jobs, this.#admission)
    this.joins = new Joins(cluster, jobs, groups, regions, this.engines, this.#tasks, this.#meetings)
    this.fusionPlans = new FusionPlans(groups, jobs, this.#admission)
  }

  /** Gives the job's id. `binary` holds inline inputs, as the tensors `inputs.0`, `inputs.1` and so on. */
  start(
    request: CollectiveRequest,
    idempotencyKey?: string,
    binary?: ReadonlyMap<string, Tensor>,
  ): Promise<string> {
    const idempotency = idempotencyOf(idempotencyKey, () => contentOf(request, binary))
    return this.jobs.submit(() => this.#admission.ofRequest(request, binary), idempotency)
  }

  /** Gives the job's id. */
  transfer(request: TransferRequest, idempotencyKey?: string): Promise<string> {
    const idempotency = idempotencyOf(idempotencyKey, () => contentOf(request))
    return this.jobs.submit(
      () => admitTransfer(request, this.cluster, this.regions, this.engines),
      idempotency,
    )
  }

  /** Refuses what `start` would. With no places or inputs, it plans a join. */
  async plan(request: CollectiveRequest): Promise<Plan> {
    const placed = request.input ?? request.output ?? request.inputs ?? request.tensors
    const admitted = placed ? await this.#admission.ofRequest(request) : this.#admission.ofSizes(request)
    const { facts, ranks, inputBytes, outputBytes } = admitted
    const usages = await Promise.all(
      ranks.flatMap(({ rank, spec }) => (spec ? [this.#tasks.plan(rank, spec)] : [])),
    )
    const withinLimits =
      Boolean(placed) || (inputBytes <= limits.binaryBodyBytes && outputBytes <= limits.replyBytes)
    return {
      engine: facts.engine,
      algorithm: facts.algorithm!,
      steps: mostOf(usages, 'steps'),
      inputBytes,
      outputBytes,
      scratchBytes: mostOf(usages, 'scratchBytes') ?? 0,
      estimated: facts.engine !== 'host',
      fits: withinLimits && usages.every(({ fits }) => fits),
      segments: facts.segments,
      outputShape: facts.outputShape,
    }
  }

  /** Fails the joins that wait for members and need this rank. */
  close(): void {
    this.#meetings.close()
  }
}
