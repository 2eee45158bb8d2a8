// One user of the cluster, who goes on through faults: a workload's means to ask, to wait and to complain.
import { setTimeout as sleep } from 'node:timers/promises'

export const HANG_MS = 60_000
export const RETRY_MS = 100
/** What a fault may cause in any request. */
const OUTAGES = ['RANK_UNAVAILABLE', 'NO_ANSWER']
/** For `insist`: a rank that was cut off as something was created learns of it only when it is back. */
export const JUST_CREATED = { passing: ['NOT_FOUND'] }

export class User {
  /** The rounds whose check was reached. */
  checked = 0
  refused = 0

  constructor(name, random, { ranks, findings, weather }) {
    Object.assign(this, { name, random, ranks, findings, weather })
  }

  found(kind, evidence) {
    this.findings.add(kind, { user: this.name, ...evidence })
  }

  anyRank() {
    return this.ranks[this.random(this.ranks.length)]
  }

  /**
   * Gives `{result}` or `{error}`. An error is a finding unless it is an outage or its code is `allowed`.
   * `signal` makes the user leave.
   */
  async ask(method, path, body, { via = this.anyRank(), headers, allowed = [], signal } = {}) {
    const request = { via: via.rank, method, path }
    const hang = AbortSignal.timeout(HANG_MS)
    const options = { signal: signal ? AbortSignal.any([hang, signal]) : hang }
    const reply = await via.request(method, path, body, headers, options).catch(() => undefined)
    if (reply?.status < 300) return { result: reply.body }
    if (hang.aborted) this.found('hang', request)
    return this.refusal(request, reply?.body, allowed)
  }

  refusal(request, error = { code: 'NO_ANSWER' }, allowed = []) {
    if ([...OUTAGES, ...allowed].includes(error.code)) this.refused++
    else this.found(`unexpected ${error.code} in ${this.name}`, { ...request, error })
    return { error }
  }

  /** Asks again for as long as the answer is an outage, or has one of the codes that are `passing`. */
  async insist(method, path, body, { passing = [], allowed = [], ...options } = {}) {
    for (; ; await sleep(RETRY_MS)) {
      const answer = await this.ask(method, path, body, { ...options, allowed: [...allowed, ...passing] })
      if (![...OUTAGES, ...passing].includes(answer.error?.code)) return answer
    }
  }

  /** Dawdles for up to `mostMs`, so that a whole fault can fall between two steps. Not while none is coming. */
  async linger(mostMs) {
    const until = performance.now() + this.random(mostMs)
    while (this.weather.stormy && performance.now() < until) await sleep(RETRY_MS)
  }
}
