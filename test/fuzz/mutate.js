// Seeded damage to bytes, and to JSON by its structure. `random` gives a whole number below its argument.
import { range } from '../faults/numbers.js'

const WORDS = [
  ...'"\\,:;[]{}-.e0 \t\r\n\0é\uFEFF',
  '""',
  '\r\n',
  'null',
  'NaN',
  '1e999',
  '\\ud800',
  '__proto__',
]
const NUMBERS = [
  0,
  1,
  -1,
  2,
  7,
  255,
  65_536,
  2 ** 31 - 1,
  2 ** 31,
  2 ** 32 - 1,
  2 ** 32,
  2 ** 53 - 1,
  2 ** 53,
]
const DIGITS = [
  ...NUMBERS,
  '9007199254740993',
  '18446744073709551615',
  '18446744073709551616',
  '9'.repeat(400),
].map(String)
const VALUES = [...NUMBERS, 0.5, 1e300, null, true, false, '', 'x', '0', '../x', [], [[]], [null], {}]

export const pick = (random, choices) => choices[random(choices.length)]

/** Most formats have their sizes at one end. */
function placeIn(random, { length }) {
  const near = random(Math.min(length, 128) + 1)
  return [near, length - near][random(5)] ?? random(length + 1)
}

function splice(bytes, at, removed, added = '') {
  return Buffer.concat([bytes.subarray(0, at), Buffer.from(added), bytes.subarray(at + removed)])
}

function overwrite(bytes, at, added) {
  return splice(bytes, at, Buffer.byteLength(added), added).subarray(0, bytes.length)
}

const BYTE_EDITS = [
  (random, bytes, at) => overwrite(bytes, at, Buffer.of(bytes[at] ^ (1 << random(8)))),
  (random, bytes, at) => overwrite(bytes, at, Buffer.from(range(1 + random(4)).map(() => random(256)))),
  (random, bytes, at) => overwrite(bytes, at, pick(random, WORDS)),
  (random, bytes, at) => overwrite(bytes, at, Buffer.alloc(random(600), pick(random, [0, 255]))),
  (random, bytes, at) => {
    const width = pick(random, [2, 4, 8])
    const number = Buffer.from(BigInt64Array.of(BigInt(pick(random, NUMBERS))).buffer, 0, width)
    return overwrite(bytes, at - (at % width), number)
  },
  (random, bytes, at) => splice(bytes, at, 0, pick(random, WORDS)),
  (random, bytes, at) => splice(bytes, at, 1 + random(16)),
  (random, bytes, at) => bytes.subarray(0, at),
  (random, bytes, at) =>
    splice(bytes, at, 0, bytes.subarray(placeIn(random, bytes)).subarray(0, random(200))),
  (random, bytes, at) => splice(bytes, at, 0, pick(random, WORDS).repeat(random(3000))),
  (random, bytes) => {
    const number = pick(random, [...bytes.toString('latin1', 0, 4096).matchAll(/\d+/g)])
    return number ? splice(bytes, number.index, number[0].length, pick(random, DIGITS)) : bytes
  },
]

const editCount = (random) => pick(random, [1, 1, 1, 2, 4])

export function mutateBytes(random, source) {
  const edit = (bytes) => pick(random, BYTE_EDITS)(random, bytes, placeIn(random, bytes))
  return range(editCount(random)).reduce(edit, Buffer.from(source))
}

/** Each member, at any depth, with what holds it. */
function membersOf(holder) {
  if (typeof holder !== 'object' || holder === null) return []
  return Object.keys(holder).flatMap((name) => [[holder, name], ...membersOf(holder[name])])
}

export function mutateValue(random, value) {
  const top = { value: structuredClone(value) }
  for (let left = editCount(random); left > 0; left--) {
    const members = membersOf(top)
    const [[holder, name], [otherHolder, otherName]] = [pick(random, members), pick(random, members)]
    const kind = random(6)
    if (kind === 0 && holder !== top)
      void (Array.isArray(holder) ? holder.splice(name, 1) : delete holder[name])
    else if (kind === 1) holder[name] = structuredClone(otherHolder[otherName])
    else if (kind === 2 && typeof holder[name] === 'number') holder[name] += random(5) - 2
    else holder[name] = structuredClone(pick(random, VALUES))
  }
  return top.value
}

export function mutateJson(random, value) {
  if (random(2) === 0) return mutateBytes(random, JSON.stringify(value))
  return Buffer.from(JSON.stringify(mutateValue(random, value)))
}

/** Mostly its header alone, under a length that is right, or its data alone. */
export function mutateSafetensors(random, file) {
  const end = 8 + file.readUInt32LE()
  const kind = random(4)
  if (kind === 0) return mutateBytes(random, file)
  if (kind === 1) return overwrite(file, end, mutateBytes(random, file.subarray(end)))
  const header = mutateJson(random, JSON.parse(file.subarray(8, end)))
  return Buffer.concat([
    Buffer.from(BigUint64Array.of(BigInt(header.length)).buffer),
    header,
    file.subarray(end),
  ])
}
