// Cuts text into lines, or into CSV records, which go on over line breaks inside quotes.
import type { InputFile } from './input-file.js'

/** Room for the largest dim at 64 characters a number. */
const MAX_LINE_BYTES = 4 * 1024 * 1024

export const TAB = 0x09
export const LINE_FEED = 0x0a
export const CARRIAGE_RETURN = 0x0d
export const SPACE = 0x20
export const QUOTE = 0x22
export const HOW_TO_QUOTE = 'a key with a quote in it is written like "5"" disk"'
export const QUOTED_LINE_BREAK = 'quotes a line break, which TSV cannot hold; save the file as CSV'

/** Only these two separate and pad: other white space, such as U+00A0, is a word in real vocabularies. */
export function isBlank(byte: number | undefined): boolean {
  return byte === SPACE || byte === TAB
}

/** Of the quote at `open`, or -1 if there is none before `end`. */
export function closingQuote(bytes: Buffer, open: number, end: number): number {
  for (let at = open + 1; at < end; at++) if (bytes[at] === QUOTE && bytes[++at] !== QUOTE) return at - 1
  return -1
}

export function countBreaks(bytes: Buffer, start: number, end: number): number {
  let breaks = 0
  for (let at = start; at < end; at++)
    if (bytes[at] === LINE_FEED || (bytes[at] === CARRIAGE_RETURN && bytes[at + 1] !== LINE_FEED)) breaks++
  return breaks
}

/** Finds a byte at ever later places, and looks at no place twice. */
class Finder {
  #found = -1

  constructor(
    private readonly bytes: Buffer,
    private readonly byte: number,
  ) {}

  from(start: number): number {
    if (this.#found >= start) return this.#found
    const found = this.bytes.indexOf(this.byte, start)
    return (this.#found = found < 0 ? this.bytes.length : found)
  }
}

/** A cursor over the lines that are not blank. LF, CRLF and CR each end one. */
export class Lines {
  bytes: Buffer = Buffer.alloc(0)
  start = 0
  end = 0
  /** From 1, as editors count. Of a record's first line. */
  number = 0
  #nextStart = 0
  #nextNumber = 1
  #isLastBlock = false
  /** Whether a byte order mark that starts a later line is that of a file that was joined on, and no part of a word. */
  #dropsMarks: boolean
  #feeds!: Finder
  #returns!: Finder
  #quotes!: Finder

  /** With a `delimiter`, these are records. */
  constructor(
    private readonly file: InputFile,
    private readonly delimiter?: number,
  ) {
    this.#dropsMarks = delimiter !== undefined && delimiter !== SPACE
  }

  /** Yields itself after each read. Call `next` until it is false, then ask for more. */
  async *blocks(): AsyncGenerator<this, void> {
    for await (const chunk of this.file.text()) yield this.#take(chunk)
    this.#isLastBlock = true
    yield this.#take(Buffer.alloc(0))
  }

  get place(): string {
    return `line ${this.number}`
  }

  /** Where the line ends without its trailing blanks. */
  get trimmedEnd(): number {
    let { end } = this
    while (end > this.start && isBlank(this.bytes[end - 1])) end--
    return end
  }

  text(): string {
    return this.bytes.toString('utf8', this.start, this.trimmedEnd)
  }

  next(): boolean {
    const { bytes } = this
    while (this.#nextStart < bytes.length) {
      const start = this.#pastMark(this.#nextStart)
      const lineEnd = this.#lineEnd(start)
      const quoted = this.delimiter !== undefined && this.#quotes.from(start) < lineEnd
      const end = quoted ? this.#recordEnd(start, lineEnd) : lineEnd
      // The last byte may be half of a CRLF.
      if (end < 0 || (end >= bytes.length - 1 && !this.#isLastBlock)) return this.#waitForMore(end < 0)
      this.start = start
      this.end = end
      this.number = this.#nextNumber
      this.#nextNumber += 1 + countBreaks(bytes, lineEnd, end)
      this.#nextStart = end + (bytes[end] === CARRIAGE_RETURN && bytes[end + 1] === LINE_FEED ? 2 : 1)
      if (this.trimmedEnd > start) return true
    }
    return false
  }

  #take(chunk: Buffer): this {
    this.bytes = Buffer.concat([this.bytes.subarray(this.#nextStart), chunk])
    this.#nextStart = 0
    this.#feeds = new Finder(this.bytes, LINE_FEED)
    this.#returns = new Finder(this.bytes, CARRIAGE_RETURN)
    this.#quotes = new Finder(this.bytes, QUOTE)
    return this
  }

  #waitForMore(inQuotes: boolean): false {
    const line = `line ${this.#nextNumber}`
    if (!this.#isLastBlock && this.bytes.length - this.#nextStart <= MAX_LINE_BYTES) return false
    if (inQuotes) throw this.file.error(`${line} opens a quote that is never closed; ${HOW_TO_QUOTE}`)
    throw this.file.error(
      `${line} is longer than ${MAX_LINE_BYTES} bytes; is this a text file with a row a line?`,
    )
  }

  #pastMark(start: number): number {
    const { bytes } = this
    if (bytes[start] !== 0xef || bytes[start + 1] !== 0xbb || bytes[start + 2] !== 0xbf) return start
    if (this.#nextNumber === 1) this.#dropsMarks = true
    else if (!this.#dropsMarks || isBlank(bytes[start + 3])) return start
    return start + 3
  }

  #lineEnd(from: number): number {
    return Math.min(this.#feeds.from(from), this.#returns.from(from))
  }

  /** -1 inside a quote. */
  #recordEnd(start: number, end: number): number {
    const { bytes, delimiter } = this
    let startsCell = true
    for (let at = start; at < end; at++) {
      const byte = bytes[at]
      if (byte === QUOTE && startsCell) {
        // TSV is often written with no quoting, and then a lone quote is a word. Only an array may wrap there.
        const mayWrap =
          !isBlank(delimiter) || (at > start && /^"(\w+\()?\[/.test(bytes.toString('latin1', at, at + 16)))
        const close = closingQuote(bytes, at, mayWrap ? bytes.length : end)
        if (close < 0 && mayWrap) return -1
        at = Math.max(at, close)
        if (at > end) end = this.#lineEnd(at)
      }
      startsCell = byte === delimiter || (startsCell && byte === SPACE)
    }
    return end
  }
}

export const SAMPLED_LINES = 64
const SAMPLED_BYTES = 256 * 1024

/** What `take` makes of each of the first lines. It is added to `sample`, which so outlasts a fault. */
export async function sampleLines<T>(lines: Lines, take: (line: Lines) => T, sample: T[] = []): Promise<T[]> {
  let bytes = 0
  for await (const line of lines.blocks()) {
    while (line.next()) {
      bytes += line.end - line.start
      if (sample.push(take(line)) === SAMPLED_LINES || (bytes > SAMPLED_BYTES && sample.length > 2))
        return sample
    }
  }
  return sample
}
