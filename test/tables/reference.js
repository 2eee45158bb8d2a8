// What tables compute, written naively and in float64. test/python/test_torch_tables.py compares with torch itself.
import assert from 'node:assert/strict'
import { f16round } from '@petamoriken/float16'

const { fround, sqrt } = Math
const sumOf = (values) => values.reduce((sum, value) => sum + value, 0)
const dotOf = (a, b) => sumOf(a.map((value, j) => value * b[j]))

export function assertClose(actual, expected, what, tolerance = 2e-5) {
  const shapeOf = (rows) => rows.map(({ length }) => length)
  assert.deepEqual(shapeOf(actual), shapeOf(expected), `${what}: the shape`)
  expected.forEach((row, i) =>
    row.forEach((value, j) => {
      const isClose = Math.abs(actual[i][j] - value) <= tolerance * Math.max(1, Math.abs(value))
      assert.ok(isClose, `${what}: [${i}][${j}] is ${actual[i][j]}, not ${value}`)
    }),
  )
}

function toEven(value) {
  const rounded = Math.round(value)
  return rounded - value === 0.5 && rounded % 2 === 1 ? rounded - 1 : rounded
}

/** By dtype: what a row of float32 reads back as. */
export const readBack = {
  float32: (row) => row,
  float16: (row) => row.map(f16round),
  int8(row) {
    const least = Math.min(...row)
    const range = fround(Math.max(...row) - least)
    const [scale, inverse] = [fround(range / 255), fround(255 / fround(range + fround(1e-8)))]
    return row.map((value) => fround(toEven(fround(fround(value - least) * inverse)) * scale + least))
  },
  int4(row) {
    const bias = f16round(Math.min(...row))
    const scale = f16round(fround(fround(Math.max(...row) - bias) / 15)) || 1
    const codeOf = (value) =>
      toEven(Math.min(15, Math.max(0, fround(fround(value - bias) * fround(1 / scale)))))
    return row.map((value) => fround(codeOf(value) * scale + bias))
  },
}

/** Each gives how far the row moves for a learning rate of 1, and updates `state`. */
const moves = {
  sgd: (gradient) => gradient,
  adagrad(gradient, state, { eps = 1e-10, initialAccumulator = 0 }) {
    state.sums = gradient.map((g, j) => (state.sums?.[j] ?? initialAccumulator) + g * g)
    return gradient.map((g, j) => g / (sqrt(state.sums[j]) + eps))
  },
  'rowwise-adagrad'(gradient, state, { eps = 1e-8 }) {
    state.sum = (state.sum ?? 0) + dotOf(gradient, gradient) / gradient.length
    return gradient.map((g) => g / (sqrt(state.sum) + eps))
  },
  adam(gradient, state, { beta1 = 0.9, beta2 = 0.999, eps = 1e-8 }, step) {
    state.m = gradient.map((g, j) => beta1 * (state.m?.[j] ?? 0) + (1 - beta1) * g)
    state.v = gradient.map((g, j) => beta2 * (state.v?.[j] ?? 0) + (1 - beta2) * g * g)
    const correction = sqrt(1 - beta2 ** step) / (1 - beta1 ** step)
    return state.m.map((m, j) => (correction * m) / (sqrt(state.v[j]) + eps))
  },
}

export class ReferenceTable {
  rows = new Map()
  #states = new Map()

  /** `initial` has the initial row of every key that will be used. */
  constructor(name, definition, initial) {
    Object.assign(this, { name, definition, initial, dim: definition.dim, keys: [...initial.keys()] })
    if (definition.keyType === 'index') this.rows = new Map(initial)
  }

  set(key, row) {
    this.rows.set(key, readBack[this.definition.dtype ?? 'float32'](row))
    this.#states.delete(key)
  }

  delete(key) {
    this.#states.delete(key)
    return this.rows.delete(key)
  }

  add(key, row) {
    const before = this.rows.get(key) ?? this.initial.get(key)
    this.rows.set(
      key,
      before.map((value, j) => value + row[j]),
    )
  }

  /** From `[key, gradient]` pairs. */
  descend(gradients, { lr = this.definition.optimizer.lr, scale = 1, step }) {
    const { optimizer } = this.definition
    const sums = new Map()
    for (const [key, row] of gradients)
      sums.set(
        key,
        row.map((value, j) => (sums.get(key)?.[j] ?? 0) + scale * value),
      )
    for (const [key, sum] of sums) {
      if (!this.#states.has(key)) this.#states.set(key, {})
      const move = moves[optimizer.type](sum, this.#states.get(key), optimizer, step)
      this.add(
        key,
        move.map((value) => -lr * value),
      )
    }
  }

  vectorOf(key, missing) {
    return this.rows.get(key) ?? (missing === 'init' ? this.initial.get(key) : Array(this.dim).fill(0))
  }
}

/** For each table and sample, the keys that count, with their weights. Without pooling, a key is a bag. */
function bagsOf(tables, { values, lengths, weights, pooling = 'sum', missing }) {
  const samples = lengths.length / tables.length
  const left = values.map((key, at) => ({ key, weight: weights?.[at] ?? 1 }))
  return tables.map((table, at) => {
    const bags = lengths.slice(at * samples, (at + 1) * samples).map((length) => left.splice(0, length))
    if (pooling === 'none') return bags.flat().map((item) => [item])
    return bags.map((bag) => bag.filter(({ key }) => missing !== 'skip' || table.rows.has(key)))
  })
}

export function lookUpFeatures(tables, request) {
  const { pooling, missing } = request
  const pooled = bagsOf(tables, request).map((bags, at) =>
    bags.map((bag) =>
      Array.from({ length: tables[at].dim }, (_, j) => {
        const column = bag.map(({ key, weight }) => weight * tables[at].vectorOf(key, missing)[j])
        if (bag.length === 0) return 0
        return pooling === 'max' ? Math.max(...column) : sumOf(column) / (pooling === 'mean' ? bag.length : 1)
      }),
    ),
  )
  return pooling === 'none' ? pooled.flat() : pooled[0].map((_, row) => pooled.flatMap((each) => each[row]))
}

export function applyFeatureGradients(tables, request) {
  const { pooling, gradients } = request
  const byTable = new Map(tables.map((table) => [table, []]))
  let [column, row] = [0, 0]
  bagsOf(tables, request).forEach((bags, at) => {
    const table = tables[at]
    bags.forEach((bag, sample) => {
      const gradient =
        pooling === 'none' ? gradients[row++] : gradients[sample].slice(column, column + table.dim)
      const share = pooling === 'mean' ? 1 / bag.length : 1
      for (const { key, weight } of bag)
        byTable.get(table).push([key, gradient.map((value) => value * weight * share)])
    })
    column += table.dim
  })
  for (const [table, pairs] of byTable) table.descend(pairs, request)
}

const scores = {
  dot: dotOf,
  cosine: (a, b) => dotOf(a, b) && dotOf(a, b) / sqrt(dotOf(a, a) * dotOf(b, b)),
  l2: (a, b) => sumOf(a.map((value, j) => (value - b[j]) ** 2)),
}

/** `[key, score]` pairs, best first. */
export function nearestOf(rows, query, { k = 10, metric = 'cosine' }) {
  const order = (a, b) => (typeof a === 'string' ? Buffer.from(a).compare(Buffer.from(b)) : a - b)
  return Array.from(rows, ([key, row]) => [key, fround(scores[metric](row, query))])
    .sort(([a, x], [b, y]) => (metric === 'l2' ? x - y : y - x) || order(a, b))
    .slice(0, k)
}
