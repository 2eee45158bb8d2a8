import type { PreparedWrite } from '../addon/shards.js'
import type { Budget } from '../budget.js'
import type { Idempotency, KeyRecords } from '../idempotency/keys.js'
import { KeysInMemory } from '../idempotency/memory.js'
import { newKeyRecord } from '../idempotency/records.js'
import type { Entry } from './frames.js'
import type { StoredCopy } from './stored-copy.js'

export interface LoggedWrite extends PreparedWrite {
  idempotency?: Idempotency
}

/** What a shard remembers of its writes. Calls to `append` and `applied` alternate. */
export interface WriteLog {
  readonly keys: KeyRecords
  /** All or nothing: it rejects only if nothing was logged. The changes are applied after it resolves. */
  append(writes: LoggedWrite[]): Promise<void> | void
  applied(): void
  close(): Promise<void> | void
}

/** Throws BUSY if `keys` will have no room for them. */
function keyRecordsOf(writes: LoggedWrite[], keys: KeysInMemory): Buffer {
  const records = writes.flatMap(({ idempotency, affected }) =>
    idempotency ? [newKeyRecord(idempotency, affected)] : [],
  )
  keys.makeRoom(records.length)
  return Buffer.concat(records)
}

/** For a table that is not durable: only the idempotency keys. */
export class VolatileLog implements WriteLog {
  readonly keys: KeysInMemory

  constructor(budget: Budget) {
    this.keys = new KeysInMemory(budget)
  }

  append(writes: LoggedWrite[]): void {
    this.keys.load(keyRecordsOf(writes, this.keys))
  }

  applied(): void {}

  close(): void {
    this.keys.clear()
  }
}

export class DurableLog implements WriteLog {
  readonly keys: KeysInMemory
  /** A retry is told that its write has landed only once it can be read. */
  #unapplied: Uint8Array = new Uint8Array()

  constructor(
    private readonly copy: StoredCopy,
    private readonly commit: (entry: Entry) => Promise<void>,
  ) {
    this.keys = copy.loaded!.keys
  }

  async append(writes: LoggedWrite[]): Promise<void> {
    const keyRecords = keyRecordsOf(writes, this.keys)
    const entry = this.copy.nextEntry(
      writes.map(({ change }) => change),
      keyRecords,
    )
    await this.commit(entry)
    this.copy.logged(entry)
    this.#unapplied = keyRecords
  }

  applied(): void {
    this.keys.load(this.#unapplied)
    this.copy.applied()
  }

  close(): Promise<void> {
    return this.copy.close()
  }
}
