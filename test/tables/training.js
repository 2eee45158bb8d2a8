// Features, optimizers and small rows against the reference, through every way in.
import assert from 'node:assert/strict'
import { applyFeatureGradients, assertClose, lookUpFeatures } from './reference.js'
import { Samples, assertSameRows, nameOfNew, range, referenceTable } from './samples.js'

/** The dims cover whole registers, and the values left over. */
export const TRAINED = [
  { keyType: 'index', dim: 19, optimizer: { type: 'sgd', lr: 0.1 } },
  { keyType: 'uint64', dim: 19, optimizer: { type: 'adagrad', lr: 0.2 } },
  { keyType: 'uint64', dim: 32, optimizer: { type: 'rowwise-adagrad', lr: 0.3 } },
  { keyType: 'index', dim: 3, optimizer: { type: 'adam', lr: 0.05, beta1: 0.8 } },
  { keyType: 'string', dim: 19, optimizer: { type: 'adam', lr: 0.05 } },
  { keyType: 'string', dim: 5, optimizer: { type: 'adagrad', lr: 0.2, eps: 0.01, initialAccumulator: 0.5 } },
]

/** Some tables, perhaps one of them twice, and a lookup of them. */
function anyLookup(samples, all, poolings) {
  const pooling = samples.oneOf(poolings)
  const first = samples.oneOf(all)
  const suits = ({ dim }) => pooling !== 'none' || dim === first.dim
  const tables = [first, ...range(samples.below(4), () => samples.oneOf(all.filter(suits)))]
  const missing = samples.oneOf(['error', 'zeros', 'init', ...(pooling === 'none' ? [] : ['skip'])])
  const batch = samples.batch(
    tables,
    1 + samples.below(6),
    (table, key) => missing !== 'error' || table.rows.has(key),
  )
  const weights = pooling === 'sum' && samples.below(2) ? batch.values.map(samples.float) : undefined
  return [tables, { ...batch, pooling, missing, weights }]
}

async function checkLookup(ways, tables, request) {
  const what = JSON.stringify(request)
  const { vectors, found } = await ways.any('features/lookup', undefined, request)
  assertClose(vectors, lookUpFeatures(tables, request), what)
  const perTable = request.lengths.length / tables.length
  const owners = request.lengths.flatMap((length, at) =>
    Array(length).fill(tables[Math.floor(at / perTable)]),
  )
  const expected = request.values.map((key, at) => owners[at].rows.has(key))
  assert.deepEqual(found, request.missing === 'error' ? undefined : expected, what)
  return vectors
}

export async function trainOnce(samples, ways, all, step) {
  const [tables, lookup] = anyLookup(samples, all, ['sum', 'mean', 'none'])
  const vectors = await checkLookup(ways, tables, lookup)
  const options = samples.oneOf([{}, { lr: 0.01 }, { scale: -0.5 }])
  const request = { ...lookup, gradients: vectors.map((row) => row.map(samples.float)), step, ...options }
  const idempotencyKey = samples.oneOf([undefined, `step ${step}`])
  for (let tries = idempotencyKey ? 2 : 1; tries > 0; tries--) {
    const { written } = await ways.any('features/gradient', undefined, request, { idempotencyKey })
    assert.equal(written, lookup.values.length)
  }
  applyFeatureGradients(tables, request)
}

async function writeOnce(samples, ways, table, step) {
  const isIndex = table.definition.keyType === 'index'
  const mode = samples.oneOf(['set', 'add', 'gradient', ...(isIndex ? [] : ['insert', 'delete'])])
  const keys = range(1 + samples.below(8), () => samples.oneOf(table.keys))
  if (mode === 'delete') {
    const { deleted } = await ways.any('delete', table.name, { keys })
    return assert.equal(deleted, keys.filter((key) => table.delete(key)).length)
  }
  const vectors = samples.rows(keys.length, table.dim)
  const options = mode === 'gradient' ? { step, scale: 2 } : {}
  const { written } = await ways.any('write', table.name, { keys, vectors, mode, ...options })
  const pairs = keys.map((key, at) => [key, vectors[at]])
  const rowsBefore = table.rows.size
  if (mode === 'gradient') table.descend(pairs, options)
  for (const [key, row] of pairs) {
    if (mode === 'add') table.add(key, row)
    if (mode === 'set' || (mode === 'insert' && !table.rows.has(key))) table.set(key, row)
  }
  assert.equal(written, mode === 'insert' ? table.rows.size - rowsBefore : keys.length)
}

export async function training(t, cluster, ways) {
  const [first, last] = [cluster.ranks[0], cluster.ranks.at(-1)]
  const samples = new Samples(cluster.size)

  await t.test('every optimizer follows the reference, among sets, adds, inserts and deletes', async (t) => {
    const tables = []
    for (const [at, fields] of TRAINED.entries())
      tables.push(await referenceTable(first, { ...fields, durable: at % 2 === 1 }))
    for (let step = 1; step <= 70; step++) {
      await trainOnce(samples, ways, tables, step)
      await writeOnce(samples, ways, samples.oneOf(tables), step)
    }
    for (const table of tables)
      t.ok((await assertSameRows(last, table)) > 10, table.definition.optimizer.type)
  })

  await t.test('every dtype is read and pooled as the reference does', async (t) => {
    const tables = []
    for (const [dtype, keyType, dim] of [
      ['int8', 'uint64', 19],
      ['int8', 'index', 34],
      ['int4', 'uint64', 34],
      ['int4', 'string', 2],
      ['float16', 'uint64', 34],
      ['float32', 'index', 34],
    ]) {
      const table = await referenceTable(first, { dtype, keyType, dim, durable: false })
      const keys = table.keys.slice(0, 16)
      const vectors = [Array(dim).fill(Math.fround(0.1)), ...samples.rows(15, dim)]
      await ways.any('write', table.name, { keys, vectors })
      keys.forEach((key, at) => table.set(key, vectors[at]))
      const expected = keys.map((key) => table.vectorOf(key))
      for (const way of ways.all)
        assert.deepEqual((await way('lookup', table.name, { keys })).vectors, expected)
      const page = await last.must('POST', `/v1/tables/${table.name}/scan`, {})
      const scanned = keys.map((key) => page.vectors[page.keys.indexOf(String(key))].map(Math.fround))
      t.strictSame(scanned, expected, `${dtype}, to the bit`)
      tables.push(table)
    }
    for (let round = 0; round < 60; round++)
      await checkLookup(ways, ...anyLookup(samples, tables, ['sum', 'mean', 'max', 'none']))
    for (const missing of ['init', 'skip']) {
      const { values: keys, lengths } = samples.batch([tables[0]], 9)
      const offsets = range(10, (at) => lengths.slice(0, at).reduce((sum, length) => sum + length, 0))
      const { vectors } = await ways.any('lookup', tables[0].name, {
        keys,
        offsets,
        pooling: 'mean',
        missing,
      })
      assertClose(
        vectors,
        lookUpFeatures([tables[0]], { values: keys, lengths, pooling: 'mean', missing }),
        missing,
      )
    }
    t.equal(await assertSameRows(last, tables[0]), 16, 'looking initial rows up stores none')
  })

  await t.test('a batch may have no samples, or no values', async (t) => {
    const definition = { dim: 2, keyType: 'uint64', optimizer: { type: 'sgd', lr: 1 }, durable: false }
    const name = await nameOfNew(first, definition)
    for (const [lengths, vectors] of [
      [[], []],
      [[0, 0], [[0, 0, 0, 0]]],
    ]) {
      const batch = { tables: [name, name], values: [], lengths }
      t.strictSame((await ways.any('features/lookup', undefined, batch)).vectors, vectors)
      t.has(await ways.any('features/gradient', undefined, { ...batch, gradients: vectors }), { written: 0 })
    }
  })

  await t.test('workers that train the same rows at once lose no update', async (t) => {
    const definition = { dim: 1, keyType: 'uint64', optimizer: { type: 'sgd', lr: 1 } }
    const tables = [
      await nameOfNew(first, definition),
      await nameOfNew(first, { ...definition, durable: false }),
    ]
    const [keys, steps] = [range(12), 12]
    const batch = { values: [...keys, ...keys], lengths: [12, 12], gradients: [[-1, -1]] }
    await Promise.all(
      ways.all.map(async (way, worker) => {
        // In either order and one by one, so that turns at several shards meet each other.
        const names = worker % 2 ? tables : tables.toReversed()
        for (let step = 0; step < steps; step++) {
          await way('features/gradient', undefined, { tables: names, ...batch })
          await way('write', names[0], { keys, vectors: keys.map(() => [-1]), mode: 'gradient' })
        }
      }),
    )
    for (const name of tables) {
      const { vectors } = await ways.any('lookup', name, { keys })
      t.strictSame(vectors.flat(), Array(12).fill(1.5 * steps * ways.all.length))
    }
  })

  await t.test('a 16-bit row moves by steps that rounding to nearest would lose', async (t) => {
    for (const [dtype, gap] of [
      ['float16', 2 ** -10],
      ['bfloat16', 2 ** -7],
    ]) {
      const name = await nameOfNew(first, {
        dim: 512,
        keyType: 'uint64',
        dtype,
        durable: false,
        init: { type: 'constant', value: 1 },
        optimizer: { type: 'sgd', lr: gap / 4 },
      })
      const keys = range(8)
      await ways.any('write', name, { keys, vectors: keys.map(() => Array(512).fill(-1)), mode: 'gradient' })
      const values = (await ways.any('lookup', name, { keys })).vectors.flat()
      t.strictSame(new Set(values.toSorted()), new Set([1, 1 + gap]))
      // Seven standard deviations.
      t.ok(Math.abs(values.filter((value) => value > 1).length - 1024) < 200, `a quarter move in ${dtype}`)
    }
  })
}
