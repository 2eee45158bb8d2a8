import { once } from 'node:events'
import { connect } from 'node:net'
import fc from 'fast-check'
import t from 'tap'
import { bytesOf } from '../../dist/src/contract/dtypes.js'
import { limits } from '../../dist/src/contract/limits.js'
import { SAFETENSORS_TYPE, encodeSafetensors } from '../../dist/src/contract/safetensors.js'
import { startCluster, until } from '../support/cluster.js'
import { makeTable, matrix, postTensors, rawKeys, refused, scanAll, stringKeys, tensor } from './forms.js'

const cluster = await startCluster(t, { args: ['--memory-limit', '64MiB'] })
const [rank] = cluster.ranks
const index = await makeTable(
  rank,
  { dim: 2, keyType: 'index', rows: 3 },
  [0, 1, 2],
  [
    [1, 2],
    [3, 4],
    [5, 6],
  ],
)
const ids = await makeTable(rank, { dim: 2, keyType: 'uint64', dtype: 'float16' }, [1], [[1, 2]])
const words = await makeTable(rank, { dim: 2, keyType: 'string' }, ['a'], [[1, 2]])
const contents = () => Promise.all([index, ids, words].map((path) => scanAll(rank, path)))
const before = await contents()
const invalid = (t, reply, detail) => refused(t, reply, 400, 'INVALID_REQUEST', detail)

await t.test('definitions', async (t) => {
  const cases = [
    [{ dim: 0, keyType: 'uint64' }, /dim is 0/],
    [{ dim: '2', keyType: 'uint64' }, /dim is "2"/],
    [{ dim: limits.dim + 1, keyType: 'uint64' }, /65536/],
    [{ dim: 2, keyType: 'int' }, /one of index, uint64, string/],
    [{ dim: 2 }, /lacks the field "keyType"/],
    [{ dim: 2, keyType: 'index' }, /needs "rows"/],
    [{ dim: 2, keyType: 'string', rows: 4 }, /only an index table/],
    ['{"dim":2,"keyType":"string","__proto__":{"rows":1}}', /unknown field "__proto__"/],
    ['{"dim":2,', /not JSON/],
    ['[]', /must be object/],
  ]
  for (const [body, detail] of cases) invalid(t, await rank.put('/v1/tables/bad', body), detail)
  for (const name of ['.hidden', 'a%2Fb', 'a%0Ab', 'x'.repeat(128), '%ff']) {
    invalid(t, await rank.put(`/v1/tables/${name}`, { dim: 1, keyType: 'string' }))
  }
  refused(
    t,
    await rank.put('/v1/tables/bad', { dim: 1024, keyType: 'index', rows: 1e6 }),
    507,
    'OUT_OF_MEMORY',
    /--memory-limit/,
  )
  refused(
    t,
    await rank.put('/v1/tables/bad', { dim: 65_536, keyType: 'index', rows: 2 ** 53 - 1 }),
    413,
    'TOO_LARGE',
  )
  refused(t, await rank.get('/v1/tables/bad'), 404, 'NOT_FOUND')
})

await t.test('writes', async (t) => {
  const one = [[7, 8]]
  const cases = [
    [index, { keys: [0], vectors: [[null, true]] }, /vectors\[0\]\[0\] is null/],
    [index, { keys: [0], vectors: [['1', '2']] }, /vectors\[0\]\[0\] is "1"/],
    [index, { keys: [0], vectors: one, mod: 'add' }, /unknown field "mod"/],
    [index, { keys: [0, 1], vectors: one }, /2 keys and 1 vectors/],
    [index, { keys: [0, 1], vectors: [[7, 8], [9]] }, /vectors\[1\] has 1 values/],
    [index, { keys: [0.5], vectors: one }, /keys\[0\] is 0.5/],
    [index, { keys: [0], vectors: [[1, 1e39]] }, /vectors\[0\]\[1\] is 1e\+39, too large for float32/],
    [ids, { keys: [1], vectors: [[70_000, 1]] }, /too large for float16/],
    [ids, { keys: ['18446744073709551616'], vectors: one }, /keys\[0\] is "18446744073709551616"/],
    [ids, '{"keys":[18446744073709551616],"vectors":[[1,2]]}', /keys\[0\] is 18446744073709551616/],
    [ids, '{"keys":[9.007199254740993e15],"vectors":[[1,2]]}', /in digits/],
    [ids, { keys: ['0x10'], vectors: one }, /"0x10"/],
    [ids, { keys: [''], vectors: one }, /keys\[0\] is ""/],
    [words, { keys: ['b', '\ud800'], vectors: [...one, ...one] }, /keys\[1\].*lone surrogate/],
    [words, { keys: [5], vectors: one }, /put it in quotes/],
  ]
  for (const [path, body, detail] of cases) invalid(t, await rank.post(`${path}/write`, body), detail)
  for (const key of [3, -1]) {
    const reply = await rank.post(`${index}/write`, { keys: [0, key], vectors: [...one, ...one] })
    refused(t, reply, 400, 'OUT_OF_RANGE', new RegExp(`keys\\[1\\] is ${key}`))
    t.equal(reply.body.outcome, 'none')
  }
  const latin1 = Buffer.from('{"keys":["é"],"vectors":[[1,2]]}', 'latin1')
  invalid(t, await rank.post(`${words}/write`, latin1, { 'content-type': 'application/json' }), /UTF-8/)
  invalid(t, await rank.post(`${index}/write?mode=add`, { keys: [0], vectors: one }), /go in the body/)
  invalid(t, await rank.post(`${index}/write`), /missing/)
  invalid(t, await rank.post(`${index}/delete`, { keys: [0] }), /index table/)
})

await t.test('lookups', async (t) => {
  const keys = [0, 1, 2, 0, 1]
  const cases = [
    [{ pooling: 'sum', offsets: [0, 3, 2, 5] }, /offsets\[2\] is 2/],
    [{ pooling: 'sum', offsets: [0, 3] }, /offsets\[1\] is 3/],
    [{ pooling: 'sum', offsets: [0, 9] }, /offsets\[1\] is 9/],
    [{ pooling: 'sum', offsets: [1, 5] }, /offsets\[0\] is 1/],
    [{ pooling: 'sum', offsets: [] }, /needs offsets/],
    [{ offsets: [0, 5] }, /need "pooling"/],
    [{ pooling: 'mean', offsets: [0, 5], weights: keys }, /"sum" only/],
    [{ pooling: 'sum', offsets: [0, 5], weights: [] }, /0 weights/],
  ]
  for (const [body, detail] of cases)
    invalid(t, await rank.post(`${index}/lookup`, { keys, ...body }), detail)
  refused(t, await rank.post(`${index}/lookup`, { keys: [3], missing: 'zeros' }), 400, 'OUT_OF_RANGE')
  invalid(
    t,
    await rank.post(`${index}/lookup?mising=zeros`, rawKeys([0])),
    /unknown query parameter "mising"/,
  )
  invalid(t, await rank.post(`${index}/lookup`, Buffer.alloc(9)), /9 bytes/)
  invalid(t, await rank.post(`${index}/lookup?pooling=sum`, rawKeys([0])), /needs offsets/)
  invalid(t, await rank.post(`${words}/lookup`, rawKeys([0])), /string keys/)
  invalid(t, await rank.post(`${index}/scan`, { cursor: '../0' }), /cursor/)
})

await t.test('tensors', async (t) => {
  const keys = tensor('I64', [0])
  const cases = [
    [index, { keys, vectors: matrix([[1, 2, 3]]) }, /shape \[1,3\]/],
    [index, { keys: tensor('F32', [0]), vectors: matrix([[1, 2]]) }, /one of I64, U64, I32/],
    [index, { keys, vectors: tensor('I32', [1, 2], [1, 2]) }, /"I32"/],
    [index, { keys }, /"vectors" is missing/],
    [index, { keys, vectors: matrix([[1, 2]]), extra: keys }, /unknown tensor "extra"/],
    [
      words,
      {
        ...stringKeys(['é']),
        keyOffsets: tensor('I64', [0, 1, 2]),
        vectors: matrix([
          [1, 2],
          [3, 4],
        ]),
      },
      /middle of a UTF-8/,
    ],
    [
      words,
      {
        ...stringKeys(['ab']),
        keyOffsets: tensor('I64', [0, -1, 2]),
        vectors: matrix([
          [1, 2],
          [3, 4],
        ]),
      },
      /keyOffsets\[1\] is -1/,
    ],
    [
      words,
      { keyBytes: tensor('U8', [0xff]), keyOffsets: tensor('I64', [0, 1]), vectors: matrix([[1, 2]]) },
      /not UTF-8/,
    ],
  ]
  for (const [path, tensors, detail] of cases)
    invalid(t, await postTensors(rank, `${path}/write`, tensors), detail)
})

await t.test('content types and limits', async (t) => {
  const form = { 'content-type': 'application/x-www-form-urlencoded' }
  refused(
    t,
    await rank.post(`${index}/lookup`, '{"keys":[0]}', form),
    415,
    'UNSUPPORTED_MEDIA_TYPE',
    /curl: -H/,
  )
  refused(t, await rank.post(`${index}/write`, rawKeys([0])), 415, 'UNSUPPORTED_MEDIA_TYPE')
  t.equal(
    (
      await rank.post(`${index}/lookup`, '\ufeff{"keys":[0]}\r\n', {
        'content-type': 'Application/JSON; charset=utf-8',
      })
    ).status,
    200,
  )
  t.equal((await rank.post(`${index}/lookup`, Buffer.alloc(8 * limits.keysPerRequest))).status, 200)
  refused(
    t,
    await rank.post(`${index}/lookup`, Buffer.alloc(8 * limits.keysPerRequest + 8)),
    413,
    'TOO_LARGE',
    /keysPerRequest/,
  )
  refused(
    t,
    await rank.post(`${words}/lookup`, { keys: ['k'.repeat(limits.stringKeyBytes + 1)] }),
    413,
    'TOO_LARGE',
  )
  refused(
    t,
    await rank.post(`${index}/lookup`, ' '.repeat(limits.jsonBodyBytes + 1)),
    413,
    'TOO_LARGE',
    /jsonBodyBytes/,
  )
  refused(t, await rank.post(`${index}/scan`, { limit: limits.scanRows + 1 }), 413, 'TOO_LARGE')
  const wide = await makeTable(rank, { dim: limits.dim, keyType: 'index', rows: 1 })
  refused(t, await rank.post(`${wide}/lookup`, Buffer.alloc(8 * 5000)), 413, 'TOO_LARGE', /replyBytes/)
  refused(
    t,
    await rank.post(`${wide}/lookup`, { keys: Array(1000).fill(0) }),
    413,
    'TOO_LARGE',
    /binary form/,
  )
  for (const deep of [
    '['.repeat(1e5) + ']'.repeat(1e5),
    '['.repeat(1e5) + '12345678901234567' + ']'.repeat(1e5),
  ]) {
    refused(t, await rank.post(`${index}/lookup`, `{"keys":${deep}}`), 413, 'TOO_LARGE', /jsonDepth/)
  }
})

await t.test('infinity is no integer in a query', async (t) => {
  for (const limit of ['-Infinity', '-1e999', 'Infinity'])
    invalid(t, await rank.post(`${index}/scan?limit=${limit}`), /limit is -?Infinity/)
})

await t.test('mutated binary bodies are answered, and never with 500', async (t) => {
  const body = encodeSafetensors({
    ...stringKeys(['a', 'é', '']),
    offsets: tensor('I64', [0, 1, 3]),
    weights: tensor('F32', [1, 2, 3]),
  })
  const edits = fc.array(
    fc.tuple(fc.nat(body.length - 1), fc.oneof(fc.nat(255), fc.integer({ min: 48, max: 57 }))),
    { maxLength: 3 },
  )
  const property = fc.asyncProperty(
    edits,
    fc.option(fc.nat(body.length), { freq: 2 }),
    async (changes, cut) => {
      const mutated = Buffer.from(body.subarray(0, cut ?? undefined))
      for (const [position, byte] of changes) mutated[position] = byte
      const headers = { 'content-type': SAFETENSORS_TYPE }
      return (await rank.post(`${words}/lookup?pooling=sum&missing=zeros`, mutated, headers)).status < 500
    },
  )
  await t.resolves(fc.assert(property, { seed: 7, numRuns: 400 }))
})

await t.test('none of that changed a row', async (t) => t.strictSame(await contents(), before))

await t.test(
  'a million uint64 keys of dim 1 take at most 48 bytes a row; past the memory limit a write is refused',
  async (t) => {
    const write = (path, first, count, dim) =>
      postTensors(rank, `${path}/write`, {
        keys: {
          dtype: 'U64',
          shape: [count],
          data: bytesOf(new BigUint64Array(count).map((_, i) => BigInt(first + i))),
        },
        vectors: { dtype: 'F32', shape: [count, dim], data: Buffer.alloc(count * dim * 4) },
      })
    const path = await makeTable(rank, { dim: 1, keyType: 'uint64', durable: false })
    for (let first = 0; first < 1e6; first += 1e5) await write(path, first, 1e5, 1)
    const { rowCount, bytes } = await rank.must('GET', path)
    t.equal(rowCount, 1e6)
    t.ok(bytes <= 44.2e6, `${bytes} bytes`)

    const wide = await makeTable(rank, { dim: 1024, keyType: 'uint64', durable: false })
    const reply = await write(wide, 0, 28_000, 1024)
    refused(t, reply, 507, 'OUT_OF_MEMORY')
    t.strictSame([reply.body.outcome, (await rank.must('GET', wide)).rowCount], ['none', 0])
    await rank.must('DELETE', path)
    t.equal((await write(wide, 0, 28_000, 1024)).status, 200, 'a drop makes room')
  },
)

await t.test('large replies past their budget are BUSY, until their client has left', async (t) => {
  const wide = await makeTable(rank, { dim: limits.dim, keyType: 'index', rows: 1 })
  const keys = Buffer.alloc(8 * 1000)
  const head = `POST ${wide}/lookup HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/octet-stream\r\nContent-Length: ${keys.length}\r\n\r\n`
  const fitting = Math.floor(limits.replyBytesInFlight / (1000 * limits.dim * 4))
  const socket = connect(new URL(rank.url).port, '127.0.0.1').on('error', () => {})
  socket.write(
    Buffer.concat(
      Array(fitting)
        .fill([Buffer.from(head), keys])
        .flat(),
    ),
  )
  await once(socket, 'readable')
  const another = () => rank.post(`${wide}/lookup`, keys.subarray(0, 8 * 400))
  await until('the budget to be spent', async () => (await another()).body.code === 'BUSY')
  t.equal((await rank.post(`${wide}/lookup`, keys.subarray(0, 8))).status, 200, 'small lookups go on')
  socket.destroy()
  const larger = () => rank.post(`${wide}/lookup`, Buffer.alloc(8 * 1300))
  await t.resolves(
    until('the pipelined replies to be freed too', async () => (await larger()).status === 200),
  )
})
