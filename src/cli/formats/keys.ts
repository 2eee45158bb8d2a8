// Keys as files spell them.
import { isUtf8 } from 'node:buffer'
import type { Rows } from '../../client/tensors.js'
import { quote } from '../../contract/errors.js'
import { limits } from '../../contract/limits.js'
import type { InputFile } from './input-file.js'
import { type ReadOptions, type TextKeyType, counted } from './rows.js'

/** Undefined for a row that is left out. */
export type Key = string | bigint | undefined

/** Keys for the rows of a matrix, in row order. */
export interface KeyColumn {
  keyType: TextKeyType
  /** `size` keys at a time; only the last chunk may be shorter. */
  chunks(size: number): AsyncIterable<Key[] | BigUint64Array> | Iterable<Key[] | BigUint64Array>
  count: number
}

/** "line 7" or "row 7". */
export interface Placed {
  readonly place: string
}

/** A name that only a column of keys has. */
export function isKeyName(name: string): boolean {
  return (
    /^(.*[_ .$-])?(id|uuid|key|pk|word|token|vocab)s?$|^(user|item|movie|product|doc)ids?$/i.test(name) ||
    /[a-z]I[dD]s?$/.test(name)
  )
}

/** A name that such a column may have. */
export function mayBeKeyName(name: string): boolean {
  return isKeyName(name) || /^(.*[_ ])?(name|index|label|term|item|user)s?$/i.test(name)
}

const INTEGER = /^ *(0|-?[1-9]\d{0,19}) *$/
/** As pandas writes an id after a join, savetxt writes any, and a spreadsheet a long one. */
const AS_FLOAT = /^ *(?:-?\d+\.0+|-?\d(?:\.(\d+))?e\+(\d+)) *$/i
const WITH_THOUSANDS = /^\d{1,3}(,\d{3})+$/
const ROUNDED =
  'is an id that was saved as a float, and may have been rounded; save the ids as integers or text, or pass --key-type string'

/** Gives the id, or why `text` is none. "007" is none, as a uint64 table would not keep it apart from "7". */
function parseId(text: string): bigint | string {
  if (INTEGER.test(text)) {
    const id = BigInt(text)
    if (id >= -(2n ** 63n) && id < 2n ** 64n) return id
  }
  const float = AS_FLOAT.exec(text)
  if (!float || !Number.isInteger(Number(text))) return 'is not a 64-bit integer; pass --key-type string'
  const [, fraction = '', exponent = 0] = float
  return Number.isSafeInteger(Number(text)) && fraction.length >= Number(exponent)
    ? BigInt(Number(text))
    : ROUNDED
}

/** An id, or one that was spoilt on saving. */
export function isIdLike(text: string): boolean {
  if (text.length < 19 && INTEGER.test(text)) return true
  const id = parseId(text)
  return typeof id === 'bigint' || id === ROUNDED || WITH_THOUSANDS.test(text)
}

/** So many different words are a vocabulary. */
const VOCABULARY_WORDS = 10

/** Tells ids from words, where a file writes both the same way. A few words among ids may be either, and are refused. */
export class KeySurvey {
  #ids = 0
  #words = 0
  #isText = false
  readonly #distinct = new Set<string>()
  #firstWord: { file: InputFile; place: string; key: string } | undefined
  #startsWithId = false

  /** Gives true once no later key can change the answer. */
  add(file: InputFile, at: Placed, key: string): boolean {
    if (this.#isText) return true
    if (isIdLike(key)) {
      this.#ids++
      return false
    }
    if (!this.#firstWord)
      [this.#firstWord, this.#startsWithId] = [{ file, place: at.place, key }, this.#ids > 0]
    this.#words++
    // Digits that are no uint64, such as 007, are meant as text.
    return (this.#isText = /^\d+$/.test(key) || this.#distinct.add(key).size >= VOCABULARY_WORDS)
  }

  get hasOnlyIds(): boolean {
    return this.#ids > 0 && this.#words === 0
  }

  keyType({ badKeys, notify }: ReadOptions): TextKeyType {
    if (!this.#firstWord) return 'uint64'
    const { file, place, key } = this.#firstWord
    if (this.#isText || this.#words >= this.#ids) {
      if (this.#startsWithId) notify(`the key on ${place} is not an integer, so all keys are strings`)
      return 'string'
    }
    if (badKeys === 'skip') return 'uint64'
    throw file.error(
      `${place} has the key ${quote(key)} among ${counted(this.#ids, 'integer id')}. If it is no row, such as a total, ` +
        'remove it or pass --bad-keys skip; to make all keys strings, pass --key-type string',
    )
  }
}

/** Makes a table's keys of a file's, for one pass over it. */
export class KeyReader {
  #badKeys = 0
  #firstBad = ''

  constructor(
    private readonly keyType: TextKeyType,
    private readonly options: ReadOptions,
  ) {}

  /** `raw` is text, as bytes or not, or a number. Null is a missing key. */
  read(file: InputFile, at: Placed, raw: unknown): Key {
    if (raw == null) return this.#bad(file, at, ' has no key; give it one')
    if (typeof raw === 'number' && !Number.isSafeInteger(raw))
      return this.#bad(
        file,
        at,
        `: the key ${raw} ${Number.isInteger(raw) ? ROUNDED : 'is no integer or text'}`,
      )
    const isText = typeof raw === 'string' || Buffer.isBuffer(raw)
    if (!isText && typeof raw !== 'number' && typeof raw !== 'bigint')
      return this.#bad(
        file,
        at,
        `: the key ${quote(raw)} is no integer or text; name another with --key-column`,
      )
    const key = raw.toString()
    const bad = (cause: string, mended?: string) =>
      this.#bad(file, at, `: the key ${quote(key)} ${cause}`, mended)
    if (this.keyType === 'uint64') {
      const id = parseId(key)
      return typeof id === 'bigint' ? id : bad(id)
    }
    if (key.length > limits.stringKeyBytes / 3 && Buffer.byteLength(key) > limits.stringKeyBytes)
      return bad(`is longer than ${limits.stringKeyBytes} bytes; shorten it`)
    if (Buffer.isBuffer(raw) && key.includes('\uFFFD') && !isUtf8(raw))
      return bad("is not valid UTF-8; name the file's encoding, as in --encoding windows-1252", key)
    return key.isWellFormed() ? key : bad('holds half of a surrogate pair; repair it', key.toWellFormed())
  }

  /** After the last key. */
  finish(): void {
    if (this.#badKeys === 0) return
    const fate = this.options.badKeys === 'skip' ? 'left out' : 'repaired with U+FFFD'
    this.options.notify(`${counted(this.#badKeys, 'bad key')} ${fate}, the first on ${this.#firstBad}`)
  }

  #bad(file: InputFile, { place }: Placed, fault: string, mended?: string): Key {
    const { badKeys } = this.options
    if (badKeys !== 'skip' && !(badKeys === 'replace' && mended !== undefined))
      throw file.error(
        `${place}${fault}, or pass --bad-keys skip${mended === undefined ? '' : ' or replace'}`,
      )
    if (this.#badKeys++ === 0) this.#firstBad = `${place} of ${file.path}`
    return badKeys === 'skip' ? undefined : mended
  }
}

/** None of `keys` is left out. A negative id means the same bits as an int64. */
export function typedKeys(keys: Key[], keyType: TextKeyType): Rows['keys'] {
  return keyType === 'uint64' ? new BigUint64Array(keys as bigint[]) : (keys as string[])
}

/** The first row and the length of each chunk. */
export function* spans(rows: number, size: number): Generator<[first: number, count: number], void> {
  for (let first = 0; first < rows; first += size) yield [first, Math.min(size, rows - first)]
}

/** Keys that a file stores as integers. */
export function idColumn(
  count: number,
  read: (first: number, length: number) => BigUint64Array,
  { keyType = 'uint64' }: ReadOptions,
): KeyColumn {
  return {
    keyType,
    count,
    *chunks(size) {
      for (const span of spans(count, size))
        yield keyType === 'string' ? Array.from(read(...span), String) : read(...span)
    },
  }
}

/** Keys that a file stores as text. `read` gives undefined for a row that has none and is left out. */
export function textColumn(
  file: InputFile,
  count: number,
  read: (first: number, length: number) => unknown[],
  options: ReadOptions,
): KeyColumn {
  const { keyType = 'string' } = options
  return {
    keyType,
    count,
    *chunks(size) {
      const reader = new KeyReader(keyType, options)
      for (const [first, length] of spans(count, size))
        yield read(first, length).map((raw, at) =>
          raw === undefined ? raw : reader.read(file, { place: `row ${first + at}` }, raw),
        )
      reader.finish()
    },
  }
}
