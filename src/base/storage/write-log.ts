import type { PreparedWrite } from '../addon/shards.js'
import type { Budget } from '../budget.js'
import type { Idempotency } from '../idempotency/keys.js'
import { KeysInMemory } from '../idempotency/memory.js'
import { newKeyRecord } from '../idempotency/records.js'
import type { Entry } from './frames.js'
import { encodeChanges } from './shard-entry.js'
import type { StoredCopy } from './stored-copy.js'

export interface LoggedWrite extends PreparedWrite {
  idempotency?: Idempotency
}

/** What a shard remembers of its writes. Calls to `appendTogether` and `applied` alternate. */
export interface WriteLog {
  readonly keys: KeysInMemory
  /** Changes nothing that lasts. Throws BUSY. Only a durable log gives an entry, and has the next two. */
  stage(writes: LoggedWrite[]): Entry | undefined
  readonly commit?: (entries: Entry[]) => Promise<void>
  logged?(entry: Entry): void
  applied(): void
  close(): Promise<void> | void
}

/** All or nothing, with one sync: it rejects only if nothing was logged. The changes are applied after it resolves. */
export async function appendTogether(appends: { log: WriteLog; writes: LoggedWrite[] }[]): Promise<void> {
  const durable = appends.flatMap(({ log, writes }) => {
    const entry = log.stage(writes)
    return entry ? [{ log, entry }] : []
  })
  // A rank has one journal, so any log's way to it will do.
  await durable[0]?.log.commit!(durable.map(({ entry }) => entry))
  for (const { log, entry } of durable) log.logged!(entry)
}

/** Throws BUSY if `keys` will have no room for them. */
export function keyRecordsOf(writes: LoggedWrite[], keys: KeysInMemory): Buffer {
  const records = writes.flatMap(({ idempotency, affected }) =>
    idempotency ? [newKeyRecord(idempotency, affected)] : [],
  )
  keys.makeRoom(records.length)
  return Buffer.concat(records)
}

/** For a table that is not durable: only the idempotency keys. */
export class VolatileLog implements WriteLog {
  readonly keys: KeysInMemory
  /** A retry is told that its write has landed only once it can be read. */
  #staged: Uint8Array = new Uint8Array()

  constructor(budget: Budget) {
    this.keys = new KeysInMemory(budget)
  }

  stage(writes: LoggedWrite[]): undefined {
    this.#staged = keyRecordsOf(writes, this.keys)
  }

  applied(): void {
    this.keys.load(this.#staged)
  }

  close(): void {
    this.keys.clear()
  }
}

export class DurableLog implements WriteLog {
  readonly keys: KeysInMemory
  #staged: Uint8Array = new Uint8Array()

  constructor(
    readonly copy: StoredCopy,
    readonly commit: (entries: Entry[]) => Promise<void>,
  ) {
    this.keys = copy.loaded!.keys
  }

  stage(writes: LoggedWrite[]): Entry {
    this.#staged = keyRecordsOf(writes, this.keys)
    const { memory } = this.copy.loaded!
    const changes = writes.map(({ change }) => change)
    return this.copy.entryOf(encodeChanges(memory, changes, this.#staged), memory.shape.timed === true)
  }

  logged(entry: Entry): void {
    this.copy.logged(entry)
  }

  applied(): void {
    this.keys.load(this.#staged)
    this.copy.applied()
  }

  close(): Promise<void> {
    return this.copy.close()
  }
}
