// A worker on each rank joins an allreduce at every step. A sum that it gets is of that step alone.
import { setTimeout as sleep } from 'node:timers/promises'
import { range } from '../numbers.js'

const STEPS = 3
const TIMEOUT_MS = 2000
const LATE_MS = 100
/** A repeat may overtake the withdrawal of the join before it, or meet that join's end. */
const FAILURES = ['TIMEOUT', 'CONFLICT', 'CANCELLED']

export async function joins(ranks) {
  let runs = 0

  /** Element R is rank R's step, so the sum shows whose step it holds. Gives the error, if any. */
  async function join(user, via, key, step, signal) {
    const tensor = Int32Array.from(ranks, (other) => (other === via ? step : 0))
    const path = `/v1/collectives/${key}/join?op=allreduce&dtype=int32&timeoutMs=${TIMEOUT_MS}&round=${step}`
    const { result, error } = await user.ask('POST', path, Buffer.from(tensor.buffer), {
      via,
      allowed: FAILURES,
      signal,
    })
    if (!result) return error
    const steps = range(result.length / 4).map((at) => result.readInt32LE(4 * at))
    if (`${steps}` !== `${ranks.map(() => step)}`)
      user.found('join of different steps', { via: via.rank, step, steps })
  }

  /** In half of the runs one worker is late for the first step, and another does not wait for it. */
  async function run(user) {
    const key = `run-${++runs}`
    const [late, impatient] = user.random(2) === 0 ? [user.anyRank(), user.anyRank()] : []
    const repeats = user.random(2) === 0
    const work = async (via) => {
      let summed = 0
      if (via === late) await sleep(LATE_MS)
      for (let step = 1; step <= STEPS; step++) {
        const signal = via === impatient && step === 1 ? AbortSignal.timeout(LATE_MS / 2) : undefined
        let error = await join(user, via, key, step, signal)
        if (error && repeats) error = await join(user, via, key, step)
        if (!error) summed++
        else if (error.code === 'RANK_UNAVAILABLE' && step > 1) break
      }
      return summed
    }
    return (await Promise.all(ranks.map(work))).every((summed) => summed > 0)
  }

  return [{ name: 'joins', round: run, pauseMs: 3000, brief: true }]
}
