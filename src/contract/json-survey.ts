// One pass over JSON before it is parsed. It refuses what would take the parser too long or too much memory, and
// finds the integers that the parser will round. Whatever is not JSON it leaves to the parser.
import { HcomdError } from './errors.js'
import { limits } from './limits.js'

/** An array that has long integers. */
export interface LongIntegers {
  /** From the top: an index, or where a field's quoted name starts and ends. */
  path: (number | [start: number, end: number])[]
  /** For each in turn: its index in the array, and where its text starts and ends. */
  places: number[]
}

export interface Survey {
  /** About the most that parsing will take of the heap. */
  heapBytes: number
  arrays: LongIntegers[]
}

interface Level {
  isArray: boolean
  index: number
  nameStart: number
  nameEnd: number
  longIntegers?: LongIntegers
}

const [
  QUOTE,
  BACKSLASH,
  COMMA,
  COLON,
  MINUS,
  ZERO,
  NINE,
  OPEN_ARRAY,
  CLOSE_ARRAY,
  OPEN_OBJECT,
  CLOSE_OBJECT,
] = Buffer.from('"\\,:-09[]{}') as unknown as number[]
/** 2^53 has 16 digits. Past 21 characters no integer has 64 bits, and reading it exactly would only cost time. */
const LONG = { least: 16, most: 21 }
const VALUE_BYTES = 32
const NODE_BYTES = 96

function tooMuch(limit: 'jsonDepth' | 'jsonValues' | 'jsonNodes', what: string): HcomdError {
  const remedy = limit === 'jsonDepth' ? '' : '; send less at a time, or use a binary form'
  return new HcomdError('TOO_LARGE', `the JSON has more than ${limits[limit]} ${what} (${limit})${remedy}`)
}

function endOfString(bytes: Uint8Array, opening: number): number {
  let at = opening + 1
  while (at < bytes.length && bytes[at] !== QUOTE) at += bytes[at] === BACKSLASH ? 2 : 1
  return at + 1
}

function isDigit(byte: number | undefined): boolean {
  return byte! >= ZERO! && byte! <= NINE!
}

/** A point, an exponent's letter or its sign. */
function continuesNumber(byte: number | undefined): boolean {
  return byte === 0x2e || byte === 0x65 || byte === 0x45 || byte === 0x2b || byte === MINUS
}

export function survey(bytes: Uint8Array): Survey {
  const { jsonDepth, jsonValues, jsonNodes } = limits
  const arrays: LongIntegers[] = []
  const outer: Level[] = []
  let level: Level = { isArray: false, index: 0, nameStart: 0, nameEnd: 0 }
  let values = 0
  let nodes = 0
  let stringStart = 0
  let stringEnd = 0

  for (let at = 0; at < bytes.length && nodes <= jsonNodes;) {
    const start = at
    const byte = bytes[at++]
    if (isDigit(byte) || byte === MINUS) {
      while (isDigit(bytes[at])) at++
      if (continuesNumber(bytes[at])) {
        while (isDigit(bytes[at]) || continuesNumber(bytes[at])) at++
      } else if (level.isArray && at - start >= LONG.least && at - start <= LONG.most) {
        if (!level.longIntegers) {
          const path = outer
            .slice(1)
            .map((each) => (each.isArray ? each.index : [each.nameStart, each.nameEnd]))
          arrays.push((level.longIntegers = { path: path as LongIntegers['path'], places: [] }))
          nodes += 2 * outer.length
        }
        level.longIntegers.places.push(level.index, start, at)
        nodes++
      }
    } else if (byte === COMMA) {
      level.index++
      if (++values >= jsonValues) throw tooMuch('jsonValues', 'values')
    } else if (byte === QUOTE) {
      stringStart = start
      stringEnd = at = endOfString(bytes, start)
      nodes++
    } else if (byte === COLON) {
      level.nameStart = stringStart
      level.nameEnd = stringEnd
      // With its string, a field counts three times: the parser is that much slower on it.
      nodes += 2
    } else if (byte === OPEN_ARRAY || byte === OPEN_OBJECT) {
      if (outer.push(level) > jsonDepth) throw tooMuch('jsonDepth', 'levels of arrays and objects')
      level = { isArray: byte === OPEN_ARRAY, index: 0, nameStart: 0, nameEnd: 0 }
      nodes++
    } else if (byte === CLOSE_ARRAY || byte === CLOSE_OBJECT) {
      level = outer.pop() ?? level
    }
  }
  if (nodes > jsonNodes) throw tooMuch('jsonNodes', 'strings, arrays, fields and long integers')
  return { heapBytes: 2 * bytes.length + values * VALUE_BYTES + nodes * NODE_BYTES, arrays }
}
