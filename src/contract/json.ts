// JSON as the API reads it. Values are what JSON.parse gives, so Ajv can check them; integers past 2^53
// are kept beside them.
import { isInteger, parse as parseLossless } from 'lossless-json'
import { invalid, quote } from './errors.js'

export type JsonFloat = number | 'NaN' | 'Infinity' | '-Infinity'
export type JsonInteger = number | string

const utf8 = new TextDecoder('utf-8', { fatal: true })
const LONG_INTEGER = /(?<![\d."])\d{16,}(?![\d.eE"])/
const DECIMAL = /^-?\d{1,20}$/
/** A property of the array, since a WeakMap with millions of entries takes minutes to fill. */
const EXACT = Symbol('exact items')

function pairArrays(rounded: unknown, exact: unknown): void {
  if (typeof rounded !== 'object' || rounded === null) return
  if (Array.isArray(rounded)) {
    const items = exact as unknown[]
    if (items.some((item) => typeof item === 'bigint')) Object.assign(rounded, { [EXACT]: items })
    rounded.forEach((child, position) => pairArrays(child, items[position]))
  } else {
    for (const [name, child] of Object.entries(rounded))
      pairArrays(child, (exact as Record<string, unknown>)[name])
  }
}

function exactNumber(text: string): number | bigint {
  const rounded = Number(text)
  // Longer than any 64-bit integer: reading it exactly would only cost time.
  return Number.isSafeInteger(rounded) || text.length > 21 || !isInteger(text) ? rounded : BigInt(text)
}

export function parseJson(source: Uint8Array | string): unknown {
  try {
    const text = typeof source === 'string' ? source : utf8.decode(source)
    const value: unknown = JSON.parse(text)
    if (LONG_INTEGER.test(text)) pairArrays(value, parseLossless(text, undefined, exactNumber))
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
