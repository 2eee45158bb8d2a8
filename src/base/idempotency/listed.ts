// Keys that are stored in the catalog, in the same commit as the change that they are of, so that no restart parts them.
import { type Idempotency, reused } from './keys.js'
import { DIGEST_BYTES, UNTIL_AT, newKeyRecord } from './records.js'

export interface ListedKey {
  /** In base64; see records.ts. */
  record: string
}

export function listedKeyOf(idempotency: Idempotency): ListedKey {
  return { record: newKeyRecord(idempotency, 0).toString('base64') }
}

/** Throws CONFLICT if the key came with another request. */
export function findListed<Item extends ListedKey>(
  list: readonly Item[],
  idempotency: Idempotency,
): Item | undefined {
  const wanted = newKeyRecord(idempotency, 0)
  const digest = wanted.toString('base64', 0, DIGEST_BYTES)
  const item = list.findLast(({ record }) => record.startsWith(digest))
  const fingerprintOf = (record: Buffer) => record.readUInt32LE(DIGEST_BYTES)
  if (item && fingerprintOf(Buffer.from(item.record, 'base64')) !== fingerprintOf(wanted))
    throw reused(idempotency)
  return item
}

export function unexpired<Item extends ListedKey>(list: readonly Item[]): Item[] {
  return list.filter(({ record }) => Buffer.from(record, 'base64').readDoubleLE(UNTIL_AT) > Date.now())
}
