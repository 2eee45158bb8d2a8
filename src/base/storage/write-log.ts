import type { PreparedWrite } from '../addon/shards.js'
import type { Budget } from '../budget.js'
import type { Idempotency, KeyRecords } from '../idempotency/keys.js'
import { KeysInMemory } from '../idempotency/memory.js'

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

/** For a table that is not durable: only the idempotency keys. */
export class VolatileLog implements WriteLog {
  readonly keys: KeysInMemory

  constructor(budget: Budget) {
    this.keys = new KeysInMemory(budget)
  }

  append(writes: LoggedWrite[]): void {
    this.keys.makeRoom(writes.filter(({ idempotency }) => idempotency).length)
    for (const { idempotency, affected } of writes) if (idempotency) this.keys.remember(idempotency, affected)
  }

  applied(): void {}

  close(): void {
    this.keys.clear()
  }
}
