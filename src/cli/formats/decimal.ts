// Numbers as text. `Number` alone would take "", "0x10" and "0b1", and would miss "nan" and "inf".
const DECIMAL = /^[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?$/i
const NOT_FINITE = /^[-+]?(nan|inf|infinity)$/i

const PLUS = 0x2b
const MINUS = 0x2d
const POINT = 0x2e
const ZERO = 0x30

/** A double holds 15 digits and these powers exactly, so one division rounds as `Number` does. */
const EXACT_DIGITS = 15
const POWERS_OF_TEN = Array.from({ length: EXACT_DIGITS + 1 }, (_, power) => Number(`1e${power}`))

export function parseNumber(text: string): number | undefined {
  // Clamped, so that 1e999 is refused later as too large instead of passing for "inf".
  if (DECIMAL.test(text)) return Math.max(-Number.MAX_VALUE, Math.min(Number(text), Number.MAX_VALUE))
  if (!NOT_FINITE.test(text)) return undefined
  if (/nan/i.test(text)) return NaN
  return text.startsWith('-') ? -Infinity : Infinity
}

/** As `parseNumber`, but it makes no string for plain decimals, which are nearly all of a vector file. */
export function parseNumberAt(bytes: Buffer, start: number, end: number): number | undefined {
  const sign = bytes[start]
  let mantissa = 0
  let digits = 0
  let wholeDigits = -1
  let at = sign === MINUS || sign === PLUS ? start + 1 : start
  for (; at < end; at++) {
    const digit = bytes[at]! - ZERO
    if (digit >= 0 && digit <= 9) {
      mantissa = mantissa * 10 + digit
      digits++
    } else if (bytes[at] === POINT && wholeDigits < 0) wholeDigits = digits
    else break
  }
  if (at < end || digits === 0 || digits > EXACT_DIGITS)
    return parseNumber(bytes.toString('latin1', start, end))
  const magnitude = wholeDigits < 0 ? mantissa : mantissa / POWERS_OF_TEN[digits - wholeDigits]!
  return sign === MINUS ? -magnitude : magnitude
}

export function overflowsFloat32(value: number): boolean {
  return Number.isFinite(value) && !Number.isFinite(Math.fround(value))
}

/** Short text that reads back as the same float32, in Python too. Nine digits always do. */
export function formatFloat32(value: number): string {
  if (Number.isNaN(value)) return 'nan'
  if (!Number.isFinite(value)) return value > 0 ? 'inf' : '-inf'
  if (value === 0) return Object.is(value, -0) ? '-0' : '0'
  const short = Number(value.toPrecision(7))
  return Math.fround(short) === value ? String(short) : value.toPrecision(9)
}
