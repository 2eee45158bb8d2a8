// Runs a case in each of the three forms. Each gives {error} or {job?, outputs}, with outputs as numbers.
import assert from 'node:assert/strict'
import { randomUUID } from 'node:crypto'
import { decode, encode, sizeOf, toleranceOf } from './elements.js'
import { UNTOUCHED } from './reference.js'

const GUARD_BYTE = 0x55
/** Aligned for any element, but not for a vector register. */
const MARGIN = 24

export const partPath = (region, rank, query = '') => `/v1/regions/${region}/ranks/${rank}?${query}`

/** `regions` names two. Also checks that no byte around the output changes, and none of the input. */
export async function onRegions(
  cluster,
  { group, request, inputs, expected },
  [source, target],
  inPlace = false,
) {
  const { dtype = 'uint8' } = request
  const ranks = group.ranks.map((rank) => cluster.ranks[rank])
  const guarded = (bytes) =>
    Buffer.concat([Buffer.alloc(MARGIN, GUARD_BYTE), bytes, Buffer.alloc(MARGIN, GUARD_BYTE)])
  const sent = inputs.map((values) => guarded(encode(dtype, values ?? [])))
  const blank = expected.map((values) =>
    guarded(Buffer.alloc((values?.length ?? 0) * sizeOf(dtype), GUARD_BYTE)),
  )
  const before = ranks.map((_, member) => (inPlace && inputs[member] ? sent[member] : blank[member]))
  const read = (rank, region, { length }) => rank.must('GET', partPath(region, rank.rank, `length=${length}`))
  await Promise.all(
    ranks.flatMap((rank, member) => [
      inPlace || rank.must('PUT', partPath(source, rank.rank), sent[member]),
      rank.must('PUT', partPath(target, rank.rank), before[member]),
    ]),
  )

  const places = inPlace
    ? { input: { region: target, offset: MARGIN } }
    : { input: { region: source, offset: MARGIN }, output: { region: target, offset: MARGIN } }
  const { status, body } = await cluster.next().post('/v1/collectives?wait=true', { ...request, ...places })
  const outputs = await Promise.all(
    ranks.map(async (rank, member) => {
      const after = await read(rank, target, before[member])
      if (!inPlace) assert(sent[member].equals(await read(rank, source, sent[member])), 'the input changed')
      if (status !== 200 || !expected[member]) {
        assert(after.equals(before[member]), `rank ${rank.rank} has no output, but its region changed`)
        return null
      }
      const output = after.subarray(MARGIN, -MARGIN)
      assert(after.equals(guarded(output)), `bytes around the output of rank ${rank.rank} changed`)
      return decode(dtype, output)
    }),
  )
  const [untouched] = decode(dtype, Buffer.alloc(8, GUARD_BYTE))
  return status === 200 ? { job: body, outputs, untouched } : { error: body }
}

export async function inline(cluster, { request, inputs }) {
  const { status, body } = await cluster
    .next()
    .post('/v1/collectives?wait=true', { ...request, count: undefined, inputs })
  if (status !== 200) return { error: body }
  return { job: body, outputs: body.outputs.map((values) => values && values.map(Number)), untouched: 0 }
}

export function joinPath(key, fields) {
  const given = Object.entries({ round: 0, ...fields }).filter(([, value]) => value !== undefined)
  const query = new URLSearchParams(
    given.map(([name, value]) => [name, Array.isArray(value) ? JSON.stringify(value) : value]),
  )
  return `/v1/collectives/${key}/join?${query}`
}

export async function joined(cluster, { group, request, inputs, expected }) {
  const { dtype = 'uint8' } = request
  const path = joinPath(randomUUID(), { ...request, count: undefined })
  const replies = await Promise.all(
    group.ranks.map((rank, member) => cluster.ranks[rank].post(path, encode(dtype, inputs[member] ?? []))),
  )
  assert.equal(new Set(replies.map(({ status }) => status)).size, 1, 'the members got different answers')
  if (replies[0].status !== 200) return { error: replies[0].body }
  const outputs = replies.map(({ bytes }, member) =>
    expected[member] || bytes.length ? decode(dtype, bytes) : null,
  )
  return { outputs, untouched: 0 }
}

/** What is wrong with a result, or undefined. */
export function faultOf({ request, expected }, { error, job, outputs, untouched }) {
  if (error) return `${error.code}: ${error.detail}`
  if (job?.ranks.some(({ doneBytes, totalBytes }) => doneBytes !== totalBytes))
    return 'it ended with bytes to do'
  const tolerance = request.reduce === 'avg' || request.reduce === 'adasum' ? toleranceOf(request.dtype) : 0
  for (const [member, wanted] of expected.entries()) {
    const output = outputs[member]
    if (output?.length !== wanted?.length)
      return `member ${member} has ${output?.length} elements, not ${wanted?.length}`
    const isWrong = (value, i) =>
      value === UNTOUCHED
        ? output[i] !== untouched
        : !(Math.abs(output[i] - value) <= tolerance * Math.max(1, Math.abs(value)))
    const at = wanted?.findIndex(isWrong) ?? -1
    if (at >= 0) return `member ${member} has ${output[at]} at ${at}, not ${wanted[at]}`
  }
}
