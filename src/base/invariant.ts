// A rank that finds its own state wrong says why and exits. A restart from its disk is safe; going on is not.
import { exitBroken } from './addon/process.js'

export function endRank(reason: string, cause?: unknown): never {
  return exitBroken(cause instanceof Error ? `${reason}: ${cause.message}` : reason)
}

/** For what only a fault of ours can make false, never for input. */
export function invariant(holds: unknown, otherwise: string): asserts holds {
  if (!holds) endRank(otherwise)
}
