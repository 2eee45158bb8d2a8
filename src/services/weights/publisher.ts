// Turns a request to publish into a job: takes the file, has it numbered, and cleans up however the job ends.
import { stringify } from 'safe-stable-stringify'
import type { PublishRequest } from '../../../schemas/weights.js'
import { type Idempotency, idempotencyOf } from '../../base/idempotency/keys.js'
import type { ScriptControl, ScriptRequest } from '../../base/jobs/request.js'
import type { EngineName } from '../../contract/collectives.js'
import { HcomdError, invalid, unavailable } from '../../contract/errors.js'
import { PUBLISH_TIMEOUT_MS } from '../../contract/weights.js'
import type { Regions } from '../regions/regions.js'
import type { WeightsParts } from './catch-up.js'
import { Deliveries } from './delivery.js'
import type { Image } from './image.js'
import { copyFrom, receive } from './intake.js'
import { type ImageFacts, type Pending, type WeightsEntry } from './ledger.js'

export interface Upload {
  body: AsyncIterable<Buffer>
  /** The Content-Length. */
  bytes: number | undefined
}

/** What one request has taken so far. */
interface Attempt {
  entry: WeightsEntry
  request: PublishRequest
  /** Until the holdings have it. */
  image?: Image
  /** Until it is committed. */
  pending?: Pending
}

export class Publisher {
  readonly #deliveries: Deliveries

  constructor(
    private readonly parts: WeightsParts,
    private readonly regions: Regions,
    private readonly engine: EngineName,
  ) {
    this.#deliveries = new Deliveries(parts)
  }

  /** Gives the job's id. Without `upload`, the request names a kept version or a region. */
  async publish(
    name: string,
    request: PublishRequest,
    upload?: Upload,
    idempotencyKey?: string,
  ): Promise<string> {
    const { cluster, jobs, ledger, holdings } = this.parts
    if (!upload) checkSource(request)
    const attempt: Attempt = { entry: ledger.entries.get(name), request }
    try {
      // Before a long upload. Under a key, a refusal must still find the job of an earlier try.
      if (idempotencyKey === undefined) await this.#check(attempt)
      await holdings.freed()
      const image = (attempt.image = upload && (await receive(cluster, upload.body, upload.bytes)))
      const content = [attempt.entry.id, request, image?.segment.bytes, image?.checksum]
      const idempotency = idempotencyOf(idempotencyKey, () => [stringify(content)])
      const id = await jobs.submit(() => this.#admit(attempt, idempotency), idempotency)
      void Promise.allSettled([jobs.ended(id)]).then(() => this.#cleanUp(attempt))
      return id
    } catch (thrown) {
      await this.#cleanUp(attempt)
      throw HcomdError.from(thrown).beforeAnyChange(idempotencyKey)
    }
  }

  async #check({ entry, request }: Attempt): Promise<void> {
    const { ledger, jobs } = this.parts
    await ledger.requireKeeper()
    if (this.#targetsOf(entry).length === 0) throw unavailable(entry.spec.ranks)
    await jobs.requireKnown(request.after ?? [])
  }

  #targetsOf({ spec }: WeightsEntry): number[] {
    const { cluster } = this.parts
    return spec.ranks.filter((rank) => rank === cluster.rank || cluster.stateOf(rank) === 'up')
  }

  /** The number is taken last, so that a refused file uses up none. */
  async #admit(attempt: Attempt, idempotency?: Idempotency): Promise<ScriptRequest> {
    const { entry, request } = attempt
    const { from, after, labels, timeoutMs = PUBLISH_TIMEOUT_MS } = request
    await this.#check(attempt)
    // The jobs that this one comes after may be writing the region.
    if (request.region !== undefined && after?.length) this.#placeOf(request)
    else if (request.region !== undefined) attempt.image = await this.#copy(request)
    const begun = await this.parts.ledger.begin({ id: entry.id, from, idempotency })
    const pending = begun.isCommitted ? undefined : (attempt.pending = begun)

    const targets = this.#targetsOf(entry)
    const totalBytes = pending?.kept?.bytes ?? attempt.image?.segment.bytes ?? 0
    const skippedRanks = entry.spec.ranks.filter((rank) => !targets.includes(rank))
    const { version } = begun
    return {
      facts: {
        kind: 'weights',
        op: 'publish',
        weights: entry.name,
        regions: request.region === undefined ? undefined : [request.region],
        version,
        skippedRanks,
        after,
        labels,
        engine: this.engine,
      },
      ranks: targets.map((rank) => ({ rank, totalBytes })),
      members: [this.parts.ledger.keeper],
      timeoutMs,
      script: async (job) => {
        try {
          if (!pending) return
          const { image, bytes, checksum } = pending.kept ?? (await this.#handOver(job, attempt, pending))
          await this.#deliveries.deliver(job, entry, version, {
            id: entry.id,
            facts: { image, bytes, checksum },
          })
          attempt.pending = undefined
        } finally {
          await this.#cleanUp(attempt)
        }
      },
    }
  }

  async #handOver(job: ScriptControl, attempt: Attempt, pending: Pending): Promise<ImageFacts> {
    const { holdings } = this.parts
    await holdings.learnOf(attempt.entry.id, pending.image)
    job.signal.throwIfAborted()
    const image = attempt.image ?? (await this.#copy(attempt.request, job.signal))
    attempt.image = undefined
    await holdings.add(attempt.entry.id, pending.image, image)
    return { image: pending.image, bytes: image.segment.bytes, checksum: image.checksum }
  }

  #placeOf({ region: name, offset = 0, generation }: PublishRequest): Parameters<typeof copyFrom>[1] {
    const region = this.regions.getWithRank(name!, this.parts.cluster.rank)
    return { region, part: this.regions.mappedPart(region, generation), offset }
  }

  #copy(request: PublishRequest, signal?: AbortSignal): Promise<Image> {
    return copyFrom(this.parts.cluster, this.#placeOf(request), signal)
  }

  /** May be repeated. */
  async #cleanUp(attempt: Attempt): Promise<void> {
    const { entry, image, pending } = attempt
    attempt.image = attempt.pending = undefined
    await image?.unpin()
    if (pending) await this.parts.ledger.abandon({ id: entry.id, version: pending.version }).catch(() => {})
    await this.parts.holdings.freed()
  }
}

function checkSource({ from, region, offset, generation }: PublishRequest): void {
  if ((from === undefined) === (region === undefined))
    throw invalid(
      'give either from, a kept version, or region; or send a safetensors file, with another Content-Type',
    )
  if (region === undefined && (offset !== undefined || generation !== undefined))
    throw invalid('offset and generation are for region, not for from')
}
