// Lookups over HTTP, and the forms of their replies, which /v1/rpc shares.
import type { FastifyRequest } from 'fastify'
import { type LookupBody, type LookupQuery, lookUp, lookUpMany } from '../schemas/tables.js'
import { HcomdError, invalid } from '../src/contract/errors.js'
import { requireWithin } from '../src/contract/limits.js'
import { type Metadata, SAFETENSORS_TYPE } from '../src/contract/safetensors.js'
import type { LookupCall, LookupRequest } from '../src/services/tables/prepared-lookup.js'
import type { Tables } from '../src/services/tables/tables.js'
import { type Answer, answerFrom, sendAnswer } from './http/answers.js'
import type { App } from './http/app.js'
import { JSON_TYPE, RAW_TYPE } from './http/bodies.js'
import { callerOf } from './http/connections.js'
import type { Shortcut } from './http/shortcut.js'
import { fieldsOf, replyTypeOf } from './row-forms.js'

export const LOOKUP_ROUTE = '/v1/tables/:name/lookup'

/** The reply that a call wants. `metadata` is for safetensors. */
export interface LookupForm extends LookupCall {
  type: string
  metadata?: Metadata
}

const JSON_HEADERS = { 'content-type': JSON_TYPE }

export async function answerLookup(
  tables: Tables,
  name: string,
  lookup: LookupRequest & Pick<LookupBody, 'output'>,
  form: LookupForm,
): Promise<Answer> {
  const { type, caller } = form
  if (lookup.output) {
    const placed = await tables.lookupInto(name, lookup, caller, lookup.output)
    const bytes = Buffer.from(JSON.stringify(placed))
    const hold = tables.budget.take('replyBytesInFlight').resize(bytes.length)
    return { headers: JSON_HEADERS, bytes, release: () => hold.release() }
  }
  if (type === JSON_TYPE) {
    const found = await tables.lookup(name, lookup, { json: { values: 0 }, ...form })
    return answerFrom(found, async () => ({ headers: JSON_HEADERS, bytes: await found.toJson() }))
  }
  const found = await tables.lookup(name, lookup, form)
  const bytes = type === RAW_TYPE ? found.rows : found.toSafetensors(form.metadata)
  return { headers: { 'content-type': type }, bytes, release: (reusable) => found.release(reusable) }
}

function outputOf({
  outputRank: rank,
  outputRegion: region,
  outputOffset: offset,
}: LookupQuery): LookupBody['output'] {
  if (rank !== undefined && region !== undefined) return { rank, region, offset }
  if ((rank ?? region ?? offset) !== undefined)
    throw invalid('an output needs both outputRank and outputRegion')
  return undefined
}

/**
 * Reads all that the head of a request says, and gives what answers any body under that head. The route and the
 * shortcut both call that, so neither can miss an option or a header. It holds no request.
 */
function answererOf(
  tables: Tables,
  request: Pick<FastifyRequest, 'mediaType' | 'headers' | 'raw'> & {
    params: { name: string }
    query: LookupQuery
  },
): (body: unknown) => Promise<Answer> {
  const { params, query, mediaType } = request
  const options = { missing: query.missing, pooling: query.pooling, output: outputOf(query) }
  const form = { type: replyTypeOf(request), caller: callerOf(request.raw.socket) }
  if (form.type === RAW_TYPE && query.pooling && !options.output)
    throw invalid(`pooling needs offsets; send them in JSON or ${SAFETENSORS_TYPE}`)
  return (body) =>
    answerLookup(tables, params.name, fieldsOf<LookupBody, typeof options>(mediaType, body, options), form)
}

async function answerAll(
  tables: Tables,
  lookups: (LookupBody & { table: string })[],
  form: LookupForm,
): Promise<Answer> {
  const settled = await Promise.allSettled(
    lookups.map((lookup) => answerLookup(tables, lookup.table, lookup, form)),
  )
  const answers = settled.flatMap((each) => (each.status === 'fulfilled' ? [each.value] : []))
  // Their rows have been printed, so the buffers are free whatever the socket does.
  return answerFrom({ release: () => answers.forEach(({ release }) => release(true)) }, () => {
    const position = settled.findIndex(({ status }) => status === 'rejected')
    if (position >= 0) {
      const error = (settled[position] as PromiseRejectedResult).reason as Error
      if (!(error instanceof HcomdError)) throw error
      throw new HcomdError(error.code, `lookups[${position}]: ${error.message}`, error.facts)
    }
    const items = answers.flatMap(({ bytes }) => [Buffer.from(','), bytes]).slice(1)
    return {
      headers: JSON_HEADERS,
      bytes: Buffer.concat([Buffer.from('{"results":['), ...items, Buffer.from(']}')]),
    }
  })
}

export function lookupRoutes(app: App, tables: Tables, shortcut: Shortcut): void {
  app.post(LOOKUP_ROUTE, { schema: lookUp }, async (request, reply) => {
    const answerer = answererOf(tables, request)
    const answer = await answerer(request.body)
    // The shortcut may answer a body twice, and checks no JSON.
    if (request.mediaType !== JSON_TYPE && request.query.outputRegion === undefined)
      shortcut.learn(request.raw, answerer)
    return sendAnswer(reply, answer)
  })

  app.post('/v1/lookups', { schema: lookUpMany }, async ({ body: { lookups }, raw }, reply) => {
    requireWithin('lookupsPerCall', lookups.length, 'lookups')
    const form = { type: JSON_TYPE, caller: callerOf(raw.socket), json: { values: 0 } }
    return sendAnswer(reply, await answerAll(tables, lookups, form))
  })
}
