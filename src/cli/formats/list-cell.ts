// A whole vector as the text of one cell: as Python, NumPy, torch, JSON, Postgres or a join of its numbers writes it.
import { quote } from '../../contract/errors.js'
import { NumberRun, isNumber } from './decimal.js'
import { SPACE } from './lines.js'
import { numberOf } from './values.js'

const COMMA = 0x2c
const CLOSER_OF: Partial<Record<number, number>> = { 0x5b: 0x5d, 0x7b: 0x7d, 0x28: 0x29 }
const OPENING = /^(\w+\()?[[{(]+\s*('|np\.|[-+]?(\.?\d|nan\b|inf\b))/i
/** `tensor([...], device='cuda:0')`, and a list of NumPy's scalars. */
const WRAPPER = /^\w+\((\[.*\])(,\s*\w+=[^=[\]]*)*\)$/s
const SCALAR = /np\.\w+\(([^()]*)\)|'([^']*)'/g

/** Also one that is broken inside, which is an error to report. "[2019] A title" is none. */
export function isBracketedList(text: string): boolean {
  // Accountants write -2 as (2).
  return OPENING.test(text) && !/^\([\d.]+\)$/.test(text) && !/^[^\]})]*[\]})]\s*\p{L}/u.test(text)
}

function itemsOf(text: string): string[] {
  const mark = [',', ';', '|'].find((each) => text.includes(each))
  return text.split(mark ?? /\s+/).map((item) => item.trim())
}

/** Numbers with nothing around them. "0,5" is one number. */
export function isBareList(text: string): boolean {
  if (!/^[-+]?(\.?\d|nan|inf)/i.test(text) || isNumber(text.replace(',', '.'))) return false
  const items = itemsOf(text)
  return items.length > 1 && items.every((item) => item === '...' || isNumber(item))
}

/** Gives the numbers, or why there are none. */
export function parseList(cell: string): number[] | string {
  let text = cell.trim().replace(WRAPPER, '$1').replace(SCALAR, '$1$2')
  for (let closer; (closer = CLOSER_OF[text.charCodeAt(0)]); text = text.slice(1, -1).trim()) {
    if (text.charCodeAt(text.length - 1) !== closer)
      return `the list ${quote(cell)} is not closed; is it cut short?`
  }
  if (text === '') return []
  const values = itemsOf(text).map(numberOf)
  return values.find((value) => typeof value === 'string') ?? (values as number[])
}

const run = new NumberRun(COMMA)

/** The quick way for a plain list of `dim` numbers. If it gives false, `parseList` decides. */
export function readPlainList(
  bytes: Buffer,
  start: number,
  end: number,
  out: Float32Array,
  at: number,
  dim: number,
): boolean {
  if (CLOSER_OF[bytes[start]!] === bytes[end - 1]) [start, end] = [start + 1, end - 1]
  while (end > start && bytes[end - 1] === SPACE) end--
  run.separator = bytes.subarray(start, end).includes(COMMA) ? COMMA : SPACE
  return run.read(bytes, start, end, out, at, at + dim) === dim && run.at > end
}
