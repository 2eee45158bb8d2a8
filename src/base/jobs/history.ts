import { limits } from '../../contract/limits.js'
import type { JobRecord } from './coordinator.js'

function outputBytesOf({ outputs }: JobRecord): number {
  return outputs?.values.reduce((bytes, values) => bytes + (values?.byteLength ?? 0), 0) ?? 0
}

/** The jobs that ended last, bounded in number and in the bytes of their inline outputs. */
export class History {
  readonly #records = new Map<string, JobRecord>()
  #outputBytes = 0

  add(record: JobRecord): void {
    this.#records.set(record.job.id, record)
    this.#outputBytes += outputBytesOf(record)
    for (const [id, oldest] of this.#records) {
      if (this.#records.size <= limits.jobHistory && this.#outputBytes <= limits.jobHistoryOutputBytes) break
      this.#records.delete(id)
      this.#outputBytes -= outputBytesOf(oldest)
    }
  }

  get(id: string): JobRecord | undefined {
    return this.#records.get(id)
  }

  records(): Iterable<JobRecord> {
    return this.#records.values()
  }
}
