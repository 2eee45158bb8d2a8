// Small rows under string keys read back as they were written, and `nearest` finds the nearest of them.
import { range, sum } from '../numbers.js'

/** A row that spans so much has a scale of 1, and whole numbers are exact in it. */
const SPANS = { int8: 255, int4: 15, float16: 100, bfloat16: 100 }
const keys = range(16).map((at) => `key ${'é'.repeat(at)}`)
const K = 3
const isNear = (a, b) => Math.abs(a - b) < 0.05

async function loopFor(via, dtype) {
  const path = `/v1/tables/small-${dtype}`
  const rowOf = (random, least = random(100)) =>
    [0, SPANS[dtype], random(15), random(15)].map((value) => least + value)
  const rows = keys.map(() => rowOf(() => 0))
  await via.must('PUT', path, { dim: 4, keyType: 'string', dtype })
  await via.must('POST', `${path}/write`, { keys, vectors: rows })

  async function checkNearest(user) {
    const query = rowOf(user.random)
    const { result } = await user.ask('POST', `${path}/nearest`, { vectors: [query], k: K, metric: 'l2' })
    if (!result) return false
    const distances = rows.map((row) => sum(row.map((value, at) => (value - query[at]) ** 2)))
    const least = distances.toSorted((a, b) => a - b).slice(0, K)
    const [[found], [scores]] = [result.keys, result.scores]
    const isRight = (distance, at) =>
      distances[keys.indexOf(found[at])] === distance && Math.abs(scores[at] - distance) < 0.5
    if (new Set(found).size !== K || !least.every(isRight))
      user.found('wrong neighbours', { dtype, result, least })
    return true
  }

  async function round(user) {
    const changed = range(keys.length).filter(() => user.random(4) === 0)
    for (const at of changed) rows[at] = rowOf(user.random)
    if (changed.length > 0)
      await user.land(`${path}/write`, {
        keys: changed.map((at) => keys[at]),
        vectors: changed.map((at) => rows[at]),
      })
    const { result } = await user.ask('POST', `${path}/lookup`, { keys })
    if (!result) return false
    const wrong = rows.findIndex(
      (row, at) => !row.every((value, column) => isNear(value, result.vectors[at][column])),
    )
    if (wrong >= 0)
      user.found('wrong small row', { dtype, read: result.vectors[wrong], expected: rows[wrong] })
    return checkNearest(user)
  }

  return { name: 'small rows and neighbours', round, pauseMs: 10_000 }
}

export async function encodings(ranks) {
  const loops = []
  for (const dtype of Object.keys(SPANS)) loops.push(await loopFor(ranks[0], dtype))
  return loops
}
