// The keeper's side of the catalog: it decides changes one at a time, and has its authority commit them.
import { isDeepStrictEqual } from 'node:util'
import type { BaseLogger } from 'pino'
import { onAll } from '../cluster/all-ranks.js'
import type { Cluster, Method } from '../cluster/cluster.js'
import { HcomdError, quote, unavailable } from '../../contract/errors.js'
import { limits } from '../../contract/limits.js'
import { findListed } from '../idempotency/listed.js'
import type { Authority } from './authority.js'
import type { CatalogCopy, Preparation } from './copy.js'
import { type Renames, renamed } from './renames.js'
import { Serial } from '../serial.js'
import { type Entry, type Snapshot, newId } from './snapshot.js'
import { type Swap, swapped, withSwap } from './swaps.js'

export type Change = { kind: string; name: string } & (
  | { type: 'put'; spec: unknown; leaseMs?: number }
  /** `replaces` is the spec that it must have, or null for none. */
  | { type: 'set'; spec: unknown; replaces?: unknown }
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

/** Without its undefined fields, so that specs compare equal wherever they come from. */
export function asStored<T>(value: T): T {
  return JSON.parse(JSON.stringify(value)) as T
}

export class Keeper {
  readonly #queue = new Serial()
  readonly #leases = new Map<string, NodeJS.Timeout>()
  readonly #prepare: Method<Preparation, void>
  readonly #abandon: Method<number, void>
  /** From any rank. When it resolves, every rank in reach has the change. */
  readonly submit: (change: Change) => Promise<Changed>

  constructor(
    private readonly cluster: Cluster,
    private readonly copy: CatalogCopy,
    private readonly authority: Authority,
    private readonly log: BaseLogger,
  ) {
    this.#prepare = cluster.method('catalog.prepare', (preparation: Preparation) => copy.prepare(preparation))
    this.#abandon = cluster.method('catalog.abandon', (version: number) => copy.abandonPrepared(version))
    this.submit = this.method('catalog.change', (change: Change) => this.#take(change))
    copy.on('change', () => this.#watchLeases())
    // Either end may have been lost between preparing an entry and committing it.
    cluster.on('state', (rank, state) => {
      const abandon = async () => void (this.isHere && (await this.#abandon(rank, copy.snapshot.version)))
      if (state === 'up' && this.isHere) this.#queue.run(abandon).catch(() => {})
    })
  }

  get isHere(): boolean {
    return this.authority.keeper === this.cluster.rank
  }

  /** A call that runs on the keeper, from any rank. An error of `decide` that has no outcome means that nothing changed. */
  method<Request, Result>(
    name: string,
    decide: (request: Request, from: number) => Promise<Result>,
  ): (request: Request) => Promise<Result> {
    const withOutcome = (outcome: 'none' | 'unknown') => (thrown: unknown) => {
      const error = HcomdError.from(thrown)
      throw error.facts.outcome ? error : error.with({ outcome })
    }
    const method = this.cluster.method(name, (request: Request, from) =>
      decide(request, from).catch((error: unknown) => {
        if (error instanceof HcomdError) withOutcome('none')(error)
        throw error
      }),
    )
    return (request) =>
      this.authority.reachKeeper((keeper) => method(keeper, request).catch(withOutcome('unknown')))
  }

  /** Once this rank has joined. */
  start(): Promise<void> {
    this.#watchLeases()
    return this.#queue.run(() => this.authority.start())
  }

  async #take(change: Change): Promise<Changed> {
    if (!this.cluster.readiness.hasJoined) this.cluster.readiness.requireServing()
    // Not in the queue, where a large allocation could hold it past the lease.
    const renewed = change.type === 'put' && this.isHere ? this.#find(change.kind, change.name) : undefined
    if (renewed?.leaseMs !== undefined) this.#expireIn(renewed.id, renewed.leaseMs)
    const changed = await this.#queue.run(async () => {
      await this.authority.confirmKeeper()
      return this.#decide(change)
    })
    if (change.type !== 'put' && change.type !== 'set') await this.authority.fenced()
    return changed
  }

  #watchLeases(): void {
    if (!this.cluster.readiness.hasJoined) return
    const leased = this.copy.snapshot.entries.filter(({ leaseMs }) => leaseMs !== undefined && this.isHere)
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
      if ('replaces' in change && !isDeepStrictEqual(change.replaces, existing?.spec ?? null))
        throw unavailable([this.cluster.rank], 'the new keeper of the catalog')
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

  async #create(given: Entry): Promise<void> {
    const { hooks } = this.copy.kinds.get(given.kind)!
    const entry = { ...given, spec: asStored(hooks.complete?.(given.spec) ?? given.spec) }
    const most = limits.catalogEntriesPerKind
    if (this.copy.named(entry.kind)!.size >= most) {
      throw new HcomdError(
        'TOO_LARGE',
        `a cluster holds at most ${most} of the kind ${entry.kind}; drop some`,
      )
    }
    const ranks = hooks.creatorsOf?.(entry.spec) ?? this.#ranksOf(entry)
    const { version } = this.copy.snapshot
    try {
      this.cluster.requireUp(ranks)
      await onAll(ranks, (rank) => this.#prepare(rank, { entry, version }))
      await hooks.beforeCommit?.(entry, ranks)
      // Ranks that have seen a later version have erased their parts.
      this.#requireVersion(version)
      await this.#commit(entry)
    } catch (error) {
      if (error instanceof HcomdError && error.facts.outcome === 'unknown') throw error
      await Promise.allSettled(ranks.map((rank) => this.#abandon(rank, version)))
      this.#forget([entry])
      throw error
    }
  }

  /** What is left over if this fails is small, and nothing reads it. */
  #forget(entries: Entry[]): void {
    for (const { kind, id } of entries)
      this.copy.kinds
        .get(kind)!
        .hooks.afterDrop?.(id)
        .catch(() => {})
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
    const spec = asStored(this.copy.kinds.get(entry.kind)!.hooks.patch!(entry.spec, fields))
    if (isDeepStrictEqual(spec, entry.spec)) return this.#fenceRepeat().then(() => entry)
    const patched = { ...entry, spec }
    const { version } = this.copy.snapshot
    const up = this.#ranksOf(entry).filter((rank) => this.cluster.stateOf(rank) === 'up')
    await onAll(up, (rank) => this.#prepare(rank, { entry: patched, version }))
    this.#requireVersion(version)
    await this.#commitFenced([patched], [])
    return patched
  }

  async #swap(swap: Swap & { kind: string }): Promise<string[]> {
    const { swaps = [] } = this.copy.snapshot
    const earlier = swap.idempotency && findListed(swaps, swap.idempotency)
    if (earlier) return this.#fenceRepeat().then(() => earlier.ids)
    const entries = swapped(swap, (name) => this.#get(swap.kind, name))
    const ids = entries.map(({ id }) => id)
    await this.#commitFenced(entries, [], [], { swaps: withSwap(swaps, ids, swap.idempotency) })
    return ids
  }

  /** This rank may have lost the keeper's place and taken it again, while it waited for others. */
  #requireVersion(version: number): void {
    if (this.copy.snapshot.version !== version)
      throw unavailable([this.cluster.rank], 'behind a change to the catalog that it did not make')
  }

  /** The first try may have reached etcd and no rank. */
  async #fenceRepeat(): Promise<void> {
    if (!this.authority.mayLag) return
    await this.#commitFenced([], []).catch((error: unknown) => {
      throw HcomdError.from(error).with({ outcome: 'unknown' })
    })
  }

  #ranksOf({ kind, spec }: Entry): readonly number[] {
    return this.copy.kinds.get(kind)!.hooks.ranksOf?.(spec) ?? []
  }

  #commit(written: Entry): Promise<void> {
    return this.authority.commit(this.#changeOf([written], []))
  }

  /** `before` is what `written` replaces. */
  async #commitFenced(
    written: Entry[],
    dropped: Entry[],
    before: Entry[] = [],
    more: Partial<Snapshot> = {},
  ): Promise<void> {
    const entries = [...before, ...dropped, ...written]
    const holders = [...new Set(entries.flatMap((entry) => this.#ranksOf(entry)))]
    await this.authority.commitFenced(entries, holders, () => ({
      ...this.#changeOf(written, dropped),
      ...more,
    }))
    this.#forget(dropped)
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
