import { appendFileSync, truncateSync } from 'node:fs'
import { gzipSync } from 'node:zlib'
import t from 'tap'
import {
  float32,
  load,
  loadPath,
  npy,
  raw,
  refusal,
  rowsOf,
  safetensors,
  save,
  withLength,
} from './vector-files.js'

const numbered = [
  [0n, [1, 2, 3]],
  [1n, [4, 5, 6]],
]
const values = float32(1, 2, 3, 4, 5, 6)
const float16 = raw(Uint16Array.of(0x3c00, 0x4000, 0x4200, 0x4400, 0x4500, 0x4600))
const bfloat16 = raw(Uint16Array.of(0x3f80, 0x4000, 0x4040, 0x4080, 0x40a0, 0x40c0))
const matrix = npy('<f4', [2, 3], values)
const keysOf = async (options, content = matrix) => (await rowsOf(content, options)).map(([key]) => key)

t.test('npy of every layout', async (t) => {
  const layouts = {
    plain: matrix,
    'Fortran order': npy('<f4', [2, 3], float32(1, 4, 2, 5, 3, 6), { fortran: true }),
    'a 310-byte header': npy('<f4', [2, 3], values, { headerBytes: 310 }),
    'an odd header': npy('<f4', [2, 3], values, { headerBytes: 71 }),
    'version 2': npy('<f4', [2, 3], values, { version: 2 }),
    'version 3': npy('<f4', [2, 3], values, { version: 3 }),
    'Python 2 longs': npy('<f4', ['2L', '3L'], values),
    'big-endian': npy('>f4', [2, 3], Buffer.from(values).swap32()),
    'big-endian float16': npy('>f2', [2, 3], Buffer.from(float16).swap16()),
    'big-endian Fortran float64': npy('>f8', [2, 3], raw(Float64Array.of(1, 4, 2, 5, 3, 6)).swap64(), {
      fortran: true,
    }),
  }
  for (const [layout, content] of Object.entries(layouts))
    t.strictSame(await rowsOf(content), numbered, layout)
  t.match(await load(matrix), { format: 'npy', keyType: 'index', dtype: 'float32' })
})

t.test('Fortran order across batches', async (t) => {
  const rows = 20_000
  const stored = Float32Array.from({ length: 2 * rows }, (_, index) => index)
  const loaded = await rowsOf(npy('<f4', [rows, 2], raw(stored), { fortran: true }))
  t.equal(
    loaded.filter(([key, [a, b]], row) => key === BigInt(row) && a === row && b === rows + row).length,
    rows,
  )
})

t.test('16-bit floats keep their dtype, and float64 is narrowed with a notice', async (t) => {
  t.has(await load(npy('<f2', [2, 3], float16)), { dtype: 'float16', rows: numbered })
  t.has(await load(safetensors({ w: ['F16', [2, 3], float16] })), { dtype: 'float16', rows: numbered })
  t.has(await load(safetensors({ w: ['BF16', [2, 3], bfloat16] })), { dtype: 'bfloat16', rows: numbered })
  const narrowed = await load(safetensors({ w: ['F64', [1, 1], raw(Float64Array.of(0.1))] }))
  t.match(narrowed, { dtype: 'float32', rows: [[0n, [Math.fround(0.1)]]], notices: [/float64.*float32/] })
})

t.test('safetensors data at any alignment', async (t) => {
  for (const misalignment of [0, 1, 2, 3]) {
    t.strictSame(await rowsOf(safetensors({ w: ['F32', [2, 3], values] }, misalignment)), numbered)
  }
})

t.test('a small tensor after a 5 GiB one', async (t) => {
  const hugeBytes = 5 * 2 ** 30
  const header = withLength(
    JSON.stringify({
      huge: { dtype: 'F32', shape: [hugeBytes / 4096, 1024], data_offsets: [0, hugeBytes] },
      small: { dtype: 'F32', shape: [2, 3], data_offsets: [hugeBytes, hugeBytes + values.length] },
    }),
  )
  const path = save(header)
  truncateSync(path, header.length + hugeBytes)
  appendFileSync(path, values)
  t.strictSame((await loadPath(path, { tensor: 'small' })).rows, numbered)
  t.ok(process.resourceUsage().maxRSS < 1024 * 1024, 'under 1 GiB resident')
})

t.test('the choice of tensor', async (t) => {
  const others = {
    bias: ['F32', [6], values],
    ids: ['I32', [2, 3], values],
    scales: ['F8_E4M3', [4, 6], values],
  }
  t.strictSame(await rowsOf(safetensors({ ...others, w: ['F32', [2, 3], values] })), numbered)
  const two = safetensors({ head: ['F32', [3, 2], values], embed: ['F32', [2, 3], values] })
  t.strictSame(await rowsOf(two, { tensor: 'embed' }), numbered)
  await t.rejects(load(two), refusal(/--tensor:\n {2}"embed" F32 \[2, 3\]\n {2}"head" F32 \[3, 2\]/))
  await t.rejects(load(two, { tensor: 'emb' }), refusal(/no float matrix named "emb".*\n.*"embed"/))
  await t.rejects(load(safetensors(others)), refusal(/no matrix.*\n.*"bias" F32 \[6\]\n.*"ids" I32/))
})

t.test('sharded safetensors', async (t) => {
  save(safetensors({ norm: ['F32', [6], values] }), 'model-1')
  save(safetensors({ embed: ['F32', [2, 3], values] }), 'model-2')
  const index = (shards) => JSON.stringify({ metadata: {}, weight_map: shards }, null, 2)
  t.strictSame(await rowsOf(index({ norm: 'model-1', embed: 'model-2' })), numbered)
  t.strictSame(await rowsOf(index({ norm: 'absent', embed: 'model-2' }), { tensor: 'embed' }), numbered)
  await t.rejects(load(index({ norm: 'absent', embed: 'model-2' })), refusal(/cannot read .*absent/))
  await t.rejects(load(index({ embed: '../model-2' })), refusal(/not a file in the index's folder/))
  await t.rejects(load('{"model": {}}', { format: 'safetensors' }), refusal(/no weight_map.*--vocab/))
})

t.test('--keys', async (t) => {
  const withKeys = (content, options) => keysOf({ keys: save(content), ...options })
  t.strictSame(await withKeys(npy('<i8', [2], raw(BigInt64Array.of(-1n, 2n ** 53n + 1n)))), [
    2n ** 64n - 1n,
    2n ** 53n + 1n,
  ])
  t.strictSame(await withKeys(npy('>i4', [2, 1], raw(Int32Array.of(-1, 7)).swap32())), [2n ** 64n - 1n, 7n])
  t.strictSame(await withKeys(npy('<u4', [2], raw(Uint32Array.of(2 ** 32 - 1, 7)))), [2n ** 32n - 1n, 7n])
  t.strictSame(await withKeys(npy('<U2', [2], raw(Uint32Array.of(0x1f600, 0, 97, 98)))), ['😀', 'ab'])
  t.strictSame(await withKeys(npy('|S3', [2], Buffer.from('é\0cat'))), ['é', 'cat'])
  t.strictSame(await withKeys('\uFEFFuser\r\n10 \r\n\r\n9007199254740993\r\n'), [10n, 9007199254740993n])
  t.strictSame(await withKeys('word\nnew york\n\u00a0'), ['new york', '\u00a0'])
  t.strictSame(await withKeys('1\n2\n', { keyType: 'string' }), ['1', '2'])
  t.strictSame(await withKeys('animal\ncat\ndog\n', { header: true }), ['cat', 'dog'])
  await t.rejects(withKeys('animal\ncat\ndog\n'), refusal(/3 keys, but the matrix has 2 rows.*--header/))
  await t.rejects(withKeys('\ncat\n'), refusal(/1 key, .*blank lines, such as line 1/))
  await t.rejects(withKeys(npy('<i4', [6], values)), refusal(/6 keys, but the matrix has 2 rows/))
  await t.rejects(withKeys(npy('<f4', [6], values)), refusal(/dtype is float32.*astype/))
  await t.rejects(withKeys(npy('|O', [2], values)), refusal(/object/))
  await t.rejects(withKeys(npy('<U1', [2], raw(Uint32Array.of(97, 0xd800)))), refusal(/row 1.*surrogate/))
})

t.test('--vocab', async (t) => {
  const withVocab = (json, content) => keysOf({ vocab: save(JSON.stringify(json)) }, content)
  t.strictSame(await withVocab({ model: { vocab: { b: 1, 7: 0 } } }), ['7', 'b'])
  t.strictSame(
    await withVocab({
      model: {
        vocab: [
          ['▁a', -1.5],
          ['\n', -2],
        ],
      },
    }),
    ['▁a', '\n'],
  )
  t.strictSame(await withVocab({ added_tokens: [{ id: 1, content: '<s>' }], model: { vocab: { a: 0 } } }), [
    'a',
    '<s>',
  ])
  t.strictSame(await withVocab({ model: 1, the: 0 }), ['the', 'model'])
  t.strictSame(await keysOf({ vocab: save('1\n2\n') }), ['1', '2'])
  t.strictSame(await keysOf({ vocab: save('{\n"\n') }), ['{', '"'])
  await t.rejects(withVocab({ a: 0 }), refusal(/1 key, but the matrix has 2 rows/))
  await t.rejects(withVocab({ a: 0, b: 2 }), refusal(/no token has the id 1/))

  const tokens = Object.fromEntries(Array.from({ length: 62 }, (_, id) => [`t${id}`, id]))
  const padded = await load(npy('<f4', [64, 1], Buffer.alloc(256)), { vocab: save(JSON.stringify(tokens)) })
  t.match(padded, { rows: { length: 62 }, notices: [/padded with 2 rows/] })
})

t.test('what is not a float matrix is refused with the cause', async (t) => {
  const offsets = ['I64', [3], raw(BigInt64Array.of(0n, 1n, 9n))]
  for (const [content, message] of [
    [npy('<c8', [3], values), /complex64 \(<c8\)/],
    [npy('<i4', [2, 3], values), /int32/],
    [npy("[('a', '<i4'), ('b', '<f4')]", [3], values), /structured.*'a', '<i4'/],
    [npy('<f4', [6], values), /shape is \(6\); reshape/],
    [npy('<f4', [0, 3], Buffer.alloc(0)), /no rows/],
    [npy('<f4', [3, 0], Buffer.alloc(0)), /0 values/],
    [npy('<f4', [2, 3], values, { version: 4 }), /version 4/],
    [npy('<f4', [2 ** 40, 3], values), /cut short/],
    [Buffer.concat([matrix, matrix]), /several arrays/],
    [npy('<f8', [2, 1], raw(Float64Array.of(1, 1e300))), /row 1 holds 1e\+300/],
    [gzipSync(matrix), /gunzip it first/],
    [safetensors({ w: ['F32', [2, 3], values] }).subarray(0, -1), /file-\d+: .*cut short/],
    [
      safetensors({ vectors: ['F32', [2, 3], values], keys: ['I64', [3], values] }),
      /3 keys, but "vectors" has 2 rows/,
    ],
    [
      safetensors({
        vectors: ['F32', [2, 3], values],
        keyOffsets: offsets,
        keyBytes: ['U8', [2], Buffer.from('ab')],
      }),
      /row 1: keyOffsets 1 to 9/,
    ],
  ]) {
    await t.rejects(load(content), refusal(message), String(message))
  }
})
