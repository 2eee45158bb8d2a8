// One user of the cluster, who goes on through faults: a workload's means to ask, to wait and to complain.
import { setTimeout as sleep } from 'node:timers/promises'
import { RpcSocket } from './rpc-socket.js'

export const HANG_MS = 90_000
export const RETRY_MS = 400
/** What a fault may cause in any request. */
const OUTAGES = ['RANK_UNAVAILABLE', 'NO_ANSWER']
/** For `insist`: a rank that was cut off as something was created learns of it only when it is back. */
export const JUST_CREATED = { passing: ['NOT_FOUND'] }

export class User {
  /** The rounds whose check was reached. */
  checked = 0
  refused = 0
  #sockets = new Map()
  #lastKey = 0

  constructor(name, random, { ranks, findings, weather }) {
    Object.assign(this, { name, random, ranks, findings, weather })
  }

  found(kind, evidence) {
    this.findings.add(kind, { user: this.name, ...evidence })
  }

  pick(choices) {
    return choices[this.random(choices.length)]
  }

  anyRank() {
    return this.pick(this.ranks)
  }

  /**
   * Gives `{result, headers}` or `{error}`. An error is a finding unless it is an outage or its code is `allowed`.
   * `signal` makes the user leave.
   */
  async ask(method, path, body, { via = this.anyRank(), headers, allowed = [], signal } = {}) {
    const request = { via: via.rank, method, path }
    const hang = AbortSignal.timeout(HANG_MS)
    const options = { signal: signal ? AbortSignal.any([hang, signal]) : hang }
    const reply = await via.request(method, path, body, headers, options).catch((error) => {
      if (error instanceof SyntaxError) this.found('reply that is not JSON', request)
    })
    if (reply?.status < 300) return { result: reply.body, headers: reply.headers }
    if (hang.aborted) this.found('hang', request)
    return this.refusal(request, reply?.body, allowed)
  }

  /** As `ask`, over `/v1/rpc`. With `tensors` the frame is binary. A binary reply adds `tensors`. */
  async call(message, { via = this.anyRank(), tensors, allowed = [] } = {}) {
    if (this.#sockets.get(via)?.closed !== false) this.#sockets.set(via, new RpcSocket(via))
    const request = { via: via.rank, call: message.call }
    const reply = await this.#sockets.get(via).call(message, tensors, HANG_MS)
    if (reply.late) this.found('hang', request)
    return reply.result ? reply : this.refusal(request, reply.error, allowed)
  }

  refusal(request, error = { code: 'NO_ANSWER' }, allowed = []) {
    const isEarly = error.code === 'NOT_FOUND' && !this.weather.settled
    if (isEarly || [...OUTAGES, ...allowed].includes(error.code)) this.refused++
    else this.found(`unexpected ${error.code} in ${this.name}`, { ...request, error })
    return { error }
  }

  /** Asks again for as long as the answer is an outage, or has one of the codes that are `passing`. */
  async insist(method, path, body, { passing = [], allowed = [], ...options } = {}) {
    for (; ; await this.weather.beforeRetry()) {
      const answer = await this.ask(method, path, body, { ...options, allowed: [...allowed, ...passing] })
      if (![...OUTAGES, ...passing].includes(answer.error?.code)) return answer
    }
  }

  /** Repeats a POST under one key until it succeeds: whatever the error, only that tells what has landed. */
  async land(path, body, options) {
    const headers = { 'idempotency-key': `${this.name} ${++this.#lastKey}` }
    for (; ; await this.weather.beforeRetry()) {
      const answer = await this.insist('POST', path, body, { headers, ...options })
      if (!answer.error) return answer
    }
  }

  /** Dawdles for up to `mostMs`, so that a whole fault can fall between two steps. Not while none is coming. */
  async linger(mostMs) {
    const until = performance.now() + this.random(mostMs)
    while (this.weather.stormy && performance.now() < until) await sleep(RETRY_MS)
  }
}
