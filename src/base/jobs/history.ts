import { limits } from '../../contract/limits.js'
import type { Budget, Hold } from '../budget.js'
import type { JobRecord } from './request.js'

export function outputBytesOf({ outputs }: JobRecord): number {
  return outputs?.values.reduce((bytes, values) => bytes + (values?.byteLength ?? 0), 0) ?? 0
}

/** The jobs that ended last. Failures are kept apart, so that a stream of successes cannot push one out. */
export class History {
  readonly #succeeded = new Map<string, JobRecord>()
  readonly #failed = new Map<string, JobRecord>()
  readonly #outputs: Hold

  constructor(budget: Budget) {
    this.#outputs = budget.take('jobHistoryOutputBytes')
  }

  add(record: JobRecord): void {
    const { id, error } = record.job
    const records = error ? this.#failed : this.#succeeded
    const most = error ? limits.failedJobHistory : limits.jobHistory
    let outputBytes = this.#outputs.bytes + outputBytesOf(record)
    for (const [oldestId, oldest] of records.set(id, record)) {
      if (records.size <= most && outputBytes <= limits.jobHistoryOutputBytes) break
      records.delete(oldestId)
      outputBytes -= outputBytesOf(oldest)
    }
    this.#outputs.resize(outputBytes)
  }

  get(id: string): JobRecord | undefined {
    return this.#succeeded.get(id) ?? this.#failed.get(id)
  }

  records(): JobRecord[] {
    return [...this.#succeeded.values(), ...this.#failed.values()]
  }
}
