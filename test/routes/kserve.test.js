import { deflateSync, gzipSync } from 'node:zlib'
import t from 'tap'
import { float32, raw } from '../formats/vector-files.js'
import { startCluster } from '../support/cluster.js'

const cluster = await startCluster(t, { token: 'kserve-token' })
const [rank] = cluster.ranks
const BIG = 2n ** 63n + 1n

async function fill(name, definition, keys) {
  await rank.must('PUT', `/v1/tables/${name}`, { dim: 2, ...definition })
  await rank.must('POST', `/v1/tables/${name}/write`, {
    keys,
    vectors: [
      [1, 2],
      [0.5, 'NaN'],
    ],
  })
}
await fill('ids', { keyType: 'uint64', dtype: 'float16' }, [7, String(BIG)])
await fill('words', { keyType: 'string' }, ['cät', ''])

const keys = (datatype, count, rest) => ({ name: 'KEYS', datatype, shape: [count], ...rest })
const binaryKeys = (datatype, count, bytes) =>
  keys(datatype, count, { parameters: { binary_data_size: bytes.length } })
const withLengths = (...items) =>
  Buffer.concat(items.flatMap((item) => [raw(Uint32Array.of(Buffer.byteLength(item))), Buffer.from(item)]))

/** With no Content-Type, as Triton's Python client sends it. */
function infer(model, request, tensor, { headers, pack = (body) => body } = {}) {
  const json = Buffer.from(typeof request === 'string' ? request : JSON.stringify(request))
  return rank.post(`/v2/models/${model}/infer`, pack(Buffer.concat([json, tensor ?? Buffer.alloc(0)])), {
    'content-type': undefined,
    'inference-header-content-length': tensor && json.length,
    ...headers,
  })
}

t.test('health is open, and the rest needs the token', async (t) => {
  const stranger = { authorization: undefined }
  for (const path of ['live', 'ready']) t.equal((await rank.get(`/v2/health/${path}`, stranger)).status, 200)
  t.match(await rank.get('/v2/models/ids', stranger), { status: 401, body: { error: /token/ } })
})

t.test('metadata', async (t) => {
  t.match(await rank.must('GET', '/v2'), { name: 'hcomd', extensions: ['binary_tensor_data'] })
  t.strictSame(await rank.must('GET', '/v2/models/words/versions/1'), {
    name: 'words',
    versions: ['1'],
    platform: 'hcomd',
    inputs: [{ name: 'KEYS', datatype: 'BYTES', shape: [-1] }],
    outputs: [{ name: 'VECTORS', datatype: 'FP32', shape: [-1, 2] }],
  })
  t.match(await rank.must('GET', '/v2/models/words/config'), {
    input: [{ data_type: 'TYPE_STRING', dims: [-1] }],
  })
  t.match(await rank.must('POST', '/v2/repository/index'), [
    { name: 'ids', state: 'READY' },
    { name: 'words' },
  ])
  for (const path of ['models/absent', 'models/absent/ready', 'models/ids/versions/2', 'logging']) {
    t.match(await rank.get(`/v2/${path}`), { status: 404, body: { error: /there is no/ } }, path)
  }
})

t.test('JSON, with 64-bit ids as bare numbers', async (t) => {
  const request = `{"id": "q", "inputs": [{"name": "KEYS", "datatype": "UINT64", "shape": [2], "data": [${BIG}, 7]}]}`
  t.strictSame((await infer('ids', request)).body, {
    model_name: 'ids',
    model_version: '1',
    id: 'q',
    outputs: [{ name: 'VECTORS', datatype: 'FP32', shape: [2, 2], data: [0.5, 'NaN', 1, 2] }],
  })
  const inRows = request.replace('[2]', '[1, 2]').replace(`[${BIG}, 7]`, '[$&]')
  t.strictSame((await infer('ids', inRows)).body.outputs[0].data, [0.5, 'NaN', 1, 2], 'in rows too')
  const outputOf = async (request) => (await infer('words', request)).body.outputs[0]
  t.strictSame((await outputOf({ inputs: [keys('BYTES', 0, { data: [] })] })).data, [])
  const withAbsent = {
    inputs: [keys('BYTES', 2, { data: ['dog', 'cät'] })],
    parameters: { missing: 'zeros', priority: 1 },
  }
  t.strictSame((await outputOf(withAbsent)).data, [0, 0, 1, 2])
})

t.test('binary tensors, at any alignment and compressed', async (t) => {
  const ids = raw(BigInt64Array.of(BIG, 7n))
  const words = withLengths('', 'cät')
  const parameters = { binary_data_output: true }
  const check = ({ headers, bytes }, what) => {
    const jsonBytes = Number(headers['inference-header-content-length'])
    t.match(JSON.parse(bytes.subarray(0, jsonBytes)).outputs, [
      { shape: [2, 2], parameters: { binary_data_size: 16 } },
    ])
    t.strictSame(bytes.subarray(jsonBytes), float32(0.5, NaN, 1, 2), what)
  }
  for (const id of ['', 'a', 'ab'])
    check(await infer('ids', { id, parameters, inputs: [binaryKeys('INT64', 2, ids)] }, ids), 'ids')
  const request = { parameters, inputs: [binaryKeys('BYTES', 2, words)] }
  for (const [encoding, pack] of Object.entries({
    identity: undefined,
    gzip: gzipSync,
    deflate: deflateSync,
  })) {
    check(await infer('words', request, words, { pack, headers: { 'content-encoding': encoding } }), encoding)
  }
  const outputs = [{ name: 'VECTORS', parameters: { binary_data: false } }]
  t.strictSame((await infer('words', { ...request, outputs }, words)).body.outputs[0].data, [
    0.5,
    'NaN',
    1,
    2,
  ])
})

t.test('a bad request gets its cause in "error"', async (t) => {
  const one = (input, rest) => ({ inputs: [input], ...rest })
  const seven = keys('INT64', 1, { data: [7] })
  const binary = (model, datatype, count, bytes) => [model, one(binaryKeys(datatype, count, bytes)), bytes]
  const packed = (pack) => ['ids', one(seven), undefined, { pack, headers: { 'content-encoding': 'gzip' } }]
  for (const [status, error, ...request] of [
    [404, /keys\[0\] is 99/, 'ids', one(keys('INT64', 1, { data: [99] }))],
    [400, /not JSON/, 'ids', ''],
    [400, /must be one of KEYS/, 'ids', one({ ...seven, name: 'INPUT0' })],
    [400, /must be \[n\] or \[B, n\]/, 'ids', one({ ...seven, shape: [1, 1, 1] })],
    [400, /shape \[2\], but its data has 1/, 'ids', one({ ...seven, shape: [2] })],
    [400, /either data or/, 'ids', one(keys('INT64', 1))],
    [400, /string keys; send BYTES/, 'words', one(seven)],
    [400, /3 bytes follow the JSON/, 'ids', one(seven), Buffer.alloc(3)],
    [
      400,
      /Length is "999"/,
      'ids',
      one(seven),
      undefined,
      { headers: { 'inference-header-content-length': 999 } },
    ],
    [400, /has 12 bytes.*takes 8/, ...binary('ids', 'INT64', 1, Buffer.alloc(12))],
    [400, /end within key 1/, ...binary('words', 'BYTES', 2, withLengths('a', 'bc').subarray(0, -1))],
    [400, /end within key 1/, ...binary('words', 'BYTES', 2, withLengths('a'))],
    [400, /5 more bytes/, ...binary('words', 'BYTES', 1, withLengths('a', 'b'))],
    [400, /UTF-8|character/, ...binary('words', 'BYTES', 2, withLengths(Buffer.of(0xc3), Buffer.of(0xa4)))],
    [413, /keysPerRequest/, ...binary('words', 'BYTES', 2 ** 40, withLengths('a'))],
    [400, /not gzip/, ...packed((body) => body)],
    [413, /unpacks to over/, ...packed(() => gzipSync(Buffer.alloc(2 ** 26 + 1), { level: 1 }))],
    [
      422,
      /classification/,
      'ids',
      one(seven, { outputs: [{ name: 'VECTORS', parameters: { classification: 2 } }] }),
    ],
  ]) {
    const reply = await infer(...request)
    t.match({ status: reply.status, ...reply.body }, { status, error }, String(error))
  }
})

t.test('a model is ready only with all its shards', async (t) => {
  t.equal((await rank.get('/v2/models/ids/ready')).status, 200)
  await cluster.ranks[1].kill()
  await rank.sees(1, 'down')
  t.match(await rank.get('/v2/models/ids/ready'), {
    status: 503,
    body: { error: /rank 1 is not serving ids/ },
  })
})
