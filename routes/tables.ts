import { dropTable, getTable, listTables, putTable, renameTable } from '../schemas/tables.js'
import type { Tables } from '../src/services/tables/tables.js'
import type { App } from './http/app.js'

export function tableRoutes(app: App, tables: Tables): void {
  app.get('/v1/tables', { schema: listTables }, async () => ({ items: await tables.list() }))

  app.put('/v1/tables/:name', { schema: putTable }, async ({ params, body }, reply) => {
    const { table, created } = await tables.put(params.name, body)
    return reply.code(created ? 201 : 200).send(table)
  })

  app.get('/v1/tables/:name', { schema: getTable }, ({ params }) => tables.describe(params.name))

  app.delete('/v1/tables/:name', { schema: dropTable }, async ({ params }, reply) => {
    await tables.drop(params.name)
    return reply.code(204).send(null)
  })

  app.post('/v1/tables/:name/rename', { schema: renameTable }, ({ params, body }) =>
    tables.rename(params.name, body.to, body.replace),
  )
}
