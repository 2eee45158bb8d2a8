import type { FastifyReply } from 'fastify'
import {
  Arrays,
  type Description,
  joinCollective,
  type JoinQuery,
  planCollective,
  planFusion,
  startCollective,
  startTransfer,
} from '../schemas/collectives.js'
import { listEngines } from '../schemas/engines.js'
import type { Collectives } from '../src/services/collectives/collectives.js'
import { invalid, quote } from '../src/contract/errors.js'
import type { Jobs } from '../src/base/jobs/jobs.js'
import { whenGone } from './http/answers.js'
import { RAW_TYPE } from './http/bodies.js'
import type { App } from './http/app.js'
import { bodyChecker } from './http/validation.js'
import { jobForReply } from './jobs.js'

const checkArrays = bodyChecker(Arrays)
const arrayNames = Object.keys(Arrays.properties) as (keyof typeof Arrays.properties)[]

/** A query holds its arrays as text. */
function descriptionOf(query: Omit<JoinQuery, 'round'>): Description {
  const fields: Record<string, unknown> = query
  for (const name of arrayNames) {
    const text = query[name]
    if (text === undefined) continue
    try {
      fields[name] = JSON.parse(text.trimStart().startsWith('[') ? text : `[${text}]`)
    } catch {
      throw invalid(
        `${name} is ${quote(text)}; write it as in JSON, such as [[1,2],[3,4]], or a flat list as 1,2`,
      )
    }
  }
  return checkArrays(fields) as Description
}

export function collectiveRoutes(app: App, collectives: Collectives, jobs: Jobs): void {
  async function answerWithJob(
    id: string,
    wait: boolean | undefined,
    reply: FastifyReply,
  ): Promise<FastifyReply> {
    reply.log.debug({ jobId: id }, 'started a job')
    if (wait) return reply.send(jobForReply(jobs, await jobs.succeeded(id), reply))
    const job = jobForReply(jobs, await jobs.get(id), reply)
    return reply.code(202).header('location', `/v1/jobs/${id}`).send(job)
  }

  app.get('/v1/engines', { schema: listEngines }, () => collectives.engines.list())

  app.post('/v1/collectives', { schema: startCollective }, async ({ body, query, headers }, reply) =>
    answerWithJob(await collectives.start(body, headers['idempotency-key']), query.wait, reply),
  )

  app.post('/v1/transfers', { schema: startTransfer }, async ({ body, query, headers }, reply) =>
    answerWithJob(await collectives.transfer(body, headers['idempotency-key']), query.wait, reply),
  )

  app.post('/v1/collectives/plan', { schema: planCollective }, ({ body }) => collectives.plan(body))

  app.post('/v1/fusion/plan', { schema: planFusion }, ({ body }) => collectives.fusionPlans.plan(body))

  app.post(
    '/v1/collectives/:key/join',
    { schema: joinCollective, config: { rawBody: 'bytes' } },
    async ({ params, query: { round, ...query }, body }, reply) => {
      const { job, output, nonFinite } = await collectives.joins.join({
        key: params.key,
        round,
        request: descriptionOf(query),
        input: (body as Buffer | undefined) ?? Buffer.alloc(0),
        onLeave: (then) => whenGone(reply, then),
      })
      reply.log.debug({ jobId: job.id }, 'joined a job')
      reply.type(RAW_TYPE).header('hcomd-job', job.id)
      if (job.outputShape) reply.header('hcomd-output-shape', job.outputShape.join())
      if (nonFinite) reply.header('hcomd-non-finite', nonFinite.count)
      if (nonFinite?.count) reply.header('hcomd-first-non-finite', nonFinite.firstIndex)
      return reply.send(output)
    },
  )
}
