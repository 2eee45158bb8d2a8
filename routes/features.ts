import type { FastifyRequest } from 'fastify'
import {
  type FeatureGradientBody,
  type FeatureLookupBody,
  TableNames,
  applyFeatureGradients,
  lookUpFeatures,
} from '../schemas/features.js'
import { Strict } from '../schemas/basics.js'
import { invalid } from '../src/contract/errors.js'
import type { Tables } from '../src/services/tables/tables.js'
import { sendAnswer } from './http/answers.js'
import type { App } from './http/app.js'
import { callerOf } from './http/connections.js'
import { bodyChecker } from './http/validation.js'
import { answerFeatures } from './lookup-answers.js'
import { fieldsOf, namesOf, replyTypeOf, withOutcome } from './row-forms.js'

const checkNames = bodyChecker(Strict({ tables: TableNames }))

/** With a binary body, the names come as one text. */
function withNames<Fields extends { tables?: string | string[] }>(
  fields: Fields,
): Omit<Fields, 'tables'> & { tables: string[] } {
  const { tables } = fields
  if (tables === undefined) throw invalid('with a binary body, the query names the tables: ?tables=a,b,c')
  return {
    ...fields,
    tables: typeof tables === 'string' ? checkNames({ tables: tables.split(',') }).tables : tables,
  }
}

/** Of a request that may not have been read or checked. */
function namesIn({ query, body }: FastifyRequest): string[] {
  const { tables = (body as { tables?: unknown } | undefined)?.tables } = query as { tables?: unknown }
  return typeof tables === 'string' ? tables.split(',') : Array.isArray(tables) ? (tables as string[]) : []
}

export function featureRoutes(app: App, tables: Tables): void {
  app.post('/v1/features/lookup', { schema: lookUpFeatures }, async (request, reply) => {
    const { query, headers, mediaType, body, raw } = request
    const fields = withNames(fieldsOf<FeatureLookupBody, typeof query>(mediaType, body, query))
    const form = { type: replyTypeOf(request), caller: callerOf(raw.socket) }
    return sendAnswer(reply, await answerFeatures(tables, namesOf(fields.tables, headers), fields, form))
  })

  app.post(
    '/v1/features/gradient',
    { schema: applyFeatureGradients, errorHandler: withOutcome(tables, namesIn) },
    ({ query, headers, mediaType, body }) => {
      const fields = withNames(fieldsOf<FeatureGradientBody, typeof query>(mediaType, body, query))
      return tables.applyFeatureGradients(namesOf(fields.tables, headers), fields)
    },
  )
}
