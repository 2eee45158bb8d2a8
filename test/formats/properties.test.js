import assert from 'node:assert/strict'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { gzipSync } from 'node:zlib'
import fc from 'fast-check'
import t from 'tap'
import { widen } from '../../dist/src/client/tensors.js'
import { NumberRun, parseNumber } from '../../dist/src/cli/formats/decimal.js'
import { importFormats } from '../../dist/src/cli/formats/rows.js'
import { writeRows } from '../../dist/src/cli/formats/write-rows.js'
import {
  float32,
  folder,
  load,
  loadPath,
  npy,
  raw,
  rowsOf,
  safetensors,
  save,
  word2vecBinary,
} from './vector-files.js'

const seed = Number(process.env.SEED ?? 1)
const scale = Number(process.env.RUNS_SCALE ?? 1)

async function holds(t, numRuns, arbitraries, predicate) {
  await fc.assert(fc.asyncProperty(...arbitraries, predicate), { seed, numRuns: numRuns * scale })
  t.pass(`${numRuns * scale} runs from seed ${seed}`)
}

const anyText = fc.oneof(
  fc.string({ unit: 'binary' }),
  fc.string({ unit: fc.constantFrom(...'a1 ,;"\t\r\n\u00a0\uFEFF') }),
)
const word = anyText.map((text) => `w${text.replace(/[ \t\r\n\0]/g, '')}`)

function rowsWith(key) {
  const vector = (dim) => fc.array(fc.float(), { minLength: dim, maxLength: dim })
  return fc
    .integer({ min: 1, max: 5 })
    .chain((dim) => fc.array(fc.tuple(key, vector(dim)), { minLength: 1, maxLength: 8 }))
}

const spell = (value) => (Object.is(value, -0) ? '-0' : String(value))
const lines = (rows, mark, spellKey = String) =>
  rows.map(([key, values]) => `${[spellKey(key), ...values.map(spell)].join(mark)}\n`).join('')
const transposed = (rows) => rows[0][1].map((_, column) => rows.map(([, values]) => values[column]))
const shapeOf = (rows) => [rows.length, rows[0][1].length]

const keyedWriters = {
  glove: (rows) => lines(rows, ' '),
  word2vec: (rows) => `${shapeOf(rows).join(' ')}\n${lines(rows, ' ')}`,
  'word2vec-binary': (rows) => word2vecBinary(rows),
  csv: (rows) => lines(rows, ',', (key) => `"${key.replaceAll('"', '""')}"`),
  tsv: (rows) => lines(rows, '\t'),
  jsonl: (rows) =>
    rows.map(([key, values]) => `{"key": ${JSON.stringify(key)}, "v": [${values.map(spell)}]}\n`).join(''),
}

t.test('the fast path for decimals agrees with the plain one, or leaves the number to it', (t) => {
  const halfway = fc.float({ noNaN: true, min: 1, max: 2 }).map((value) => (value + 2 ** -24).toFixed(19))
  const texts = fc.oneof(
    fc.stringMatching(/^[-+]?\d{0,12}\.?\d{0,20}(e[-+]?\d{1,2})?$/),
    fc.stringMatching(/^[-+.\de]{1,6}$/),
    halfway,
  )
  return holds(t, 3000, [texts], (text) => {
    const out = new Float32Array(1)
    const count = new NumberRun(0x2c).read(Buffer.from(`9${text}9`), 1, text.length + 1, out, 0, 1)
    if (count === 1) assert.equal(out[0], Math.fround(parseNumber(text) ?? NaN))
    else assert.doesNotMatch(text, /^-?\d{1,6}\.\d{0,9}$/)
    assert.ok(Number.isFinite(out[0]))
  })
})

for (const [format, write] of Object.entries(keyedWriters)) {
  t.test(`${format} round-trips`, (t) =>
    holds(t, 100, [rowsWith(word), fc.boolean()], async (rows, gzipped) => {
      assert.deepEqual(await rowsOf(gzipped ? gzipSync(write(rows)) : write(rows), { format }), rows)
    }),
  )
}

t.test('npy round-trips in each order', (t) =>
  holds(t, 100, [rowsWith(word), fc.boolean(), fc.boolean()], async (rows, fortran, bigEndian) => {
    const data = float32(fortran ? transposed(rows) : rows.map(([, values]) => values))
    const content = npy(bigEndian ? '>f4' : '<f4', shapeOf(rows), bigEndian ? data.swap32() : data, {
      fortran,
    })
    assert.deepEqual(
      await rowsOf(content),
      rows.map(([, values], row) => [BigInt(row), values]),
    )
  }),
)

/** A table of any bits, as [layout, pages, the rows that they hold]. */
function tables(stringKey) {
  const layout = {
    keyType: fc.constantFrom('index', 'uint64', 'string'),
    dtype: fc.constantFrom('float32', 'float16', 'bfloat16'),
    dim: fc.integer({ min: 1, max: 3 }),
  }
  const row = fc.record({
    text: stringKey,
    id: fc.bigInt(0n, 2n ** 64n - 1n),
    bits: fc.uint32Array({ minLength: 3, maxLength: 3 }),
  })
  return fc.tuple(fc.record(layout), fc.array(row, { minLength: 1, maxLength: 5 })).map(([table, rows]) => {
    const { keyType, dtype, dim } = table
    const pages = rows.map(({ text, id, bits }, index) => ({
      keys: keyType === 'string' ? [text] : BigUint64Array.of(keyType === 'index' ? BigInt(index) : id),
      vectors:
        dtype === 'float32'
          ? new Float32Array(bits.buffer, 0, dim)
          : { dtype, bits: new Uint16Array(bits.buffer, 0, dim) },
    }))
    return [
      { ...table, rowCount: rows.length },
      pages,
      pages.map(({ keys, vectors }) => [keys[0], [...widen(vectors)]]),
    ]
  })
}

const exported = join(folder, 'exported')
const notify = () => {}

t.test('an export to safetensors imports back exactly', (t) =>
  holds(t, 60, [tables(anyText)], async ([table, pages, rows]) => {
    await writeRows(exported, table, pages, { format: 'safetensors', notify })
    const loaded = await loadPath(exported)
    assert.deepEqual([loaded.keyType, loaded.dtype, loaded.rows], [table.keyType, table.dtype, rows])
  }),
)

t.test('an export to npy, Parquet or word2vec imports back with the same keys and values', (t) =>
  holds(
    t,
    60,
    [tables(word), fc.constantFrom('keys.npy', 'keys.txt')],
    async ([table, pages, rows], keysName) => {
      const keys = join(folder, keysName)
      await writeRows(exported, table, pages, { format: 'npy', keys, notify })
      assert.deepEqual((await loadPath(exported, { keys })).rows, rows)
      await writeRows(exported, table, pages, { format: 'parquet', notify })
      assert.deepEqual((await loadPath(exported)).rows, rows)
      await writeRows(exported, table, pages, { format: 'word2vec', notify })
      assert.deepEqual(
        (await loadPath(exported)).rows,
        rows.map(([key, values]) => [String(key), values]),
      )
    },
  ),
)

const sample = [
  ['cat', [0.5, -1.25]],
  ['dög', [3, 4]],
  ['fish', [5.5, 6e-7]],
]
const sampleValues = float32(sample.map(([, values]) => values))
const sampleMatrix = npy('<f4', [3, 2], sampleValues)
const sized = [
  sampleMatrix,
  npy('>f8', [3, 1], sampleValues, { fortran: true, version: 2 }),
  safetensors({
    vectors: ['F32', [3, 2], sampleValues],
    keyOffsets: ['I64', [4], raw(BigInt64Array.of(0n, 1n, 2n, 3n))],
    keyBytes: ['U8', [3], Buffer.from('abc')],
  }),
  word2vecBinary(sample, ''),
  gzipSync(keyedWriters.glove(sample)),
]

t.test('a file that knows its size is refused wherever it is cut', async (t) => {
  for (const content of sized) {
    for (let length = 0; length < content.length; length++) {
      await assert.rejects(load(content.subarray(0, length)), { code: 'INVALID_REQUEST' }, `cut at ${length}`)
    }
    t.equal((await rowsOf(content)).length, 3)
  }
})

function mutated(contents) {
  const insert = fc.oneof(
    fc.uint8Array({ maxLength: 4 }),
    fc.constantFrom('9', '99999999999', '-', '"', '\n', ' ', '1e99', 'null'),
  )
  const edits = fc.array(fc.tuple(fc.nat(), fc.nat(4), insert), { minLength: 1, maxLength: 3 })
  return fc.tuple(fc.constantFrom(...contents), edits, fc.boolean()).map(([content, edits, inPlace]) =>
    edits.reduce((bytes, [position, removed, inserted]) => {
      const at = position % (bytes.length + 1)
      return Buffer.concat([
        bytes.subarray(0, at),
        Buffer.from(inserted),
        bytes.subarray(at + (inPlace ? inserted.length : removed)),
      ])
    }, Buffer.from(content)),
  )
}

async function loadsOrIsRefused(content, options) {
  try {
    const { rows, dim } = await loadPath(save(content, 'mutated'), options)
    assert.ok(rows.length * dim <= content.length, 'no more values than the file has bytes')
  } catch (error) {
    if (error.code !== 'INVALID_REQUEST') throw error
  }
}

t.test('a mutated file loads or is refused, also as the wrong format', (t) => {
  save(sized[2], 'shard')
  const contents = [
    ...sized,
    ...Object.values(keyedWriters).map((write) => write(sample)),
    ...['rows.parquet', 'matrix.npz', 'array.csv'].map((name) =>
      readFileSync(new URL(`../fixtures/imports/${name}`, import.meta.url)),
    ),
    '{"weight_map": {"vectors": "shard"}}',
  ]
  const format = fc.option(fc.constantFrom(...importFormats), { nil: undefined, freq: 2 })
  return holds(t, 2000, [mutated(contents), format], (content, format) =>
    loadsOrIsRefused(content, { format }),
  )
})

t.test('a mutated file of keys loads or is refused', (t) => {
  const contents = [
    'id\n1\n2\n3\n',
    npy('<U2', [3], raw(Uint32Array.of(97, 0, 98, 0, 99, 100))),
    npy('>i2', [3], Buffer.alloc(6)),
    '{"added_tokens": [{"id": 2, "content": "c"}], "model": {"vocab": [["a", 0], ["b", 0]]}}',
  ]
  return holds(t, 600, [mutated(contents)], (content) =>
    loadsOrIsRefused(sampleMatrix, { keys: save(content, 'mutated-keys') }),
  )
})

t.test('none of that allocated much', async (t) => {
  t.ok(process.resourceUsage().maxRSS < 1024 * 1024, 'under 1 GiB resident')
})
