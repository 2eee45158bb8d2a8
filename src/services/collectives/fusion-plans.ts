// Answers POST /v1/fusion/plan, timing real allreduces on the group when the caller gives no figures.
import { LRUCache } from 'lru-cache'
import type { FusionPlan, FusionPlanRequest } from '../../../schemas/collectives.js'
import { invalid } from '../../contract/errors.js'
import { limits } from '../../contract/limits.js'
import { segmentsOf } from '../groups/fusion.js'
import type { Group, Groups } from '../groups/groups.js'
import type { Jobs } from '../../base/jobs/jobs.js'
import type { Admission } from './admission.js'
import { FusionPlanner, type LinkModel } from './fusion-planner.js'

const PROBE_BYTES = 4 * 1024 * 1024
const PROBE_RUNS = 5
const MEASUREMENT_LIFE_MS = 60_000

export class FusionPlans {
  readonly #measured = new LRUCache<string, LinkModel>({
    ttl: MEASUREMENT_LIFE_MS,
    max: limits.catalogEntriesPerKind,
  })

  constructor(
    private readonly groups: Groups,
    private readonly jobs: Jobs,
    private readonly admission: Admission,
  ) {}

  async plan(request: FusionPlanRequest): Promise<FusionPlan> {
    const { gradientBytes, gradientMs } = request
    if (gradientMs && gradientMs.length !== gradientBytes.length) {
      throw invalid(
        `gradientMs has ${gradientMs.length} entries and gradientBytes ${gradientBytes.length}; give one of each per gradient`,
      )
    }
    const group = this.groups.get(request.group)
    const link = {
      latencyMs: request.latencyMs ?? (await this.#measure(group)).latencyMs,
      bytesPerSecond: request.bytesPerSecond ?? (await this.#measure(group)).bytesPerSecond,
    }
    const times = request.force === 'size' ? undefined : gradientMs
    const planner = new FusionPlanner(gradientBytes, times ?? gradientBytes.map(() => 0), link)
    const byIndex = times
      ? planner.bestCuts()
      : segmentsOf({ bySize: this.groups.fusionOf(group).bySize }, gradientBytes)
    return { byIndex, predictedMs: planner.predictMs(byIndex), ...link }
  }

  async #measure(group: Group): Promise<LinkModel> {
    let link = this.#measured.get(group.id)
    if (link) return link
    const small = await this.#time(group, Float32Array.BYTES_PER_ELEMENT)
    const large = await this.#time(group, PROBE_BYTES)
    // On a noisy machine the difference can vanish.
    const transferMs = Math.max(large.runMs - small.runMs, large.runMs / 10)
    link = { latencyMs: small.elapsedMs, bytesPerSecond: Math.round((PROBE_BYTES / transferMs) * 1000) }
    this.#measured.set(group.id, link)
    return link
  }

  /** The best of a few runs, as other jobs may be ahead in the queue. */
  async #time({ name }: Group, bytes: number): Promise<{ elapsedMs: number; runMs: number }> {
    const request = { op: 'allreduce', dtype: 'float32', group: name, count: bytes / 4 } as const
    const best = { elapsedMs: Infinity, runMs: Infinity }
    for (let run = 0; run < PROBE_RUNS; run++) {
      const { job } = await this.jobs.succeeded(await this.jobs.submit(() => this.admission.ofSizes(request)))
      best.elapsedMs = Math.min(best.elapsedMs, job.elapsedMs)
      best.runMs = Math.min(best.runMs, job.runMs!)
    }
    return best
  }
}
