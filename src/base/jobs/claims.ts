// Which job has each Idempotency-Key, as this rank knows it. A job claims its key on all its members before any
// runs it. A claim lasts only as long as the job and its coordinator; a member stores the key as its task begins.
import { HcomdError } from '../../contract/errors.js'
import type { Cluster, Method } from '../cluster/cluster.js'
import { type Idempotency, type KeyRecord, type KeyRecords, resultOf } from '../idempotency/keys.js'
import { KeysInMemory } from '../idempotency/memory.js'
import { coordinatorOf, idOf } from './ids.js'

export interface Claim extends Idempotency {
  /** The job's. */
  number: number
}

/** The job that has a key. */
export interface Holder {
  number: number
  /** Otherwise it has only claimed the key, and may yet give it up. */
  stored: boolean
}

export class Claims implements KeyRecords {
  /** Gives the job that has the key, if that is another. */
  readonly claim: Method<Claim, Holder | undefined>
  readonly find: Method<Idempotency, Holder | undefined>
  /** Ends a claim. Without `keep` the job has changed nothing, and its key is free again. */
  readonly release: (rank: number, end: Claim & { keep: boolean }) => void
  readonly #stored: KeysInMemory
  /** By key. */
  readonly #claims = new Map<string, Claim & Holder>()

  constructor(cluster: Cluster) {
    this.#stored = new KeysInMemory(cluster.budget)
    this.find = cluster.method('job.findKey', (idempotency: Idempotency) => this.#holderOf(idempotency))
    this.claim = cluster.method('job.claimKey', (claim: Claim) => {
      const holder = this.#holderOf(claim)
      if (holder) return holder
      this.#stored.makeRoom(this.#claims.size + 1)
      this.#claims.set(claim.key, { ...claim, stored: false })
      return undefined
    })
    this.release = cluster.notice('job.releaseKey', ({ keep, ...claim }) => {
      const own = this.#claims.get(claim.key)
      if (own?.number !== claim.number) return
      this.#claims.delete(claim.key)
      if (own.stored && !keep) this.#stored.forget(claim)
      if (!own.stored && keep) this.#stored.remember(claim, claim.number)
    })
    cluster.on('state', (rank, state) => {
      if (state === 'up') return
      for (const { key, number } of this.#claims.values())
        if (coordinatorOf(number) === rank) this.#claims.delete(key)
    })
  }

  /** Just before this rank's task starts. */
  store(key: string): void {
    const claim = this.#claims.get(key)
    if (!claim) throw new HcomdError('BUSY', 'the job lost its claim on the Idempotency-Key; retry')
    this.#stored.remember(claim, claim.number)
    claim.stored = true
  }

  /** For a task that was started and did not begin, as its vote failed. */
  unstore(key: string): void {
    const claim = this.#claims.get(key)
    if (!claim) return
    this.#stored.forget(claim)
    claim.stored = false
  }

  recordOf(idempotency: Idempotency): KeyRecord | undefined {
    const claim = this.#claims.get(idempotency.key)
    if (!claim) return this.#stored.recordOf(idempotency)
    return { matches: claim.fingerprint === idempotency.fingerprint, result: claim.number }
  }

  #holderOf(idempotency: Idempotency): Holder | undefined {
    try {
      const number = resultOf(this, idempotency)
      return number === undefined
        ? undefined
        : { number, stored: this.#claims.get(idempotency.key)?.stored ?? true }
    } catch (conflict) {
      throw HcomdError.from(conflict).with({ jobId: idOf(this.recordOf(idempotency)!.result) })
    }
  }
}
