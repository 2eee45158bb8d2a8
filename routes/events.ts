import type { FastifyRequest } from 'fastify'
import { watchEvents } from '../schemas/events.js'
import type { EventLog } from '../src/base/events/event-log.js'
import type { Present } from '../src/base/events/watcher.js'
import { Watchers } from '../src/base/events/watchers.js'
import type { Jobs } from '../src/base/jobs/jobs.js'
import type { App } from './http/app.js'
import { requireUpgrade } from './http/websockets.js'
import { requireJob } from './jobs.js'

const LAST_EVENTS_MS = 200

export function eventRoutes(app: App, events: EventLog, jobs: Jobs): void {
  const watchers = new Watchers(events, app.budget)
  process.once('exit', () => watchers.serve(LAST_EVENTS_MS))
  const presents = new WeakMap<FastifyRequest['raw'], Present>()
  app.route({
    method: 'GET',
    url: '/v1/events',
    schema: watchEvents,
    // Before the upgrade, so that an unknown job is an HTTP error.
    async preHandler({ query, raw, token }) {
      if (query.job === undefined) return
      await requireJob(token, jobs, query.job)
      const seq = events.lastSeq
      presents.set(raw, { seq, job: (await jobs.get(query.job)).job })
    },
    handler: requireUpgrade,
    wsHandler(socket, { query, raw, token }) {
      watchers.add({
        socket,
        stream: raw.socket,
        after: query.after,
        present: presents.get(raw),
        reach: token.names,
      })
    },
  })
}
