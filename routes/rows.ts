// The routes that carry rows. Each takes JSON or a binary form, and answers in the same.
import type { FastifyReply, FastifyRequest } from 'fastify'
import {
  type DeleteBody,
  type LookupBody,
  type ScanOptions,
  type WriteBody,
  deleteRows,
  lookUp,
  lookUpMany,
  scanRows,
  writeRows,
} from '../schemas/tables.js'
import { HcomdError, invalid } from '../src/contract/errors.js'
import { requireWithin } from '../src/contract/limits.js'
import { SAFETENSORS_TYPE, decodeSafetensors } from '../src/contract/safetensors.js'
import type { Arrays } from '../src/services/tables/arrays.js'
import { rawKeys } from '../src/services/tables/keys.js'
import { type JsonBudget, type LookupRequest, jsonBudget } from '../src/services/tables/lookups.js'
import type { Tables } from '../src/services/tables/tables.js'
import { JSON_TYPE, RAW_TYPE } from './http/bodies.js'
import type { App } from './http/app.js'
import { type Answer, type Shortcut, releaseWhenSent } from './http/shortcut.js'

type Request = Pick<FastifyRequest, 'mediaType' | 'body' | 'headers'>

export const LOOKUP_ROUTE = '/v1/tables/:name/lookup'

function tensorsOf(type: string | undefined, body: Buffer): Arrays['tensors'] {
  return (type === RAW_TYPE ? rawKeys(body) : decodeSafetensors(body)).tensors
}

/** A JSON body as it is, or a binary body's arrays together with the query's options. */
function fieldsOf<Json, Options extends object>(
  { mediaType, body }: Request,
  options: Options,
): Json | (Options & Arrays) {
  if (body === undefined) throw invalid('the body is missing')
  if (mediaType !== JSON_TYPE) return { ...options, tensors: tensorsOf(mediaType, body as Buffer) }
  const misplaced = Object.entries(options).find(([, value]) => value !== undefined)
  if (misplaced)
    throw invalid(`the query has "${misplaced[0]}", but with a JSON body the options go in the body`)
  return body as Json
}

function replyTypeOf({ mediaType = JSON_TYPE, headers }: Request): string {
  return headers.accept === SAFETENSORS_TYPE ? SAFETENSORS_TYPE : mediaType
}

function outputOf(rank?: number, region?: string, offset?: number): LookupBody['output'] {
  if (rank !== undefined && region !== undefined) return { rank, region, offset }
  if ((rank ?? region ?? offset) !== undefined)
    throw invalid('an output needs both outputRank and outputRegion')
  return undefined
}

function sendBytes(reply: FastifyReply, type: string, bytes: Buffer): FastifyReply {
  return reply.header('content-type', type).send(bytes)
}

/** The text of one lookup's JSON result. */
export async function lookUpAsJson(
  tables: Tables,
  name: string,
  lookup: LookupRequest & Pick<LookupBody, 'output'>,
  budget: JsonBudget = jsonBudget(),
): Promise<Buffer> {
  if (lookup.output) return Buffer.from(JSON.stringify(await tables.lookupInto(name, lookup, lookup.output)))
  const found = await tables.lookup(name, lookup, budget)
  return found.toJson().finally(() => found.release())
}

async function lookUpAsBytes(
  tables: Tables,
  name: string,
  lookup: LookupRequest,
  type: string,
): Promise<Answer> {
  const found = await tables.lookup(name, lookup)
  const bytes = type === RAW_TYPE ? found.rows : found.toSafetensors()
  return { type, bytes, release: (reusable) => found.release(reusable) }
}

/** Outside the route, so that what a connection remembers holds no request. */
function lookupsLike(tables: Tables, name: string, type: string, { missing, pooling }: LookupRequest) {
  return (body: Buffer) =>
    lookUpAsBytes(tables, name, { missing, pooling, tensors: tensorsOf(type, body) }, type)
}

export function rowRoutes(app: App, tables: Tables, shortcut: Shortcut): void {
  app.post(LOOKUP_ROUTE, { schema: lookUp }, async (request, reply) => {
    const { missing, pooling, outputRank, outputRegion, outputOffset } = request.query
    const options = { missing, pooling, output: outputOf(outputRank, outputRegion, outputOffset) }
    const lookup = fieldsOf<LookupBody, typeof options>(request, options)
    const type = replyTypeOf(request)
    if (type === JSON_TYPE || lookup.output) {
      return sendBytes(reply, JSON_TYPE, await lookUpAsJson(tables, request.params.name, lookup))
    }
    if (type === RAW_TYPE && pooling)
      throw invalid(`pooling needs offsets; send them in JSON or ${SAFETENSORS_TYPE}`)

    const answer = await lookUpAsBytes(tables, request.params.name, lookup, type)
    releaseWhenSent(reply.raw, answer)
    if (request.mediaType === type)
      shortcut.learn(request.raw, lookupsLike(tables, request.params.name, type, options))
    return sendBytes(reply, type, answer.bytes)
  })

  app.post('/v1/lookups', { schema: lookUpMany }, async ({ body: { lookups } }, reply) => {
    requireWithin('lookupsPerCall', lookups.length, 'lookups')
    const budget = jsonBudget()
    const results = await Promise.all(
      lookups.map((lookup, position) =>
        lookUpAsJson(tables, lookup.table, lookup, budget).catch((error: unknown) => {
          if (!(error instanceof HcomdError)) throw error
          throw new HcomdError(error.code, `lookups[${position}]: ${error.message}`, error.facts)
        }),
      ),
    )
    const items = results.flatMap((result) => [Buffer.from(','), result]).slice(1)
    return sendBytes(
      reply,
      JSON_TYPE,
      Buffer.concat([Buffer.from('{"results":['), ...items, Buffer.from(']}')]),
    )
  })

  app.post('/v1/tables/:name/write', { schema: writeRows }, (request) => {
    const write = fieldsOf<WriteBody, typeof request.query>(request, request.query)
    return tables.write(request.params.name, write, request.headers['idempotency-key'])
  })

  app.post('/v1/tables/:name/delete', { schema: deleteRows }, (request) =>
    tables.delete(request.params.name, fieldsOf<DeleteBody, object>(request, {})),
  )

  app.post('/v1/tables/:name/scan', { schema: scanRows }, async (request, reply) => {
    const bodiless = !request.body || (request.body as Buffer).length === 0
    const scan = bodiless ? request.query : fieldsOf<ScanOptions, ScanOptions>(request, request.query)
    const type = replyTypeOf(request)
    return sendBytes(
      reply,
      type,
      await tables.scan(request.params.name, scan, type === JSON_TYPE ? 'json' : 'safetensors'),
    )
  })
}
