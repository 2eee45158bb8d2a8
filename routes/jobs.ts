import type { FastifyReply, FastifyRequest } from 'fastify'
import { cancelJob, getJob, type Job, listJobs, Orchestration } from '../schemas/jobs.js'
import { type JobRecord, type Jobs, withOutputs } from '../src/base/jobs/jobs.js'
import { HcomdError, invalid, quote } from '../src/contract/errors.js'
import { parseJson } from '../src/contract/json.js'
import { limits } from '../src/contract/limits.js'
import { whenGone } from './http/answers.js'
import type { App } from './http/app.js'
import { callerOf } from './http/connections.js'
import { bodyChecker } from './http/validation.js'
import { reachesJob } from '../src/base/rights/reach.js'
import type { Token } from '../src/base/rights/tokens.js'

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

export async function requireJob(token: Token, jobs: Jobs, id: string): Promise<void> {
  if (token.names && !reachesJob(token.names, (await jobs.get(id)).job))
    throw new HcomdError(
      'FORBIDDEN',
      `the token ${quote(token.name)} does not reach all that the job ${id} works on`,
    )
}

/** Those that a request comes `after`, as its failure would repeat theirs. The schema refuses what is no list of ids. */
export async function requireJobs(token: Token, jobs: Jobs, { after }: { after?: unknown }): Promise<void> {
  for (const id of Array.isArray(after) ? after.slice(0, limits.jobsAfter) : [])
    if (typeof id === 'string') await requireJob(token, jobs, id)
}

/** Its outputs are counted until the reply has left. */
function jobForReply(jobs: Jobs, record: JobRecord, reply: FastifyReply): Job {
  if (!record.outputs) return record.job
  const hold = jobs.holdRendered(record)
  whenGone(reply, () => hold.release())
  return withOutputs(record)
}

/** Under which a proxy says that it serves this rank. Only a plain path counts, so it cannot lead to another host. */
function prefixOf({ headers }: FastifyRequest): string {
  return /^((?:\/[\w.~%-]+)+)\/?$/.exec(String(headers['x-forwarded-prefix']))?.[1] ?? ''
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
  return reply
    .code(202)
    .header('location', `${prefixOf(reply.request)}/v1/jobs/${id}`)
    .send(job)
}

export function jobRoutes(app: App, jobs: Jobs): void {
  const preHandler = ({ token, params }: { token: Token; params: { id: string } }) =>
    requireJob(token, jobs, params.id)

  app.get('/v1/jobs', { schema: listJobs }, ({ query, token }) =>
    jobs.list({ ...query, labels: orchestrationOf(query).labels, reach: token.names }),
  )

  app.get('/v1/jobs/:id', { schema: getJob, preHandler }, async ({ params: { id }, query, socket }, reply) =>
    jobForReply(jobs, await (query.wait ? jobs.untilEnded(id, callerOf(socket)) : jobs.get(id)), reply),
  )

  app.post('/v1/jobs/:id/cancel', { schema: cancelJob, preHandler }, async ({ params }, reply) =>
    jobForReply(jobs, await jobs.cancel(params.id), reply),
  )
}
