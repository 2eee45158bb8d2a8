// Seeded chance, and the arithmetic of the workloads' oracles.
export const range = (length) => Array.from({ length }, (_, index) => index)
export const sum = (values) => values.reduce((total, value) => total + value, 0)

/** Whole numbers below a bound, by a linear congruential generator. */
export function seeded(seed) {
  let state = seed
  return (bound) => Math.floor(((state = (Math.imul(state, 1664525) + 1013904223) >>> 0) / 2 ** 32) * bound)
}

/** The bytes of `count` int32s that rise from `base`. */
export function ramp(count, base, slope = 1) {
  const values = new Int32Array(count)
  for (let at = 0; at < count; at++) values[at] = base + slope * at
  return Buffer.from(values.buffer)
}

/** Where two runs of int32s first differ, or undefined. */
export function differenceOf(got, expected) {
  if (got.equals(expected)) return undefined
  if (got.length !== expected.length) return { bytes: got.length, expectedBytes: expected.length }
  const offset = got.findIndex((byte, at) => byte !== expected[at]) & ~3
  return { offset, got: got.readInt32LE(offset), expected: expected.readInt32LE(offset) }
}

/** The lower of two middles. */
export const median = (values) => values.toSorted((a, b) => a - b)[(values.length - 1) >> 1]
