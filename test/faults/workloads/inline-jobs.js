// An inline allreduce gives the sums, and a repeat under its key never starts another job.
import { range, sum } from '../numbers.js'

const RUN = '/v1/collectives?wait=true'
const REMEMBERED = 100

export async function inlineJobs(ranks) {
  const succeeded = []
  let lastKey = 0

  async function reduce(user) {
    const length = 1 + user.random(50)
    const inputs = ranks.map(() => range(length).map(() => user.random(1000)))
    const body = { op: 'allreduce', dtype: 'int32', inputs }
    const headers =
      succeeded.length === 0 || user.random(2) === 0 ? { 'idempotency-key': `${++lastKey}` } : undefined
    const { result } = await user.ask('POST', RUN, body, { headers })
    if (!result) return false
    const sums = range(length).map((at) => sum(inputs.map((input) => input[at])))
    if (`${result.outputs}` !== `${inputs.map(() => sums)}`)
      user.found('wrong inline sum', { inputs, result })
    if (headers) succeeded.push({ body, headers, id: result.id })
    if (succeeded.length > REMEMBERED) succeeded.shift()
    return true
  }

  /** The job itself is gone if the rank that accepted it has restarted, or has run many since. An earlier repeat may still hold the key. */
  async function repeat(user) {
    if (succeeded.length === 0) return false
    const { body, headers, id } = succeeded[user.random(succeeded.length)]
    const { result, error } = await user.ask('POST', RUN, body, { headers, allowed: ['NOT_FOUND', 'BUSY'] })
    if (result && result.id !== id) user.found('job ran twice', { headers, first: id, second: result.id })
    return !error || error.code === 'NOT_FOUND'
  }

  return [
    { name: 'inline jobs', round: reduce, brief: true },
    { name: 'repeated jobs', round: repeat, pauseMs: 2000 },
  ]
}
