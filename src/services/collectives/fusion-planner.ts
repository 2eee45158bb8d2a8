// Where to cut a list of gradients so that their allreduces, which overlap the backward pass, end soonest.
// A segment starts when its last gradient is ready and the segment before it has ended.
import { limits } from '../../contract/limits.js'

export interface LinkModel {
  latencyMs: number
  bytesPerSecond: number
}

interface Cutting {
  endMs: number
  byIndex: number[]
}

function runningTotals(values: readonly number[]): number[] {
  let total = 0
  return [0, ...values.map((value) => (total += value))]
}

export class FusionPlanner {
  /** Both by the number of gradients so far. */
  readonly #bytes: number[]
  readonly #readyMs: number[]

  constructor(
    gradientBytes: readonly number[],
    gradientMs: readonly number[],
    private readonly link: LinkModel,
  ) {
    this.#bytes = runningTotals(gradientBytes)
    this.#readyMs = runningTotals(gradientMs)
  }

  predictMs(byIndex: readonly number[]): number {
    return byIndex.reduce((endMs, last, at) => this.#endMs(endMs, (byIndex[at - 1] ?? -1) + 1, last + 1), 0)
  }

  /** Of the cuts that end soonest, those with the fewest segments. Linear in the number of gradients. */
  bestCuts(): number[] {
    let best = this.#bytes.map((_, count): Cutting => ({
      endMs: count && this.#endMs(0, 0, count),
      byIndex: count ? [count - 1] : [],
    }))
    for (let segments = 2; segments <= limits.fusionSegments; segments++) best = this.#withOneMore(best)
    return best.at(-1)!.byIndex
  }

  /**
   * `fewer` has the best cutting of each prefix. A longer prefix ends later by at least the time of its extra
   * bytes. So the last segment should begin after the longest prefix that is done by the time its gradients
   * are ready, or after the next.
   */
  #withOneMore(fewer: Cutting[]): Cutting[] {
    let done = 0
    return fewer.map((cutting, count) => {
      while (done + 1 < count && fewer[done + 1]!.endMs <= this.#readyMs[count]!) done++
      for (const begin of [done, done + 1].filter((prefix) => prefix < count)) {
        const before = fewer[begin]!
        const endMs = this.#endMs(before.endMs, begin, count)
        if (endMs < cutting.endMs * (1 - 1e-12)) cutting = { endMs, byIndex: [...before.byIndex, count - 1] }
      }
      return cutting
    })
  }

  #endMs(previousEndMs: number, begin: number, end: number): number {
    const transferMs = ((this.#bytes[end]! - this.#bytes[begin]!) / this.link.bytesPerSecond) * 1000
    return Math.max(previousEndMs, this.#readyMs[end]!) + this.link.latencyMs + transferMs
  }
}
