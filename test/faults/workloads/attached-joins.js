// Workers that join on their attached memory get the sums of that step there, or are told that the memory is lost.
import { startWorker } from '../../attach/worker.js'
import { joinPath } from '../../conformance/forms.js'
import { KeptRegion } from '../kept-region.js'
import { differenceOf, ramp, sum } from '../numbers.js'

const COUNTS = [1, 1024, 1024, 20_000]
const STEPS = 3
const FAILURES = ['DATA_LOST', 'TIMEOUT', 'CANCELLED']

export async function attachedJoins(ranks) {
  const worker = startWorker({ teardown() {} })
  const region = new KeptRegion('attached', 4 * Math.max(...COUNTS), ranks)
  region.definition.attachable = true
  /** By rank. One is kept until a join fails, so it outlives restarts. */
  const maps = []
  let round = 0

  async function attach(user, via) {
    const { result } = await user.ask('POST', `${region.path}/attach`, undefined, {
      via,
      allowed: ['DATA_LOST'],
    })
    const mapped = result && (await worker.redeem(result))
    if (mapped && !mapped.error) maps[via.rank] = mapped
  }

  async function step(user, via, { key, round, count, bases }) {
    const mapped = maps[via.rank]
    await mapped.write(0, ramp(count, bases[via.rank]))
    const place = { inputRegion: region.name, inputGeneration: mapped.generation }
    const body = { op: 'allreduce', dtype: 'int32', round, count, ...place, timeoutMs: 3000 }
    const options = { via, allowed: FAILURES }
    const { error } = await (user.random(4) === 0
      ? user.ask('POST', joinPath(key, body), undefined, options)
      : user.call({ call: 'join', key, body }, options))
    if (error) return false
    const difference = differenceOf(await mapped.read(0, 4 * count), ramp(count, sum(bases), ranks.length))
    if (difference)
      user.found('wrong sum in attached memory', { via: via.rank, round, count, bases, ...difference })
    return true
  }

  /** Each worker goes on as soon as it has its own answer. */
  async function work(user, via, steps) {
    for (const each of steps) {
      if (await step(user, via, each)) continue
      await maps[via.rank].call('close')
      maps[via.rank] = undefined
      return false
    }
    return true
  }

  async function run(user) {
    const detached = () => ranks.filter(({ rank }) => !maps[rank])
    if (detached().length > 0 && (await region.open(user)))
      await Promise.all(detached().map((via) => attach(user, via)))
    if (detached().length > 0) return false
    const steps = Array.from({ length: STEPS }, () => ({
      key: region.name,
      round: ++round,
      count: user.pick(COUNTS),
      bases: ranks.map(() => user.random(1_000_000)),
    }))
    return (await Promise.all(ranks.map((via) => work(user, via, steps)))).every(Boolean)
  }

  return [{ name: 'attached joins', round: run, pauseMs: 2000, brief: true }]
}
