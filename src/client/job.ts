import { hasEnded } from '../contract/collectives.js'
import { HcomdError } from '../contract/errors.js'
import { eventsFrom } from './events.js'
import type { CallOptions, Transport } from './transport.js'
import type { JobInfo } from './types.js'

/** A job by id. Any rank answers for it while the rank that accepted it lives. */
export class Job {
  readonly #transport: Transport
  readonly #path: string

  constructor(
    transport: Transport,
    readonly id: string,
  ) {
    this.#transport = transport
    this.#path = `/v1/jobs/${encodeURIComponent(id)}`
  }

  describe({ signal }: CallOptions = {}): Promise<JobInfo> {
    return this.#transport.json<JobInfo>({ method: 'GET', path: this.#path, repeat: 'read', signal }, 'state')
  }

  /** Gives the succeeded job, or throws its error. */
  async wait(options?: CallOptions): Promise<JobInfo> {
    // Over the event socket, whose pings tell a long job from a rank that has gone silent.
    let last: JobInfo | undefined
    for await (last of this.progress(options));
    // Events have no outputs.
    return last!.kind === 'collective' ? this.describe(options) : last!
  }

  /** Gives the job once it has ended. One that had ended already keeps its state. */
  cancel({ signal }: CallOptions = {}): Promise<JobInfo> {
    return this.#transport.json<JobInfo>(
      { method: 'POST', path: `${this.#path}/cancel`, repeat: 'safe', signal },
      'state',
    )
  }

  /**
   * The job's present state and each later one, up to its last; then it throws the job's error, if any.
   * After a dropped socket it goes on from the present state, on the next rank.
   */
  async *progress({ signal }: CallOptions = {}): AsyncGenerator<JobInfo, void> {
    const transport = this.#transport
    let latest: JobInfo | undefined
    for (let attempt = 0; !latest || !hasEnded(latest.state); attempt++) {
      const { url } = transport
      try {
        for await (const event of eventsFrom(transport, url, { job: this.id, signal })) {
          if (event.type !== 'job') continue
          latest = event.job
          attempt = 0
          yield latest
          if (hasEnded(latest.state)) break
        }
      } catch (error) {
        const retryable = error instanceof HcomdError && error.retryable
        if (!retryable || attempt >= transport.retries) throw error
        await transport.moveOn(url, attempt, signal)
      }
    }
    if (latest.error) throw HcomdError.fromProblem(latest.error)
  }
}
