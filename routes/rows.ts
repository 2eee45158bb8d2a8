// Writes, deletes and scans.
import type { FastifyReply, FastifyRequest } from 'fastify'
import {
  type DeleteBody,
  type ScanOptions,
  type WriteBody,
  deleteRows,
  scanRows,
  writeRows,
} from '../schemas/tables.js'
import type { Tables } from '../src/services/tables/tables.js'
import { answerFrom, sendAnswer } from './http/answers.js'
import type { App } from './http/app.js'
import { JSON_TYPE } from './http/bodies.js'
import { callerOf } from './http/connections.js'
import { errorForClient, sendError } from './http/problems.js'
import { fieldsOf, replyTypeOf } from './row-forms.js'

export function rowRoutes(app: App, tables: Tables): void {
  /** Also for what is refused before the handler. */
  function errorHandler(thrown: unknown, request: FastifyRequest, reply: FastifyReply): void {
    const { name } = request.params as { name: string }
    const key = request.headers['idempotency-key'] as string | undefined
    void tables
      .withOutcome(errorForClient(thrown, request), name, key)
      .then((error) => sendError(error, request, reply))
  }

  app.post(
    '/v1/tables/:name/write',
    { schema: writeRows, errorHandler },
    ({ params, query, headers, mediaType, body }) =>
      tables.write(
        params.name,
        fieldsOf<WriteBody, typeof query>(mediaType, body, query),
        headers['idempotency-key'],
      ),
  )

  app.post(
    '/v1/tables/:name/delete',
    { schema: deleteRows, errorHandler },
    ({ params, headers, mediaType, body }) =>
      tables.delete(
        params.name,
        fieldsOf<DeleteBody, object>(mediaType, body, {}),
        headers['idempotency-key'],
      ),
  )

  app.post('/v1/tables/:name/scan', { schema: scanRows }, async (request, reply) => {
    const { params, query, mediaType, body, raw } = request
    const bodiless = !body || (body as Buffer).length === 0
    const scan = bodiless ? query : fieldsOf<ScanOptions, ScanOptions>(mediaType, body, query)
    const type = replyTypeOf(request)
    const form = type === JSON_TYPE ? 'json' : 'safetensors'
    const answer = await answerFrom(app.budget.take('replyBytesInFlight'), async (hold) => ({
      headers: { 'content-type': type },
      bytes: await tables.scan(params.name, scan, form, callerOf(raw.socket), hold),
    }))
    return sendAnswer(reply, answer)
  })
}
