import type { InputFile } from './input-file.js'

/** Room for the largest dim at 64 characters a number. */
export const MAX_LINE_BYTES = 4 * 1024 * 1024

export const TAB = 0x09
export const LINE_FEED = 0x0a
export const CARRIAGE_RETURN = 0x0d
export const SPACE = 0x20

export interface Line {
  /** From 1, as editors count. */
  number: number
  bytes: Buffer
}

/** Only these two separate and pad: other white space, such as U+00A0, is a word in real vocabularies. */
export function isBlank(byte: number | undefined): boolean {
  return byte === SPACE || byte === TAB
}

function withoutTrailingBlanks(bytes: Buffer): Buffer {
  let end = bytes.length
  while (isBlank(bytes[end - 1])) end--
  return bytes.subarray(0, end)
}

function indexOrLength(bytes: Buffer, byte: number, from: number): number {
  const index = bytes.indexOf(byte, from)
  return index < 0 ? bytes.length : index
}

/** The lines that are not blank, without their trailing blanks. LF, CRLF and CR each end a line. */
export async function* readLines(file: InputFile): AsyncGenerator<Line, void> {
  let number = 1
  let rest: Buffer = Buffer.alloc(0)
  let endedInReturn = false
  for await (const chunk of file.chunks()) {
    const bytes = Buffer.concat([rest, chunk])
    let start: number = endedInReturn && bytes[0] === LINE_FEED ? 1 : 0
    let nextFeed = -1
    let nextReturn = -1
    for (; ; number++) {
      if (nextFeed < start) nextFeed = indexOrLength(bytes, LINE_FEED, start)
      if (nextReturn < start) nextReturn = indexOrLength(bytes, CARRIAGE_RETURN, start)
      const end = Math.min(nextFeed, nextReturn)
      if (end === bytes.length) break
      const line = withoutTrailingBlanks(bytes.subarray(start, end))
      if (line.length > 0) yield { number, bytes: line }
      start = end + (end === nextReturn && bytes[end + 1] === LINE_FEED ? 2 : 1)
    }
    rest = bytes.subarray(start)
    endedInReturn = bytes.at(-1) === CARRIAGE_RETURN
    if (rest.length > MAX_LINE_BYTES) {
      throw file.error(`line ${number} is longer than ${MAX_LINE_BYTES} bytes; is this a text file?`)
    }
  }
  const last = withoutTrailingBlanks(rest)
  if (last.length > 0) yield { number, bytes: last }
}

export async function takeFirst<T>(items: AsyncIterable<T>, count: number): Promise<T[]> {
  const first: T[] = []
  for await (const item of items) if (first.push(item) === count) break
  return first
}
