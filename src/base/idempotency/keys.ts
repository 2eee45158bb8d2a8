// The one store of idempotency keys, for writes, jobs and messages. No key is forgotten before its time.
import { createHash } from 'node:crypto'
import { HcomdError, quote } from '../../contract/errors.js'

export interface Idempotency {
  key: string
  /** Of the whole request, so that it is the same on every rank. */
  fingerprint: string
}

export interface KeyRecord {
  /** Whether the key came with this fingerprint. */
  matches: boolean
  /** What the first try gave: a count, or a job's number. */
  result: number
}

export interface KeyRecords {
  recordOf(idempotency: Idempotency): KeyRecord | undefined
}

/** Undefined without a key, and then `parts` is not called. */
export function idempotencyOf(
  key: string | undefined,
  parts: () => Iterable<string | Uint8Array>,
): Idempotency | undefined {
  if (key === undefined) return undefined
  const hash = createHash('sha256')
  for (const part of parts()) hash.update(part)
  return { key, fingerprint: hash.digest('base64') }
}

/** What the first request with this key gave, if there was one. Throws CONFLICT if it was another request. */
export function resultOf(records: KeyRecords, idempotency: Idempotency): number | undefined {
  const record = records.recordOf(idempotency)
  if (!record || record.matches) return record?.result
  throw reused(idempotency)
}

export function reused({ key }: Idempotency): HcomdError {
  const detail = `the Idempotency-Key ${quote(key)} was used for a different request; use a new key for each`
  return new HcomdError('CONFLICT', detail)
}
