/** The one error catalogue, for HTTP, the WebSockets, peers and the addon. */
export const errorCatalogue = {
  INVALID_REQUEST: { status: 400, retryable: false, title: 'Invalid request' },
  OUT_OF_RANGE: { status: 400, retryable: false, title: 'Out of range' },
  UNAUTHORIZED: { status: 401, retryable: false, title: 'Token missing or wrong' },
  FORBIDDEN: { status: 403, retryable: false, title: 'Forbidden' },
  NOT_FOUND: { status: 404, retryable: false, title: 'Not found' },
  KEY_NOT_FOUND: { status: 404, retryable: false, title: 'Key not found' },
  CONFLICT: { status: 409, retryable: false, title: 'Conflict' },
  MISMATCH: { status: 409, retryable: false, title: 'Ranks disagree' },
  CANCELLED: { status: 409, retryable: false, title: 'Cancelled' },
  DATA_LOST: { status: 410, retryable: false, title: 'Data lost' },
  TOO_LARGE: { status: 413, retryable: false, title: 'Too large' },
  UNSUPPORTED_MEDIA_TYPE: { status: 415, retryable: false, title: 'Unsupported media type' },
  UNSUPPORTED: { status: 422, retryable: false, title: 'Unsupported' },
  BUSY: { status: 429, retryable: true, title: 'Busy' },
  INTERNAL: { status: 500, retryable: false, title: 'Internal error' },
  ENGINE_ERROR: { status: 500, retryable: false, title: 'Engine error' },
  RANK_UNAVAILABLE: { status: 503, retryable: true, title: 'Rank unavailable' },
  TIMEOUT: { status: 504, retryable: true, title: 'Timed out' },
  OUT_OF_MEMORY: { status: 507, retryable: false, title: 'Out of memory' },
  DISK_FULL: { status: 507, retryable: false, title: 'Disk full' },
} as const

export type ErrorCode = keyof typeof errorCatalogue

/** How much of a failed write landed. */
export type Outcome = 'none' | 'partial' | 'unknown'

export interface ErrorFacts {
  ranks?: number[]
  jobId?: string
  outcome?: Outcome
  hcclResult?: number
  /** Set where this failure differs from the catalogue's word for its code. */
  retryable?: boolean
  /** Where the reply's differs from the catalogue's for its code. */
  status?: number
  title?: string
}

export interface Problem extends ErrorFacts {
  type: string
  status: number
  title: string
  code: ErrorCode
  detail: string
  retryable: boolean
}

export class HcomdError extends Error {
  override readonly name = 'HcomdError'

  constructor(
    readonly code: ErrorCode,
    detail: string,
    readonly facts: ErrorFacts = {},
    options?: ErrorOptions,
  ) {
    super(detail, options)
  }

  /** A code from a later release is kept, with what the catalogue would have said of it. */
  static fromProblem(problem: Problem): HcomdError {
    const { code, detail, ranks, jobId, outcome, hcclResult, retryable, status, title } = problem
    const facts = { ranks, jobId, outcome, hcclResult }
    if (!isErrorCode(code)) return new HcomdError(code, detail, { ...facts, retryable, status, title })
    const unusual = retryable !== errorCatalogue[code].retryable && { retryable }
    return new HcomdError(code, detail, { ...facts, ...unusual })
  }

  /** Anything outside the catalogue is our own fault: its text goes to the log through `cause`, not to clients. */
  static from(error: unknown): HcomdError {
    if (error instanceof HcomdError) return error
    return new HcomdError('INTERNAL', "unexpected failure; see this rank's log", {}, { cause: error })
  }

  get status(): number {
    return this.facts.status ?? errorCatalogue[this.code].status
  }

  /** Whether the same request may succeed later. */
  get retryable(): boolean {
    return this.facts.retryable ?? (isErrorCode(this.code) && errorCatalogue[this.code].retryable)
  }

  /** Of a call to a peer: it may have done the work all the same. */
  get isUnanswered(): boolean {
    return this.code === 'RANK_UNAVAILABLE' || this.code === 'TIMEOUT'
  }

  /** As the refusal of a change that has not begun. Under a key an earlier try may have landed, so it says nothing. */
  beforeAnyChange(idempotencyKey?: unknown): HcomdError {
    return idempotencyKey === undefined ? this.with({ outcome: 'none' }) : this
  }

  with(facts: ErrorFacts): HcomdError {
    return new HcomdError(this.code, this.message, { ...this.facts, ...facts }, { cause: this.cause })
  }

  toProblem(): Problem {
    const { status, code, message: detail, facts, retryable } = this
    const title = isErrorCode(code) ? errorCatalogue[code].title : code
    return { type: `urn:hcomd:error:${code}`, status, title, code, detail, ...facts, retryable }
  }
}

export function isErrorCode(code: string): boolean {
  return Object.hasOwn(errorCatalogue, code)
}

export function invalid(detail: string): HcomdError {
  return new HcomdError('INVALID_REQUEST', detail)
}

export function unavailable(ranks: number[], reason = 'not up'): HcomdError {
  const subject = ranks.length === 1 ? `rank ${ranks[0]} is` : `ranks ${ranks.join(', ')} are`
  return new HcomdError('RANK_UNAVAILABLE', `${subject} ${reason}; see /v1/cluster and retry`, { ranks })
}

const QUOTED_CHARACTERS = 80

/** A user's value for a message: escaped, so that it stays text in a log or terminal, and cut short. */
export function quote(value: unknown): string {
  // No more values than can show, as a body may nest deeper than the stack.
  let room = QUOTED_CHARACTERS
  const json = () => JSON.stringify(value, (_, item: unknown) => (room-- > 0 ? item : undefined))
  const text = typeof value === 'bigint' ? String(value) : (json() ?? 'nothing')
  return text.length > QUOTED_CHARACTERS ? `${text.slice(0, QUOTED_CHARACTERS).toWellFormed()}...` : text
}

/** A reason why a rank cannot start. The message names the cause and the way out, and needs no stack. */
export class StartError extends Error {
  override readonly name = 'StartError'
}
