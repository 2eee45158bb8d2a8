export const WORLD_GROUP = 'hccl_world_group'
export const DEFAULT_TIMEOUT_MS = 30_000

export const opNames = [
  'allreduce',
  'reduce',
  'broadcast',
  'allgather',
  'gather',
  'scatter',
  'reducescatter',
  'alltoall',
  'alltoallv',
  'alltoallvc',
  'allgatherv',
  'reducescatterv',
  'gatheralltoallv',
  'sendrecv',
  'barrier',
] as const
export type Op = (typeof opNames)[number]

export const transferTypes = ['read', 'write'] as const
export type TransferType = (typeof transferTypes)[number]

export const reductions = ['sum', 'prod', 'min', 'max', 'avg', 'adasum'] as const
export type Reduction = (typeof reductions)[number]

export const engineNames = ['host', 'hccl'] as const
export type EngineName = (typeof engineNames)[number]

/** The host engine's. */
export const algorithms = ['direct', 'ring', 'halving-doubling', 'two-level', 'pairwise'] as const
export type Algorithm = (typeof algorithms)[number]

export const jobStates = ['queued', 'running', 'succeeded', 'failed', 'cancelled'] as const
export type JobState = (typeof jobStates)[number]

export function reduces(op: Op | TransferType): boolean {
  return op === 'allreduce' || op === 'reduce' || op === 'reducescatter' || op === 'reducescatterv'
}

export function hasEnded(state: JobState): boolean {
  return state !== 'queued' && state !== 'running'
}
