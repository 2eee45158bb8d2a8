// One call about tables, through each rank and each way in: HTTP and /v1/rpc, as JSON and as tensors.
import { once } from 'node:events'
import { WebSocket } from 'ws'
import { keysOfTensors, vectorsOfTensor, widen } from '../../dist/src/client/tensors.js'
import { decodeSafetensors, encodeSafetensors } from '../../dist/src/contract/safetensors.js'
import { floatsOf, matrix, postTensors, stringKeys, tensor } from './forms.js'

const rowsOf = (values, [count, width]) =>
  Array.from({ length: count }, (_, row) => Array.from(values.slice(row * width, (row + 1) * width)))

/** Undefined where tensors cannot say it: for no keys, or for strings among integers. */
function inTensors({ keys, values, vectors, gradients, lengths, offsets, weights, ...options }) {
  const list = keys ?? values
  const kinds = new Set(list?.map((key) => typeof key === 'string'))
  if (list && kinds.size !== 1) return undefined
  const floats = (rows) => matrix(rows.map((row) => row.map(Number)))
  const tensors = {
    ...(list && (kinds.has(true) ? stringKeys(list) : { [keys ? 'keys' : 'values']: tensor('I64', list) })),
    ...(vectors && { vectors: floats(vectors) }),
    ...(gradients && { gradients: floats(gradients) }),
    ...(lengths && { lengths: tensor('I32', lengths) }),
    ...(offsets && { offsets: tensor('I64', offsets) }),
    ...(weights && { weights: tensor('F32', weights.map(Number)) }),
  }
  return { tensors, options: JSON.parse(JSON.stringify(options)) }
}

function fromTensors({ tensors, metadata }) {
  const { vectors, found, scores } = Object.fromEntries(tensors)
  if (scores) {
    const keys = Array.from(keysOfTensors(tensors), String)
    return { keys: rowsOf(keys, scores.shape), scores: rowsOf(floatsOf(scores.data), scores.shape) }
  }
  return {
    vectors: rowsOf(widen(vectorsOfTensor(vectors)), vectors.shape),
    ...(found && { found: Array.from(found.data, Boolean) }),
    ...(metadata.unavailableRanks && { unavailableRanks: JSON.parse(metadata.unavailableRanks) }),
  }
}

/** JSON has the shortest digits that give each float32 back. */
function fromJson(result) {
  for (const name of ['vectors', 'scores'].filter((name) => name in result))
    result[name] = result[name].map((row) => row.map(Math.fround))
  return result
}

const failure = (problem) => Object.assign(new Error(problem.detail), problem)

function overHttp(rank, binary) {
  return async (call, table, fields, { tableIds, idempotencyKey } = {}) => {
    const path = table ? `/v1/tables/${table}/${call}` : `/v1/${call === 'swap' ? 'swaps' : call}`
    const headers = { 'hcomd-table-id': tableIds?.join(), 'idempotency-key': idempotencyKey }
    const form = binary && call !== 'swap' && inTensors(fields)
    const reply = await (form
      ? postTensors(rank, `${path}?${new URLSearchParams(form.options)}`, form.tensors, headers)
      : rank.post(path, fields, headers))
    if (reply.status !== 200) throw failure(reply.body)
    const ids = reply.headers['hcomd-table-id']
    return { ...(reply.tensors ? fromTensors(reply) : fromJson(reply.body)), tableIds: ids?.split(',') }
  }
}

async function overRpc(t, rank) {
  const socket = new WebSocket(`${rank.url.replace('http', 'ws')}/v1/rpc`)
  t.teardown(() => socket.terminate())
  const waiting = new Map()
  let lastId = 0
  socket.on('message', (data, binary) => {
    const decoded = binary && decodeSafetensors(data)
    const { id, result, error, tableIds } = JSON.parse(binary ? decoded.metadata.request : data)
    const { resolve, reject } = waiting.get(id)
    if (error) reject(failure(error))
    else resolve({ ...(binary ? fromTensors(decoded) : fromJson(result)), tableIds })
  })
  await once(socket, 'open')
  return [false, true].map((binary) => (call, table, fields, conditions) => {
    const form = binary && call !== 'swap' && inTensors(fields)
    const id = ++lastId
    const request = JSON.stringify({ id, call, table, body: form ? form.options : fields, ...conditions })
    socket.send(form ? encodeSafetensors(form.tensors, { request }) : request)
    return new Promise((resolve, reject) => waiting.set(id, { resolve, reject }))
  })
}

/**
 * Each way is `(call, table, fields, {tableIds, idempotencyKey})`, and gives the JSON reply with `tableIds`, or
 * throws the problem. `any` takes them in turn.
 */
export async function waysInto(t, ranks) {
  const all = []
  for (const rank of ranks) all.push(overHttp(rank, false), overHttp(rank, true), ...(await overRpc(t, rank)))
  let turn = 0
  return { all, any: (...args) => all[turn++ % all.length](...args) }
}
