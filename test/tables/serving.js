// Neighbours, swaps and the condition on table ids, through every way in.
import assert from 'node:assert/strict'
import { assertClose, nearestOf } from './reference.js'
import { Samples, nameOfNew, range, referenceTable } from './samples.js'

export async function neighbours(t, cluster, ways) {
  const samples = new Samples(cluster.size)

  for (const [dtype, keyType, dim] of [
    ['float32', 'index', 35],
    ['float16', 'string', 7],
    ['int8', 'uint64', 16],
    ['int4', 'uint64', 18],
  ]) {
    await t.test(`the nearest ${dtype} rows are exact, with ties by key`, async (t) => {
      const table = await referenceTable(cluster.ranks[0], { dtype, keyType, dim, durable: false }, 150)
      const distinct = [Array(dim).fill(0), ...samples.rows(60, dim)]
      const vectors = table.keys.map(() => samples.oneOf(distinct))
      await ways.any('write', table.name, { keys: table.keys, vectors })
      table.keys.forEach((key, at) => table.set(key, vectors[at]))

      for (const metric of [undefined, 'dot', 'l2']) {
        // Few queries and many take different kernels.
        for (const [count, k] of [[1], [3, 1000], [70, 3]]) {
          const keys = range(count, () => samples.oneOf(table.keys))
          const byKeys = samples.below(2) === 1
          const queries = byKeys ? keys.map((key) => table.vectorOf(key)) : samples.rows(count, dim)
          const found = await ways.any('nearest', table.name, {
            k,
            metric,
            ...(byKeys ? { keys } : { vectors: queries }),
          })
          const expected = queries.map((query, at) => {
            const others = [...table.rows].filter(([key]) => !byKeys || key !== keys[at])
            return nearestOf(others, query, { k, metric })
          })
          const what = `${metric} for ${count} ${byKeys ? 'keys' : 'vectors'}`
          t.equal(found.keys.join(' '), expected.map((list) => list.map(([key]) => key)).join(' '), what)
          const scores = expected.map((list) => list.map(([, score]) => score))
          assertClose(found.scores, scores, what, 1e-6)
        }
      }
    })
  }

  await t.test('rows that are deleted or not finite are never near', async (t) => {
    const name = await nameOfNew(cluster.ranks[0], { dim: 1, keyType: 'uint64', durable: false })
    for (const way of ways.all.slice(0, 4)) {
      const { keys, scores } = await way('nearest', name, { vectors: [[1], [2]] })
      t.strictSame({ keys, scores }, { keys: [[], []], scores: [[], []] })
    }
    await ways.any('write', name, { keys: range(5), vectors: [['NaN'], ['Infinity'], [9], [3e38], [-1]] })
    await ways.any('delete', name, { keys: [2] })
    t.strictSame((await ways.any('nearest', name, { vectors: [[1]] })).keys, [['3', '4']])
  })
}

export async function swaps(t, cluster, ways) {
  const [first] = cluster.ranks
  const keys = range(6)
  const definition = { dim: 1, keyType: 'uint64', durable: false, optimizer: { type: 'sgd', lr: 1 } }
  const filled = (value, more) =>
    nameOfNew(
      first,
      { ...definition, ...more },
      keys,
      keys.map(() => [value]),
    )
  const batchOf = (tables) => ({
    tables,
    values: tables.flatMap(() => keys),
    lengths: tables.map(() => 6),
    pooling: 'mean',
  })
  const swap = (pairs, idempotencyKey, ids) => ways.any('swap', undefined, { pairs, ids }, { idempotencyKey })
  const valueIn = async (name) => (await ways.any('lookup', name, { keys: [0] })).vectors[0][0]

  await t.test('readers see all tables before a swap or all after it', async (t) => {
    const live = [await filled(0), await filled(0), await filled(0)]
    const pairs = []
    for (const name of live) pairs.push([name, await filled(1)])
    const readers = [
      ...ways.all.map(
        (way) => async () => (await way('features/lookup', undefined, batchOf(live))).vectors[0],
      ),
      async () => {
        const { results } = await first.must('POST', '/v1/lookups', {
          lookups: live.map((table) => ({ table, keys })),
        })
        return results.flatMap(({ vectors }) => vectors.flat())
      },
    ]
    const seen = new Set()
    let swapping = true
    const reading = readers.map(async (read) => {
      while (swapping) seen.add([...new Set(await read())].join())
    })
    try {
      for (let round = 1; round <= 8; round++) {
        await swap(pairs, `round ${round}`)
        const values = await Promise.all(readers.map((read) => read()))
        assert.deepEqual(
          new Set(values.flat()),
          new Set([round % 2]),
          'a swap that is answered is seen everywhere',
        )
      }
    } finally {
      swapping = false
      await Promise.all(reading)
    }
    t.strictSame([...seen].sort(), ['0', '1'])
  })

  await t.test('a swap lands once, under a key or under ids', async (t) => {
    const [a, b] = [await filled(1), await filled(2, { leaseMs: 60_000 })]
    const idOf = async (name) => (await first.must('GET', `/v1/tables/${name}`)).id
    const before = { [a]: await idOf(a), [b]: await idOf(b) }
    for (const [pairs, key, ids, code, detail] of [
      [[[a, b]], undefined, undefined, 'INVALID_REQUEST', /needs an Idempotency-Key/],
      [[[a, a]], 'twice', undefined, 'INVALID_REQUEST', /comes twice/],
      [[[a, b]], undefined, { other: before[a] }, 'INVALID_REQUEST', /in no pair/],
      [[[a, b]], undefined, { [a]: before[b] }, 'CONFLICT', /nothing was swapped/],
      [
        [
          [a, b],
          ['absent', await filled(3)],
        ],
        'absent',
        undefined,
        'NOT_FOUND',
        /absent/,
      ],
    ])
      await t.rejects(swap(pairs, key, ids), { code, detail })
    t.equal(await valueIn(a), 1)

    for (let tries = 0; tries < 2; tries++)
      t.strictSame((await swap([[a, b]], 'once')).ids, { [a]: before[b], [b]: before[a] })
    t.equal(await valueIn(a), 2)
    t.equal((await first.must('GET', `/v1/tables/${a}`)).leaseMs, undefined, 'the lease has ended')
    await t.rejects(swap([[b, await filled(4)]], 'once'), { code: 'CONFLICT' })

    await swap([[a, b]], undefined, { [a]: before[b] })
    await t.rejects(swap([[a, b]], undefined, { [a]: before[b] }), { code: 'CONFLICT' })
    t.equal(await valueIn(a), 1)
  })

  await t.test('table ids keep a gradient from the table that was swapped in', async (t) => {
    const [a, b, next] = [await filled(1), await filled(2), await filled(3)]
    const { tableIds } = await ways.any('features/lookup', undefined, batchOf([a, b, a]))
    t.strictSame([tableIds.length, tableIds[0]], [3, tableIds[2]])
    const step = { ...batchOf([a, b, a]), pooling: 'sum', gradients: [[1, 1, 1]] }
    await ways.any('features/gradient', undefined, step, { tableIds, idempotencyKey: 'early' })
    await swap([[b, next]], 'refresh')

    const stale = { tableIds: [tableIds[1]] }
    for (const way of ways.all.slice(-4)) {
      const conflict = { code: 'CONFLICT', outcome: 'none' }
      await t.rejects(
        way('features/gradient', undefined, step, { tableIds, idempotencyKey: 'late' }),
        conflict,
      )
      await t.rejects(way('write', b, { keys: [0], vectors: [[9]] }, stale), conflict)
      await t.rejects(way('delete', b, { keys: [0] }, stale), conflict)
      await t.rejects(way('lookup', b, { keys }, stale), { code: 'CONFLICT' })
      await t.rejects(way('nearest', b, { keys }, stale), { code: 'CONFLICT' })
      await t.rejects(way('lookup', a, { keys }, { tableIds }), { detail: /1 tables and 3 table ids/ })
      await t.resolves(
        way('features/gradient', undefined, step, { tableIds, idempotencyKey: 'early' }),
        'a retry',
      )
    }
    t.strictSame([await valueIn(a), await valueIn(b), await valueIn(next)], [-1, 3, 1])
  })
}
