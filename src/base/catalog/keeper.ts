// Rank 0's side of the catalog: it decides changes one at a time, stores them, and tells the others.
import { randomBytes } from 'node:crypto'
import { isDeepStrictEqual } from 'node:util'
import type { BaseLogger } from 'pino'
import { onAll } from '../cluster/all-ranks.js'
import type { Cluster, Method } from '../cluster/cluster.js'
import { HcomdError, quote, unavailable } from '../../contract/errors.js'
import { limits } from '../../contract/limits.js'
import type { CatalogCopy } from './copy.js'
import { Fence } from './fence.js'
import { type Renames, renamed } from './renames.js'
import { Serial } from '../serial.js'
import type { Entry, Snapshot } from './snapshot.js'
import { type Swap, earlierIds, swapped, withSwap } from './swaps.js'

export type Change = { kind: string; name: string } & (
  | { type: 'put'; spec: unknown; leaseMs?: number }
  | { type: 'set'; spec: unknown }
  | ({ type: 'rename' } & Renames)
  | { type: 'patch'; fields: unknown }
  | ({ type: 'swap' } & Swap)
  | { type: 'drop' }
)

export interface Changed {
  entry?: Entry
  created: boolean
  /** Of a swap: what its names have afterwards. */
  ids?: string[]
}

/** For a drop that was refused, as when a rank is out of reach. */
const EXPIRY_RETRY_MS = 1000

export function notFound(kind: string, name: string): HcomdError {
  return new HcomdError('NOT_FOUND', `there is no ${kind} named ${quote(name)}`)
}

function newId(): string {
  return randomBytes(8).toString('hex')
}

export class Keeper {
  readonly #queue = new Serial()
  readonly #leases = new Map<string, NodeJS.Timeout>()
  readonly #prepare: Method<Entry, void>
  readonly #abandon: Method<null, void>
  readonly #submit: Method<Change, Changed>
  readonly #fence: Fence

  constructor(
    private readonly cluster: Cluster,
    private readonly copy: CatalogCopy,
    private readonly log: BaseLogger,
  ) {
    this.#prepare = cluster.method('catalog.prepare', (entry: Entry) => copy.prepare(entry))
    this.#abandon = cluster.method('catalog.abandon', () => copy.abandonPrepared())
    this.#fence = new Fence(cluster, copy)
    this.#submit = cluster.method('catalog.change', (change: Change) =>
      this.#take(change).catch((error: unknown) => {
        throw error instanceof HcomdError ? error.with({ outcome: 'none' }) : error
      }),
    )
    if (cluster.rank !== 0) return
    copy.on('change', () => this.#watchLeases())
    // Either end may have been lost between preparing an entry and committing it.
    cluster.on('state', (rank, state) => {
      if (state === 'up') this.#queue.run(() => this.#abandon(rank, null)).catch(() => {})
    })
  }

  /** From any rank. When it resolves, every rank in reach has the change. */
  async submit(change: Change): Promise<Changed> {
    if (this.cluster.rank !== 0 && this.cluster.stateOf(0) !== 'up')
      throw unavailable([0]).with({ outcome: 'none' })
    return this.#submit(0, change).catch((thrown: unknown) => {
      const error = HcomdError.from(thrown)
      throw error.facts.outcome ? error : error.with({ outcome: 'unknown' })
    })
  }

  found(): Promise<void> {
    return this.copy.commit({ clusterId: newId() })
  }

  /** Once rank 0 has joined. It may have died in the middle of a change. */
  start(): Promise<void> {
    this.#watchLeases()
    return this.#queue.run(() => this.#fence.lift())
  }

  async #take(change: Change): Promise<Changed> {
    if (!this.cluster.readiness.hasJoined) this.cluster.readiness.requireServing()
    // Not in the queue, where a large allocation could hold it past the lease.
    const renewed = change.type === 'put' ? this.#find(change.kind, change.name) : undefined
    if (renewed?.leaseMs !== undefined) this.#expireIn(renewed.id, renewed.leaseMs)
    return this.#queue.run(() => this.#decide(change))
  }

  #watchLeases(): void {
    if (!this.cluster.readiness.hasJoined) return
    const leased = this.copy.snapshot.entries.filter(({ leaseMs }) => leaseMs !== undefined)
    for (const [id, timer] of this.#leases) {
      if (leased.some((entry) => entry.id === id)) continue
      clearTimeout(timer)
      this.#leases.delete(id)
    }
    for (const { id, leaseMs } of leased) if (!this.#leases.has(id)) this.#expireIn(id, leaseMs!)
  }

  #expireIn(id: string, ms: number): void {
    // A renewal or a rename may come while the drop waits in the queue.
    const isDue = () => this.#leases.get(id) === timer
    const expire = async () => {
      const entry = this.copy.snapshot.entries.find((entry) => entry.id === id)
      if (!entry || !isDue()) return
      await this.#commitFenced([], [entry])
      this.log.info(`dropped the ${entry.kind} ${entry.name}, whose lease ran out`)
    }
    const retry = () => isDue() && this.#expireIn(id, EXPIRY_RETRY_MS)
    const timer: NodeJS.Timeout = setTimeout(() => void this.#queue.run(expire).catch(retry), ms).unref()
    clearTimeout(this.#leases.get(id))
    this.#leases.set(id, timer)
  }

  #find(kind: string, name: string): Entry | undefined {
    return this.copy.named(kind)?.get(name)
  }

  #get(kind: string, name: string): Entry {
    const entry = this.#find(kind, name)
    if (!entry) throw notFound(kind, name)
    return entry
  }

  async #decide(change: Change): Promise<Changed> {
    if (change.type === 'swap') return { ids: await this.#swap(change), created: false }
    const { kind, name } = change
    const existing = this.#find(kind, name)
    if (change.type === 'put' || change.type === 'set') {
      const leaseMs = change.type === 'put' ? change.leaseMs : undefined
      const entry = { kind, id: existing?.id ?? newId(), name, spec: change.spec, leaseMs }
      if (!existing) await this.#create(entry)
      else if (change.type === 'set') await this.#commit(entry)
      else this.#requireEqual(existing, entry)
      return { entry: this.#find(kind, name), created: !existing }
    }
    if (!existing) throw notFound(kind, name)
    if (change.type === 'rename') return { entry: await this.#rename(change), created: false }
    if (change.type === 'patch') return { entry: await this.#patch(existing, change.fields), created: false }
    await this.#commitFenced([], [existing])
    return { entry: existing, created: false }
  }

  async #create(entry: Entry): Promise<void> {
    const most = limits.catalogEntriesPerKind
    if (this.copy.named(entry.kind)!.size >= most) {
      throw new HcomdError(
        'TOO_LARGE',
        `a cluster holds at most ${most} of the kind ${entry.kind}; drop some`,
      )
    }
    const ranks = this.#ranksOf(entry)
    try {
      this.cluster.requireUp(ranks)
      await onAll(ranks, (rank) => this.#prepare(rank, entry))
      await this.#commit(entry)
    } catch (error) {
      await Promise.allSettled(ranks.map((rank) => this.#abandon(rank, null)))
      throw error
    }
  }

  #requireEqual(existing: Entry, again: Entry): void {
    const { hooks } = this.copy.kinds.get(existing.kind)!
    const repeats = hooks.repeats?.(existing.spec, again.spec) ?? isDeepStrictEqual(existing.spec, again.spec)
    if (!repeats || existing.leaseMs !== again.leaseMs) {
      const definition = JSON.stringify({ ...(existing.spec as object), leaseMs: existing.leaseMs })
      throw new HcomdError(
        'CONFLICT',
        `the ${existing.kind} ${existing.name} exists as ${definition}; drop it first or use another name`,
      )
    }
  }

  /** Gives the first pair's entry. */
  async #rename({ kind, ...renames }: Renames & { kind: string }): Promise<Entry> {
    const { before, after, dropped } = renamed(
      renames,
      (name) => this.#get(kind, name),
      (name) => this.#find(kind, name),
    )
    await this.#commitFenced(after, dropped, before)
    return after[0]!
  }

  async #patch(entry: Entry, fields: unknown): Promise<Entry> {
    const spec = JSON.parse(
      JSON.stringify(this.copy.kinds.get(entry.kind)!.hooks.patch!(entry.spec, fields)),
    ) as unknown
    if (isDeepStrictEqual(spec, entry.spec)) return entry
    const patched = { ...entry, spec }
    const up = this.#ranksOf(entry).filter((rank) => this.cluster.stateOf(rank) === 'up')
    await onAll(up, (rank) => this.#prepare(rank, patched))
    await this.#commitFenced([patched], [])
    return patched
  }

  async #swap(swap: Swap & { kind: string }): Promise<string[]> {
    const { swaps = [] } = this.copy.snapshot
    const earlier = swap.idempotency && earlierIds(swaps, swap.idempotency)
    if (earlier) return earlier
    const entries = swapped(swap, (name) => this.#get(swap.kind, name))
    const ids = entries.map(({ id }) => id)
    await this.#commitFenced(entries, [], [], { swaps: withSwap(swaps, ids, swap.idempotency) })
    return ids
  }

  #ranksOf({ kind, spec }: Entry): readonly number[] {
    return this.copy.kinds.get(kind)!.hooks.ranksOf?.(spec) ?? []
  }

  /** For what makes nothing stale. */
  async #commit(written: Entry): Promise<void> {
    await this.copy.commit(this.#changeOf([written], []))
    await this.copy.exchangeWithAll()
  }

  /** `before` is what `written` replaces. */
  #commitFenced(
    written: Entry[],
    dropped: Entry[],
    before: Entry[] = [],
    more: Partial<Snapshot> = {},
  ): Promise<void> {
    const entries = [...before, ...dropped, ...written]
    const holders = [...new Set(entries.flatMap((entry) => this.#ranksOf(entry)))]
    return this.#fence.commit(entries, holders, () => ({ ...this.#changeOf(written, dropped), ...more }))
  }

  #changeOf(written: Entry[], dropped: Entry[]): Partial<Snapshot> {
    const { entries, tombstones, version: last, nextVersion: version = last + 1 } = this.copy.snapshot
    const storedByAll = Math.min(...this.copy.storedVersions)
    const touched = new Set([...written, ...dropped].map(({ id }) => id))
    return {
      entries: [...entries.filter(({ id }) => !touched.has(id)), ...written],
      tombstones: [
        ...tombstones.filter((tombstone) => tombstone.version > storedByAll),
        ...dropped.map(({ kind, id }) => ({ kind, id, version })),
      ],
    }
  }
}
