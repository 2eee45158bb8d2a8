import { randomBytes } from 'node:crypto'
import type { ListedKey } from '../idempotency/listed.js'

/** `id` never changes and is never used again; a name may move to another entry. */
export interface Entry<Spec = unknown> {
  kind: string
  id: string
  name: string
  spec: Spec
  /** The entry is dropped unless its `put` is repeated this often. Renaming it ends the lease. */
  leaseMs?: number
}

/** The only permission to delete an entry's data. Kept until every rank has stored a catalog that has it. */
export interface Tombstone {
  kind: string
  id: string
  version: number
}

/** A swap under an idempotency key. It is stored with the swap itself, so that a retry cannot undo it. */
export interface KeyedSwap extends ListedKey {
  /** What it answered, in the order of its names. */
  ids: string[]
}

export interface Snapshot {
  /** Null until rank 0 has founded the cluster. */
  clusterId: string | null
  /** With etcd: names the time that it was filled from the ranks' folders, and who decides changes. */
  seed?: string
  keeper?: number
  /** Counts the commits. */
  version: number
  /** Where the count goes on, if not at the next number. */
  nextVersion?: number
  entries: Entry[]
  tombstones: Tombstone[]
  swaps?: KeyedSwap[]
  /** What the next version may rename, swap, patch or drop, under the old names and the new; see fence.ts. */
  changing?: Pick<Entry, 'kind' | 'id' | 'name'>[]
}

export function newId(): string {
  return randomBytes(8).toString('hex')
}

export const EMPTY_SNAPSHOT: Snapshot = { clusterId: null, version: 0, entries: [], tombstones: [] }

export interface SnapshotStore {
  /** For messages. */
  readonly path: string
  loadCatalog(): Snapshot | undefined
  /** On disk when it resolves. */
  saveCatalog(snapshot: Snapshot): Promise<void>
}
