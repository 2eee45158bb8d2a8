import { cancelJob, getJob, listJobs } from '../schemas/jobs.js'
import { type Jobs, withOutputs } from '../src/base/jobs/jobs.js'
import type { App } from './http/app.js'

export function jobRoutes(app: App, jobs: Jobs): void {
  app.get('/v1/jobs', { schema: listJobs }, ({ query }) => jobs.list(query))

  app.get('/v1/jobs/:id', { schema: getJob }, async ({ params }) => withOutputs(await jobs.get(params.id)))

  app.post('/v1/jobs/:id/cancel', { schema: cancelJob }, async ({ params }) =>
    withOutputs(await jobs.cancel(params.id)),
  )
}
