import type { FastifyReply } from 'fastify'
import { cancelJob, getJob, type Job, listJobs } from '../schemas/jobs.js'
import { type JobRecord, type Jobs, withOutputs } from '../src/base/jobs/jobs.js'
import { whenGone } from './http/answers.js'
import type { App } from './http/app.js'

/** Its outputs are counted until the reply has left. */
export function jobForReply(jobs: Jobs, record: JobRecord, reply: FastifyReply): Job {
  if (!record.outputs) return record.job
  const hold = jobs.holdRendered(record)
  whenGone(reply, () => hold.release())
  return withOutputs(record)
}

export function jobRoutes(app: App, jobs: Jobs): void {
  app.get('/v1/jobs', { schema: listJobs }, ({ query }) => jobs.list(query))

  app.get('/v1/jobs/:id', { schema: getJob }, async ({ params }, reply) =>
    jobForReply(jobs, await jobs.get(params.id), reply),
  )

  app.post('/v1/jobs/:id/cancel', { schema: cancelJob }, async ({ params }, reply) =>
    jobForReply(jobs, await jobs.cancel(params.id), reply),
  )
}
