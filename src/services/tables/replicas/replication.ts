// With etcd, all shards of this rank: their leases, their messages, and the timer that moves them on.
import { EventEmitter, once } from 'node:events'
import { setTimeout as sleep } from 'node:timers/promises'
import type { BaseLogger } from 'pino'
import { Leases } from '../../../base/addon/leases.js'
import type { Cluster } from '../../../base/cluster/cluster.js'
import type { Etcd } from '../../../base/etcd/etcd.js'
import {
  type Log,
  type Message,
  type Position,
  type Revised,
  timing,
} from '../../../base/replication/protocol.js'
import { Serial } from '../../../base/serial.js'
import { HcomdError, unavailable } from '../../../contract/errors.js'
import { limits } from '../../../contract/limits.js'
import type { LocalTable } from '../local-table.js'
import type { Reporter } from '../reports.js'
import { type CatchUpHost, CatchUps } from './catch-ups.js'
import { Founder, type FounderHost } from './founder.js'
import { Records } from './records.js'
import { type DriverHost, ShardDriver } from './shard-driver.js'

/** What replication needs of the tables. */
export interface Holder {
  readonly reporter: Reporter
  readonly acceptsOlder: boolean
  /** Closes and erases the driver's copy. With `next` it makes an empty one, which at a position is partial. */
  replaceCopy(driver: ShardDriver, next?: Position | 'whole'): Promise<void>
}

interface Address {
  id: string
  shard: number
}

interface Events {
  /** Of a record, of the tables, or of which ranks are there. */
  change: []
  /** Its primary or its copies in sync are others now. */
  moved: [driver: ShardDriver]
  primary: [driver: ShardDriver]
}

const REVIEW_MS = 250
/** A notice of a record can be lost, and a backup that misses its own removal would never ask to join. */
const CHANGES_MS = 3000
/** For the calls that peers sent before they heard of a handover. */
const LINGER_MS = 50
const WARN_EVERY_MS = 60_000

function placeOf({ record }: Revised): string {
  return `${record.primary} ${record.inSync.map(({ rank }) => rank).join()}`
}

export class Replication extends EventEmitter<Events> implements DriverHost, CatchUpHost, FounderHost {
  readonly totals = { terms: 0 }
  readonly leases: Leases
  readonly records: Records
  readonly catchUps: CatchUps
  readonly founder = new Founder(this)
  /** Those in the catalog, by id. */
  readonly tables = new Map<string, LocalTable>()
  holder!: Holder
  /** A table that came later had its records first, so if they are absent it has been dropped. */
  #tablesAtStart: Set<string> | undefined
  readonly #leaving = new Set<number>()
  /** For what replaces copies and writes records outside the protocol. */
  readonly #reviews = new Serial()
  #view = ''
  #mustReread = true
  /** This rank has every record up to that revision of etcd. */
  #lastRead = { revision: 0, atMs: 0 }
  #wasInSync = false
  #warnedAt = -Infinity
  readonly #post: (rank: number, post: Address & { message: Message<Buffer> }, payload?: Uint8Array) => void
  readonly #tell: (rank: number, news: Address & { revised: Revised }) => void
  readonly #sayLeaving: (rank: number, nothing: null) => void

  constructor(
    readonly cluster: Cluster,
    private readonly etcd: Etcd,
    readonly log: BaseLogger,
  ) {
    super()
    const { membership, runtime } = cluster
    this.leases = new Leases(runtime, timing.leaseMs, timing.renewMs)
    this.records = new Records(etcd)
    this.catchUps = new CatchUps(cluster, this)
    this.#post = cluster.dataNotice('replicas.message', ({ id, shard, message }, payload, from) => {
      if (message.type === 'append' && payload.length > 0) message.entry!.data = payload
      this.tables.get(id)?.drivers![shard]!.step({ type: 'message', from, message })
    })
    this.#tell = cluster.dataNotice('replicas.record', ({ id, shard, revised }) =>
      this.tables.get(id)?.drivers![shard]!.take(revised),
    )
    this.#sayLeaving = cluster.notice('replicas.leaving', (_, from) => {
      this.#leaving.add(from)
      this.emit('change')
    })
    membership.on('met', ({ rank }) => this.#leaving.delete(rank))
    membership.on('parted', ({ rank, saidFarewell }) => {
      const event = { type: 'lost', rank, ended: saidFarewell || runtime.peerDied(rank) } as const
      // Not inside what has ended the session, which may be a step.
      queueMicrotask(() => this.drivers.forEach((driver) => driver.step(event)))
    })
    cluster.on('state', (_, state) => {
      if (state === 'up') this.rereadSoon()
      this.emit('change')
    })
  }

  get drivers(): ShardDriver[] {
    return [...this.tables.values()].flatMap(({ drivers }) => drivers!)
  }

  get reporter(): Reporter {
    return this.holder.reporter
  }

  get acceptsOlder(): boolean {
    return this.holder.acceptsOlder
  }

  get isOutnumbered(): boolean {
    const { ranks } = this.cluster
    return 2 * ranks.filter((rank) => this.hears(rank)).length < ranks.length
  }

  /** Whether it has asked for a lease of late. */
  hears(rank: number): boolean {
    return rank === this.cluster.rank || this.leases.with(rank).grantedMs > timing.leaseMs / 2
  }

  isLeaving(rank: number): boolean {
    return this.#leaving.has(rank)
  }

  driversFor(table: LocalTable, isNew: boolean): ShardDriver[] {
    return table.primaries.map((_, shard) => new ShardDriver(table, shard, this, isNew))
  }

  driverOf(id: string, shard: number): ShardDriver {
    const driver = this.tables.get(id)?.drivers![shard]
    if (!driver) throw new HcomdError('NOT_FOUND', 'the table was dropped')
    return driver
  }

  /** For a table that is in the catalog: as it appears there, and with each new spec. */
  follow(table: LocalTable): void {
    const isKnown = this.tables.has(table.id)
    this.tables.set(table.id, table)
    if (isKnown) for (const driver of table.drivers!) driver.step({ type: 'tick' })
    else if (this.#tablesAtStart) this.#read(table).catch(() => this.rereadSoon())
    this.emit('change')
  }

  async release(table: LocalTable): Promise<void> {
    this.tables.delete(table.id)
    this.emit('change')
    await Promise.all(table.drivers!.map((driver) => driver.close().then(() => this.catchUps.stop(driver))))
  }

  /** Once this rank has joined. */
  async start(): Promise<void> {
    this.#tablesAtStart = new Set(this.tables.keys())
    setInterval(() => this.#tick(), timing.renewMs).unref()
    const review = async () => {
      await this.#reviews.run(() => this.#review()).catch(() => this.rereadSoon())
      setTimeout(() => void review(), REVIEW_MS).unref()
    }
    await review()
  }

  rereadSoon(): void {
    this.#mustReread = true
  }

  /** For /readyz. Once it has passed it always does, as a rank whose copies fall behind still serves. */
  requireInSync(): void {
    const { cluster } = this
    const { rank } = cluster
    const isDue = ({ wanted, replica, latest, isLost, isServed }: ShardDriver) => {
      if (!wanted.includes(rank) || isLost) return false
      if (replica?.isInSync) return latest!.record.primary === rank && !isServed
      const sources = latest?.record.inSync.map((copy) => copy.rank) ?? wanted
      return (
        sources.some((source) => source !== rank && cluster.stateOf(source) !== 'down') ||
        sources.every((source) => source === rank)
      )
    }
    const due = this.#wasInSync ? 0 : this.drivers.filter(isDue).length
    if (due > 0) throw unavailable([rank], `still bringing ${due} of its copies in sync`)
    this.#wasInSync = true
  }

  /** As a stop begins, so that no peer hands a shard to this rank. */
  announceLeaving(): void {
    for (const { rank } of this.cluster.membership.others) this.#sayLeaving(rank, null)
  }

  /** Hands each shard to a rank that stays, waiting for one that is still catching up, and then serves none. */
  async stop(): Promise<void> {
    const { rank } = this.cluster
    const stays = (other: number) =>
      other !== rank && this.cluster.stateOf(other) !== 'down' && !this.isLeaving(other)
    const canGo = ({ latest, wanted }: ShardDriver) => latest?.record.primary === rank && wanted.some(stays)
    const handsOver = this.drivers.some(canGo)
    this.#leaving.add(rank)
    for (const driver of this.drivers) driver.step({ type: 'tick' })
    const signal = AbortSignal.timeout(limits.drainMs)
    while (this.drivers.some(canGo) && !signal.aborted) await once(this, 'change', { signal }).catch(() => {})
    if (handsOver) await sleep(LINGER_MS)
    await Promise.all(this.drivers.map((driver) => driver.close()))
  }

  /** Makes the table's lost shards anew, where this rank is their primary. */
  discardLost(table: LocalTable): Promise<void> {
    return this.#reviews.run(async () => {
      await this.#read(table)
      const own = table.drivers!.filter(
        ({ number, replica }) => table.primaries[number] === this.cluster.rank && !replica?.isInSync,
      )
      await this.founder.examine(own)
      for (const driver of own.filter(({ isLost }) => isLost)) {
        await this.holder.replaceCopy(driver, 'whole')
        if (driver.latest) driver.start(driver.latest, true)
        await this.founder.begin(driver)
      }
    })
  }

  send({ table, number }: ShardDriver, to: number, message: Message<Buffer>): void {
    const entry = message.type === 'append' ? message.entry : undefined
    const bare = entry ? { ...message, entry: { term: entry.term, seq: entry.seq } } : message
    this.#post(to, { id: table.id, shard: number, message: bare }, entry?.data)
  }

  learn(driver: ShardDriver, from: number, term: number): Promise<{ log?: Log<Buffer>; ok: boolean }> {
    return this.catchUps.run(driver, from, term)
  }

  replaceCopy(driver: ShardDriver, position?: Position): Promise<void> {
    return this.holder.replaceCopy(driver, position)
  }

  announce({ table, number, latest }: ShardDriver): void {
    for (const { rank } of latest ? this.cluster.membership.others : [])
      this.#tell(rank, { id: table.id, shard: number, revised: latest! })
  }

  onRecord(driver: ShardDriver, former: Revised | undefined): void {
    if (former && placeOf(former) !== placeOf(driver.latest!)) this.emit('moved', driver)
    this.emit('change')
  }

  onPrimary(driver: ShardDriver): void {
    this.totals.terms++
    this.emit('primary', driver)
  }

  onFailure({ table, number }: ShardDriver, error: unknown): void {
    if (performance.now() < this.#warnedAt + WARN_EVERY_MS) return
    this.#warnedAt = performance.now()
    this.log.warn(
      { table: table.id, shard: number, reason: (error as Error).message },
      "this rank's copy of a shard cannot keep up; trying again",
    )
  }

  /** A driver needs a tick only when it has asked for one, or a lease has come or gone. */
  #tick(): void {
    const view = this.cluster.ranks
      .map((rank) => {
        const { era, heldEra, heldMs } = this.leases.with(rank)
        return [era, heldEra, heldMs > 0, this.hears(rank), this.isLeaving(rank)].join()
      })
      .join()
    const hasChanged = view !== this.#view
    this.#view = view
    const now = performance.now()
    for (const { drivers } of this.tables.values())
      for (const driver of drivers!)
        if (hasChanged || (driver.replica?.wakeAt ?? Infinity) <= now) driver.step({ type: 'tick' })
    if (hasChanged) this.emit('change')
  }

  /** Only what has changed after the revision `since`. */
  async #read(table?: LocalTable, since = 0): Promise<void> {
    const drivers = table?.drivers ?? this.drivers
    const find = await this.records.readAll(table?.id, since)
    for (const driver of drivers) {
      const revised = find(driver.table.id, driver.number)
      if (revised) driver.start(revised)
    }
  }

  /** What the protocol leaves: records that were missed or never written, and copies that are no longer wanted. */
  async #review(): Promise<void> {
    const { rank } = this.cluster
    const isSpare = ({ copy, wanted, replica }: ShardDriver) =>
      copy && !wanted.includes(rank) && replica?.isIdle && !replica.isInSync
    const spare = this.drivers.filter(isSpare)
    const readsAll =
      this.#mustReread || spare.length > 0 || this.drivers.some(({ replica, isLost }) => !replica && !isLost)
    const { revision, atMs } = this.#lastRead
    if (readsAll || (this.etcd.revision > revision && performance.now() > atMs + CHANGES_MS)) {
      this.#mustReread = false
      this.#lastRead = { revision: this.etcd.revision, atMs: performance.now() }
      await this.#read(undefined, readsAll ? 0 : revision)
    }
    for (const driver of spare) {
      if (!isSpare(driver) || driver.closed) continue
      const erasing = this.holder.replaceCopy(driver)
      driver.start(driver.latest!, true)
      await erasing
    }
    const doubtful = this.drivers.filter(({ table, number, wanted, replica, latest }) => {
      const hasPart = wanted.includes(rank) || table.primaries[number] === rank
      return hasPart && (latest ? replica?.isIdle && !replica.isInSync : this.#tablesAtStart!.has(table.id))
    })
    if (doubtful.length > 0) await this.founder.examine(doubtful)
  }
}
