import fc from 'fast-check'
import t from 'tap'
import { exactItems, integerOf, parseJson } from '../../dist/src/contract/json.js'
import { limits } from '../../dist/src/contract/limits.js'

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

t.test('of two fields with one name, only the last gives its integers', async (t) => {
  const big = 2n ** 60n + 1n
  t.strictSame(exactItems(parseJson(`{"a":[${big}],"a":[5]}`).a), [5])
  t.strictSame(exactItems(parseJson(`{"a":[${big + 1n}],"\\u0061":[${big}]}`).a), [big])
  t.strictSame(parseJson(`{"a":{"b":[${big}]},"a":null}`), { a: null })
})

t.test('a repeated field leads nowhere else, and costs no more than another', async (t) => {
  for (const inner of [
    '{"__proto__":[1234567890123456]}',
    '{"constructor":{"prototype":[1234567890123456]}}',
  ])
    parseJson(`{"a":${inner},"a":[]}`)
  t.strictSame(exactItems([1, 2]), [1, 2])
  const zeros = Array(2 ** 20).fill(0)
  const deadline = performance.now() + 20_000
  t.equal(parseJson(`{${'"k":[1234567890123456],'.repeat(50_000)}"k":[${zeros}]}`).k.length, zeros.length)
  t.ok(performance.now() < deadline, 'a copy of the array for each repeat would take minutes')
})

t.test('each limit is taken, and one past it is refused', async (t) => {
  Object.assign(limits, { jsonValues: 100, jsonNodes: 50 })
  const list = (item) => (count) => `[${Array(count).fill(item).join()}]`
  const cases = [
    ['jsonDepth', limits.jsonDepth, (depth) => '['.repeat(depth) + ']'.repeat(depth)],
    ['jsonValues', 100, list('-1.5e+3')],
    ['jsonNodes', 49, list('"[{,:\\""')],
    ['jsonNodes', 49, list('[]')],
  ]
  for (const [limit, most, textOf] of cases) {
    t.strictSame(parseJson(textOf(most)), JSON.parse(textOf(most)))
    t.throws(() => parseJson(textOf(most + 1)), { code: 'TOO_LARGE', message: new RegExp(limit) })
  }
})
