import {
  Arrays,
  type Description,
  joinCollective,
  type JoinPlaces,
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
import { callerOf } from './http/connections.js'
import { bodyChecker } from './http/validation.js'
import { answerWithJob, orchestrationOf, requireJobs } from './jobs.js'

const checkArrays = bodyChecker(Arrays)
const arrayNames = Object.keys(Arrays.properties) as (keyof typeof Arrays.properties)[]

/** A query holds its arrays as text. */
function descriptionOf(query: Omit<JoinQuery, 'round'>): Description & JoinPlaces {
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
  return Object.assign(checkArrays(fields), orchestrationOf(query)) as Description
}

export function collectiveRoutes(app: App, collectives: Collectives, jobs: Jobs): void {
  app.get('/v1/engines', { schema: listEngines }, () => collectives.engines.list())

  app.post('/v1/collectives', { schema: startCollective }, async ({ body, query, headers, token }, reply) => {
    if (token.names) await requireJobs(token, jobs, body)
    return answerWithJob(jobs, await collectives.start(body, headers['idempotency-key']), query.wait, reply)
  })

  app.post('/v1/transfers', { schema: startTransfer }, async ({ body, query, headers, token }, reply) => {
    if (token.names) await requireJobs(token, jobs, body)
    return answerWithJob(
      jobs,
      await collectives.transfer(body, headers['idempotency-key']),
      query.wait,
      reply,
    )
  })

  app.post('/v1/collectives/plan', { schema: planCollective }, ({ body }) => collectives.plan(body))

  app.post('/v1/fusion/plan', { schema: planFusion }, ({ body }) => collectives.fusionPlans.plan(body))

  app.post(
    '/v1/collectives/:key/join',
    {
      schema: joinCollective,
      config: { rawBody: 'bytes', lendBody: (bytes) => collectives.pool.lend(bytes) },
    },
    async ({ params, query: { round, ...query }, body, bodyLoan, socket, token }, reply) => {
      const request = descriptionOf(query)
      if (token.names) await requireJobs(token, jobs, request)
      const { job, output, release, nonFinite } = await collectives.joins.join({
        key: params.key,
        round,
        request,
        input: bodyLoan ?? (body as Buffer | undefined) ?? Buffer.alloc(0),
        caller: callerOf(socket),
      })
      whenGone(reply, release)
      reply.log.debug({ jobId: job.id }, 'joined a job')
      reply.type(RAW_TYPE).header('hcomd-job', job.id)
      if (job.outputShape) reply.header('hcomd-output-shape', job.outputShape.join())
      if (nonFinite) reply.header('hcomd-non-finite', nonFinite.count)
      if (nonFinite?.count) reply.header('hcomd-first-non-finite', nonFinite.firstIndex)
      return reply.send(output)
    },
  )
}
