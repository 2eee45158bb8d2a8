// Cuts a CSV record into cells.
import { quote } from '../../contract/errors.js'
import type { InputFile } from './input-file.js'
import { HOW_TO_QUOTE, type Lines, QUOTE, SPACE, closingQuote, countBreaks, isBlank } from './lines.js'

const CLOSERS: Partial<Record<number, string>> = { 0x5b: ']', 0x7b: '}' }

/** A cursor over the cells of the record that `lines` is at. A space as the delimiter stands for any run of blanks. */
export class Cells {
  /** The cell, inside its quotes. */
  start = 0
  end = 0
  quoted = false
  /** It goes on after its closing quote. */
  malformed = false
  /** Where the next cell starts. */
  at = 0

  constructor(
    readonly lines: Lines,
    readonly delimiter: number,
  ) {}

  rewind(): void {
    this.at = this.lines.start
  }

  next(): boolean {
    const { bytes, end } = this.lines
    let first = this.at
    while (first < end && (bytes[first] === SPACE || (this.delimiter === SPACE && isBlank(bytes[first]))))
      first++
    if (this.at > end || (this.delimiter === SPACE && first === end)) return false
    this.start = this.delimiter === SPACE ? first : this.at
    this.quoted = this.malformed = false

    const close = bytes[first] === QUOTE ? closingQuote(bytes, first, end) : -1
    this.end = this.#delimiterFrom(close < 0 ? this.#pastList(first) : close)
    this.at = this.end + 1
    if (close < 0) return true
    if (bytes.subarray(close + 1, this.end).every(isBlank))
      [this.start, this.end, this.quoted] = [first + 1, close, true]
    // Between blanks, quotes are mostly part of the word.
    else if (isBlank(this.delimiter)) this.at = (this.end = this.#delimiterFrom(first)) + 1
    else this.malformed = true
    return true
  }

  nextWellFormed(file: InputFile): boolean {
    if (!this.next()) return false
    if (!this.malformed) return true
    const spark = this.text().includes('\\"') ? ". Spark writes it so with the option escape='\"'" : ''
    throw file.error(
      `${this.place}: ${quote(this.text())} goes on after its closing quote; ${HOW_TO_QUOTE}${spark}`,
    )
  }

  /** Null if the record has no such column, or nothing in it. */
  keyIn(file: InputFile, column: number): Buffer | null {
    this.rewind()
    for (let at = 0; at <= column; at++) if (!this.nextWellFormed(file)) return null
    const key = this.content()
    if (this.quoted) this.#refuseRowsIn(file, key.toString())
    if (key.length === 0) return null
    // Padding goes. Tokenizers' words start with a space or are all spaces, and stay so.
    const isPadded = isBlank(key.at(-1)) || (column > 0 && key[0] === SPACE && this.#spacesFollowDelimiters())
    if (this.quoted || !isPadded || key.every(isBlank)) return key
    return key.subarray(
      key.findIndex((byte) => !isBlank(byte)),
      key.findLastIndex((byte) => !isBlank(byte)) + 1,
    )
  }

  /** The line that the cell is on. */
  get place(): string {
    const { bytes, start, number } = this.lines
    return `line ${number + countBreaks(bytes, start, this.start)}`
  }

  content(): Buffer {
    const bytes = this.lines.bytes.subarray(this.start, this.end)
    if (!this.quoted || !bytes.includes(QUOTE)) return bytes
    return Buffer.from(bytes.toString('latin1').replaceAll('""', '"'), 'latin1')
  }

  /** Without the blanks around it. */
  text(): string {
    return this.content()
      .toString()
      .replace(/^[ \t]+|(?<![ \t])[ \t]+$/g, '')
  }

  /** All the record's cells. */
  texts(): string[] {
    const texts: string[] = []
    for (this.rewind(); this.next();) texts.push(this.text())
    return texts
  }

  #spacesFollowDelimiters(): boolean {
    const { bytes, start, end } = this.lines
    return bytes
      .subarray(start, end)
      .every((byte, at) => byte !== this.delimiter || bytes[start + at + 1] === SPACE)
  }

  #refuseRowsIn(file: InputFile, key: string): void {
    if (!/\d *[\r\n]/.test(key) || !key.includes(String.fromCharCode(this.delimiter))) return
    throw file.error(
      `${this.lines.place} opens a quote that takes whole rows into its key; write a lone quote as """"`,
    )
  }

  #delimiterFrom(at: number): number {
    const { bytes, end } = this.lines
    if (this.delimiter === SPACE) while (at < end && !isBlank(bytes[at])) at++
    else while (at < end && bytes[at] !== this.delimiter) at++
    return at
  }

  /** A script's `101,[0.5, 2]` is two cells, though nothing quotes the list. */
  #pastList(first: number): number {
    const { bytes, end } = this.lines
    const closer = CLOSERS[bytes[first]!]
    if (!closer || !/^.\[? *-?\.?\d/.test(bytes.toString('latin1', first, first + 16))) return first
    const close = bytes.subarray(first, end).indexOf(closer)
    return close < 0 ? first : first + close
  }
}
