import {
  discardLost,
  dropTable,
  getTable,
  listTables,
  patchTable,
  putTable,
  renameTable,
  swapTables,
} from '../schemas/tables.js'
import type { Tables } from '../src/services/tables/tables.js'
import type { App } from './http/app.js'

export function tableRoutes(app: App, tables: Tables): void {
  app.get('/v1/tables', { schema: listTables }, async ({ token }) => ({
    items: await tables.list(token.names),
  }))

  app.put('/v1/tables/:name', { schema: putTable }, async ({ params, body }, reply) => {
    const { table, created } = await tables.put(params.name, body)
    return reply.code(created ? 201 : 200).send(table)
  })

  app.get('/v1/tables/:name', { schema: getTable }, ({ params }) => tables.describe(params.name))

  app.patch('/v1/tables/:name', { schema: patchTable }, ({ params, body }) => tables.patch(params.name, body))

  app.delete('/v1/tables/:name', { schema: dropTable }, async ({ params }, reply) => {
    await tables.drop(params.name)
    return reply.code(204).send(null)
  })

  app.post('/v1/tables/:name/rename', { schema: renameTable }, ({ params, body }) =>
    tables.rename(params.name, body.to, body.replace),
  )

  app.post(
    '/v1/tables/:name/discard-lost',
    { schema: discardLost, config: { rawBody: 'bytes' } },
    ({ params }) => tables.discardLost(params.name),
  )

  app.post('/v1/swaps', { schema: swapTables }, ({ body, headers }) =>
    tables.swap(body, headers['idempotency-key']),
  )
}
