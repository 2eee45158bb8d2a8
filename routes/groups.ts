import { dropGroup, getFusion, getGroup, listGroups, putFusion, putGroup } from '../schemas/groups.js'
import type { Groups } from '../src/services/groups/groups.js'
import type { App } from './http/app.js'
import { visibleTo } from './rights.js'

export function groupRoutes(app: App, groups: Groups): void {
  app.get('/v1/groups', { schema: listGroups }, ({ token }) => ({ items: visibleTo(token, groups.list()) }))

  app.put('/v1/groups/:name', { schema: putGroup }, async ({ params, body }, reply) => {
    const created = await groups.put(params.name, body)
    return reply.code(created ? 201 : 200).send(groups.describe(params.name))
  })

  app.get('/v1/groups/:name', { schema: getGroup }, ({ params }) => groups.describe(params.name))

  app.delete('/v1/groups/:name', { schema: dropGroup }, async ({ params }, reply) => {
    await groups.drop(params.name)
    return reply.code(204).send(null)
  })

  app.put('/v1/groups/:name/fusion', { schema: putFusion }, async ({ params, body }) => {
    await groups.setFusion(params.name, body)
    return body
  })

  app.get('/v1/groups/:name/fusion', { schema: getFusion }, ({ params }) =>
    groups.fusionOf(groups.get(params.name)),
  )
}
