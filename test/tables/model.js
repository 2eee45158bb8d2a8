// Random sequences of operations, through random ranks, against a Map.
import assert from 'node:assert/strict'
import fc from 'fast-check'
import { makeTable, matrix, postTensors, scanAll, stringKeys, tensor } from './forms.js'

const DIM = 3
const ZEROS = Array(DIM).fill(0)
const INDEX_ROWS = 50

const keysByType = {
  index: fc.nat(INDEX_ROWS - 1).map(String),
  uint64: fc.oneof(fc.bigInt(0n, 200n), fc.bigInt(0n, 2n ** 64n - 1n)).map(String),
  string: fc.oneof(
    fc.nat(200).map((n) => `k${n}`),
    fc.string({ unit: 'binary', maxLength: 20 }),
  ),
}

// Small integers, so that every dtype holds them and their sums exactly.
const vector = fc.array(fc.integer({ min: -2, max: 2 }), { minLength: DIM, maxLength: DIM })

function steps(keyType, size) {
  const step = fc.record({
    kind: fc.constantFrom('set', 'add', 'lookup', 'pool', ...(keyType === 'index' ? [] : ['delete'])),
    rows: fc.array(fc.tuple(keysByType[keyType], vector), { maxLength: 120, size: 'max' }),
    rank: fc.nat(size - 1),
    binary: fc.boolean(),
  })
  return fc.array(step, { minLength: 5, maxLength: 15 })
}

const plus = (a, b) => a.map((value, i) => value + b[i])

async function take({ kind, rows, binary }, rank, path, keyType, model) {
  const keys = rows.map(([key]) => key)
  const vectors = rows.map(([, values]) => values)
  const tensors = keyType === 'string' ? stringKeys(keys) : { keys: tensor('U64', keys) }
  const stored = keys.map((key) => model.get(key) ?? ZEROS)
  if (kind === 'delete') {
    const { body } = await (binary
      ? postTensors(rank, `${path}/delete`, tensors)
      : rank.post(`${path}/delete`, { keys }))
    assert.deepEqual(body, { deleted: keys.filter((key) => model.delete(key)).length })
  } else if (kind === 'lookup') {
    const found = keys.map((key) => model.has(key))
    assert.deepEqual(await rank.must('POST', `${path}/lookup`, { keys, missing: 'zeros' }), {
      vectors: stored,
      found,
    })
  } else if (kind === 'pool') {
    const cut = keys.length >> 1
    const body = { keys, missing: 'zeros', pooling: 'sum', offsets: [0, cut, keys.length] }
    const sums = [stored.slice(0, cut), stored.slice(cut)].map((bag) => bag.reduce(plus, ZEROS))
    assert.deepEqual((await rank.must('POST', `${path}/lookup`, body)).vectors, sums)
  } else {
    const { body } = await (binary
      ? postTensors(rank, `${path}/write?mode=${kind}`, { ...tensors, vectors: matrix(vectors, DIM) })
      : rank.post(`${path}/write`, { keys, vectors, mode: kind }))
    assert.deepEqual(body, { written: keys.length })
    for (const [key, values] of rows)
      model.set(key, kind === 'add' ? plus(model.get(key) ?? ZEROS, values) : values)
  }
}

export async function againstModel(t, cluster) {
  for (const keyType of Object.keys(keysByType)) {
    const dtypes = fc.constantFrom('float32', 'float16', 'bfloat16')
    const property = fc.asyncProperty(steps(keyType, cluster.size), dtypes, async (sequence, dtype) => {
      const rows = keyType === 'index' ? INDEX_ROWS : undefined
      const path = await makeTable(cluster.ranks[0], { dim: DIM, keyType, dtype, rows, durable: false })
      const model = new Map(Array.from({ length: rows ?? 0 }, (_, key) => [String(key), ZEROS]))
      for (const step of sequence) await take(step, cluster.ranks[step.rank], path, keyType, model)
      const scanned = await scanAll(cluster.ranks.at(-1), path, 97)
      assert.deepEqual([scanned.length, new Map(scanned)], [model.size, model])
      assert.equal((await cluster.ranks[0].must('GET', path)).rowCount, model.size)
      await cluster.ranks[0].must('DELETE', path)
    })
    await t.resolves(
      fc.assert(property, { seed: 20 + cluster.size, numRuns: 8 }),
      `${keyType} keys behave as a Map`,
    )
  }
}
