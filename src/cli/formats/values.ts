// Which values an import takes.
import { type StoredVectors, widen } from '../../client/tensors.js'
import { quote } from '../../contract/errors.js'
import { isNullMark, overflowsFloat32, parseNumber } from './decimal.js'
import type { InputFile } from './input-file.js'
import type { ReadOptions } from './rows.js'

/** The least magnitude that a table of each dtype cannot hold. Those of int8 and int4 come from their scale and bias. */
const TOO_LARGE: Partial<Record<string, number>> = {
  float16: 65_520,
  bfloat16: 2 ** 128 - 2 ** 119,
  int8: 2 ** 126,
  int4: 65_504,
}
const FLOAT16_EXPONENT = 0x7c00

/** Gives the number, or why `value` is none. */
export function numberOf(value: unknown): number | string {
  const isNumeric = typeof value === 'number' || typeof value === 'bigint'
  const number = isNumeric ? Number(value) : typeof value === 'string' ? parseNumber(value) : undefined
  if (number !== undefined)
    return overflowsFloat32(number) ? `${quote(value)} is too large for float32` : number
  if (typeof value === 'string' && /\.\.\.|…/.test(value))
    return `${quote(value)} stands for values that were left out when the array was saved as text; save it with .tolist(), or as npy or Parquet`
  const isMissing = value == null || value === '' || (typeof value === 'string' && isNullMark(value))
  return `${quote(value ?? null)} is not a number${isMissing ? '; fill in the missing value, or remove the row' : ''}`
}

/** Refuses what the table cannot or must not hold, and tells of the first NaN or infinity that it lets by. */
export class ValueCheck {
  readonly #tooLarge: number
  readonly #onlyFinite: string | undefined
  #told = false

  constructor(private readonly options: ReadOptions) {
    const { dtype = 'float32', onlyFinite } = options
    this.#tooLarge = TOO_LARGE[dtype] ?? Infinity
    this.#onlyFinite = dtype.startsWith('int') ? `an ${dtype} table holds only finite values` : onlyFinite
  }

  get refusesAny(): boolean {
    return this.#tooLarge < Infinity || this.#onlyFinite !== undefined
  }

  /** `placeOf` gives the line or row of an element. */
  run(
    file: InputFile,
    values: Float32Array,
    start: number,
    end: number,
    placeOf: (at: number) => string,
  ): void {
    const tooLarge = this.#tooLarge
    for (let at = start; at < end; at++) {
      if (Math.abs(values[at]!) < tooLarge) continue
      const fact = `${placeOf(at)} holds ${values[at]}`
      if (Number.isFinite(values[at]))
        throw file.error(
          `${fact}, which is too large for ${this.options.dtype}; a float32 table holds it (--dtype)`,
        )
      if (this.#onlyFinite) throw file.error(`${fact}; ${this.#onlyFinite}`)
      if (!this.#told) this.options.notify(`${fact}; it is kept, like any later NaN or infinity`)
      this.#told = true
    }
  }

  runOnStored(file: InputFile, vectors: StoredVectors, placeOf: (at: number) => string): void {
    // Widening float16 is slow, and needless unless a value is near its largest.
    const isNearLargest = (bits: number) => (bits & 0x7fff) >= FLOAT16_EXPONENT - 1
    if ('bits' in vectors && vectors.dtype === 'float16' && !vectors.bits.some(isNearLargest)) return
    const values = widen(vectors)
    this.run(file, values, 0, values.length, placeOf)
  }
}
