// What a client is told when it comes back with a key or a cursor, and the cluster is not as it was.
import { PassThrough } from 'node:stream'
import t from 'tap'
import { startCluster, until } from '../support/cluster.js'
import { makeTable, postTensors, refused, scanAll, tensor } from './forms.js'

const MiB = 2 ** 20
const cluster = await startCluster(t, {
  args: ['--silence-ms', 60_000],
  limits: { queuedWriteBytes: 32 * MiB },
})
const [first, second] = cluster.ranks
const keyed = (key) => ({ 'idempotency-key': key })
const range = (count, from = 0) => Array.from({ length: count }, (_, i) => from + i)
const rowsOf = async (table, keys) =>
  (await first.must('POST', `${table}/lookup`, { keys, missing: 'zeros' })).vectors

function freeze(t, rank) {
  rank.signal('SIGSTOP')
  t.teardown(() => rank.signal('SIGCONT'))
}

for (const durable of [true, false]) {
  t.test(`a late retry of a delete leaves a newer write alone (durable: ${durable})`, async (t) => {
    const keys = range(10)
    const table = await makeTable(
      first,
      { dim: 1, keyType: 'uint64', durable },
      keys,
      keys.map(() => [1]),
    )
    const deletion = { keys: [...range(6), 0, 77] }
    t.strictSame(await first.must('POST', `${table}/delete`, deletion, keyed('d')), { deleted: 6 })
    await first.must('POST', `${table}/write`, { keys, vectors: keys.map(() => [2]) })
    t.strictSame(await second.must('POST', `${table}/delete`, deletion, keyed('d')), { deleted: 6 })
    t.strictSame(
      await rowsOf(table, keys),
      keys.map(() => [2]),
    )
    refused(t, await first.post(`${table}/delete`, { keys: [9] }, keyed('d')), 409, 'CONFLICT')
  })
}

t.test('a retry that is refused by now does not say that nothing landed', async (t) => {
  const table = await makeTable(
    first,
    { dim: 1, keyType: 'uint64', optimizer: { type: 'sgd', lr: 1 } },
    [1],
    [[0]],
  )
  const step = {
    tables: [table.split('/').at(-1)],
    values: [1],
    lengths: [1],
    gradients: [[1]],
    missing: 'error',
  }
  const send = async (key) => (await second.post('/v1/features/gradient', step, keyed(key))).body
  t.has(await send('landed'), { written: 1 })
  await first.must('POST', `${table}/delete`, { keys: [1] })
  t.has(await send('landed'), { code: 'KEY_NOT_FOUND', outcome: 'unknown' })
  t.has(await send('never sent'), { code: 'KEY_NOT_FOUND', outcome: 'none' })
  await first.must('POST', `${table}/rename`, { to: 'moved' })
  t.has(await send('landed'), { code: 'NOT_FOUND', outcome: 'unknown' })
  t.has(await send('never sent'), { code: 'NOT_FOUND', outcome: 'none' })
})

t.test('an add that is not finite, or whose result is not, changes no shard', async (t) => {
  const largest = { float16: 60_000, bfloat16: 2 ** 127, float32: 2 ** 127 }
  for (const [dtype, large] of Object.entries(largest)) {
    const table = await makeTable(first, { dim: 1, keyType: 'index', rows: 2, dtype })
    const add = (keys, vectors) => first.post(`${table}/write`, { keys, vectors, mode: 'add' })
    t.equal((await add([0, 1], [[1], [large]])).status, 200)
    const replies = await Promise.all([
      add([0, 1], [[1], [large]]),
      add([0, 0, 1], [[large], [large], [0]]),
      add([1], [[large]]),
      add([0, 1], [[1], ['NaN']]),
      add([0, 1], [['-Infinity'], [0]]),
    ])
    for (const { body } of replies)
      t.match(body, { code: 'INVALID_REQUEST', detail: /finite/, outcome: 'none' })
    t.strictSame(await rowsOf(table, [0, 1]), [[1], [large]], dtype)
  }
})

t.test('a value that was set to NaN stays so, and refuses no write', async (t) => {
  for (const dtype of ['float32', 'float16']) {
    const definition = { dim: 2, keyType: 'index', rows: 2, dtype, optimizer: { type: 'sgd', lr: 1 } }
    const table = await makeTable(first, definition, [1], [['NaN', 1]])
    const vectors = [
      [1, 1],
      [1, 1],
    ]
    for (const mode of ['add', 'add', 'gradient'])
      await first.must('POST', `${table}/write`, { keys: [0, 1], vectors, mode })
    t.strictSame((await rowsOf(table, [0, 1])).flat(), [1, 1, 'NaN', 2], dtype)
  }
})

t.test('a gradient that skips absent keys brings no deleted row back', async (t) => {
  const table = await makeTable(first, { dim: 1, keyType: 'uint64', optimizer: { type: 'sgd', lr: 1 } })
  const keys = range(8)
  const vectors = keys.map(() => [1])
  const gradient = { tables: [table.split('/').at(-1)], values: keys, lengths: [8], gradients: [[1]] }
  for (let round = 0; round < 20; round++) {
    await first.must('POST', `${table}/write`, { keys, vectors })
    await Promise.all([
      first.must('POST', `${table}/delete`, { keys: keys.slice(4) }),
      first.must('POST', '/v1/features/gradient', { ...gradient, missing: 'skip' }),
    ])
    t.strictSame(await first.must('POST', `${table}/lookup`, { keys, missing: 'zeros' }), {
      vectors: keys.map(() => [0]),
      found: keys.map((key) => key < 4),
    })
  }
})

t.test('a retry after a swap is in doubt while a shard of its table does not answer', async (t) => {
  const definition = { dim: 1, keyType: 'index', rows: 2 }
  const tables = [await makeTable(first, definition), await makeTable(first, definition)]
  const { id } = await first.must('GET', tables[0])
  await first.must(
    'POST',
    '/v1/swaps',
    { pairs: [tables.map((path) => path.split('/').at(-1))] },
    keyed('swap'),
  )
  const retry = async () =>
    (
      await first.post(
        `${tables[0]}/write`,
        { keys: [1], vectors: [[1]] },
        { ...keyed('a'), 'hcomd-table-id': id },
      )
    ).body
  t.match(await retry(), { code: 'CONFLICT', outcome: 'none' })
  freeze(t, second)
  t.match(await retry(), { code: 'RANK_UNAVAILABLE', outcome: 'unknown' })
})

t.test('a keyed write does not wait for a frozen rank that owns none of its keys', async (t) => {
  const table = await makeTable(first, { dim: 1, keyType: 'index', rows: 2 })
  freeze(t, second)
  for (const key of ['a', 'b', 'a']) {
    const write = { keys: [0], vectors: [[1]], mode: 'add' }
    const reply = await first.request('POST', `${table}/write`, write, keyed(key), { headersTimeout: 10_000 })
    t.equal(reply.status, 200)
  }
  t.strictSame(await rowsOf(table, [0]), [[2]])
})

t.test('writes that wait for a slow owner fill the budget, and the rest hear BUSY', async (t) => {
  const dim = 2 ** 16
  const table = await makeTable(first, { dim, keyType: 'index', rows: 2, durable: false })
  const count = (2 * MiB) / (dim * 4)
  const tensors = {
    keys: tensor('U64', Array(count).fill(1)),
    vectors: { dtype: 'F32', shape: [count, dim], data: Buffer.alloc(2 * MiB) },
  }
  freeze(t, second)
  const replies = []
  const writes = range(20).map(async () => replies.push(await postTensors(first, `${table}/write`, tensors)))
  await until('a refusal', () => replies.length > 0, 20_000)
  t.match(replies[0].body, { code: 'BUSY', outcome: 'none', retryable: true })
  t.equal((await rowsOf(table, [0])).length, 1, 'lookups go on')
  second.signal('SIGCONT')
  await Promise.all(writes)
  t.strictSame([...new Set(replies.map(({ status }) => status))].sort(), [200, 429])
})

t.test('across the restart of an owner', async (t) => {
  const keys = range(1000)
  const scanned = await makeTable(
    first,
    { dim: 1, keyType: 'uint64' },
    keys,
    keys.map((key) => [key]),
  )
  const deletion = { keys: range(500) }
  await first.must('POST', `${scanned}/delete`, deletion, keyed('d'))
  const { next } = await first.must('POST', `${scanned}/scan`, { limit: 300 })
  const counters = await makeTable(first, { dim: 1, keyType: 'index', rows: 2 })
  const add = { keys: [1], vectors: [[1]], mode: 'add' }
  await first.must('POST', `${counters}/write`, add, keyed('add'))

  await second.kill()
  await first.sees(1, 'down')
  const retry = await first.post(`${counters}/write`, add, keyed('add'))
  t.match(
    retry.body,
    { code: 'RANK_UNAVAILABLE', outcome: 'unknown' },
    'a retry cannot say that nothing landed',
  )

  await second.start()
  await first.must('POST', `${counters}/write`, add, keyed('add'))
  t.strictSame(await rowsOf(counters, [1]), [[1]])
  t.strictSame(await first.must('POST', `${scanned}/delete`, deletion, keyed('d')), { deleted: 500 })
  refused(t, await first.post(`${scanned}/scan`, { cursor: next }), 409, 'CONFLICT', /restarted/)
  t.equal((await scanAll(first, scanned, 100)).length, 500)
})

t.test('a stopping rank refuses writes with their outcome', async (t) => {
  const table = await makeTable(first, { dim: 1, keyType: 'index', rows: 2 })
  const write = { keys: [0], vectors: [[1]] }
  await first.must('POST', `${table}/write`, write, keyed('landed'))
  // A body that never ends keeps the rank draining.
  await first.must('PUT', '/v1/regions/r', { bytes: 8 })
  const upload = new PassThrough()
  upload.write('half')
  const uploading = first.put('/v1/regions/r/ranks/0', upload)
  await rowsOf(table, [0])
  first.signal('SIGTERM')
  await until('the drain', async () => (await first.get('/readyz')).status === 503)

  const outcomeOf = async (reply) => [(await reply).body.code, (await reply).body.outcome]
  const refusal = (outcome) => ['RANK_UNAVAILABLE', outcome]
  t.strictSame(await outcomeOf(first.post(`${table}/write`, write)), refusal('none'))
  t.strictSame(await outcomeOf(first.post(`${table}/write`, write, keyed('new'))), refusal('none'))
  t.strictSame(await outcomeOf(first.post(`${table}/write`, write, keyed('landed'))), refusal('unknown'))
  t.strictSame(await outcomeOf(first.delete(table)), refusal('none'))
  upload.end()
  await uploading
})
