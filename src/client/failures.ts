// What a failed request says, and what is then known of its change. Only a rank's own error has no `cause`.
import { HcomdError, type Outcome, type Problem, isErrorCode, quote } from '../contract/errors.js'
import { isRecord } from '../contract/safetensors.js'

const NO_CONNECTION = new Set(['ECONNREFUSED', 'ENOTFOUND', 'EHOSTUNREACH', 'UND_ERR_CONNECT_TIMEOUT'])
/** More than `quote` shows. */
const QUOTED_BYTES = 400

/** Gateways answer in JSON with a `code` too, but do not say `retryable`. */
function problemIn(body: Buffer, status: number): Problem | undefined {
  try {
    const problem: unknown = JSON.parse(body.toString())
    if (!isRecord(problem) || typeof problem.code !== 'string') return undefined
    const fromRank = isErrorCode(problem.code) || typeof problem.retryable === 'boolean'
    return fromRank ? ({ status, ...problem } as Problem) : undefined
  } catch {
    return undefined
  }
}

export function errorOfReply(url: URL, status: number, body: Buffer): HcomdError {
  const problem = problemIn(body, status)
  return problem
    ? HcomdError.fromProblem(problem)
    : foreignReply(url, status, body, new Error('it is not a problem'))
}

/** A proxy's answer, or another service's. Whatever its status, the request may have reached a rank. */
export function foreignReply(url: URL, status: number, body: Buffer, cause: unknown): HcomdError {
  const code = status >= 502 && status <= 504 ? 'RANK_UNAVAILABLE' : 'INTERNAL'
  const detail = `${url.origin} answered ${status} ${quote(body.toString('utf8', 0, QUOTED_BYTES))}; is it an hcomd rank?`
  return new HcomdError(code, detail, { status }, { cause })
}

export function noAnswer(url: URL, cause: unknown): HcomdError {
  const { message, code } = cause as NodeJS.ErrnoException
  const detail = `no answer from ${url.origin} (${message || code}); is hcomd running there?`
  return new HcomdError('RANK_UNAVAILABLE', detail, {}, { cause })
}

/** Of one try. Undefined if a rank refused it and had no need to say. */
export function outcomeOf({ cause, facts }: HcomdError): Outcome | 'unsent' | undefined {
  if (cause === undefined) return facts.outcome
  const { code: reason = '', syscall } = cause as NodeJS.ErrnoException
  // A host can also become unreachable in the middle of a request.
  return NO_CONNECTION.has(reason) && syscall !== 'read' && syscall !== 'write' ? 'unsent' : 'unknown'
}
