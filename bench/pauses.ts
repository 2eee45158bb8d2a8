import { setTimeout as sleep } from 'node:timers/promises'

const MARGIN_MS = 300

/** Repeats each call, from before `fault` until it has succeeded after it. Gives the longest that one took. */
export async function longestPauseMs(
  calls: (() => Promise<unknown>)[],
  fault: () => Promise<void> | void,
): Promise<number> {
  let longestMs = 0
  let endAt = Infinity
  const strike = sleep(MARGIN_MS)
    .then(fault)
    .finally(() => (endAt = performance.now() + 5 * MARGIN_MS))
  const repeat = async (call: () => Promise<unknown>) => {
    for (let startMs = performance.now(); startMs < endAt; startMs = performance.now()) {
      await call()
      longestMs = Math.max(longestMs, performance.now() - startMs)
    }
  }
  await Promise.all([strike, ...calls.map(repeat)])
  return longestMs
}
