// JSON as the API reads it. Values are what JSON.parse gives, so Ajv can check them; integers past 2^53
// are kept beside them.
import { bytesOf } from './dtypes.js'
import { invalid, quote } from './errors.js'
import { type LongIntegers, survey } from './json-survey.js'

export type JsonFloat = number | 'NaN' | 'Infinity' | '-Infinity'
export type JsonInteger = number | string

const utf8 = new TextDecoder('utf-8', { fatal: true })
const LONGEST_NAME_BYTES = 256
const DECIMAL = /^-?\d{1,20}$/
/** A property of the array, since a WeakMap with millions of entries takes minutes to fill. */
const EXACT = Symbol('exact items')

/** Of two fields with one name the parser keeps the last, so each integer is held against what is there. */
function keepExact(parsed: unknown, { path, places }: LongIntegers, bytes: Buffer): void {
  let array = parsed
  for (const step of path) {
    // No field of the API has a longer name, and this is read again for each array under it.
    if (typeof step !== 'number' && step[1] - step[0] > LONGEST_NAME_BYTES) return
    const name = typeof step === 'number' ? step : (JSON.parse(bytes.toString('utf8', ...step)) as string)
    if (typeof array !== 'object' || array === null || !Object.hasOwn(array, name)) return
    array = (array as Record<string | number, unknown>)[name]
  }
  if (!Array.isArray(array)) return
  const items = ((array as { [EXACT]?: unknown[] })[EXACT] ??= array.slice())
  for (let at = 0; at < places.length; at += 3) {
    const rounded: unknown = array[places[at]!]
    if (Number.isSafeInteger(rounded)) continue
    const exact = BigInt(bytes.toString('latin1', places[at + 1], places[at + 2]))
    if (Number(exact) === rounded) items[places[at]!] = exact
  }
}

/** `makeRoom` is told how much of the heap the values will take, before they are made. */
export function parseJson(source: Uint8Array | string, makeRoom?: (heapBytes: number) => void): unknown {
  const bytes = typeof source === 'string' ? Buffer.from(source) : bytesOf(source)
  const { heapBytes, arrays } = survey(bytes)
  makeRoom?.(heapBytes)
  try {
    const value: unknown = JSON.parse(utf8.decode(bytes))
    for (const array of arrays) keepExact(value, array, bytes)
    return value
  } catch (error) {
    throw invalid(`the body is not JSON in UTF-8: ${quote((error as Error).message)}`)
  }
}

/** The items of an array from `parseJson`, with a bigint for each integer that a number would round. */
export function exactItems<T>(items: readonly T[]): readonly (T | bigint)[] {
  return (items as { [EXACT]?: (T | bigint)[] })[EXACT] ?? items
}

/** An item of `exactItems` as an integer, or undefined if it is none or has lost digits. */
export function integerOf(item: unknown): bigint | undefined {
  if (typeof item === 'bigint') return item
  const exact = typeof item === 'string' ? DECIMAL.test(item) : Number.isSafeInteger(item)
  return exact ? BigInt(item as string | number) : undefined
}
