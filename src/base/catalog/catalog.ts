// The named things of a cluster. Reads are local; changes go through the keeper.
import type { BaseLogger } from 'pino'
import type { Cluster } from '../cluster/cluster.js'
import type { Etcd } from '../etcd/etcd.js'
import type { Authority } from './authority.js'
import { EtcdAuthority } from './etcd-authority.js'
import { RankZero } from './rank-zero.js'
import { type Change, type Changed, Keeper, asStored, notFound } from './keeper.js'
import { type PartHooks, Parts } from './parts.js'
import { CatalogCopy } from './copy.js'
import { type Renames, requireDistinct } from './renames.js'
import type { Entry, SnapshotStore } from './snapshot.js'
import { type Swap, requireWellFormed } from './swaps.js'

export type { Entry }

/**
 * The entries of one kind, with this rank's parts of them. Ask anew for each request: `find`, `get` and
 * `partOf` throw RANK_UNAVAILABLE on a rank that lost rank 0 in the middle of a change to that entry.
 */
export class Collection<Spec, Part = never> {
  constructor(
    private readonly kind: string,
    private readonly copy: CatalogCopy,
    private readonly authority: Authority,
    private readonly keeper: Keeper,
    private readonly parts: Parts<Spec, Part>,
  ) {}

  find(name: string): Entry<Spec> | undefined {
    this.copy.requireSure(this.kind, 'name', name)
    return this.copy.named(this.kind)?.get(name) as Entry<Spec> | undefined
  }

  get(name: string): Entry<Spec> {
    const entry = this.find(name)
    if (!entry) throw notFound(this.kind, name)
    return entry
  }

  /** In order of name. */
  list(): Entry<Spec>[] {
    const entries = [...(this.copy.named(this.kind)?.values() ?? [])] as Entry<Spec>[]
    return entries.sort((a, b) => (a.name < b.name ? -1 : 1))
  }

  /** For a request from a peer, which has resolved the name already. */
  withId(id: string): Entry<Spec> | undefined {
    return this.copy.snapshot.entries.find((entry) => entry.id === id) as Entry<Spec> | undefined
  }

  /** Undefined if this rank has none, has lost it, or the entry has been dropped. */
  partOf(id: string): Part | undefined {
    this.copy.requireSure(this.kind, 'id', id)
    return this.parts.get(id)
  }

  /** For what only counts it, and so need not be sure of the entry. */
  heldPartOf(id: string): Part | undefined {
    return this.parts.get(id)
  }

  /** Makes this rank's lost part anew, and asks no other rank. Does nothing if the part is there. */
  async recreatePart(entry: Entry<Spec>): Promise<void> {
    await this.parts.create(entry)
    if (this.withId(entry.id)) return
    await this.parts.release(entry.id)
    throw notFound(this.kind, entry.name)
  }

  /** Runs `work` while no catalog is being applied, so that the entry is not dropped under it. */
  whileSettled<T>(work: () => Promise<T>): Promise<T> {
    return this.copy.idle(work)
  }

  /** Creates, repeats harmlessly with an equal `spec`, or throws CONFLICT. */
  put(name: string, spec: Spec, leaseMs?: number): Promise<{ entry: Entry<Spec>; created: boolean }> {
    return this.#submit({ type: 'put', kind: this.kind, name, spec, leaseMs })
  }

  /** Creates, or replaces the spec and keeps the id. With `replaces`, only if that is the spec, or for null there is none. */
  async set(name: string, spec: Spec, replaces?: Spec | null): Promise<Entry<Spec>> {
    return (await this.#submit({ type: 'set', kind: this.kind, name, spec, replaces })).entry
  }

  rename(name: string, to: string, replace: boolean): Promise<Entry<Spec>> {
    return this.renameAll({ pairs: [[name, to]], replace })
  }

  /** Gives the first pair's entry. */
  async renameAll(renames: Renames): Promise<Entry<Spec>> {
    requireDistinct(renames)
    return (await this.#submit({ type: 'rename', kind: this.kind, name: renames.pairs[0]![0]!, ...renames }))
      .entry
  }

  /** The kind's `patch` hook applies `fields`. */
  async patch(name: string, fields: unknown): Promise<Entry<Spec>> {
    return (await this.#submit({ type: 'patch', kind: this.kind, name, fields })).entry
  }

  /** Gives the ids that the names have afterwards, in their order. */
  async swap(swap: Swap): Promise<string[]> {
    requireWellFormed(swap)
    return (await this.#submit({ type: 'swap', kind: this.kind, name: swap.pairs[0]![0]!, ...swap })).ids!
  }

  /** Whether another rank may know of a change that this one lacks. */
  get mayLag(): boolean {
    return this.authority.mayLag
  }

  /** For work that no request brought. Undefined if this rank's copy is known to be current. */
  whenCurrent(): Promise<void> | undefined {
    return this.authority.whenCurrent()
  }

  async drop(name: string): Promise<void> {
    await this.#submit({ type: 'drop', kind: this.kind, name })
  }

  /** Calls `listener` whenever this rank's copy of the catalog has changed, in any kind. */
  onChange(listener: () => void): void {
    this.copy.on('change', listener)
  }

  /** For a peer's NOT_FOUND, which may mean that it has heard of a change before this rank has. */
  catchUp(): Promise<void> {
    return this.authority.catchUp()
  }

  async #submit(change: Change): Promise<Changed & { entry: Entry<Spec> }> {
    const changed = await this.keeper.submit(asStored(change))
    return changed as Changed & { entry: Entry<Spec> }
  }
}

export class Catalog {
  readonly authority: Authority
  readonly keeper: Keeper
  readonly #copy: CatalogCopy

  constructor(
    private readonly cluster: Cluster,
    store: SnapshotStore,
    etcd: Etcd | undefined,
    log: BaseLogger,
  ) {
    const copy = (this.#copy = new CatalogCopy(cluster, store, log))
    this.authority = etcd ? new EtcdAuthority(cluster, copy, etcd, log) : new RankZero(cluster, copy, log)
    this.keeper = new Keeper(cluster, copy, this.authority, log)
  }

  /** Before `join`. `kind` is stored, and is the word for it in messages. */
  define<Spec, Part = never>(kind: string, hooks: PartHooks<Spec, Part> = {}): Collection<Spec, Part> {
    const parts = new Parts(hooks, this.cluster.rank)
    this.#copy.kinds.set(kind, parts)
    return new Collection(kind, this.#copy, this.authority, this.keeper, parts)
  }

  /** Restores this rank's parts, and waits until it knows that its copy of the catalog is current. */
  async join(): Promise<void> {
    const copy = this.#copy
    await copy.restore()
    await this.authority.join()
    await copy.eraseDropped()
    this.cluster.readiness.note('joined')
    await this.keeper.start()
    // To vouch for the ranks that are waiting.
    await copy.exchangeWithAll()
  }
}
