import type { Entry, Snapshot } from './snapshot.js'

/** What makes a catalog the cluster's: rank 0's disk, or etcd. */
export interface Authority {
  /** The rank that decides changes, as far as this one knows. */
  readonly keeper: number
  /** Waits until this rank's copy is known to be current, and founds the cluster if that is its part. */
  join(): Promise<void>
  /** Once this rank has joined. */
  start(): Promise<void>
  /** For a request that has just come: undefined if it can be served by this rank's copy at once. */
  whenCurrent(): Promise<void> | undefined
  /** Whether another rank may know of a change that this one lacks, and the way to get it. */
  readonly mayLag: boolean
  catchUp(): Promise<void>

  /** From any rank: sends a change to the keeper. Its errors have an outcome. */
  reachKeeper<T>(call: (keeper: number) => Promise<T>): Promise<T>
  /** On the keeper, before it decides. Throws if it is the keeper no more. */
  confirmKeeper(): Promise<void>
  /** For what makes nothing stale. An error without an outcome means that nothing has changed. */
  commit(change: Partial<Snapshot>): Promise<void>
  /** For a change to `entries`, of which `holders` have parts. After `fenced`, no rank serves them as they were. */
  commitFenced(entries: Entry[], holders: readonly number[], change: () => Partial<Snapshot>): Promise<void>
  fenced(): Promise<void>
}
