// The calls of /v1/rpc. Each takes the body of its HTTP route and gives that route's reply.
import type { FastifyRequest } from 'fastify'
import { CollectiveRequest, JoinRequest, TransferRequest } from '../schemas/collectives.js'
import { callOverSocket, RpcRequest } from '../schemas/rpc.js'
import type { Hold } from '../src/base/budget.js'
import type { Drain } from '../src/base/cluster/drain.js'
import type { Collectives } from '../src/services/collectives/collectives.js'
import { dtypes } from '../src/contract/dtypes.js'
import { invalid } from '../src/contract/errors.js'
import { parseJson } from '../src/contract/json.js'
import { requireWithin } from '../src/contract/limits.js'
import { decodeSafetensors, encodeSafetensors, type Tensor } from '../src/contract/safetensors.js'
import { type JobRecord, type Jobs, withOutputs } from '../src/base/jobs/jobs.js'
import type { Tables } from '../src/services/tables/tables.js'
import { callerOf } from './http/connections.js'
import { errorForClient } from './http/problems.js'
import type { App } from './http/app.js'
import { bodyChecker } from './http/validation.js'
import { requireUpgrade } from './http/websockets.js'
import { type Call, text } from './rpc-call.js'
import { type Frame, RpcSocket } from './rpc-socket.js'
import { tableCalls, withOutcome } from './rpc-tables.js'
import { requireJobs } from './jobs.js'
import { logChange, requireRight, rights } from './rights.js'

interface Services {
  tables: Tables
  collectives: Collectives
  jobs: Jobs
}

const check = {
  request: bodyChecker(RpcRequest),
  collective: bodyChecker(CollectiveRequest),
  join: bodyChecker(JoinRequest),
  transfer: bodyChecker(TransferRequest),
}

function jobFrame({ id, tensors }: Call, record: JobRecord, jobs: Jobs): Frame {
  const { job, outputs } = record
  if (!tensors || !outputs) {
    const hold = jobs.holdRendered(record)
    return { ...text({ id, result: withOutputs(record) }), release: () => hold.release() }
  }
  const { safetensors: dtype, bytes } = dtypes[outputs.dtype]
  const named = outputs.values.flatMap((data, member) =>
    data
      ? [[`outputs.${member}`, { dtype, shape: job.outputShape ?? [data.length / bytes], data }] as const]
      : [],
  )
  return {
    data: encodeSafetensors(Object.fromEntries(named), { request: JSON.stringify({ id, result: job }) }),
    binary: true,
  }
}

const calls: Record<Call['call'], (call: Call, services: Services) => Promise<Frame>> = {
  ...tableCalls,

  async collective(call, { collectives, jobs }) {
    const tensors = call.tensors?.size ? call.tensors : undefined
    const id = await collectives.start(check.collective(call.body ?? {}), call.idempotencyKey, tensors)
    return jobFrame(call, await jobs.succeeded(id), jobs)
  },

  async join({ id, key, body = {}, tensors, idempotencyKey, caller }, { collectives }) {
    if (key === undefined) throw invalid('join needs the field "key"')
    if (tensors?.size) throw invalid('a join takes no tensors here; give inputRegion and outputRegion')
    if (idempotencyKey !== undefined)
      throw invalid('a join takes no idempotencyKey; its round tells it from others')
    return text({ id, result: await collectives.joins.joinByPlace(key, check.join(body), caller) })
  },

  async transfer(call, { collectives, jobs }) {
    if (call.tensors?.size) throw invalid('a transfer takes no tensors')
    const id = await collectives.transfer(check.transfer(call.body ?? {}), call.idempotencyKey)
    return jobFrame(call, await jobs.succeeded(id), jobs)
  },
}

/** The operation whose right each call needs. */
const operations: Record<Call['call'], string> = {
  lookup: 'lookUp',
  write: 'writeRows',
  delete: 'deleteRows',
  nearest: 'findNearest',
  'features/lookup': 'lookUpFeatures',
  'features/gradient': 'applyFeatureGradients',
  swap: 'swapTables',
  collective: 'startCollective',
  transfer: 'startTransfer',
  join: 'joinCollective',
}

function decode(
  data: Buffer,
  binary: boolean,
): { fields: unknown; tensors?: Map<string, Tensor>; heapBytes: number } {
  requireWithin(binary ? 'binaryBodyBytes' : 'jsonBodyBytes', data.length, 'bytes of message')
  const { tensors, metadata } = binary ? decodeSafetensors(data) : { metadata: { request: data } }
  if (metadata.request === undefined)
    throw invalid('a binary frame needs its fields as JSON under the metadata key "request"')
  let heapBytes = 0
  const fields = parseJson(metadata.request, (bytes) => (heapBytes = bytes))
  return { fields, tensors, heapBytes }
}

export function rpcRoutes(app: App, services: Services, drain: Drain): void {
  let inFlight = 0
  drain.waitWhile(() => inFlight > 0)

  async function answer(data: Buffer, binary: boolean, hold: Hold, upgrade: FastifyRequest): Promise<Frame> {
    let id: unknown
    let request: RpcRequest | undefined
    let isAdmitted = false
    inFlight++
    try {
      const { fields, tensors, heapBytes } = decode(data, binary)
      id = (fields as { id?: unknown } | null)?.id
      request = check.request(fields)
      // Only now, as a refusal needs the id.
      hold.add(heapBytes)
      const { token } = upgrade
      const [operation, body] = [operations[request.call], request.body ?? {}]
      requireRight(token, operation, request.table, body)
      const admitting = drain.admit()
      if (admitting) await admitting
      isAdmitted = true
      if (token.names) await requireJobs(token, services.jobs, body)
      const frame = await calls[request.call](
        { tensors, caller: callerOf(upgrade.raw.socket), ...request },
        services,
      )
      logChange(upgrade.log, token, operation, `${request.call} over /v1/rpc`, request.table, body)
      return frame
    } catch (thrown) {
      let error = errorForClient(thrown, upgrade)
      if (request && !isAdmitted && rights.get(operations[request.call])!.access !== 'read')
        error = error.beforeAnyChange(request.idempotencyKey)
      if (request) error = await withOutcome(error, request, services.tables)
      const readable = typeof id === 'number' || typeof id === 'string'
      return text({ id: readable ? id : null, error: error.toProblem() })
    } finally {
      inFlight--
    }
  }

  app.route({
    method: 'GET',
    url: '/v1/rpc',
    schema: callOverSocket,
    handler: requireUpgrade,
    wsHandler(socket, upgrade) {
      new RpcSocket(socket, upgrade.raw.socket, app.budget, (data, binary, hold) =>
        answer(data, binary, hold, upgrade),
      )
    },
  })
}
