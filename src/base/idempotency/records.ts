// An idempotency key as it is stored: 12 bytes of its SHA-256, the CRC-32 of its request's fingerprint, and as
// float64s the result and the Unix time in milliseconds until which it counts.
import { hash } from 'node:crypto'
import { crc32 } from 'node:zlib'
import { limits } from '../../contract/limits.js'
import type { Idempotency } from './keys.js'

export const KEY_RECORD_BYTES = 32
export const DIGEST_BYTES = 12
export const RESULT_AT = 16
export const UNTIL_AT = 24

export function keyRecordOf(digest: Buffer, fingerprint: string, result: number, untilMs: number): Buffer {
  const record = Buffer.allocUnsafe(KEY_RECORD_BYTES)
  digest.copy(record, 0, 0, DIGEST_BYTES)
  record.writeUInt32LE(crc32(fingerprint), DIGEST_BYTES)
  record.writeDoubleLE(result, RESULT_AT)
  record.writeDoubleLE(untilMs, UNTIL_AT)
  return record
}

export function newKeyRecord({ key, fingerprint }: Idempotency, result: number): Buffer {
  return keyRecordOf(hash('sha256', key, 'buffer'), fingerprint, result, Date.now() + limits.idempotencyMs)
}
