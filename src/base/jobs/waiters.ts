// Those who wait for jobs to end. A job is asked about once however many wait, and one who leaves holds nothing.
import { HcomdError } from '../../contract/errors.js'
import type { Caller } from '../caller.js'
import type { JobRecord } from './request.js'

export class Waiters {
  readonly #byJob = new Map<string, Set<(ended: Promise<JobRecord>) => void>>()

  constructor(private readonly ended: (id: string) => Promise<JobRecord>) {}

  untilEnded(id: string, caller: Caller): Promise<JobRecord> {
    const waiters = this.#byJob.get(id) ?? this.#follow(id)
    let leave!: () => void
    const waiting = new Promise<JobRecord>((resolve, reject) => {
      waiters.add(resolve)
      leave = () => {
        waiters.delete(resolve)
        reject(new HcomdError('CANCELLED', 'the client has left'))
      }
    })
    return caller.whileWaiting(waiting, leave)
  }

  #follow(id: string): Set<(ended: Promise<JobRecord>) => void> {
    const waiters = new Set<(ended: Promise<JobRecord>) => void>()
    this.#byJob.set(id, waiters)
    const ended = this.ended(id)
    const tell = (): void => {
      this.#byJob.delete(id)
      for (const resolve of waiters) resolve(ended)
    }
    ended.then(tell, tell)
    return waiters
  }
}
