// Named weights as the routes use them: numbered versions of a safetensors file, each held in memory by every rank.
import { Readable } from 'node:stream'
import type { BaseLogger } from 'pino'
import type {
  VersionQuery,
  WeightsDefinition,
  WeightsStatus,
  WeightsSummary,
  WeightsTicket,
} from '../../../schemas/weights.js'
import type { Caller } from '../../base/caller.js'
import type { Catalog } from '../../base/catalog/catalog.js'
import type { Cluster } from '../../base/cluster/cluster.js'
import type { EventLog } from '../../base/events/event-log.js'
import type { Jobs } from '../../base/jobs/jobs.js'
import { HcomdError, invalid, unavailable } from '../../contract/errors.js'
import { DEFAULT_KEEP } from '../../contract/weights.js'
import type { Attachments } from '../attachments/attachments.js'
import type { Engines } from '../collectives/engines.js'
import type { Regions } from '../regions/regions.js'
import { CatchUp } from './catch-up.js'
import { Courier } from './courier.js'
import { Holdings } from './holdings.js'
import { ImageFiles } from './image-files.js'
import type { Image } from './image.js'
import { Ledger, notKept, type Version, type WeightsEntry } from './ledger.js'
import { Publisher } from './publisher.js'
import { Stock } from './stock.js'

/** A rank that is catching up is often nearly there, so even a request that does not ask to wait waits this long. */
const CATCH_UP_PATIENCE_MS = 1000
const PIECE_BYTES = 1 << 20
/** In the socket, in the stream and in hand. */
const PIECES_IN_A_DOWNLOAD = 3

interface Services {
  cluster: Cluster
  catalog: Catalog
  jobs: Jobs
  events: EventLog
  engines: Engines
  regions: Regions
  attachments: Attachments
}

/** `image` is pinned for the caller. */
export interface HeldVersion {
  entry: WeightsEntry
  version: Version
  image: Image
}

export interface VersionRequest extends VersionQuery {
  name: string
  version: number | 'latest'
}

function summaryOf(
  { name, id, spec }: WeightsEntry,
  versionOn: (rank: number) => number | null | undefined,
): WeightsSummary {
  const { keep, durable, versions, ranks } = spec
  const newest = versions.at(-1)
  const held = ranks.map((rank) => ({ rank, version: versionOn(rank) ?? null }))
  return { name, id, keep, durable, version: newest?.version ?? null, bytes: newest?.bytes, ranks: held }
}

/** Undefined for a version that may yet be published. */
function choose(entry: WeightsEntry, { version, minVersion = 1 }: VersionRequest): Version | undefined {
  const { versions, pending, lastVersion } = entry.spec
  if (version === 'latest') return versions.findLast((kept) => kept.version >= minVersion)
  const kept = versions.find((each) => each.version === version)
  if (kept || version > lastVersion || pending.some((each) => each.version === version)) return kept
  throw notKept(entry, version)
}

function notPublished(
  { name, version, minVersion, timeoutMs }: VersionRequest,
  entry?: WeightsEntry,
): HcomdError {
  const wanted =
    version !== 'latest' ? `version ${version}` : minVersion ? `version from ${minVersion} on` : 'version'
  const newest = entry?.spec.versions.at(-1)?.version
  const state = newest ? `the newest is ${newest}` : `POST /v1/weights/${name}/versions publishes one`
  if (!timeoutMs) return new HcomdError('NOT_FOUND', `the weights ${name} have no ${wanted} yet; ${state}`)
  return new HcomdError('TIMEOUT', `the weights ${name} got no ${wanted} within ${timeoutMs} ms; ${state}`)
}

export class Weights {
  readonly publisher: Publisher
  readonly #ledger: Ledger
  readonly #holdings: Holdings
  readonly #stock: Stock
  readonly #catchUp: CatchUp
  #closed = false

  constructor(
    private readonly services: Services,
    dataDir: string,
    log: BaseLogger,
  ) {
    const { cluster, catalog, jobs, events, engines, regions } = services
    const files = new ImageFiles(cluster, dataDir, log)
    const ledger = (this.#ledger = new Ledger(cluster, catalog, (id) => files.erase(id)))
    const holdings = (this.#holdings = new Holdings(cluster, ledger, events))
    const stock = (this.#stock = new Stock(cluster, ledger, holdings, files))
    const parts = {
      cluster,
      jobs,
      ledger,
      holdings,
      files,
      stock,
      courier: new Courier(cluster, jobs, engines, holdings),
    }
    this.#catchUp = new CatchUp(parts, log)
    this.publisher = new Publisher(parts, regions, engines.get(undefined).name)
  }

  /** Once this rank has joined. */
  start(): void {
    this.#ledger.start()
    this.#catchUp.start()
  }

  /** Ends the waits, so that none holds up this rank's stop. */
  close(): void {
    this.#closed = true
    this.#catchUp.close()
    this.#holdings.wake()
  }

  async put(name: string, given: WeightsDefinition): Promise<{ weights: WeightsStatus; created: boolean }> {
    const { cluster } = this.services
    const { ranks = cluster.ranks, keep = DEFAULT_KEEP, durable = true } = given
    const { created } = await this.#ledger.put({
      name,
      definition: { ranks: cluster.checkRanks(ranks), keep, durable },
    })
    return { weights: await this.describe(name), created }
  }

  async drop(name: string): Promise<void> {
    await this.#ledger.drop(name)
    await this.#holdings.freed()
  }

  async list(): Promise<WeightsSummary[]> {
    if (this.#ledger.entries.list().length === 0) return []
    const versions = await this.#stock.versions()
    return this.#ledger.entries.list().map((entry) => summaryOf(entry, (rank) => versions[rank]![entry.id]))
  }

  async describe(name: string): Promise<WeightsStatus> {
    const asked = this.#ledger.entries.get(name)
    const [inventories, pins] = await Promise.all([
      this.#stock.survey(asked),
      this.services.attachments.list(asked.spec.ranks, asked.id),
    ])
    const entry = this.#ledger.entries.withId(asked.id) ?? asked
    const versions = await Promise.all(
      entry.spec.versions.map(async ({ version, bytes, publishedAt, image }) => ({
        version,
        bytes,
        publishedAt,
        metadata: await this.#stock.metadataOf(entry.id, image, inventories),
      })),
    )
    return {
      ...summaryOf(entry, (rank) => inventories.find((each) => each.rank === rank)?.version),
      versions,
      pins,
    }
  }

  /** From this rank's own memory. `latest` is never older than the newest that this rank has heard of. */
  async hold(request: VersionRequest, caller: Caller): Promise<HeldVersion> {
    const { name, timeoutMs } = request
    if (request.version !== 'latest' && request.minVersion !== undefined)
      throw invalid('minVersion is for the version latest')
    const { rank } = this.services.cluster
    const { entries } = this.#ledger
    const startedAt = performance.now()
    for (;;) {
      const entry = timeoutMs ? entries.find(name) : entries.get(name)
      if (entry && !entry.spec.ranks.includes(rank)) {
        const detail = `rank ${rank} does not hold the weights ${name}; ask one of their ranks: ${entry.spec.ranks.join(', ')}`
        throw new HcomdError('NOT_FOUND', detail)
      }
      const version = entry && choose(entry, request)
      const image = version && this.#holdings.find(entry.id, version.image)
      if (image) return { entry, version, image: image.pin() }

      if (this.#closed) throw unavailable([rank], 'stopping')
      if (caller.hasLeft) throw new HcomdError('CANCELLED', 'the client has left')
      const leftMs = startedAt + (timeoutMs ?? (version ? CATCH_UP_PATIENCE_MS : 0)) - performance.now()
      if (leftMs > 0) await this.#holdings.nextChange(leftMs, caller)
      else if (!version) throw notPublished(request, entry)
      else throw await this.#stock.whyMissing(entry, version, this.#catchUp.troubleWith(entry.id))
    }
  }

  async attach(request: VersionRequest, caller: Caller): Promise<WeightsTicket> {
    const {
      entry,
      version: { version },
      image,
    } = await this.hold(request, caller)
    const subject = { kind: 'weights', name: entry.name, id: entry.id, version } as const
    const offer = { segment: image.segment, subject, unpin: () => void image.unpin() }
    return { ...(await this.services.attachments.offer(offer)), version }
  }

  /** The bytes from `start` up to `end`. The stream pins the image until it has ended or is destroyed. */
  read(image: Image, start: number, end: number): Readable {
    const { budget } = this.services.cluster
    const hold = budget.take('replyBytesInFlight', Math.min(end - start, PIECES_IN_A_DOWNLOAD * PIECE_BYTES))
    async function* pieces(): AsyncGenerator<Buffer> {
      for (let at = start; at < end; at += PIECE_BYTES)
        yield image.segment.read(at, Math.min(PIECE_BYTES, end - at))
    }
    image.pin()
    return Readable.from(pieces(), { objectMode: false }).once('close', () => {
      hold.release()
      void image.unpin()
    })
  }
}
