// How an image gets from rank to rank: by the engine's broadcast between servers, and by sharing its file within one.
import { randomUUID } from 'node:crypto'
import { unlessAborted } from '../../base/addon/device.js'
import type { Extent, Operation } from '../../base/addon/operations.js'
import { type Locator, Segment } from '../../base/addon/segments.js'
import { onAll } from '../../base/cluster/all-ranks.js'
import type { Cluster, Method } from '../../base/cluster/cluster.js'
import type { Jobs } from '../../base/jobs/jobs.js'
import type { ScriptControl } from '../../base/jobs/request.js'
import type { EngineName } from '../../contract/collectives.js'
import { HcomdError, unavailable } from '../../contract/errors.js'
import type { Engines } from '../collectives/engines.js'
import { Draft } from './draft.js'
import type { Holdings } from './holdings.js'
import { Image } from './image.js'
import type { ImageFacts } from './ledger.js'

const TASK = 'weights'
/** Other jobs get the slots between two slices. A longer chain takes longer to fill, and so gets longer slices. */
const SLICE_BYTES_PER_MEMBER = 32 << 20

export interface Parcel {
  /** The weights'. */
  id: string
  facts: ImageFacts
}

export interface Route {
  source: number
  /** One on each server that lacks the image. */
  receivers: number[]
  engine: EngineName
  algorithm: string
}

interface SliceSpec extends Parcel, Pick<Route, 'engine' | 'algorithm'> {
  draft: string
  operation: Operation
}

function sliceOf(members: number[], root: number, self: number, extent: Extent): Operation {
  const bytes = extent[2]
  return {
    op: 'broadcast',
    dtype: 'uint8',
    reduction: 'sum',
    members,
    self,
    root,
    count: bytes,
    totalBytes: bytes,
    input: self === root ? extent : undefined,
    output: extent,
    // The root's image is sealed, so it must not be among the receivers.
    sends: members.map((_, to) => (self === root && to !== root ? [extent] : [])),
    receives: members.map((_, from) => (self !== root && from === root ? [extent] : [])),
  }
}

export class Courier {
  /** Memory that a broadcast is filling, until its sender completes or discards it, or is lost. */
  readonly #drafts = new Map<string, { made: Promise<Draft>; sender: number }>()
  readonly #expect: Method<Parcel & { draft: string }, void>
  readonly #complete: Method<Parcel & { draft: string }, void>
  readonly #discard: (rank: number, draft: string) => void
  readonly #locate: Method<Parcel, Locator>

  constructor(
    private readonly cluster: Cluster,
    jobs: Jobs,
    private readonly engines: Engines,
    private readonly holdings: Holdings,
  ) {
    const nameThisRank = (thrown: unknown): never => {
      const error = HcomdError.from(thrown)
      throw error.with({ ranks: error.facts.ranks ?? [cluster.rank] })
    }
    this.#expect = cluster.method('weights.expect', async ({ draft, facts }, sender) => {
      const made = holdings.freed().then(() => new Draft(cluster.runtime, facts.bytes))
      this.#drafts.set(draft, { made, sender })
      await made.catch(nameThisRank)
    })
    this.#complete = cluster.method('weights.complete', ({ draft, ...parcel }) => this.#adopt(draft, parcel))
    this.#discard = cluster.notice('weights.discard', (draft: string) => this.#free(draft))
    this.#locate = cluster.method('weights.locate', (parcel: Parcel) => this.#held(parcel).segment.locator)
    cluster.on('state', (rank, state) => {
      if (state === 'up') return
      for (const [draft, { sender }] of this.#drafts) if (sender === rank) this.#free(draft)
    })
    jobs.define(
      TASK,
      async ({ operation, engine, algorithm, draft, ...parcel }: SliceSpec, { number, timeoutMs }) => {
        const prepare = (memory: Segment) =>
          engines
            .get(engine)
            .prepare(
              { memories: [memory], operations: [operation], algorithm, options: {}, checkFinite: false },
              { number, timeoutMs },
            )
        if (operation.self === operation.root) return prepare(this.#held(parcel).segment)
        const filling = await this.#draft(draft)
        const [, offset, bytes] = operation.output!
        return filling.receive(offset, bytes, () => prepare(filling.segment)).catch(nameThisRank)
      },
    )
  }

  /** The host engine's ring passes each byte down a chain, so that it reaches each receiver once. */
  route(source: number, receivers: number[], bytes: number, engine?: EngineName): Route {
    const members = [source, ...receivers].sort((a, b) => a - b)
    const locations = { local: new Set(['host'] as const), remote: new Set<never>() }
    const broadcast = {
      op: 'broadcast',
      dtype: 'uint8',
      reduction: 'sum',
      options: { algorithm: 'ring' },
    } as const
    try {
      return { source, receivers, ...this.engines.admit(engine, { ...broadcast, members, bytes, locations }) }
    } catch (error) {
      // The older chips' HCCL does not take every set of ranks.
      if (engine || HcomdError.from(error).code !== 'UNSUPPORTED') throw error
      return this.route(source, receivers, bytes, 'host')
    }
  }

  /** When it resolves, each receiver has checked the image and holds it. */
  async broadcast(
    job: ScriptControl,
    parcel: Parcel,
    { source, receivers, engine, algorithm }: Route,
    onProgress: (receiver: number, doneBytes: number) => void,
  ): Promise<void> {
    const draft = randomUUID()
    const members = [source, ...receivers].sort((a, b) => a - b)
    const { bytes, image } = parcel.facts
    const sliceBytes = SLICE_BYTES_PER_MEMBER * members.length
    const tell = (method: Method<Parcel & { draft: string }, void>) =>
      unlessAborted(
        job.signal,
        onAll(receivers, (rank) => method(rank, { ...parcel, draft }, { timeoutMs: job.remainingMs() })),
      )
    try {
      await tell(this.#expect)
      for (let offset = 0; offset < bytes; offset += sliceBytes) {
        this.holdings.requireWanted(parcel.id, image)
        const extent: Extent = [0, offset, Math.min(sliceBytes, bytes - offset)]
        const ranks = members.map((rank, self) => {
          const operation = sliceOf(members, members.indexOf(source), self, extent)
          return { rank, totalBytes: extent[2], spec: { ...parcel, draft, engine, algorithm, operation } }
        })
        await job.runStep(
          { task: TASK, facts: { kind: TASK, op: 'broadcast', engine }, ranks },
          (rank, done) => {
            if (rank !== source) onProgress(rank, offset + done)
          },
        )
      }
      await tell(this.#complete)
    } finally {
      for (const rank of receivers) this.#discard(rank, draft)
    }
  }

  /** Makes this rank hold the image that `holder`, on its server, has checked and sealed. */
  async share(parcel: Parcel, holder: number): Promise<void> {
    const { image, bytes, checksum } = parcel.facts
    await this.holdings.freed()
    const locator = await this.#locate(holder, parcel)
    let segment: Segment
    try {
      segment = Segment.share(this.cluster.runtime, locator, bytes)
    } catch (thrown) {
      const error = HcomdError.from(thrown)
      throw error.code === 'NOT_FOUND' ? withoutImage(holder) : error.with({ ranks: [this.cluster.rank] })
    }
    await this.holdings.add(parcel.id, image, new Image(segment, checksum))
  }

  #held({ id, facts }: Parcel): Image {
    const image = this.holdings.find(id, facts.image)
    if (image) return image
    this.holdings.requireWanted(id, facts.image)
    throw withoutImage(this.cluster.rank)
  }

  #draft(draft: string): Promise<Draft> {
    const made = this.#drafts.get(draft)?.made
    if (!made) throw unavailable([this.cluster.rank], 'no longer expecting the version, having lost touch')
    return made
  }

  #free(draft: string): void {
    void this.#drafts.get(draft)?.made.then(
      ({ segment }) => segment.release(),
      () => {},
    )
    this.#drafts.delete(draft)
  }

  async #adopt(draft: string, { id, facts }: Parcel): Promise<void> {
    const made = this.#draft(draft)
    this.#drafts.delete(draft)
    const filled = await made
    let image: Image
    try {
      image = await filled.seal()
      if (image.checksum !== facts.checksum) {
        const { rank } = this.cluster
        const detail = `the bytes that reached rank ${rank} do not match their checksum; check its network and memory`
        throw new HcomdError('ENGINE_ERROR', detail, { ranks: [rank] })
      }
      await this.holdings.learnOf(id, facts.image)
    } catch (error) {
      await filled.segment.release()
      throw error
    }
    await this.holdings.add(id, facts.image, image)
  }
}

function withoutImage(rank: number): HcomdError {
  return unavailable([rank], 'no longer holding the version')
}
