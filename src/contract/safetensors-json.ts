// One pass over a safetensors header before JSON.parse, which has no bounds, keeps the last of two equal names
// and reads 1.0 as 1. It allocates nothing, and leaves the syntax to JSON.parse.
import { invalid } from './errors.js'
import { limits } from './limits.js'

/** About 300,000 tensors, and 200 MB of heap. */
const MOST_VALUES = 2 ** 21
/** The header, a tensor's entry, and its shape or offsets. */
const ENTRY_DEPTH = 2
const LIST_DEPTH = 3

const codeOf = (character: string) => character.charCodeAt(0)
const [QUOTE, BACKSLASH, COLON, COMMA] = [...'"\\:,'].map(codeOf)
const [OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = [...'[]{}'].map(codeOf)
const [POINT, MINUS, SMALL_E, LARGE_E] = [...'.-eE'].map(codeOf)
const SIZE_LISTS = ['"shape"', '"data_offsets"'].map((name) => [...name].map(codeOf))

/** How many names the header and its entries have, as written. */
export function countMembers(json: Uint8Array): number {
  let [members, values, depth, fieldAt] = [0, 0, 0, 0]
  for (let at = 0; at < json.length; at++) {
    const byte = json[at]
    if (byte === QUOTE) {
      if (depth === ENTRY_DEPTH) fieldAt = at
      while (++at < json.length && json[at] !== QUOTE) if (json[at] === BACKSLASH) at++
    } else if (byte === COLON) {
      if (depth <= ENTRY_DEPTH) members++
    } else if (byte === COMMA || byte === OPEN_LIST || byte === OPEN_OBJECT) {
      if (byte !== COMMA && ++depth > limits.jsonDepth)
        throw invalid(`safetensors: the header nests deeper than ${limits.jsonDepth} (jsonDepth)`)
      if (++values > MOST_VALUES) throw invalid(`safetensors: the header has more than ${MOST_VALUES} values`)
    } else if (byte === CLOSE_LIST || byte === CLOSE_OBJECT) {
      depth--
    } else if (
      depth === LIST_DEPTH &&
      (byte === POINT || byte === MINUS || byte === SMALL_E || byte === LARGE_E)
    ) {
      requireOtherField(json, fieldAt)
    }
  }
  return members
}

function requireOtherField(json: Uint8Array, fieldAt: number): void {
  if (SIZE_LISTS.some((name) => name.every((code, at) => json[fieldAt + at] === code)))
    throw invalid('safetensors: a shape and data_offsets must be written in digits alone')
}

/** For the message, once `countMembers` has shown that there is one. `json` is valid. */
export function repeatedName(json: string): string | undefined {
  const open: Set<string>[] = []
  for (const [token, text, colon] of json.matchAll(/("[^"\\]*(?:\\.[^"\\]*)*")\s*(:)?|[{}]/g)) {
    if (token === '{') open.push(new Set())
    else if (token === '}') open.pop()
    else if (colon && open.length <= ENTRY_DEPTH) {
      const name = JSON.parse(text!) as string
      if (open.at(-1)!.has(name)) return name
      open.at(-1)!.add(name)
    }
  }
  return undefined
}
