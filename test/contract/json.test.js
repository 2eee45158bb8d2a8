import fc from 'fast-check'
import t from 'tap'
import { exactItems, integerOf, parseJson } from '../../dist/src/contract/json.js'

t.test('64-bit integers are exact wherever they stand, and nothing else is touched', async (t) => {
  const digits = fc.bigInt(-(2n ** 63n), 2n ** 64n - 1n).map(String)
  const text = fc
    .array(fc.oneof(digits, fc.constantFrom('"', '\\', ' ', ',', '[')))
    .map((parts) => parts.join(''))
  const floats = [
    '0.12345678901234567890',
    '1234567890123456789.5',
    '1234567890123456789e-3',
    '1e-0000000000000001',
  ]
  const item = fc.oneof(
    digits.map((json) => ({ json, integer: BigInt(json) })),
    text.map((value) => ({ json: JSON.stringify(value), value })),
    fc.constantFrom(...floats).map((json) => ({ json, value: Number(json) })),
  )
  const property = fc.property(fc.array(item), text, fc.constantFrom(',', ' ,\n'), (items, name, comma) => {
    const body = parseJson(`{${JSON.stringify(name)}:[[${items.map(({ json }) => json).join(comma)}]]}`)
    const read = exactItems(body[name][0])
    return items.every(({ integer, value }, i) =>
      integer === undefined ? read[i] === value : integerOf(read[i]) === integer,
    )
  })
  t.doesNotThrow(() => fc.assert(property, { seed: 1, numRuns: 1000 }))
})

t.test('a number that has lost digits is no integer', async (t) => {
  const items = exactItems(
    parseJson('[9007199254740993.0, 1e19, 123456789012345678901234, "1e3", " 1", 1.5]'),
  )
  t.strictSame(items.map(integerOf), Array(6).fill(undefined))
})
