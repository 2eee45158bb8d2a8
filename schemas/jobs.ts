import { type Static, Type } from 'typebox'
import { engineNames, jobStates } from '../src/contract/collectives.js'
import { limits } from '../src/contract/limits.js'
import { Name, Problem, Strict } from './basics.js'

const Milliseconds = (description: string): Type.TNumber => Type.Number({ description })

export const Values = Type.Unsafe<(number | string)[] | null>({
  type: ['array', 'null'],
  title: 'an array or null',
  items: { type: ['number', 'string'], title: 'a number, or one as a string' },
})

export const Labels = Type.Unsafe<Record<string, string>>({
  type: 'object',
  propertyNames: Name,
  additionalProperties: Type.String({ maxLength: limits.labelCharacters }),
  maxProperties: limits.jobLabels,
  description: "The client's own, to find the job by",
})
export type Labels = Static<typeof Labels>

/** What every request that starts a job may say of it. */
export const Orchestration = Type.Object({
  after: Type.Optional(
    Type.Array(Type.String({ maxLength: 100 }), {
      maxItems: limits.jobsAfter,
      description:
        'Ids of jobs that must succeed first. The wait holds no slot, and counts against `timeoutMs`',
    }),
  ),
  labels: Type.Optional(Labels),
})
export type Orchestration = Static<typeof Orchestration>

export const orchestrationAsText = {
  after: Type.Optional(
    Type.String({ description: 'Ids of jobs that must succeed first, with commas or as JSON' }),
  ),
  labels: Type.Optional(Type.String({ description: 'As JSON, or as run=a,step=17' })),
}

export const WaitQuery = Strict({
  wait: Type.Optional(Type.Boolean({ description: 'Answer when the job has ended: 200, or its error' })),
})

export const Job = Type.Object({
  id: Type.String(),
  kind: Type.String({ description: '`collective`, `transfer` or `weights`' }),
  op: Type.String({ description: "The collective's op, the transfer's type, or `publish`" }),
  group: Type.Optional(Type.String()),
  regions: Type.Optional(Type.Array(Type.String(), { description: 'Those that it reads or writes' })),
  weights: Type.Optional(Type.String({ description: 'The name that is published' })),
  version: Type.Optional(Type.Integer({ description: 'The number that it is published under' })),
  skippedRanks: Type.Optional(
    Type.Array(Type.Integer(), {
      description: 'Ranks of the weights that were down; they catch up by themselves',
    }),
  ),
  ...Orchestration.properties,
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
  afterMs: Type.Optional(Milliseconds('Waiting for the jobs in `after`')),
  prepareMs: Type.Optional(
    Milliseconds('Checking and staging on the members, unless they did that as part of the run'),
  ),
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
  labels: Type.Optional(
    Type.String({ description: 'Only jobs with all of these: as JSON, or as run=a,step=17' }),
  ),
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
  querystring: Strict({
    wait: Type.Optional(Type.Boolean({ description: 'Answer once the job has ended, in whatever state' })),
  }),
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
