// Every table route and form, through every rank.
import { SAFETENSORS_TYPE } from '../../dist/src/contract/safetensors.js'
import {
  floatsOf,
  makeTable,
  matrix,
  postTensors,
  rawKeys,
  refused,
  scanAll,
  stringKeys,
  tensor,
} from './forms.js'

const T = [
  [1, 2],
  [3, 4],
  [5, 6],
]

export async function contract(t, cluster) {
  const [first, last] = [cluster.ranks[0], cluster.ranks.at(-1)]

  await t.test('create, repeat, describe, list and drop', async (t) => {
    const name = `a.b-c_${'x'.repeat(121)}`
    const path = `/v1/tables/${name}`
    const made = await last.put(path, { dim: 2, keyType: 'index', rows: 3 })
    t.match(made, {
      status: 201,
      body: { name, dim: 2, dtype: 'float32', durable: true, rowCount: 3, bytes: 24 },
    })
    const again = await first.put(path, { dim: 2, keyType: 'index', rows: 3, dtype: 'float32' })
    t.strictSame([again.status, again.body], [200, made.body])
    refused(t, await first.put(path, { dim: 3, keyType: 'index', rows: 3 }), 409, 'CONFLICT', /"dim":2/)
    for (const rank of cluster.ranks) {
      t.strictSame(
        (await rank.must('GET', '/v1/tables')).items.find((item) => item.name === name),
        made.body,
      )
      t.strictSame(await rank.must('POST', `${path}/lookup`, { keys: [2, 0] }), {
        vectors: [
          [0, 0],
          [0, 0],
        ],
      })
    }
    t.equal((await last.delete(path)).status, 204)
    for (const rank of cluster.ranks) refused(t, await rank.get(path), 404, 'NOT_FOUND')
    refused(t, await first.delete(path), 404, 'NOT_FOUND')
  })

  await t.test('64-bit keys are exact, as strings, bare numbers and bytes', async (t) => {
    const path = await makeTable(first, { dim: 1, keyType: 'uint64' })
    await first.must(
      'POST',
      `${path}/write`,
      '{"keys":[9007199254740992,9007199254740993],"vectors":[[1],[2]]}',
    )
    const keys = ['0', '13570027672830659665', '18446744073709551615']
    await last.must('POST', `${path}/write`, { keys, vectors: [[3], [4], [5]] })
    const all = ['9007199254740992', '9007199254740993', ...keys]
    t.strictSame((await last.must('POST', `${path}/lookup`, { keys: all })).vectors.flat(), [1, 2, 3, 4, 5])
    t.strictSame(
      (await last.must('POST', `${path}/lookup`, `{"keys":[${all}, -1]}`)).vectors.flat(),
      [1, 2, 3, 4, 5, 5],
    )
    t.strictSame(floatsOf(await first.must('POST', `${path}/lookup`, rawKeys(all))), [1, 2, 3, 4, 5])
    const narrow = await postTensors(first, `${path}/lookup`, { keys: tensor('I32', [-1, 0]) })
    t.strictSame(floatsOf(narrow.tensors.get('vectors').data), [5, 3])
    t.strictSame((await scanAll(last, path, 2)).map(([key]) => key).sort(), all.toSorted())
    const many = await first.must(
      'POST',
      '/v1/lookups',
      `{"lookups":[{"table":"${path.split('/').at(-1)}","keys":[9007199254740993]}]}`,
    )
    t.strictSame(many, { results: [{ vectors: [[2]] }] })
  })

  await t.test('of duplicate keys the last is set, and all are added', async (t) => {
    for (const [mode, expected] of [
      ['set', 9],
      ['add', 10],
    ]) {
      const path = await makeTable(first, { dim: 1, keyType: 'index', rows: 8 })
      t.strictSame(await last.must('POST', `${path}/write`, { keys: [7, 7], vectors: [[1], [9]], mode }), {
        written: 2,
      })
      t.strictSame(await first.must('POST', `${path}/lookup`, { keys: [7] }), { vectors: [[expected]] })
    }
  })

  await t.test('pooling', async (t) => {
    const path = await makeTable(first, { dim: 2, keyType: 'uint64' }, [0, 1, 2, 3], [...T, [-1, 'NaN']])
    const pooled = (body) =>
      last.must('POST', `${path}/lookup`, { keys: [0, 1, 2], offsets: [0, 1, 1, 3, 3], ...body })
    t.strictSame((await pooled({ pooling: 'mean' })).vectors, [
      [1, 2],
      [0, 0],
      [4, 5],
      [0, 0],
    ])
    t.strictSame((await pooled({ pooling: 'max' })).vectors, [
      [1, 2],
      [0, 0],
      [5, 6],
      [0, 0],
    ])
    t.strictSame((await pooled({ pooling: 'sum', weights: [2, 1, -1] })).vectors, [
      [2, 4],
      [0, 0],
      [-2, -2],
      [0, 0],
    ])
    t.strictSame(await pooled({ pooling: 'mean', keys: [1, 99], offsets: [0, 2], missing: 'zeros' }), {
      vectors: [[1.5, 2]],
      found: [true, false],
    })
    t.strictSame((await pooled({ pooling: 'sum', keys: [3], offsets: [0, 1] })).vectors, [[-1, 'NaN']])
    const around = { pooling: 'max', keys: [3, 0, 0, 3, 2, 1, 3], offsets: [0, 2, 5, 7] }
    t.strictSame((await pooled(around)).vectors.flat(), [1, 'NaN', 5, 'NaN', 3, 'NaN'])
    const binary = await postTensors(first, `${path}/lookup?pooling=sum`, {
      weights: tensor('F32', [1, 1, 0.5]),
      keys: tensor('I64', [0, 1, 2]),
      offsets: tensor('I64', [0, 3]),
    })
    t.match(binary.tensors.get('vectors'), { dtype: 'F32', shape: [1, 2] })
    t.strictSame(floatsOf(binary.tensors.get('vectors').data), [6.5, 9])
  })

  await t.test('an absent key is named, or is zeros, and is not made', async (t) => {
    const path = await makeTable(first, { dim: 2, keyType: 'uint64' }, [0, 1, 2], T)
    refused(
      t,
      await last.post(`${path}/lookup`, { keys: [1, 99, 1] }),
      404,
      'KEY_NOT_FOUND',
      /keys\[1\] is 99/,
    )
    t.strictSame(await last.must('POST', `${path}/lookup`, { keys: [1, 99, 1], missing: 'zeros' }), {
      vectors: [
        [3, 4],
        [0, 0],
        [3, 4],
      ],
      found: [true, false, true],
    })
    const { tensors } = await postTensors(first, `${path}/lookup?missing=zeros`, {
      keys: tensor('U64', [99, 2]),
    })
    t.strictSame([tensors.get('found').dtype, [...tensors.get('found').data]], ['BOOL', [0, 1]])
    t.strictSame(
      floatsOf(await first.must('POST', `${path}/lookup?missing=zeros`, rawKeys([99, 2]))),
      [0, 0, 5, 6],
    )
    t.equal((await first.must('GET', path)).rowCount, 3)
    t.strictSame(await first.must('POST', `${path}/lookup`, { keys: [] }), { vectors: [] })
  })

  await t.test('string keys are exact UTF-8, in JSON and in tensors', async (t) => {
    const keys = [
      '',
      ' ',
      'é',
      'e\u0301',
      '😀',
      'a\0b',
      '__proto__',
      '\ufeff',
      '12345678901234567890',
      'k'.repeat(16_384),
    ]
    const vectors = keys.map((_, i) => [i])
    const path = await makeTable(first, { dim: 1, keyType: 'string' })
    await postTensors(last, `${path}/write`, { ...stringKeys(keys), vectors: matrix(vectors) })
    t.strictSame(await first.must('POST', `${path}/lookup`, { keys }), { vectors })
    t.strictSame(new Map(await scanAll(last, path, 3)), new Map(keys.map((key, i) => [key, [i]])))
    t.strictSame((await postTensors(first, `${path}/delete`, stringKeys(['é', 'é', 'none']))).body, {
      deleted: 1,
    })
    const page = await first.post(`${path}/scan`, {}, { accept: SAFETENSORS_TYPE })
    t.equal(page.headers['content-type'], SAFETENSORS_TYPE)
  })

  await t.test('16-bit tables round once, and give their own bytes', async (t) => {
    const cases = {
      float16: [[0x3c00, 0x2e66, 0xfc00], 0.0999755859375],
      bfloat16: [[0x3f80, 0x3dcd, 0xff80], 0.10009765625],
    }
    for (const [dtype, [bits, tenth]] of Object.entries(cases)) {
      const path = await makeTable(
        first,
        { dim: 3, keyType: 'index', rows: 2, dtype },
        [1],
        [[1, 0.1, '-Infinity']],
      )
      t.strictSame(await last.must('POST', `${path}/lookup`, rawKeys([1])), tensor('F16', bits).data)
      t.strictSame((await last.must('POST', `${path}/lookup`, { keys: [1] })).vectors, [
        [1, tenth, '-Infinity'],
      ])
    }
  })

  await t.test('many tables in one call, and rows into a region', async (t) => {
    const [a, b] = [
      await makeTable(first, { dim: 2, keyType: 'index', rows: 3 }, [0, 1, 2], T),
      await makeTable(first, { dim: 1, keyType: 'string' }, ['x'], [[7]]),
    ]
    const [nameA, nameB] = [a, b].map((path) => path.split('/').at(-1))
    const lookups = [
      { table: nameA, keys: [2, 1], pooling: 'sum', offsets: [0, 2] },
      { table: nameB, keys: ['x', 'y'], missing: 'zeros' },
    ]
    t.strictSame(await last.must('POST', '/v1/lookups', { lookups }), {
      results: [{ vectors: [[8, 10]] }, { vectors: [[7], [0]], found: [true, false] }],
    })
    refused(
      t,
      await last.post('/v1/lookups', { lookups: [lookups[0], { table: nameB, keys: ['y'] }] }),
      404,
      'KEY_NOT_FOUND',
      /^lookups\[1\]/,
    )

    await first.must('PUT', '/v1/regions/landing', { bytes: 28 })
    const output = { rank: last.rank, region: 'landing', offset: 4 }
    t.strictSame(await first.must('POST', `${a}/lookup`, { keys: [2, 0], output }), {
      rowCount: 2,
      dtype: 'float32',
      bytes: 16,
    })
    await first.must(
      'POST',
      `${a}/lookup?outputRank=${last.rank}&outputRegion=landing&outputOffset=20`,
      rawKeys([1]),
    )
    refused(t, await first.post(`${a}/lookup`, { keys: [0, 0, 0, 0], output }), 400, 'OUT_OF_RANGE')
    t.strictSame(
      floatsOf(await first.must('GET', `/v1/regions/landing/ranks/${last.rank}`)),
      [0, 5, 6, 1, 2, 3, 4],
    )
  })

  await t.test('rename keeps the id, and replaces only when asked', async (t) => {
    const from = await makeTable(first, { dim: 1, keyType: 'uint64' }, [1, 2], [[1], [2]])
    const onto = await makeTable(first, { dim: 1, keyType: 'uint64' }, [1, 2], [[8], [9]])
    const to = onto.split('/').at(-1)
    const { id } = await first.must('GET', from)
    const { next: cursor } = await first.must('POST', `${onto}/scan`, { limit: 1 })
    refused(t, await last.post(`${from}/rename`, { to }), 409, 'CONFLICT', /replace/)
    t.match(await last.must('POST', `${from}/rename`, { to, replace: true }), { id, name: to })
    t.match(
      await last.must('POST', `${onto}/rename`, { to, replace: true }),
      { id, rowCount: 2 },
      'onto itself',
    )
    refused(t, await first.get(from), 404, 'NOT_FOUND')
    t.strictSame(await first.must('POST', `${onto}/lookup`, { keys: [1] }), { vectors: [[1]] })
    refused(t, await first.post(`${onto}/scan`, { cursor }), 409, 'CONFLICT', /replaced/)
  })

  await t.test('an idempotency key lands once through any rank', async (t) => {
    for (const durable of [true, false]) {
      const path = await makeTable(first, { dim: 1, keyType: 'index', rows: 6, durable })
      const add = (rank, keys, key) =>
        rank.post(
          `${path}/write`,
          { keys, vectors: keys.map(() => [1]), mode: 'add' },
          { 'idempotency-key': key },
        )
      const replies = await Promise.all(
        [...cluster.ranks, ...cluster.ranks].map((rank) => add(rank, [0, 1, 2], 'once')),
      )
      t.strictSame(new Set(replies.map(({ body }) => body.written)), new Set([3]))
      await add(first, [3], 'small')
      const clash = await add(last, [4, 5], 'small')
      refused(t, clash, 409, 'CONFLICT', /"small"/)
      t.equal(clash.body.outcome, 'none')
      t.strictSame(
        (await first.must('POST', `${path}/lookup`, { keys: [0, 1, 2, 3, 4, 5] })).vectors.flat(),
        [1, 1, 1, 1, 0, 0],
      )
    }
  })

  await t.test('100,000 keys in a lookup, and a dim of 16,384', async (t) => {
    const keys = Array.from({ length: 100_000 }, (_, i) => i * 7)
    const long = await makeTable(
      first,
      { dim: 1, keyType: 'uint64', durable: false },
      keys,
      keys.map((key) => [key]),
    )
    t.equal(String((await last.must('POST', `${long}/lookup`, { keys })).vectors), String(keys))
    t.equal(String(floatsOf(await first.must('POST', `${long}/lookup`, rawKeys(keys)))), String(keys))
    const rows = [0, 1, 2].map((row) => Array.from({ length: 16_384 }, (_, i) => i + row))
    const wide = await makeTable(first, { dim: 16_384, keyType: 'string' }, ['a', 'b', 'c'], rows)
    t.equal(
      String((await last.must('POST', `${wide}/lookup`, { keys: ['a', 'b', 'c'] })).vectors),
      String(rows),
    )
  })
}
