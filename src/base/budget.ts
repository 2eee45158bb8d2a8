// The one account of what a rank holds beside its tables and regions. Each share is named after its limit.
import { setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'
import { HcomdError } from '../contract/errors.js'
import { limits } from '../contract/limits.js'
import { invariant } from './invariant.js'

/** What fills each share, and whether it passes soon. */
const shares = {
  bodyBytesInFlight: { holds: 'request bodies', passing: true },
  queuedWriteBytes: { holds: 'writes that have not landed', passing: true },
  replyBytesInFlight: { holds: 'replies that have not left', passing: true },
  queuedJobBytes: { holds: 'unfinished jobs', passing: false },
  jobHistoryOutputBytes: { holds: "ended jobs' outputs", passing: false },
  mailboxBytes: { holds: 'messages', passing: false },
  idempotencyBytes: { holds: 'idempotency keys', passing: false },
}
export type Share = keyof typeof shares

/** Small, passing holds go past their share and get the budget's last bytes, so that large requests cannot starve lookups. */
const SMALL_BYTES = 1 << 20
const RESERVE_BYTES = 128 << 20
/** Asking the kernel costs 0.1 ms, so it is asked once for this much growth. */
const GROWTH_PER_ASKING = 16 << 20

/** What is smaller is pooled, or dies young. */
const LINGERING_BYTES = 2 << 20

let collect: (() => void) | undefined

function collectGarbage(): void {
  setFlagsFromString('--expose-gc')
  collect ??= runInNewContext('gc') as () => void
  collect()
}

/** Bytes of one share, counted until `release`. */
export class Hold {
  bytes = 0

  constructor(
    private readonly budget: Budget,
    readonly share: Share,
  ) {}

  /** Throws BUSY, and then holds what it held before. */
  add(bytes: number): this {
    const refusal = this.budget.refusal(this.share, bytes, this.bytes)
    if (refusal) throw refusal
    return this.resize(this.bytes + bytes)
  }

  /** Never refuses: for giving bytes back, and for memory that is there already. */
  resize(bytes: number): this {
    this.budget.count(this.share, bytes - this.bytes)
    this.bytes = bytes
    return this
  }

  /** May be repeated. */
  release(): void {
    this.resize(0)
  }
}

export class Budget {
  readonly used = Object.fromEntries(Object.keys(shares).map((name) => [name, 0])) as Record<Share, number>
  #total = 0
  /** Given back, but perhaps still resident: V8 collects when it likes. */
  #lingering = 0
  /** The total up to which the machine is known to have room. */
  #cleared = GROWTH_PER_ASKING

  /** `freeBytes` is what the machine or the container can still give. */
  constructor(private readonly freeBytes: () => number = () => Infinity) {}

  /** Throws BUSY. */
  take(share: Share, bytes = 0): Hold {
    const hold = new Hold(this, share)
    return bytes > 0 ? hold.add(bytes) : hold
  }

  /** Holds `bytes` until `work` has settled. */
  async during<T>(share: Share, bytes: number, work: (hold: Hold) => T | Promise<T>): Promise<T> {
    const hold = this.take(share, bytes)
    try {
      return await work(hold)
    } finally {
      hold.release()
    }
  }

  /** The BUSY error, if there is no room for `bytes` more in a hold that has `heldBytes`. */
  refusal(share: Share, bytes: number, heldBytes = 0): HcomdError | undefined {
    const { holds, passing } = shares[share]
    const small = passing && heldBytes + bytes <= SMALL_BYTES
    const total = this.#total + bytes
    // The largest request that the other limits allow takes more than its share, and so runs nearly alone.
    const exempt = small || (passing && this.used[share] - heldBytes <= limits[share] / 8)
    if (!exempt && this.used[share] + bytes > limits[share]) return busy(`holds too many ${holds} (${share})`)
    if (total > limits.budgetBytes - (small ? 0 : RESERVE_BYTES))
      return busy('holds too much for requests (budgetBytes)')
    if (small || total <= this.#cleared) return undefined
    if (this.freeBytes() < bytes + 2 * GROWTH_PER_ASKING)
      return busy('has too little free memory in its machine or container')
    this.#cleared = total + GROWTH_PER_ASKING
    return undefined
  }

  /** For `Hold` alone. */
  count(share: Share, change: number): void {
    this.used[share] += change
    this.#total += change
    if (change < 0) this.#cleared = Math.min(this.#cleared, this.#total + GROWTH_PER_ASKING)
    if (-change >= LINGERING_BYTES) this.#lingering -= change
    if (change > 0 && this.#lingering > Math.max(RESERVE_BYTES, (limits.budgetBytes - this.#total) / 2)) {
      this.#lingering = 0
      collectGarbage()
    }
    invariant(this.used[share] >= 0, 'more of the budget was given back than taken')
  }
}

function busy(reason: string): HcomdError {
  return new HcomdError('BUSY', `this rank ${reason}; retry later`)
}
