// The routes that carry rows each take JSON or a binary form, and answer in the same.
import type { FastifyReply, FastifyRequest } from 'fastify'
import { invalid } from '../src/contract/errors.js'
import { limits } from '../src/contract/limits.js'
import { SAFETENSORS_TYPE, decodeSafetensors } from '../src/contract/safetensors.js'
import { TABLE_ID_HEADER, parseTableIds } from '../src/contract/table-ids.js'
import type { Arrays } from '../src/services/tables/arrays.js'
import { rawKeys } from '../src/services/tables/keys.js'
import type { Names } from '../src/services/tables/names.js'
import type { Tables } from '../src/services/tables/tables.js'
import type { Answer } from './http/answers.js'
import { JSON_TYPE, RAW_TYPE } from './http/bodies.js'
import { errorForClient, sendError } from './http/problems.js'

/** A JSON body as it is, or a binary body's arrays together with the query's options. */
export function fieldsOf<Json, Options extends object>(
  mediaType: string | undefined,
  body: unknown,
  options: Options,
): Json | (Options & Arrays) {
  if (body === undefined) throw invalid('the body is missing')
  if (mediaType !== JSON_TYPE) {
    const { tensors } = mediaType === RAW_TYPE ? rawKeys(body as Buffer) : decodeSafetensors(body as Buffer)
    return { tensors, ...options }
  }
  const misplaced = Object.entries(options).find(([, value]) => value !== undefined)
  if (misplaced)
    throw invalid(`the query has "${misplaced[0]}", but with a JSON body the options go in the body`)
  return body as Json
}

export function replyTypeOf({
  mediaType = JSON_TYPE,
  headers,
}: Pick<FastifyRequest, 'mediaType' | 'headers'>): string {
  return headers.accept === SAFETENSORS_TYPE ? SAFETENSORS_TYPE : mediaType
}

/** The names, with what a request's headers say of them. */
export function namesOf(names: readonly string[], headers: FastifyRequest['headers']): Names {
  return {
    names,
    ids: parseTableIds(headers[TABLE_ID_HEADER]),
    idempotencyKey: headers['idempotency-key'] as string | undefined,
  }
}

export interface TableAnswer extends Answer {
  tableIds: string[]
}

/** Past the limit the header is left out, as clients and proxies refuse a reply whose head is long. */
export function fromTables(
  tables: readonly { id: string }[],
  { headers, bytes, release }: Answer,
): TableAnswer {
  const tableIds = tables.map(({ id }) => id)
  if (tableIds.length <= limits.headerTableIds) headers = { [TABLE_ID_HEADER]: tableIds.join(), ...headers }
  return { headers, bytes, release, tableIds }
}

/** The error handler of a route that writes. It also gets what is refused before the route's own handler. */
export function withOutcome(
  tables: Tables,
  namesIn: (request: FastifyRequest) => readonly string[],
): (thrown: unknown, request: FastifyRequest, reply: FastifyReply) => void {
  return (thrown, request, reply) =>
    void tables
      .withOutcome(errorForClient(thrown, request), namesOf(namesIn(request), request.headers))
      .then((error) => sendError(error, request, reply))
}
