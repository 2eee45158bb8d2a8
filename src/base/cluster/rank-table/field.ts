// A value of a rank table with its JSON path, so that every complaint can say where it is.
import { isIP } from 'node:net'
import { quote, StartError } from '../../../contract/errors.js'

export class Field {
  constructor(
    readonly value: unknown,
    readonly path: string,
    private readonly warnings: string[],
  ) {}

  /** Table generators write a blank where they have no value. */
  get given(): boolean {
    return this.value !== undefined && this.value !== null && this.value !== ''
  }

  /** 4 or 6, and 0 for anything but an IP address. */
  get ipFamily(): number {
    return typeof this.value === 'string' ? isIP(this.value) : 0
  }

  refuse(reason: string): never {
    throw new StartError(`${this.path}: ${reason}`)
  }

  /** For what only HCCL minds. */
  warn(reason: string): void {
    this.warnings.push(`${this.path}: ${reason}`)
  }

  at(name: string): Field {
    const { value } = this
    if (typeof value !== 'object' || value === null || Array.isArray(value)) this.#expected('an object')
    return new Field((value as Record<string, unknown>)[name], `${this.path}.${name}`, this.warnings)
  }

  items(): Field[] {
    if (!Array.isArray(this.value) || this.value.length === 0) this.#expected('a list of at least one entry')
    return this.value.map((item, index) => new Field(item, `${this.path}[${index}]`, this.warnings))
  }

  text(maxCharacters: number): string {
    if (typeof this.value === 'number') this.#warnOfSpelling('string')
    else if (typeof this.value !== 'string' || this.value.trim() === '') this.#expected('a non-empty string')
    const text = String(this.value)
    if (text.length > maxCharacters) this.#expected(`at most ${maxCharacters} characters`)
    if (text !== text.trim() || /\p{C}/u.test(text)) this.#expected('no outer spaces or invisible characters')
    return text
  }

  /** `spelling` is the JSON type that HCCL wants here. */
  integer(spelling: 'string' | 'number', min: number, max: number): number {
    const { value } = this
    const integer = typeof value === 'string' && /^\d+$/.test(value) ? Number(value) : value
    if (typeof integer !== 'number' || !Number.isInteger(integer) || integer < min || integer > max) {
      this.#expected(`a whole number from ${min} to ${max}`)
    }
    if (typeof value !== spelling) this.#warnOfSpelling(spelling)
    return integer
  }

  #warnOfSpelling(spelling: 'string' | 'number'): void {
    const wanted = spelling === 'string' ? String(this.value) : Number(this.value)
    this.warn(`HCCL needs a ${spelling} here; write ${quote(wanted)}`)
  }

  #expected(what: string): never {
    this.refuse(
      `expected ${what}, ${this.value === undefined ? 'but it is missing' : `not ${quote(this.value)}`}`,
    )
  }
}

/** Calls `complain` for each field whose key an earlier one has. */
export function findRepeats(
  keyed: readonly [key: unknown, field: Field][],
  complain: (field: Field, repetition: string) => void,
): void {
  const first = new Map<unknown, Field>()
  for (const [key, field] of keyed) {
    const earlier = first.get(key)
    if (earlier) complain(field, `${quote(field.value)} repeats ${earlier.path}`)
    else first.set(key, field)
  }
}
