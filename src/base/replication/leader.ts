// The primary's role, for one term. It commits one entry at a time, once every copy that it obeys has it.
import type { Core } from './core.js'
import { type Copy, type Lease, type LogEntry, type Message, timing } from './protocol.js'

/** A copy that is in sync, or is about to be. */
interface Backup extends Copy {
  /** As of its acks. */
  seq: number
  applied: number
  era?: number
  sentAt: number
  /** It has been asked since it was sent the entry in flight. */
  reminded?: boolean
  troubledSince?: number
  /** It refused, or its session is over. */
  unfit?: boolean
}

interface InFlight<Data> {
  entry: LogEntry<Data>
  since: number
  logged: boolean
  opensTerm: boolean
}

export class Leader<Data> {
  /** No backup has an entry of an earlier term that is still in doubt. */
  opened = false
  inFlight: InFlight<Data> | undefined
  /** It serves no more, and may try for a new term after so long. */
  resignedForMs: number | undefined
  readonly #backups = new Map<number, Backup>()
  readonly #term: number

  constructor(private readonly core: Core<Data>) {
    this.#term = core.record.term
    for (const copy of core.record.inSync) if (copy.rank !== core.around.rank) this.#obey(copy)
  }

  /** Reads are current while this rank holds all of these. Undefined if they are not. */
  get leases(): Lease[] | undefined {
    const leases = [...this.#backups.values()].filter(({ rank }) => this.#mayBeInSync(rank))
    return this.opened && leases.every(({ era }) => era !== undefined) ? (leases as Lease[]) : undefined
  }

  obeys(rank: number): boolean {
    return this.#backups.has(rank)
  }

  begin(data: Data): void {
    this.#start({ term: this.#term, seq: this.core.log!.applied.seq + 1, data }, false)
  }

  /** Of the same term. `former` were in sync before it. */
  onRecord(former: Copy[]): void {
    for (const { rank } of former) if (!this.#mayBeInSync(rank)) this.#backups.delete(rank)
  }

  /** Backups may have the entry, so its number cannot be used again in this term. */
  onLogged(ok: boolean): void {
    if (this.inFlight === undefined) return
    this.inFlight.logged = ok
    if (!ok) this.#resign([...this.#backups.values()].find((backup) => this.#canSucceed(backup)))
  }

  onApplied(): void {
    this.opened ||= this.inFlight?.opensTerm === true
    this.inFlight = undefined
  }

  onLost(rank: number): void {
    const backup = this.#backups.get(rank)
    if (backup) backup.unfit = true
  }

  onMessage(from: number, message: Message<Data>): void {
    if (message.type === 'join') return this.#onJoin(from, message)
    const backup = this.#backups.get(from)
    if (!backup || !('incarnation' in message) || message.incarnation !== backup.incarnation) return
    if (message.type === 'refuse') backup.unfit = true
    if (message.type !== 'ack') return
    const { seq, applied, era } = message
    Object.assign(backup, { seq: Math.max(backup.seq, seq), applied, era, unfit: false })
    if (backup.reminded && this.#lacksEntry(backup)) this.#sendTo(backup, this.inFlight!.entry)
  }

  advance(): void {
    const { core } = this
    const { pending, applied } = core.log!
    // An entry that is in doubt may have been acknowledged, so it is committed first. The empty one replaces any later one.
    if (!this.opened && !this.inFlight && !core.onDisk)
      this.#start({ seq: applied.seq + 1, ...pending, term: this.#term }, !pending)
    this.#reviewBackups()
    const { inFlight } = this
    const isEverywhere =
      inFlight?.logged && ![...this.#backups.values()].some((each) => this.#lacksEntry(each))
    if (isEverywhere && !core.onDisk) core.startOnDisk('apply', inFlight.entry)
    const successor = this.opened && !core.swapping ? this.#successor() : undefined
    if (successor && core.etcdIsInReach() && !inFlight) this.#resign(successor)
  }

  #obey({ rank, incarnation }: Copy): Backup {
    const backup = { rank, incarnation, seq: -1, applied: -1, sentAt: -Infinity }
    this.#backups.set(rank, backup)
    return backup
  }

  #isInSync(rank: number): boolean {
    return this.core.record.inSync.some((copy) => copy.rank === rank)
  }

  /** While the result of a swap is unknown, both sets are obeyed. */
  #mayBeInSync(rank: number): boolean {
    return (
      this.#isInSync(rank) || this.core.swapping?.record.inSync.some((copy) => copy.rank === rank) === true
    )
  }

  #lacksEntry({ seq }: Backup): boolean {
    return this.inFlight !== undefined && seq < this.inFlight.entry.seq
  }

  #holdsLease({ rank, era }: Backup): boolean {
    return era !== undefined && !this.core.reached(this.core.now + this.core.around.heldMs({ rank, era }))
  }

  #start(entry: LogEntry<Data>, opensTerm: boolean): void {
    this.inFlight = { entry, since: this.core.now, logged: false, opensTerm }
    for (const backup of this.#backups.values()) this.#sendTo(backup, entry)
    this.core.startOnDisk('log', entry)
  }

  #sendTo(backup: Backup, entry?: LogEntry<Data>): void {
    const { core } = this
    const committed = core.log!.applied.seq
    Object.assign(backup, { sentAt: core.now, reminded: !entry })
    core.send(backup.rank, {
      type: 'append',
      term: this.#term,
      incarnation: backup.incarnation,
      committed,
      entry,
    })
  }

  #onJoin(rank: number, { log }: Message<Data> & { type: 'join' }): void {
    const { core } = this
    const known = this.#backups.get(rank)
    if (known && known.incarnation !== log?.incarnation) known.unfit = true
    else if (known) this.#sendTo(known)
    else if (!this.opened || !core.around.wanted.includes(rank)) return
    else if (log?.applied.term !== this.#term || log.applied.seq !== core.log!.applied.seq)
      core.send(rank, { type: 'behind', term: this.#term })
    else this.#sendTo(this.#obey({ rank, ...log }), this.inFlight?.entry)
  }

  /** Reminds a backup of what it owes, and says whether to go on without it. */
  #isLate(backup: Backup): boolean {
    const { core, inFlight } = this
    const holdsLease = this.#holdsLease(backup)
    const lacksEntry = this.#lacksEntry(backup)
    const isUntold = !inFlight && backup.applied < core.log!.applied.seq
    if ((lacksEntry || isUntold || !holdsLease) && core.reached(backup.sentAt + timing.retryMs))
      this.#sendTo(backup)
    if (holdsLease && !backup.unfit) {
      backup.troubledSince = undefined
      return lacksEntry && core.reached(inFlight!.since + timing.ackMs)
    }
    const patienceMs = backup.unfit ? 0 : backup.era === undefined ? timing.leaseMs : timing.graceMs
    return core.hasLasted((backup.troubledSince ??= core.now), patienceMs)
  }

  #reviewBackups(): void {
    const { core } = this
    const { wanted, rank: self } = core.around
    const out = new Set<number>()
    const joining: Copy[] = []
    for (const backup of this.#backups.values()) {
      const { rank, incarnation, seq } = backup
      const isSpare = !wanted.includes(rank) && wanted.every((each) => this.#isInSync(each))
      if (this.#isLate(backup) || isSpare) {
        if (this.#mayBeInSync(rank)) out.add(rank)
        else this.#backups.delete(rank)
      } else if (!this.#isInSync(rank) && seq >= core.log!.applied.seq && this.#holdsLease(backup))
        joining.push({ rank, incarnation })
    }
    // Ranks that stop together should all stay in sync.
    if (core.around.isLeaving(self) && !this.inFlight) out.clear()
    if (core.swapping || out.size + joining.length === 0) return
    core.swap({ inSync: [...core.record.inSync.filter(({ rank }) => !out.has(rank)), ...joining] })
  }

  #canSucceed(backup: Backup): boolean {
    const { rank, unfit } = backup
    return this.#isInSync(rank) && !unfit && this.#holdsLease(backup) && !this.core.around.isLeaving(rank)
  }

  #successor(): Backup | undefined {
    const { around } = this.core
    const mustGo = around.isLeaving(around.rank) || !around.wanted.includes(around.rank)
    for (const rank of mustGo ? around.wanted : around.wanted.slice(0, 1)) {
      const backup = this.#backups.get(rank)
      if (backup && this.#canSucceed(backup)) return backup
    }
    return undefined
  }

  #resign(successor: Backup | undefined): void {
    this.resignedForMs = successor ? timing.leaseMs : timing.retryMs
    if (successor) this.core.send(successor.rank, { type: 'yield', term: this.#term })
  }
}
