// Requests in each of the API's forms, and a check of a refusal.
import { bytesOf, viewAs } from '../../dist/src/contract/dtypes.js'
import {
  SAFETENSORS_TYPE,
  decodeSafetensors,
  encodeSafetensors,
} from '../../dist/src/contract/safetensors.js'

const ARRAYS = {
  F32: Float32Array,
  F64: Float64Array,
  I32: Int32Array,
  I64: BigInt64Array,
  U64: BigUint64Array,
  U8: Uint8Array,
  F16: Uint16Array,
  BF16: Uint16Array,
}

export function tensor(dtype, values, shape = [values.length]) {
  const items = dtype.endsWith('64') && dtype !== 'F64' ? values.map(BigInt) : values
  return { dtype, shape, data: bytesOf(ARRAYS[dtype].from(items)) }
}

export function matrix(rows, dim = rows[0].length) {
  return tensor('F32', rows.flat(), [rows.length, dim])
}

export function stringKeys(keys) {
  let end = 0
  const offsets = [0, ...keys.map((key) => (end += Buffer.byteLength(key)))]
  return { keyBytes: tensor('U8', [...Buffer.from(keys.join(''))]), keyOffsets: tensor('I64', offsets) }
}

export function rawKeys(keys) {
  return tensor('U64', keys).data
}

export function floatsOf(bytes) {
  return [...viewAs(Float32Array, bytes)]
}

/** The reply gains `tensors` and `metadata` if it is safetensors. */
export async function postTensors(rank, path, tensors, headers) {
  const reply = await rank.post(path, encodeSafetensors(tensors), {
    'content-type': SAFETENSORS_TYPE,
    ...headers,
  })
  return reply.headers['content-type'] === SAFETENSORS_TYPE
    ? { ...reply, ...decodeSafetensors(reply.bytes) }
    : reply
}

let tablesMade = 0

/** Gives the table's path. */
export async function makeTable(rank, definition, keys, vectors) {
  const path = `/v1/tables/t${++tablesMade}`
  await rank.must('PUT', path, definition)
  if (keys) await rank.must('POST', `${path}/write`, { keys, vectors })
  return path
}

export function refused(t, { status, headers, body }, expectedStatus, code, detail = /./) {
  t.match(
    { ...body, httpStatus: status, type: headers['content-type'] },
    {
      httpStatus: expectedStatus,
      status: expectedStatus,
      code,
      detail,
      type: /^application\/problem\+json/,
    },
    `${code}: ${detail}`,
  )
}

export async function scanAll(rank, path, limit) {
  const rows = []
  let cursor
  do {
    const page = await rank.must('POST', `${path}/scan`, { cursor, limit })
    rows.push(...page.keys.map((key, i) => [key, page.vectors[i]]))
    cursor = page.next
  } while (cursor)
  return rows
}
