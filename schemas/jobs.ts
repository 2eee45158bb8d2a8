import { type Static, Type } from 'typebox'
import { engineNames, jobStates } from '../src/contract/collectives.js'
import { limits } from '../src/contract/limits.js'
import { Problem, Strict } from './basics.js'

const Milliseconds = (description: string): Type.TNumber => Type.Number({ description })

export const Values = Type.Unsafe<(number | string)[] | null>({
  type: ['array', 'null'],
  title: 'an array or null',
  items: { type: ['number', 'string'], title: 'a number, or one as a string' },
})

export const Job = Type.Object({
  id: Type.String(),
  kind: Type.String({ description: '`collective` or `transfer`' }),
  op: Type.String({ description: "The collective's op or the transfer's type" }),
  group: Type.Optional(Type.String()),
  engine: Type.Enum(engineNames),
  algorithm: Type.Optional(Type.String()),
  state: Type.Enum(jobStates),
  ranks: Type.Array(
    Type.Object({
      rank: Type.Integer(),
      doneBytes: Type.Integer(),
      totalBytes: Type.Integer({ description: "The longer of this rank's input and output" }),
      nonFinite: Type.Optional(
        Type.Object(
          { count: Type.Integer(), firstIndex: Type.Optional(Type.Integer()) },
          { description: "With `checkFinite`: the NaNs and infinities in this rank's output" },
        ),
      ),
    }),
  ),
  acceptedAt: Type.String({ description: "ISO 8601, by the accepting rank's clock" }),
  elapsedMs: Milliseconds('Since it was accepted, until it ended'),
  prepareMs: Type.Optional(Milliseconds('Checking and staging on the members')),
  queueMs: Type.Optional(Milliseconds("Taking the members' slots")),
  runMs: Type.Optional(Milliseconds('In the engine')),
  steps: Type.Optional(Type.Integer({ description: 'Rounds of communication; the most of any member' })),
  scratchBytes: Type.Optional(Type.Integer({ description: 'The most that any member used' })),
  segments: Type.Optional(Type.Array(Type.Integer(), { description: "Each fused segment's last tensor" })),
  outputShape: Type.Optional(Type.Array(Type.Integer())),
  outputs: Type.Optional(Type.Array(Values, { description: 'Of an inline job, in group order' })),
  error: Type.Optional(Problem),
})
export type Job = Static<typeof Job>

export const JobQuery = Strict({
  state: Type.Optional(Type.Enum(jobStates)),
  limit: Type.Optional(Type.Integer({ minimum: 1, maximum: limits.jobHistory, default: 100 })),
  cursor: Type.Optional(Type.String({ maxLength: 100, description: 'The `next` of the page before' })),
})
export type JobQuery = Static<typeof JobQuery>

export const JobList = Type.Object({ items: Type.Array(Job), next: Type.Optional(Type.String()) })
export type JobList = Static<typeof JobList>

const tags = ['Jobs']
const params = Strict({ id: Type.String() })

export const listJobs = {
  operationId: 'listJobs',
  summary: 'List the jobs of every rank in reach, newest first',
  tags,
  querystring: JobQuery,
  response: { 200: JobList },
}

export const getJob = {
  operationId: 'getJob',
  summary: 'Describe a job',
  tags,
  params,
  response: { 200: Job },
}

export const cancelJob = {
  operationId: 'cancelJob',
  summary: 'Cancel a queued or running job',
  description: 'Answers once the job has ended. One that had ended already keeps its state.',
  tags,
  params,
  response: { 200: Job },
}
