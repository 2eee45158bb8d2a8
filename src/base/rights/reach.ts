// Which names a token reaches, and which names a job or an event has.
import type { Job } from '../../../schemas/jobs.js'
import { WORLD_GROUP } from '../../contract/collectives.js'
import { stemOf, stemOfStaging } from '../../contract/staging.js'
import type { Event } from '../../../schemas/events.js'

/** Each is a name, or the start of names and then `*`. Undefined is all. */
export type Reach = readonly string[] | undefined

export function reaches(reach: Reach, name: string): boolean {
  if (!reach) return true
  const stem = stemOfStaging(name)
  return reach.some((pattern) => {
    if (!pattern.endsWith('*')) return pattern === name || (stem !== undefined && stemOf(pattern) === stem)
    const start = pattern.slice(0, -1)
    return name.startsWith(start) || stem?.startsWith(start) === true
  })
}

/** All ranks are in the world group, so a job on regions needs no right to it. */
export function namesOfJob({
  group,
  weights,
  regions = [],
}: Pick<Job, 'group' | 'weights' | 'regions'>): string[] {
  const own = weights === undefined ? regions : [weights, ...regions]
  return own.length > 0 && (group ?? WORLD_GROUP) === WORLD_GROUP ? own : [group ?? WORLD_GROUP, ...own]
}

export function reachesJob(reach: Reach, job: Job): boolean {
  return !reach || namesOfJob(job).every((name) => reaches(reach, name))
}

export function reachesEvent(reach: Reach, event: Event): boolean {
  switch (event.type) {
    case 'job':
      return reachesJob(reach, event.job)
    case 'shard':
      return reaches(reach, event.table)
    case 'weights':
      return reaches(reach, event.name)
    case 'message':
      return reaches(reach, event.group)
    case 'rank':
    case 'gap':
      return true
  }
}
