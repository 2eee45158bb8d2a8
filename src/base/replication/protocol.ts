// The words of the protocol that keeps a shard's copies equal. docs/replicas.md explains it.
//
// This folder has no clock, socket or disk: `Replica.step` takes an event and the time, and gives effects. `Data` is
// an entry's content, which it never looks into.

export interface Copy {
  rank: number
  /** A copy that is wiped or emptied gets another. */
  incarnation: string
}

/** What etcd holds of a shard. */
export interface ShardRecord {
  term: number
  /** A copy whose last entry is of an earlier term may be of another history. */
  since: number
  primary: number
  /** Each has every committed entry. */
  inSync: Copy[]
  /** The most that it has had, or began with. */
  mostInSync: number
}

export interface Revised {
  record: ShardRecord
  /** Rises with each swap. */
  revision: number
}

export interface Position {
  term: number
  seq: number
}

/** The entry that opens a term has no data. */
export interface LogEntry<Data> extends Position {
  data?: Data
}

/** What a copy has on disk. Only its last entry can be in doubt. */
export interface Log<Data> {
  incarnation: string
  applied: Position
  pending?: LogEntry<Data>
}

/** Without an entry it only asks for an ack. */
export interface Append<Data> {
  type: 'append'
  term: number
  incarnation: string
  committed: number
  entry?: LogEntry<Data>
}

export type Message<Data> =
  | Append<Data>
  /** It has all up to `seq`, and will not take over while a lease that it granted under `era` lasts. */
  | { type: 'ack'; term: number; incarnation: string; seq: number; applied: number; era: number }
  | { type: 'refuse'; term: number; incarnation: string }
  /** From a rank that wants appends. Without a log it has no copy yet. */
  | { type: 'join'; term: number; log?: Omit<Log<never>, 'pending'> }
  | { type: 'behind'; term: number }
  /** The primary serves no more in this term. */
  | { type: 'yield'; term: number }

export type Event<Data> =
  | { type: 'tick' }
  | { type: 'message'; from: number; message: Message<Data> }
  /** Only while `takesWrites`. One `answer` follows. */
  | { type: 'propose'; data: Data }
  /** From anywhere, in any order. */
  | { type: 'record'; revised: Revised }
  /** Ends a `read` or `swap`. Without a record, a swap may still land. */
  | { type: 'answered'; revised?: Revised }
  | { type: 'logged'; ok: boolean }
  | { type: 'applied' }
  /** Ends a `learn`, however far it came. */
  | { type: 'learned'; log?: Log<Data>; ok: boolean }
  /** The session with a rank is over. `ended` is proof that its process is, too. */
  | { type: 'lost'; rank: number; ended: boolean }

/** At most one of `read` and `swap` is under way, and one of `log`, `apply` and `learn`. */
export type Effect<Data> =
  | { type: 'send'; to: number; message: Message<Data> }
  | { type: 'read' }
  /** Stores the record if etcd still has that revision. */
  | { type: 'swap'; revised: Revised }
  /** It replaces a pending entry. If it fails, the disk is as before. */
  | { type: 'log'; entry: LogEntry<Data> }
  | { type: 'apply'; entry: LogEntry<Data> }
  /** Fetch committed entries, or a whole new copy, from a primary that does not count on this one. */
  | { type: 'learn'; from: number; term: number }
  /** Grant the rank nothing more under this era, and then tick. */
  | { type: 'revoke'; rank: number; era: number }
  /** Unless `acknowledged`, the write may or may not land. */
  | { type: 'answer'; acknowledged: boolean }

export interface Lease {
  rank: number
  era: number
}

/** What a step may look at. Each answer is of that instant. */
export interface Surroundings {
  readonly rank: number
  /** The ranks that should have a copy, the preferred primary first. */
  readonly wanted: readonly number[]
  readonly minCopies: number
  /** It hears from less than half of the ranks, so it is likely the one that is cut off. */
  readonly isOutnumbered: boolean
  isLeaving(rank: number): boolean
  /** Under which this rank grants leases to that one. */
  eraFor(rank: number): number
  /** What is left of a lease that this rank has granted, and of one that it holds. */
  grantedMs(lease: Lease): number
  heldMs(lease: Lease): number
}

export const timing = {
  leaseMs: 1000,
  renewMs: 50,
  retryMs: 100,
  /** A lease that has run out may be renewed within this, as after a stall of the whole machine. */
  graceMs: 200,
  /** More, for a rank that is outnumbered: the others should win. */
  deferMs: 2000,
  /** For a backup that holds its lease and does not acknowledge. */
  ackMs: 5000,
  /** For a write that can be neither committed nor given up. */
  answerMs: 10_000,
}
