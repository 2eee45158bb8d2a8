// Rank 0's side of the catalog: it decides changes one at a time, stores them, and tells the others.
import { randomBytes } from 'node:crypto'
import { isDeepStrictEqual } from 'node:util'
import type { BaseLogger } from 'pino'
import { onAll } from '../cluster/all-ranks.js'
import type { Cluster, Method } from '../cluster/cluster.js'
import { HcomdError, quote, unavailable } from '../../contract/errors.js'
import { limits } from '../../contract/limits.js'
import type { Replica } from './copy.js'
import { Serial } from './serial.js'
import type { Entry } from './snapshot.js'

export type Change = { kind: string; name: string } & (
  | { type: 'put'; spec: unknown; leaseMs?: number }
  | { type: 'set'; spec: unknown }
  | { type: 'rename'; to: string; replace: boolean }
  | { type: 'drop' }
)

export interface Changed {
  entry: Entry
  created: boolean
}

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
  /** From any rank. When it resolves, every rank in reach has the change. */
  readonly submit: Method<Change, Changed>

  constructor(
    private readonly cluster: Cluster,
    private readonly replica: Replica,
    private readonly log: BaseLogger,
  ) {
    this.#prepare = cluster.method('catalog.prepare', (entry: Entry) => replica.prepare(entry))
    this.#abandon = cluster.method('catalog.abandon', () => replica.abandonPrepared())
    this.submit = cluster.method('catalog.change', (change: Change) => {
      if (!replica.current) throw unavailable([0], 'still starting')
      // Not in the queue, where a large allocation could hold it past the lease.
      if (change.type === 'put') this.#leases.get(this.#find(change.kind, change.name)?.id ?? '')?.refresh()
      return this.#queue.run(() => this.#decide(change))
    })
    if (cluster.rank !== 0) return
    replica.on('change', () => this.watchLeases())
    // Either end may have been lost between preparing an entry and committing it.
    cluster.on('state', (rank, state) => {
      if (state === 'up') this.#queue.run(() => this.#abandon(rank, null)).catch(() => {})
    })
  }

  found(): Promise<void> {
    return this.replica.commit({ ...this.replica.snapshot, clusterId: newId(), version: 1 })
  }

  watchLeases(): void {
    if (!this.replica.current) return
    const leased = this.replica.snapshot.entries.filter(({ leaseMs }) => leaseMs !== undefined)
    for (const [id, timer] of this.#leases) {
      if (leased.some((entry) => entry.id === id)) continue
      clearTimeout(timer)
      this.#leases.delete(id)
    }
    for (const { id, leaseMs } of leased) {
      if (!this.#leases.has(id)) this.#leases.set(id, setTimeout(() => this.#expire(id), leaseMs).unref())
    }
  }

  #expire(id: string): void {
    const expiring = this.#queue.run(async () => {
      const entry = this.replica.snapshot.entries.find((entry) => entry.id === id)
      if (entry?.leaseMs === undefined) return
      await this.#commit([], [entry])
      this.log.info(`dropped the ${entry.kind} ${entry.name}, whose lease ran out`)
    })
    expiring.catch(() => this.#leases.get(id)?.refresh())
  }

  #find(kind: string, name: string): Entry | undefined {
    return this.replica.named(kind)?.get(name)
  }

  async #decide(change: Change): Promise<Changed> {
    const { kind, name } = change
    const existing = this.#find(kind, name)
    if (change.type === 'put' || change.type === 'set') {
      const leaseMs = change.type === 'put' ? change.leaseMs : undefined
      const entry = { kind, id: existing?.id ?? newId(), name, spec: change.spec, leaseMs }
      if (!existing) await this.#create(entry)
      else if (change.type === 'set') await this.#commit([entry], [])
      else await this.#repeat(existing, entry)
      return { entry, created: !existing }
    }
    if (!existing) throw notFound(kind, name)
    if (change.type === 'rename') return { entry: await this.#rename(existing, change), created: false }
    await this.#commit([], [existing])
    return { entry: existing, created: false }
  }

  async #create(entry: Entry): Promise<void> {
    const most = limits.catalogEntriesPerKind
    if (this.replica.named(entry.kind)!.size >= most) {
      throw new HcomdError(
        'TOO_LARGE',
        `a cluster holds at most ${most} of the kind ${entry.kind}; drop some`,
      )
    }
    const ranks = this.#ranksOf(entry)
    try {
      await this.#prepareOn(ranks, entry)
      await this.#commit([entry], [])
    } catch (error) {
      await Promise.allSettled(ranks.map((rank) => this.#abandon(rank, null)))
      throw error
    }
  }

  async #repeat(existing: Entry, again: Entry): Promise<void> {
    if (!isDeepStrictEqual(existing.spec, again.spec) || existing.leaseMs !== again.leaseMs) {
      const definition = JSON.stringify({ ...(existing.spec as object), leaseMs: existing.leaseMs })
      throw new HcomdError(
        'CONFLICT',
        `the ${existing.kind} ${existing.name} exists as ${definition}; drop it first or use another name`,
      )
    }
    if (this.replica.kinds.get(existing.kind)!.hooks.repairable) {
      await this.#prepareOn(this.#ranksOf(existing), existing)
    }
  }

  async #rename(entry: Entry, { to, replace }: { to: string; replace: boolean }): Promise<Entry> {
    const taken = to === entry.name ? undefined : this.#find(entry.kind, to)
    if (taken && !replace) {
      throw new HcomdError('CONFLICT', `the ${entry.kind} ${to} exists; pass "replace": true to swap it out`)
    }
    const renamed = { ...entry, name: to, leaseMs: undefined }
    await this.#commit([renamed], taken ? [taken] : [])
    return renamed
  }

  #ranksOf({ kind, spec }: Entry): readonly number[] {
    return this.replica.kinds.get(kind)!.hooks.ranksOf?.(spec) ?? []
  }

  async #prepareOn(ranks: readonly number[], entry: Entry): Promise<void> {
    this.cluster.requireUp(ranks)
    await onAll(ranks, (rank) => this.#prepare(rank, entry))
  }

  async #commit(written: Entry[], dropped: Entry[]): Promise<void> {
    const { clusterId, entries, tombstones, version: last } = this.replica.snapshot
    // From the clock, so that a rank 0 which lost its disk does not reuse a version that an absent rank has.
    const version = Math.max(last + 1, Date.now())
    const storedByAll = Math.min(...this.replica.storedVersions)
    const touched = new Set([...written, ...dropped].map(({ id }) => id))
    await this.replica.commit({
      clusterId,
      version,
      entries: [...entries.filter(({ id }) => !touched.has(id)), ...written],
      tombstones: [
        ...tombstones.filter((tombstone) => tombstone.version > storedByAll),
        ...dropped.map(({ kind, id }) => ({ kind, id, version })),
      ],
    })
    await this.replica.exchangeWithAll()
  }
}
