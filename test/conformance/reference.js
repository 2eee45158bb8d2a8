// Each collective done naively on arrays of numbers, and the cases that the suite tries.
import { sizeOf } from './elements.js'

/** In an expected output: an element that the op leaves as it was. */
export const UNTOUCHED = undefined

const add = (a, b) => a + b
const folds = { sum: add, avg: add, prod: (a, b) => a * b, min: Math.min, max: Math.max }
const dot = (a, b) => a.reduce((total, value, i) => total + value * b[i], 0)

function adasum(vectors) {
  if (vectors.length === 1) return vectors[0]
  const pairs = []
  for (let i = 0; i < vectors.length; i += 2) {
    const [a, b] = vectors.slice(i, i + 2)
    const weightOf = (v) => (dot(v, v) === 0 ? 1 : 1 - dot(a, b) / (2 * dot(v, v)))
    const [ofA, ofB] = b ? [weightOf(a), weightOf(b)] : []
    pairs.push(b ? a.map((value, at) => ofA * value + ofB * b[at]) : a)
  }
  return adasum(pairs)
}

export function reduced(reduce = 'sum', vectors) {
  if (reduce === 'adasum') return adasum(vectors)
  const result = vectors.reduce((a, b) => a.map((value, i) => folds[reduce](value, b[i])))
  return reduce === 'avg' ? result.map((value) => value / vectors.length) : result
}

function block(vector, counts, member) {
  const begin = counts.slice(0, member).reduce(add, 0)
  return vector.slice(begin, begin + counts[member])
}

const joined = (vectors) => [].concat(...vectors)

/** The outputs by member, null where there is none. `ranks` are the group's world ranks. */
export function expectedOutputs(request, ranks, inputs) {
  const { op, count, countMatrix, sendDisplacements, recvDisplacements } = request
  const root = ranks.indexOf(request.root)
  const counts = request.counts ?? ranks.map(() => count)
  const total = op.includes('reduce') && reduced(request.reduce, inputs)
  const outputOf = {
    allreduce: () => total,
    reduce: (member) => (member === root ? total : null),
    broadcast: () => inputs[root],
    allgather: () => joined(inputs),
    allgatherv: () => joined(inputs),
    gather: (member) => (member === root ? joined(inputs) : null),
    scatter: (member) => block(inputs[root], counts, member),
    reducescatter: (member) => block(total, counts, member),
    reducescatterv: (member) => block(total, counts, member),
    alltoall: (to) => joined(inputs.map((input) => block(input, counts, to))),
    alltoallvc: (to) => joined(inputs.map((input, from) => block(input, countMatrix[from], to))),
    alltoallv(to) {
      const output = []
      inputs.forEach((input, from) => {
        for (let i = 0; i < countMatrix[from][to]; i++) {
          output[recvDisplacements[from][to] + i] = input[sendDisplacements[from][to] + i]
        }
      })
      return Array.from(output)
    },
    gatheralltoallv(to) {
      const size = sizeOf(request.dtype)
      const cut = (input, { offset, length }) => input.slice(offset / size, (offset + length) / size)
      return joined(
        inputs.flatMap((input, from) => request.ranges[from][to].map((range) => cut(input, range))),
      )
    },
    sendrecv: (member) => (ranks[member] === request.to ? inputs[ranks.indexOf(request.from)] : null),
    barrier: () => null,
  }[op]
  return ranks.map((_, member) => outputOf(member))
}

/** Small whole numbers, whose sums and products over 8 members are exact in every dtype. */
function valuesFor({ op, reduce }, member, length) {
  const values = new Array(length)
  for (let i = 0; i < length; i++) {
    const hash = Math.imul(i + 1 + member * 7919, 0x9e3779b1) >>> 20
    if (reduce === 'prod')
      values[i] = member === i % 3 ? 1 + (hash % 11) : 1 + (member === 3 + (i % 5) ? hash % 3 : 0)
    else values[i] = hash % (op.includes('reduce') ? 16 : 120)
  }
  return values
}

/** Blocks in reverse order, with a gap of one element after each. */
function spreadOut(counts) {
  return counts.map((_, at) => counts.slice(at + 1).reduce((offset, count) => offset + count + 1, 0))
}

/** The fields and input lengths of an op whose typical block has `count` elements. */
function shapeOf(op, dtype, ranks, count) {
  const size = ranks.length
  const root = size - 1
  const each = (length) => ranks.map((_, member) => (typeof length === 'function' ? length(member) : length))
  const only = (member, length) => each((other) => (other === member ? length : null))
  const uneven = (seed) => [count, 0, Math.ceil(count / 2)][seed % 3]
  const counts = each(uneven)
  const countMatrix = each((from) => each((to) => uneven(from + 2 * to + (from === 2 ? 1 : 0))))
  switch (op) {
    case 'broadcast':
      return [{ count, root: ranks[root] }, only(root, count)]
    case 'scatter':
      return [{ count, root: ranks[root] }, only(root, count * size)]
    case 'reduce':
    case 'gather':
      return [{ count, root: ranks[root] }, each(count)]
    case 'reducescatter':
    case 'alltoall':
      return [{ count }, each(count * size)]
    case 'allgatherv':
      return [{ counts }, counts]
    case 'reducescatterv':
      return [{ counts }, each(counts.reduce(add))]
    case 'alltoallvc':
      return [{ countMatrix }, countMatrix.map((row) => row.reduce(add))]
    case 'alltoallv': {
      const columns = each((to) => spreadOut(each((from) => countMatrix[from][to])))
      const recvDisplacements = each((from) => each((to) => columns[to][from]))
      const fields = { countMatrix, sendDisplacements: countMatrix.map(spreadOut), recvDisplacements }
      return [fields, countMatrix.map((row) => row.reduce(add) + size)]
    }
    case 'gatheralltoallv': {
      const range = (offset, length) => ({ offset: offset * sizeOf(dtype), length: length * sizeOf(dtype) })
      const rangesOf = (length, to) =>
        length ? [range(to + 1, length), range(0, 1), range(to, 0), range(1, 1)] : []
      return [{ ranges: countMatrix.map((row) => row.map(rangesOf)) }, each(count + size + 1)]
    }
    case 'sendrecv':
      return [{ count, from: ranks[root], to: ranks[0] }, only(root, count)]
    case 'barrier':
      return [{ dtype: undefined }, each(null)]
    default:
      return [{ count }, each(count)]
  }
}

/** `fields` has op and dtype, and may add reduce, algorithm and so on. */
export function caseOf(group, count, fields) {
  const [sizes, lengths] = shapeOf(fields.op, fields.dtype, group.ranks, count)
  const request = { group: group.name, ...fields, ...sizes }
  const inputs = lengths.map((length, member) =>
    length === null ? null : valuesFor(request, member, length),
  )
  const title = `${Object.values(fields).join(' ')} of ${count} on ${group.ranks.length} ranks`
  return { title, group, request, inputs, expected: expectedOutputs(request, group.ranks, inputs) }
}

export const ops = [
  ...['allreduce', 'reduce', 'broadcast', 'allgather', 'gather', 'scatter', 'reducescatter', 'alltoall'],
  ...['alltoallv', 'alltoallvc', 'allgatherv', 'reducescatterv', 'gatheralltoallv', 'sendrecv', 'barrier'],
]
