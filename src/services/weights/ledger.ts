// What the catalog says of weights, and the keeper's changes to it. A version is first `pending`, which uses up its
// number and lets ranks keep its file, and is then committed or abandoned. Ranks keep what the ledger names and no more.
import { randomBytes } from 'node:crypto'
import { isDeepStrictEqual } from 'node:util'
import type { Catalog, Collection, Entry } from '../../base/catalog/catalog.js'
import type { Cluster } from '../../base/cluster/cluster.js'
import { Serial } from '../../base/serial.js'
import { HcomdError, unavailable } from '../../contract/errors.js'

const SWEEP_RETRY_MS = 1000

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
}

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
  readonly begin: (request: { id: string; from?: number }) => Promise<Pending>
  readonly commit: (request: { id: string; version: number; facts: ImageFacts }) => Promise<void>
  /** Does nothing to a version that has been committed. If it fails, the keeper sees to it later. */
  readonly abandon: (request: { id: string; version: number }) => Promise<void>
  readonly #queue = new Serial()
  /** On the keeper: the rank that publishes each pending version, by `id/version`. Any other is an orphan. */
  readonly #publishers = new Map<string, number>()

  constructor(
    private readonly cluster: Cluster,
    private readonly catalog: Catalog,
    erase: (id: string) => Promise<void>,
  ) {
    this.entries = catalog.define<WeightsSpec>('weights', { erase })
    this.put = this.#onKeeper('put', ({ name, definition }) => this.#put(name, definition))
    this.drop = this.#onKeeper('drop', (name) => this.entries.drop(name))
    this.begin = this.#onKeeper('begin', ({ id, from }, publisher) => this.#begin(id, from, publisher))
    this.commit = this.#onKeeper('commit', ({ id, version, facts }) => this.#commit(id, version, facts))
    this.abandon = this.#onKeeper('abandon', async ({ id, version }) => {
      if (this.#publishers.delete(`${id}/${version}`)) await this.#removeOrphans()
    })
  }

  /** Once this rank has joined. */
  start(): void {
    const forget = (rank: number): Promise<void> => {
      for (const [key, publisher] of this.#publishers) if (publisher === rank) this.#publishers.delete(key)
      return this.#removeOrphans()
    }
    // Also when one comes up, with a catalog that this rank may have had to learn.
    this.cluster.on('state', (rank, state) => {
      void this.#queue.run(() => (state === 'up' ? this.#removeOrphans() : forget(rank)))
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

  async #begin(id: string, from: number | undefined, publisher: number): Promise<Pending> {
    const entry = this.withId(id)
    const { name, spec } = entry
    const version = spec.lastVersion + 1
    const earlier = spec.versions.find((kept) => kept.version === from)
    if (from !== undefined && !earlier) throw notKept(entry, from)
    const pending = { version, image: earlier?.image ?? `${version}-${randomBytes(8).toString('hex')}` }
    await this.entries.set(name, { ...spec, lastVersion: version, pending: [...spec.pending, pending] }, spec)
    this.#publishers.set(`${id}/${version}`, publisher)
    return pending
  }

  async #commit(id: string, version: number, facts: ImageFacts): Promise<void> {
    const { name, spec } = this.withId(id)
    const key = `${id}/${version}`
    if (!this.#publishers.has(key))
      throw unavailable(
        [this.cluster.rank],
        'no longer expecting this version, having lost touch with its publisher',
      )
    const versions = [...spec.versions, { version, ...facts, publishedAt: new Date().toISOString() }]
      .sort((a, b) => a.version - b.version)
      .slice(-spec.keep)
    await this.entries.set(
      name,
      {
        ...spec,
        versions,
        pending: spec.pending.filter((each) => each.version !== version),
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
