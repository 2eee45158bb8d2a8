// The accepting rank's side of a request with an Idempotency-Key: it finds the job that has the key, or starts one.
// The lowest member decides between concurrent requests. The others are asked in case it has restarted.
import { setTimeout as sleep } from 'node:timers/promises'
import { HcomdError, quote } from '../../contract/errors.js'
import type { Cluster, Method } from '../cluster/cluster.js'
import type { Idempotency } from '../idempotency/keys.js'
import type { Claim, Claims, Holder } from './claims.js'
import { coordinatorOf, idOf } from './ids.js'
import type { LiveJob } from './live-job.js'
import { type JobRequest, membersOf } from './request.js'

/** How long the 202 waits for members beyond the lowest. The job itself waits for them all. */
const PATIENCE_MS = 1000
/** A rival's claim becomes a job, or is given up, within its own patience. */
const RIVAL_MS = 5 * PATIENCE_MS
const RIVAL_POLL_MS = 5

export interface KeyedJobs {
  nextNumber(): number
  create(number: number, request: JobRequest): LiveJob
  /** Of a job that this rank accepted. Undefined if it knows of none. */
  keepsKey(id: string): boolean | undefined
}

export class KeyedStarts {
  readonly #keepsKey: Method<string, boolean | undefined>

  constructor(
    private readonly cluster: Cluster,
    private readonly claims: Claims,
    private readonly jobs: KeyedJobs,
  ) {
    this.#keepsKey = cluster.method('job.keepsKey', (id: string) => jobs.keepsKey(id))
  }

  /** Gives the job's id. */
  async start(admit: () => JobRequest | Promise<JobRequest>, idempotency: Idempotency): Promise<string> {
    let request: JobRequest | undefined
    let giveUpAt: number | undefined
    for (;;) {
      let holder = await this.claims.find(this.cluster.rank, idempotency)
      try {
        if (!holder) request ??= await admit()
      } catch (refusal) {
        holder = await this.#findAnywhere(idempotency, refusal)
      }
      const found = holder ?? (await this.#claimAndStart(request!, idempotency))
      if (typeof found === 'string') return found
      if (await this.#stands(found, idempotency)) return idOf(found.number)
      if (performance.now() > (giveUpAt ??= performance.now() + RIVAL_MS)) throw contested(idempotency)
      await sleep(RIVAL_POLL_MS)
    }
  }

  /** A repeat is refused if a member is down or a region is gone by now, though its first try may have run. */
  async #findAnywhere(idempotency: Idempotency, refusal: unknown): Promise<Holder> {
    const { code } = HcomdError.from(refusal)
    if (code !== 'RANK_UNAVAILABLE' && code !== 'NOT_FOUND') throw refusal
    const holders = await Promise.all(
      this.cluster.ranks.map((rank) =>
        this.claims.find(rank, idempotency, { timeoutMs: PATIENCE_MS }).catch(() => undefined),
      ),
    )
    const holder = holders.find((each) => each?.stored)
    if (holder) return holder
    throw code === 'NOT_FOUND' ? refusal : inDoubt(refusal)
  }

  /** Gives the new job's id, or the job that has the key. */
  async #claimAndStart(request: JobRequest, idempotency: Idempotency): Promise<string | Holder> {
    const { timeoutMs } = request
    const claim: Claim = { ...idempotency, number: this.jobs.nextNumber() }
    const ranks = [...new Set([...membersOf(request), this.cluster.rank])]
    const unanswered = new Set(ranks)
    const claimOn = (rank: number) =>
      this.claims.claim(rank, claim, { timeoutMs }).finally(() => unanswered.delete(rank))
    const release = (keep: boolean): void =>
      ranks.forEach((rank) => this.claims.release(rank, { ...claim, keep }))
    const acceptedAt = performance.now()
    let job: LiveJob | undefined
    let patience: NodeJS.Timeout | undefined
    try {
      const first = await claimOn(ranks[0]!)
      if (first) return first
      const others = Promise.all(ranks.slice(1).map(claimOn)).then((holders) => holders.find(Boolean))
      const late = new Promise<undefined>(
        (resolve) => (patience = setTimeout(resolve, PATIENCE_MS, undefined)),
      )
      const other = await Promise.race([others, late])
      if (other) return other
      const claimed = others.then((holder) => {
        if (holder) throw contested(idempotency)
      })
      claimed.catch(() => {})
      job = this.jobs.create(claim.number, {
        ...request,
        acceptedAt,
        key: { name: claim.key, claimed, unanswered },
      })
      void job.ended.then(({ keepsKey = false }) => release(keepsKey))
      job.start()
      return job.id
    } catch (error) {
      throw inDoubt(error)
    } finally {
      clearTimeout(patience)
      if (!job) release(false)
    }
  }

  /** Whether the holder is a job to answer with. Throws if it has run and nobody can say how it ended. */
  async #stands({ number, stored }: Holder, { key }: Idempotency): Promise<boolean> {
    const jobId = idOf(number)
    const keepsKey = await this.#keepsKey(coordinatorOf(number), jobId).catch((error: unknown) => {
      if (stored) throw inDoubt(error).with({ jobId })
      return false
    })
    if (keepsKey !== undefined || !stored) return keepsKey === true
    const detail =
      `the Idempotency-Key ${quote(key)} started job ${jobId}, which is not run again. ` +
      `How it ended is no longer known: rank ${coordinatorOf(number)} has restarted, or the job has left its history`
    throw new HcomdError('NOT_FOUND', detail, { jobId, outcome: 'unknown' })
  }
}

/** A rank that did not answer may be the only one to remember an earlier try. */
function inDoubt(thrown: unknown): HcomdError {
  const error = HcomdError.from(thrown)
  return error.isUnanswered ? error.with({ outcome: 'unknown' }) : error
}

function contested({ key }: Idempotency): HcomdError {
  return new HcomdError('BUSY', `another request has the Idempotency-Key ${quote(key)}; retry to get its job`)
}
