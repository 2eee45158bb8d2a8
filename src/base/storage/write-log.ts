import type { Change } from '../addon/shards.js'
import { limits } from '../../contract/limits.js'

export interface Idempotency {
  key: string
  /** Of the whole request, so that it is the same on every shard. */
  fingerprint: string
}

export interface LoggedChange {
  change: Change
  idempotency?: Idempotency
}

/** What a shard remembers of its writes. Calls to `append` and `applied` alternate. */
export interface WriteLog {
  fingerprintOf(key: string): string | undefined
  /** All or nothing. The changes are applied only after it resolves. */
  append(changes: LoggedChange[]): Promise<void>
  applied(): void
  close(): Promise<void>
}

/** For a table that is not durable: only the idempotency keys, and only the newest. */
export class VolatileLog implements WriteLog {
  #newer = new Map<string, string>()
  #older = new Map<string, string>()
  #newerSince = Date.now()

  fingerprintOf(key: string): string | undefined {
    return this.#newer.get(key) ?? this.#older.get(key)
  }

  append(changes: LoggedChange[]): Promise<void> {
    if (
      this.#newer.size >= limits.idempotencyKeysInMemory ||
      Date.now() - this.#newerSince > limits.idempotencyMs
    ) {
      this.#older = this.#newer
      this.#newer = new Map()
      this.#newerSince = Date.now()
    }
    for (const { idempotency } of changes)
      if (idempotency) this.#newer.set(idempotency.key, idempotency.fingerprint)
    return Promise.resolve()
  }

  applied(): void {}

  async close(): Promise<void> {}
}
