// Runs one shard's protocol on this rank: it is the machine's surroundings, and carries out its effects.
import type { Leases } from '../../../base/addon/leases.js'
import type { Hold } from '../../../base/budget.js'
import type { Cluster } from '../../../base/cluster/cluster.js'
import type {
  Effect,
  Event,
  Lease,
  Log,
  Message,
  Revised,
  Surroundings,
} from '../../../base/replication/protocol.js'
import { Replica } from '../../../base/replication/replica.js'
import { encodeChanges } from '../../../base/storage/shard-entry.js'
import { type LoggedWrite, keyRecordsOf } from '../../../base/storage/write-log.js'
import { HcomdError, unavailable } from '../../../contract/errors.js'
import { usualMinCopies } from '../../../contract/table-definition.js'
import type { Replicator } from '../landing.js'
import type { LocalTable } from '../local-table.js'
import type { Entry, LocalCopy } from './local-copy.js'
import type { Records } from './records.js'

export interface DriverHost {
  readonly cluster: Cluster
  readonly leases: Leases
  readonly records: Records
  readonly isOutnumbered: boolean
  isLeaving(rank: number): boolean
  send(driver: ShardDriver, to: number, message: Message<Buffer>): void
  /** Never rejects. */
  learn(driver: ShardDriver, from: number, term: number): Promise<{ log?: Log<Buffer>; ok: boolean }>
  onRecord(driver: ShardDriver, former: Revised | undefined): void
  /** Tells the other ranks of its record. */
  announce(driver: ShardDriver): void
  onPrimary(driver: ShardDriver): void
  onFailure(driver: ShardDriver, error: unknown): void
}

export class ShardDriver implements Surroundings, Replicator {
  readonly rank: number
  copy: LocalCopy | undefined
  /** Once this process has read the record itself. */
  replica: Replica<Buffer> | undefined
  latest: Revised | undefined
  /** No copy that is in sync exists any more. */
  isLost = false
  closed = false
  /** Each is told of every entry that is applied here. */
  readonly listeners = new Set<(entry: Entry) => void>()
  /** Ends the write that has the shard's turn. */
  #proposal: ((error?: HcomdError) => void) | undefined
  #onDisk: Promise<void> = Promise.resolve()
  #servedUnder: string | undefined
  /** The next record may be this rank's swap, also if a read brings it. */
  #owesNotice = false
  readonly #pendingBytes: Hold

  /** `isNew` if this process has made the table's copies. */
  constructor(
    readonly table: LocalTable,
    readonly number: number,
    private readonly host: DriverHost,
    private readonly isNew: boolean,
  ) {
    this.rank = host.cluster.rank
    this.#pendingBytes = host.cluster.budget.take('queuedWriteBytes')
  }

  get wanted(): readonly number[] {
    return this.table.placement[this.number]!
  }

  /** The usual number does not stop the writes of a shard that is only gaining its copies. */
  get minCopies(): number {
    const { minCopies, replicas } = this.table.spec
    return minCopies ?? Math.min(usualMinCopies(replicas), this.latest?.record.mostInSync ?? 1)
  }

  get isOutnumbered(): boolean {
    return this.host.isOutnumbered
  }

  isLeaving(rank: number): boolean {
    return this.host.isLeaving(rank)
  }

  eraFor(rank: number): number {
    return this.host.leases.with(rank).era
  }

  grantedMs({ rank, era }: Lease): number {
    const view = this.host.leases.with(rank)
    return view.era === era ? view.grantedMs : view.formerMs
  }

  heldMs({ rank, era }: Lease): number {
    const view = this.host.leases.with(rank)
    return view.heldEra === era ? view.heldMs : 0
  }

  get log(): Readonly<Log<Buffer>> | undefined {
    return this.replica ? this.replica.log : this.copy?.firstLog
  }

  get isPrimary(): boolean {
    return this.#servedUnder !== undefined
  }

  /** What is read from the copy from now on is not stale. */
  get isServed(): boolean {
    return this.isPrimary && this.host.leases.isServed(this.copy!.shard.memory)
  }

  get hasEntryInDoubt(): boolean {
    return this.log?.pending !== undefined && !this.#proposal
  }

  notServed(): HcomdError {
    return unavailable([this.rank], 'not serving a shard of this table, whose primary is changing').with({
      outcome: 'none',
    })
  }

  /** The refusal of a write, if too few copies are in sync. It names the ranks of the others. */
  tooFewCopies(): HcomdError | undefined {
    const inSync = this.latest?.record.inSync
    if (!inSync || inSync.length >= this.minCopies) return undefined
    const ranks = this.wanted.filter((rank) => !inSync.some((copy) => copy.rank === rank))
    const detail = `a shard of this table has ${inSync.length} of the ${this.minCopies} copies in sync that writes need (minCopies); retry when rank ${ranks.join(' or ')} has caught up, or PATCH the table`
    return new HcomdError('RANK_UNAVAILABLE', detail, { ranks, outcome: 'none' })
  }

  requireWritable(): void {
    const refusal = this.closed || !this.replica?.takesWrites ? this.notServed() : this.tooFewCopies()
    if (refusal) throw refusal
  }

  async stage(writes: LoggedWrite[]): Promise<Buffer> {
    this.requireWritable()
    const { memory, log } = this.copy!.shard
    const changes = writes.map(({ change }) => change)
    // A copy, as it is sent and may outlive its request.
    const data = Buffer.concat(encodeChanges(memory, changes, keyRecordsOf(writes, log.keys)))
    await this.copy!.admit(data.length)
    return data
  }

  commit(data: Buffer): Promise<void> {
    return new Promise((resolve, reject) => {
      this.#proposal = (error) => (error ? reject(error) : resolve())
      this.step({ type: 'propose', data })
    })
  }

  /** While no entry is being logged or applied. */
  hold(copy: LocalCopy | undefined): void {
    this.copy = copy
    if (copy) this.table.shards.set(this.number, Object.assign(copy.shard, { replicator: this }))
    else this.table.shards.delete(this.number)
  }

  /** For a record that this process has read from etcd. With `anew`, for a copy that was replaced. */
  start(revised: Revised, anew = false): void {
    if (this.closed) return
    this.take(revised)
    if (this.replica && !anew) return
    const start = {
      revised: this.latest!,
      log: this.copy?.firstLog,
      isNew: this.isNew,
      now: performance.now(),
    }
    this.replica = new Replica(this, start)
    this.step({ type: 'tick' })
  }

  take(revised: Revised): void {
    if (this.#note(revised)) this.step({ type: 'record', revised })
  }

  step(event: Event<Buffer>): void {
    if (!this.replica || this.closed) return
    const effects = this.replica.step(event, performance.now())
    // First, as the effects may let another rank take over.
    this.#serveUnder(this.replica.leases)
    this.#pendingBytes.resize(this.replica.log?.pending?.data?.length ?? 0)
    for (const effect of effects) this.#run(effect, this.replica)
  }

  /** It serves and acknowledges nothing more. The copy stays open. */
  async close(): Promise<void> {
    this.closed = true
    this.#serveUnder(undefined)
    this.#pendingBytes.release()
    if (this.#proposal) await this.#onDisk
    this.#answer(false)
  }

  #note(revised: Revised): boolean {
    const former = this.latest
    if (this.closed || revised.revision <= (former?.revision ?? 0)) return false
    const { table, number } = this
    this.latest = revised
    this.isLost = false
    table.reader.setPrimary(number, (table.primaries[number] = revised.record.primary))
    if (this.#owesNotice) this.host.announce(this)
    this.#owesNotice = false
    this.host.onRecord(this, former)
    return true
  }

  #serveUnder(leases: Lease[] | undefined): void {
    const text = leases?.map(({ rank, era }) => `${rank} ${era}`).join()
    if (text === this.#servedUnder) return
    const { isPrimary } = this
    this.#servedUnder = text
    this.host.leases.serve(this.copy!.shard.memory, leases)
    if (!isPrimary) this.host.onPrimary(this)
  }

  #run(effect: Effect<Buffer>, replica: Replica<Buffer>): void {
    const { host, table, number } = this
    const end = (event: Event<Buffer>) => void (this.replica === replica && this.step(event))
    switch (effect.type) {
      case 'send':
        return host.send(this, effect.to, effect.message)
      case 'read':
      case 'swap': {
        const isSwap = effect.type === 'swap'
        this.#owesNotice ||= isSwap
        const asking = isSwap
          ? host.records.swap(table.id, number, effect.revised)
          : host.records.read(table.id, number)
        return void asking
          .catch(() => undefined)
          .then((revised) => {
            if (revised) this.#note(revised)
            end({ type: 'answered', revised })
          })
      }
      case 'log':
        return this.#withCopy(
          (copy) => this.#log(copy, effect.entry),
          (ok) => end({ type: 'logged', ok }),
        )
      case 'apply':
        return this.#withCopy(
          (copy) => this.#apply(copy, effect.entry),
          (ok) => {
            for (const listener of ok ? this.listeners : []) listener(effect.entry)
            if (ok) end({ type: 'applied' })
          },
        )
      case 'learn':
        return void host
          .learn(this, effect.from, effect.term)
          .then((learned) => end({ type: 'learned', ...learned }))
      case 'revoke':
        host.leases.revoke(effect)
        return queueMicrotask(() => end({ type: 'tick' }))
      case 'answer':
        return this.#answer(effect.acknowledged)
    }
  }

  /** A proposal has the shard's turn already. */
  #withCopy(work: (copy: LocalCopy) => Promise<void>, end: (ok: boolean) => void): void {
    const copy = this.copy!
    const working = this.#proposal ? work(copy) : copy.shard.betweenWrites(() => work(copy))
    this.#onDisk = working.then(
      () => end(true),
      (error: unknown) => {
        if (!copy.shard.closed) this.host.onFailure(this, error)
        end(false)
      },
    )
  }

  /** A primary's own entries do not wait for room, so that a full disk does not keep it from opening its term. */
  async #log(copy: LocalCopy, entry: Entry): Promise<void> {
    if (!this.#proposal) await copy.reserve([entry])
    if (this.table.primaries[this.number] !== this.rank) await copy.admit(entry.data?.length ?? 0)
    await copy.journal([entry])
  }

  /** Only now is no room reserved for an entry, which compacting would take back. A primary has its sweeper. */
  async #apply(copy: LocalCopy, entry: Entry): Promise<void> {
    if ((await copy.apply([entry])) && !this.isPrimary) await copy.shard.memory.compact().catch(() => {})
  }

  #answer(acknowledged: boolean): void {
    const settle = this.#proposal
    this.#proposal = undefined
    if (acknowledged) return settle?.()
    const lostTouch = unavailable([this.rank], 'not able to commit the write to the copies of a shard')
    settle?.((this.tooFewCopies() ?? lostTouch).with({ outcome: 'unknown' }))
  }
}
