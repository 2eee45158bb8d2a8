// Lookups and neighbours over HTTP.
import type { FastifyRequest } from 'fastify'
import {
  type LookupBody,
  type LookupQuery,
  type NearestBody,
  findNearest,
  lookUp,
  lookUpMany,
} from '../schemas/rows.js'
import type { Caller } from '../src/base/caller.js'
import { HcomdError, invalid } from '../src/contract/errors.js'
import { requireWithin } from '../src/contract/limits.js'
import { SAFETENSORS_TYPE } from '../src/contract/safetensors.js'
import type { LocalTable } from '../src/services/tables/local-table.js'
import type { Tables } from '../src/services/tables/tables.js'
import { type Answer, answerFrom, sendAnswer } from './http/answers.js'
import type { App } from './http/app.js'
import { JSON_TYPE, RAW_TYPE } from './http/bodies.js'
import { callerOf } from './http/connections.js'
import type { Shortcut } from './http/shortcut.js'
import { answerLookup, answerLookupIn, answerNearest } from './lookup-answers.js'
import { fieldsOf, fromTables, namesOf, replyTypeOf } from './row-forms.js'

export const LOOKUP_ROUTE = '/v1/tables/:name/lookup'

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
  const names = namesOf([params.name], request.headers)
  const options = {
    missing: query.missing,
    unavailable: query.unavailable,
    pooling: query.pooling,
    output: outputOf(query),
  }
  const form = { type: replyTypeOf(request), caller: callerOf(request.raw.socket) }
  if (form.type === RAW_TYPE && query.pooling && !options.output)
    throw invalid(`pooling needs offsets; send them in JSON or ${SAFETENSORS_TYPE}`)
  return (body) =>
    answerLookup(tables, names, fieldsOf<LookupBody, typeof options>(mediaType, body, options), form)
}

function inLookup(position: number, error: unknown): unknown {
  if (!(error instanceof HcomdError)) return error
  return new HcomdError(error.code, `lookups[${position}]: ${error.message}`, error.facts)
}

async function answerAll(
  tables: Tables,
  named: LocalTable[],
  lookups: LookupBody[],
  caller: Caller,
): Promise<Answer> {
  const form = { type: JSON_TYPE, caller, json: { values: 0 } }
  const settled = await Promise.allSettled(
    lookups.map((lookup, at) => answerLookupIn(tables, named[at]!, lookup, form)),
  )
  const answers = settled.flatMap((each) => (each.status === 'fulfilled' ? [each.value] : []))
  // Their rows have been printed, so the buffers are free whatever the socket does.
  return answerFrom({ release: () => answers.forEach(({ release }) => release(true)) }, () => {
    const position = settled.findIndex(({ status }) => status === 'rejected')
    if (position >= 0) throw inLookup(position, (settled[position] as PromiseRejectedResult).reason)
    const items = answers.flatMap(({ bytes }) => [Buffer.from(','), bytes]).slice(1)
    return {
      headers: { 'content-type': JSON_TYPE },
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
      shortcut.learn(request, answerer)
    return sendAnswer(reply, answer)
  })

  app.post('/v1/lookups', { schema: lookUpMany }, async ({ body: { lookups }, headers, raw }, reply) => {
    requireWithin('lookupsPerCall', lookups.length, 'lookups')
    const names = lookups.map(({ table }) => table)
    names.forEach((name, position) => {
      try {
        tables.specOf(name)
      } catch (error) {
        throw inLookup(position, error)
      }
    })
    const answer = await tables.names.on(namesOf(names, headers), async (named) =>
      fromTables(named, await answerAll(tables, named, lookups, callerOf(raw.socket))),
    )
    return sendAnswer(reply, answer)
  })

  app.post('/v1/tables/:name/nearest', { schema: findNearest }, async (request, reply) => {
    const { params, query, headers, mediaType, body, raw } = request
    const fields = fieldsOf<NearestBody, typeof query>(mediaType, body, query)
    const form = { type: replyTypeOf(request), caller: callerOf(raw.socket) }
    return sendAnswer(reply, await answerNearest(tables, namesOf([params.name], headers), fields, form))
  })
}
