import {
  loadRows,
  readSnapshotPage,
  releaseSnapshot,
  renameTables,
  renewSnapshot,
  takeSnapshot,
} from '../schemas/backups.js'
import { SAFETENSORS_TYPE } from '../src/contract/safetensors.js'
import { loadStoredRows } from '../src/services/backups/loads.js'
import type { Snapshots } from '../src/services/backups/snapshots.js'
import type { Arrays } from '../src/services/tables/arrays.js'
import type { Tables } from '../src/services/tables/tables.js'
import { answerFrom, sendAnswer } from './http/answers.js'
import type { App } from './http/app.js'
import { fieldsOf, namesOf, withOutcome } from './row-forms.js'
import type { Token } from '../src/base/rights/tokens.js'
import { requireReach } from './rights.js'

export function backupRoutes(app: App, snapshots: Snapshots, tables: Tables): void {
  const preHandler = async ({ token, params }: { token: Token; params: { id: string } }) => {
    if (token.names) requireReach(token, await snapshots.tablesOf(params.id))
  }

  app.post('/v1/snapshots', { schema: takeSnapshot }, async ({ body, token }, reply) =>
    reply.code(201).send(await snapshots.take(body.tables, token.names)),
  )

  app.get(
    '/v1/snapshots/:id/ranks/:rank/pages/:page',
    { schema: readSnapshotPage, preHandler },
    async ({ params }, reply) => {
      const answer = await answerFrom(app.budget.take('replyBytesInFlight'), async (hold) => ({
        headers: { 'content-type': SAFETENSORS_TYPE },
        bytes: await snapshots.page(params, hold),
      }))
      return sendAnswer(reply, answer)
    },
  )

  app.post(
    '/v1/snapshots/:id/renew',
    { schema: renewSnapshot, preHandler, config: { rawBody: 'bytes' } },
    async ({ params }, reply) => {
      snapshots.renew(params.id)
      return reply.code(204).send(null)
    },
  )

  app.delete('/v1/snapshots/:id', { schema: releaseSnapshot, preHandler }, async ({ params }, reply) => {
    await snapshots.release(params.id)
    return reply.code(204).send(null)
  })

  app.post(
    '/v1/tables/:name/load',
    {
      schema: loadRows,
      errorHandler: withOutcome(tables, ({ params }) => [(params as { name: string }).name]),
    },
    ({ params, headers, mediaType, body }) =>
      loadStoredRows(tables, namesOf([params.name], headers), fieldsOf<Arrays, object>(mediaType, body, {})),
  )

  app.post('/v1/renames', { schema: renameTables }, async ({ body }, reply) => {
    await tables.collection.renameAll(body)
    return reply.code(204).send(null)
  })
}
