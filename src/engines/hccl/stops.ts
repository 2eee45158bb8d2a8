// Ends a cancelled job with its members in step.
//
// They hear of the cancel at different chunks, so one may be in a call that another has not made, and not every
// chip can abort that. So each halts and tells how many calls it has made, and all go on to the greatest number.
// Only if a member is lost or has failed, or the calls do not end, is the stream aborted.
import type { HcclJob } from '../../base/addon/hccl.js'
import type { Cluster, Method } from '../../base/cluster/cluster.js'
import { HcomdError } from '../../contract/errors.js'

/** From a member that has closed the job and sent no verdict, and so has made all its calls. */
const ALL_CALLS = Number.MAX_SAFE_INTEGER

/** Without `calls`, a member will make no more. */
interface Verdict {
  number: number
  calls?: number
}

interface Entry {
  job: HcclJob
  onAgreed(calls: number): void
  onMemberFailed(): void
}

export interface Stop {
  /** For the job's run: aborted once it is cancelled and cannot be ended in step. */
  abandoned: AbortSignal
  /** From when all members are bound to run the job, until `close`. */
  follow(cancelled: AbortSignal): void
  /** Tells the others that this member has failed. */
  fail(): void
  close(): void
}

export class Stops {
  readonly #entries = new Map<number, Entry>()
  readonly #halt: Method<number, number>
  readonly #tell: (rank: number, verdict: Verdict) => void

  /** `drainMs` is how long the agreed calls may take. */
  constructor(
    cluster: Cluster,
    private readonly drainMs: number,
  ) {
    this.#halt = cluster.method(
      'hccl.halt',
      (number: number) => this.#entries.get(number)?.job.halt() ?? ALL_CALLS,
    )
    this.#tell = cluster.notice('hccl.stop', ({ number, calls }: Verdict) => {
      const entry = this.#entries.get(number)
      if (calls === undefined) entry?.onMemberFailed()
      else entry?.onAgreed(calls)
    })
  }

  /** When the job is prepared, as other members may start and be cancelled first. */
  open(number: number, members: readonly number[], job: HcclJob): Stop {
    const controller = new AbortController()
    const abandon = (): void => controller.abort(new HcomdError('CANCELLED', 'the job was cancelled'))
    const tellAll = (calls?: number): void => members.forEach((rank) => this.#tell(rank, { number, calls }))
    let agreed = false
    let memberFailed = false
    let draining: NodeJS.Timeout | undefined
    const drain = (): void => {
      if (!this.#entries.has(number)) return
      if (memberFailed) return abandon()
      draining = setTimeout(abandon, this.drainMs)
      Promise.all(members.map((rank) => this.#halt(rank, number))).then(
        (calls) => this.#entries.get(number)?.onAgreed(Math.max(...calls)),
        abandon,
      )
    }
    this.#entries.set(number, {
      job,
      onAgreed(calls) {
        // Passed on before this member can close the job, lest another take its silence for ALL_CALLS.
        if (agreed) return
        agreed = true
        job.stopAfter(calls)
        tellAll(calls)
      },
      // Until it is cancelled this member waits, so that the job's error is that of the member which failed.
      onMemberFailed() {
        memberFailed = true
        if (draining) abandon()
      },
    })
    return {
      abandoned: controller.signal,
      follow: (cancelled) => (cancelled.aborted ? drain() : cancelled.addEventListener('abort', drain)),
      fail: () => tellAll(),
      close: () => {
        clearTimeout(draining)
        this.#entries.delete(number)
      },
    }
  }
}
