// Keys as files spell them.
import { isUtf8 } from 'node:buffer'
import type { Rows } from '../../client/tensors.js'
import { quote } from '../../contract/errors.js'
import { limits } from '../../contract/limits.js'
import type { InputFile } from './input-file.js'
import type { TextKeyType } from './rows.js'

/** What people call the column of keys. */
export const KEY_COLUMN_NAME = /^(.*[_ ])?(id|key|word|token|name|index|label|term|item|user|vocab)s?$/i

/** Keys for the rows of a matrix, in row order. */
export interface KeyColumn {
  keyType: TextKeyType
  /** `size` keys at a time; only the last chunk may be shorter. */
  chunks(size: number): AsyncIterable<Rows['keys']> | Iterable<Rows['keys']>
  count: number
}

/** Whether a uint64 table would keep `text` apart from all other keys: "007" is a word. */
export function isIntegerKey(text: string): boolean {
  if (!/^ *(0|-?[1-9]\d{0,19}) *$/.test(text)) return false
  const key = BigInt(text)
  return key >= -(2n ** 63n) && key < 2n ** 64n
}

/** `place` is "line 7" or "row 7". */
export function decodeKey(file: InputFile, place: string, bytes: Buffer): string {
  const key = bytes.toString()
  if (isUtf8(bytes)) return key
  throw file.error(
    `${place}: the key ${quote(key)} is not valid UTF-8; repair it, or convert the file to UTF-8`,
  )
}

export function checkKey(file: InputFile, place: string, key: string, keyType: TextKeyType): void {
  const fault = (cause: string) => file.error(`${place}: the key ${quote(key)} ${cause}`)
  if (keyType === 'uint64' && !isIntegerKey(key))
    throw fault('is not a 64-bit integer; pass --key-type string')
  if (!key.isWellFormed()) throw fault('holds half of a surrogate pair')
  if (Buffer.byteLength(key) > limits.stringKeyBytes)
    throw fault(`is longer than ${limits.stringKeyBytes} bytes`)
}

export function typedKeys(keys: string[], keyType: TextKeyType): Rows['keys'] {
  return keyType === 'uint64' ? BigUint64Array.from(keys, BigInt) : keys
}

/** The first row and the length of each chunk. */
export function* spans(rows: number, size: number): Generator<[first: number, count: number], void> {
  for (let first = 0; first < rows; first += size) yield [first, Math.min(size, rows - first)]
}
