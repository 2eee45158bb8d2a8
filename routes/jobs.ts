import type { FastifyReply } from 'fastify'
import { cancelJob, getJob, type Job, listJobs, Orchestration } from '../schemas/jobs.js'
import { type JobRecord, type Jobs, withOutputs } from '../src/base/jobs/jobs.js'
import { invalid, quote } from '../src/contract/errors.js'
import { parseJson } from '../src/contract/json.js'
import { whenGone } from './http/answers.js'
import type { App } from './http/app.js'
import { callerOf } from './http/connections.js'
import { bodyChecker } from './http/validation.js'

const checkOrchestration = bodyChecker(Orchestration)

function pairOf(text: string): [string, string] {
  const [, name, value] = /^([^=]*)=(.*)$/s.exec(text) ?? []
  if (name !== undefined) return [name, value!]
  throw invalid(`labels has ${quote(text)}; write them as run=a,step=17 or as in JSON`)
}

function fieldOf(name: string, text: string | undefined, fromItems: (items: string[]) => unknown): unknown {
  if (text === undefined) return undefined
  if (!/^\s*[[{]/.test(text)) return fromItems(text === '' ? [] : text.split(','))
  try {
    return parseJson(text)
  } catch {
    throw invalid(`${name} is ${quote(text)}, which starts as JSON but is not`)
  }
}

/** A query holds them as text. */
export function orchestrationOf(query: { after?: string; labels?: string }): Orchestration {
  if (query.after === undefined && query.labels === undefined) return {}
  return checkOrchestration({
    after: fieldOf('after', query.after, (ids) => ids),
    labels: fieldOf('labels', query.labels, (pairs) => Object.fromEntries(pairs.map(pairOf))),
  })
}

/** Its outputs are counted until the reply has left. */
function jobForReply(jobs: Jobs, record: JobRecord, reply: FastifyReply): Job {
  if (!record.outputs) return record.job
  const hold = jobs.holdRendered(record)
  whenGone(reply, () => hold.release())
  return withOutputs(record)
}

/** The reply of every route that starts a job. */
export async function answerWithJob(
  jobs: Jobs,
  id: string,
  wait: boolean | undefined,
  reply: FastifyReply,
): Promise<FastifyReply> {
  reply.log.debug({ jobId: id }, 'started a job')
  if (wait) return reply.send(jobForReply(jobs, await jobs.succeeded(id), reply))
  const job = jobForReply(jobs, await jobs.get(id), reply)
  return reply.code(202).header('location', `/v1/jobs/${id}`).send(job)
}

export function jobRoutes(app: App, jobs: Jobs): void {
  app.get('/v1/jobs', { schema: listJobs }, ({ query }) =>
    jobs.list({ ...query, labels: orchestrationOf(query).labels }),
  )

  app.get('/v1/jobs/:id', { schema: getJob }, async ({ params: { id }, query, socket }, reply) =>
    jobForReply(jobs, await (query.wait ? jobs.untilEnded(id, callerOf(socket)) : jobs.get(id)), reply),
  )

  app.post('/v1/jobs/:id/cancel', { schema: cancelJob }, async ({ params }, reply) =>
    jobForReply(jobs, await jobs.cancel(params.id), reply),
  )
}
