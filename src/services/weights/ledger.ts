// What the catalog says of weights, and the keeper's changes to it. A version is first `pending`, which uses up its
// number and lets ranks keep its file, and is then committed or abandoned. Ranks keep what the ledger names and no more.
import { randomBytes } from 'node:crypto'
import { isDeepStrictEqual } from 'node:util'
import type { Catalog, Collection, Entry } from '../../base/catalog/catalog.js'
import type { Cluster } from '../../base/cluster/cluster.js'
import type { Idempotency } from '../../base/idempotency/keys.js'
import { type ListedKey, findListed, listedKeyOf, unexpired } from '../../base/idempotency/listed.js'
import { Serial } from '../../base/serial.js'
import { HcomdError, unavailable } from '../../contract/errors.js'

const SWEEP_RETRY_MS = 1000
/** The catalog must stay small. Older keys are still in the memory of the ranks that ran their jobs. */
const MOST_LISTED_KEYS = 16

export interface Definition {
  ranks: number[]
  keep: number
  durable: boolean
}

/** One file. Several versions may have it, by rollbacks. */
export interface ImageFacts {
  /** The number of its first version, a dash, and a random mark. */
  image: string
  bytes: number
  checksum: number
}

export interface Version extends ImageFacts {
  version: number
  publishedAt: string
}

export type Pending = Pick<Version, 'version' | 'image'>

/** This is stored. Both lists ascend. */
export interface WeightsSpec extends Definition {
  lastVersion: number
  versions: Version[]
  pending: Pending[]
  /** Of the latest versions that came with an Idempotency-Key. */
  keys?: (ListedKey & { version: number })[]
}

interface Beginning {
  id: string
  from?: number
  idempotency?: Idempotency
}

/** `kept` is the image of `from`. With `isCommitted`, an earlier try has done it all. */
export type Begun =
  { version: number; isCommitted: true } | (Pending & { isCommitted?: false; kept?: ImageFacts })

export type WeightsEntry = Entry<WeightsSpec>

export function dropped(): HcomdError {
  return new HcomdError('NOT_FOUND', 'the weights were dropped while this request was using them')
}

export function notKept({ name, spec }: WeightsEntry, version: number): HcomdError {
  const kept = spec.versions.map((each) => each.version).join(', ') || 'none'
  return new HcomdError(
    'NOT_FOUND',
    `the weights ${name} have no version ${version}; those kept are: ${kept}`,
  )
}

export class Ledger {
  readonly entries: Collection<WeightsSpec>
  readonly put: (request: { name: string; definition: Definition }) => Promise<{ created: boolean }>
  readonly drop: (name: string) => Promise<void>
  /** Gives the next number, for a new image or that of the kept version `from`. */
  readonly begin: (request: Beginning) => Promise<Begun>
  readonly commit: (request: { id: string; version: number; facts: ImageFacts }) => Promise<void>
  /** Does nothing to a version that has been committed. If it fails, the keeper sees to it later. */
  readonly abandon: (request: { id: string; version: number }) => Promise<void>
  readonly #queue = new Serial()
  readonly #sweep: (nothing: null) => Promise<void>
  /** On the keeper: who publishes each pending version, by `id/version`. Any other is an orphan. */
  readonly #publishers = new Map<string, { rank: number; idempotency?: Idempotency }>()

  constructor(
    private readonly cluster: Cluster,
    private readonly catalog: Catalog,
    erase: (id: string) => Promise<void>,
  ) {
    this.entries = catalog.define<WeightsSpec>('weights', { erase })
    this.put = this.#onKeeper('put', ({ name, definition }) => this.#put(name, definition))
    this.drop = this.#onKeeper('drop', (name) => this.entries.drop(name))
    this.begin = this.#onKeeper('begin', (request, publisher) => this.#begin(request, publisher))
    this.commit = this.#onKeeper('commit', ({ id, version, facts }) => this.#commit(id, version, facts))
    this.abandon = this.#onKeeper('abandon', ({ id, version }) => {
      this.#publishers.delete(`${id}/${version}`)
      return this.#removeOrphans()
    })
    this.#sweep = this.#onKeeper('sweep', () => this.#removeOrphans())
  }

  /** Once this rank has joined. */
  start(): void {
    const forget = (rank: number): Promise<void> => {
      for (const [key, publisher] of this.#publishers)
        if (publisher.rank === rank) this.#publishers.delete(key)
      return this.#removeOrphans()
    }
    // Also when one comes up, with a catalog that this rank may have had to learn.
    this.cluster.on('state', (rank, state) => {
      void this.#queue.run(() => (state === 'up' ? this.#removeOrphans() : forget(rank)))
      // A lost keeper gets a successor only when one is called, and ranks hold a pending version's image until then.
      if (
        this.cluster.stateOf(this.keeper) === 'down' &&
        this.entries.list().some(({ spec }) => spec.pending.length > 0)
      )
        this.#sweep(null).catch(() => {})
    })
    void this.#queue.run(() => this.#removeOrphans())
  }

  /** For a publisher, before it takes a large file. */
  requireKeeper(): Promise<void> {
    return this.catalog.authority.reachKeeper(async () => {})
  }

  get keeper(): number {
    return this.catalog.authority.keeper
  }

  withId(id: string): WeightsEntry {
    const entry = this.entries.withId(id)
    if (!entry) throw dropped()
    return entry
  }

  /** Every change is made there, one at a time, so that each sees the one before. */
  #onKeeper<Request, Result>(
    name: string,
    decide: (request: Request, from: number) => Promise<Result>,
  ): (request: Request) => Promise<Result> {
    const { keeper, authority } = this.catalog
    return keeper.method(`weights.${name}`, (request: Request, from) =>
      this.#queue.run(() => authority.confirmKeeper().then(() => decide(request, from))),
    )
  }

  async #put(name: string, definition: Definition): Promise<{ created: boolean }> {
    const existing = this.entries.find(name)
    if (!existing) {
      await this.entries.set(name, { ...definition, lastVersion: 0, versions: [], pending: [] }, null)
      return { created: true }
    }
    const { ranks, keep, durable } = existing.spec
    if (isDeepStrictEqual({ ranks, keep, durable }, definition)) return { created: false }
    const detail = `the weights ${name} exist as ${JSON.stringify({ ranks, keep, durable })}; drop them first or use another name`
    throw new HcomdError('CONFLICT', detail)
  }

  async #begin({ id, from, idempotency }: Beginning, rank: number): Promise<Begun> {
    const entry = this.withId(id)
    const { name, spec } = entry
    const first = idempotency && findListed(unexpired(spec.keys ?? []), idempotency)
    if (first) return { version: first.version, isCommitted: true }
    const version = spec.lastVersion + 1
    const earlier = spec.versions.find((kept) => kept.version === from)
    if (from !== undefined && !earlier) throw notKept(entry, from)
    const pending = { version, image: earlier?.image ?? `${version}-${randomBytes(8).toString('hex')}` }
    await this.entries.set(name, { ...spec, lastVersion: version, pending: [...spec.pending, pending] }, spec)
    this.#publishers.set(`${id}/${version}`, { rank, idempotency })
    return { ...pending, kept: earlier }
  }

  async #commit(id: string, version: number, facts: ImageFacts): Promise<void> {
    const { name, spec } = this.withId(id)
    const key = `${id}/${version}`
    const publisher = this.#publishers.get(key)
    // Another keeper may have come between, and had the ranks free the image as an orphan's.
    if (!publisher || !spec.pending.some((each) => each.version === version))
      throw unavailable(
        [this.cluster.rank],
        'no longer expecting this version, having lost touch with its publisher',
      )
    const versions = [...spec.versions, { version, ...facts, publishedAt: new Date().toISOString() }]
      .sort((a, b) => a.version - b.version)
      .slice(-spec.keep)
    const keys = unexpired(spec.keys ?? [])
    if (publisher.idempotency) keys.push({ ...listedKeyOf(publisher.idempotency), version })
    await this.entries.set(
      name,
      {
        ...spec,
        versions,
        pending: spec.pending.filter((each) => each.version !== version),
        keys: keys.slice(-MOST_LISTED_KEYS),
      },
      spec,
    )
    this.#publishers.delete(key)
  }

  /** In the queue. Never rejects. */
  async #removeOrphans(): Promise<void> {
    try {
      for (const { id, name, spec } of this.catalog.keeper.isHere ? this.entries.list() : []) {
        const pending = spec.pending.filter(({ version }) => this.#publishers.has(`${id}/${version}`))
        if (pending.length < spec.pending.length) await this.entries.set(name, { ...spec, pending }, spec)
      }
    } catch {
      setTimeout(() => void this.#queue.run(() => this.#removeOrphans()), SWEEP_RETRY_MS).unref()
    }
  }
}
