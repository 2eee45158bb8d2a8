// Writes, deletes and scans.
import {
  type DeleteBody,
  type ScanOptions,
  type WriteBody,
  deleteRows,
  scanRows,
  writeRows,
} from '../schemas/rows.js'
import type { Tables } from '../src/services/tables/tables.js'
import { answerFrom, sendAnswer } from './http/answers.js'
import type { App } from './http/app.js'
import { JSON_TYPE } from './http/bodies.js'
import { callerOf } from './http/connections.js'
import { fieldsOf, namesOf, replyTypeOf, withOutcome } from './row-forms.js'

export function rowRoutes(app: App, tables: Tables): void {
  const errorHandler = withOutcome(tables, ({ params }) => [(params as { name: string }).name])

  app.post(
    '/v1/tables/:name/write',
    { schema: writeRows, errorHandler },
    ({ params, query, headers, mediaType, body }) =>
      tables.write(
        namesOf([params.name], headers),
        fieldsOf<WriteBody, typeof query>(mediaType, body, query),
      ),
  )

  app.post(
    '/v1/tables/:name/delete',
    { schema: deleteRows, errorHandler },
    ({ params, headers, mediaType, body }) =>
      tables.delete(namesOf([params.name], headers), fieldsOf<DeleteBody, object>(mediaType, body, {})),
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
