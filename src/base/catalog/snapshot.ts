/** `id` never changes and is never used again; a name may move to another entry. */
export interface Entry<Spec = unknown> {
  kind: string
  id: string
  name: string
  spec: Spec
  /** The entry is dropped unless its `put` is repeated this often. Renaming it ends the lease. */
  leaseMs?: number
}

/** The only licence to delete an entry's data. Kept until every rank has stored a catalog that has it. */
export interface Tombstone {
  kind: string
  id: string
  version: number
}

export interface Snapshot {
  /** Null until rank 0 has founded the cluster. */
  clusterId: string | null
  version: number
  entries: Entry[]
  tombstones: Tombstone[]
}

export const EMPTY_SNAPSHOT: Snapshot = { clusterId: null, version: 0, entries: [], tombstones: [] }

export interface SnapshotStore {
  /** For messages. */
  readonly path: string
  loadCatalog(): Snapshot | undefined
  /** On disk when it resolves. */
  saveCatalog(snapshot: Snapshot): Promise<void>
}
