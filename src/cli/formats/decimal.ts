// Numbers as text. `Number` alone would take "", "0x10" and "0b1", and would miss "nan" and "inf".
const DECIMAL = /^[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?$/i
const NOT_FINITE = /^[-+]?(nan|inf|infinity)$/i

const SPACE = 0x20
const PLUS = 0x2b
const MINUS = 0x2d
const POINT = 0x2e
const ZERO = 0x30
const SMALL_E = 0x65
const TO_SMALL = 0x20

/** A double holds 15 digits and the powers up to 22 exactly, so one division rounds as `Number` does. */
const EXACT_DIGITS = 15
const EXACT_POWER = 22
const MOST_DIGITS = 30
const POWERS_OF_TEN = Float64Array.from({ length: 80 }, (_, power) => Number(`1e${power}`))
/** More than the roundings of `MOST_DIGITS` digits add up to. */
const SLACK = 1e-14

export function parseNumber(text: string): number | undefined {
  // Clamped, so that 1e999 is refused later as too large instead of passing for "inf".
  if (DECIMAL.test(text)) return Math.max(-Number.MAX_VALUE, Math.min(Number(text), Number.MAX_VALUE))
  if (!NOT_FINITE.test(text)) return undefined
  if (/nan/i.test(text)) return NaN
  return text.startsWith('-') ? -Infinity : Infinity
}

/** The import's inner loop: it reads plain decimals, which are nearly all of a vector file, and makes no strings. */
export class NumberRun {
  /** Past the separator that follows the last number read, so past `end` if that was the last. */
  at = 0

  constructor(
    public separator: number,
    public point = POINT,
  ) {}

  /**
   * Reads numbers from `at` into `out`, from `first` to before `last`, and gives their count. It stops at
   * whatever needs `parseNumber`, and otherwise gives the same float32.
   */
  read(bytes: Uint8Array, at: number, end: number, out: Float32Array, first: number, last: number): number {
    const { separator, point } = this
    let filled = first
    for (this.at = at; filled < last; this.at = ++at) {
      while (at < end && bytes[at] === SPACE) at++
      if (at >= end) break
      const negative = bytes[at] === MINUS
      if (negative) at++
      let mantissa = 0
      let digits = -at
      let power = 0
      for (let digit; at < end && (digit = bytes[at]! - ZERO) >>> 0 < 10; at++)
        mantissa = mantissa * 10 + digit
      if (at < end && bytes[at] === point) {
        power = ++at
        for (let digit; at < end && (digit = bytes[at]! - ZERO) >>> 0 < 10; at++)
          mantissa = mantissa * 10 + digit
        power -= at
        digits--
      }
      digits += at
      if (at + 2 < end && (bytes[at]! | TO_SMALL) === SMALL_E) {
        const sign = bytes[++at]
        if (sign === MINUS || sign === PLUS) at++
        const start = at
        let exponent = 0
        for (let digit; at < end && (digit = bytes[at]! - ZERO) >>> 0 < 10; at++)
          exponent = exponent * 10 + digit
        if (at === start || at > start + 3) break
        power += sign === MINUS ? -exponent : exponent
      }
      if (at < end && bytes[at] !== separator) break
      const scale = Math.abs(power)
      if (digits === 0 || digits > MOST_DIGITS || scale >= POWERS_OF_TEN.length) break
      const value = power < 0 ? mantissa / POWERS_OF_TEN[scale]! : mantissa * POWERS_OF_TEN[scale]!
      if (digits > EXACT_DIGITS || scale > EXACT_POWER) {
        if (Math.fround(value * (1 - SLACK)) !== Math.fround(value * (1 + SLACK))) break
        if (Math.fround(value) === Infinity) break
      }
      out[filled++] = negative ? -value : value
    }
    return filled - first
  }
}

export function isNumber(text: string): boolean {
  return DECIMAL.test(text) || NOT_FINITE.test(text)
}

/** Written without a point or an exponent. */
export function isWhole(text: string): boolean {
  return /^[-+]?\d+$/.test(text)
}

/** What databases, spreadsheets, R and pandas write where there is no value. */
export function isNullMark(text: string): boolean {
  return /^(null|none|nil|n\/?a|<na>|\\N|#[a-z/0]+[!?]?)$/i.test(text)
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
