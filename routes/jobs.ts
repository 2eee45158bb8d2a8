import type { FastifyRequest } from 'fastify'
import { watchEvents } from '../schemas/events.js'
import { cancelJob, getJob, listJobs } from '../schemas/jobs.js'
import { type Jobs, withOutputs } from '../src/base/jobs/jobs.js'
import { type Present, Watcher } from '../src/base/events/watcher.js'
import type { App } from './http/server.js'
import { requireUpgrade } from './http/websockets.js'

export function jobRoutes(app: App, jobs: Jobs): void {
  app.get('/v1/jobs', { schema: listJobs }, ({ query }) => jobs.list(query))

  app.get('/v1/jobs/:id', { schema: getJob }, async ({ params }) => withOutputs(await jobs.get(params.id)))

  app.post('/v1/jobs/:id/cancel', { schema: cancelJob }, async ({ params }) =>
    withOutputs(await jobs.cancel(params.id)),
  )

  const presents = new WeakMap<FastifyRequest['raw'], Present>()
  app.route({
    method: 'GET',
    url: '/v1/events',
    schema: watchEvents,
    // Before the upgrade, so that an unknown job is an HTTP error.
    async preHandler({ query, raw }) {
      if (query.job === undefined) return
      const seq = jobs.events.lastSeq
      presents.set(raw, { seq, job: (await jobs.get(query.job)).job })
    },
    handler: requireUpgrade,
    wsHandler(socket, { query, raw }) {
      new Watcher(socket, jobs.events, query.after, presents.get(raw))
    },
  })
}
