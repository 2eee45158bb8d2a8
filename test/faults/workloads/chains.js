// A transfer that comes `after` an allreduce moves that job's sums, and succeeds only if that job has.
import { KeptRegion, MAY_BE_LOST } from '../kept-region.js'
import { differenceOf, ramp, sum } from '../numbers.js'

const COUNT = 2000
const BYTES = 4 * COUNT
/** The first job may have too little time, and its rank may restart and forget it. */
const FAILURES = { allowed: ['DATA_LOST', 'TIMEOUT', 'CONFLICT', 'NOT_FOUND'] }

export async function chains(ranks) {
  /** The input, the sums, and their copy. */
  const region = new KeptRegion('chained', 3 * BYTES, ranks)
  const place = (third) => ({ region: region.name, offset: third * BYTES })

  async function round(user) {
    const bases = ranks.map(() => user.random(1_000_000))
    const fill = ({ rank }) => user.ask('PUT', region.partPath(rank), ramp(COUNT, bases[rank]), MAY_BE_LOST)
    if (!(await region.open(user)) || (await Promise.all(ranks.map(fill))).some(({ error }) => error))
      return false
    const timeoutMs = user.random(4) === 0 ? 1 + user.random(5) : undefined
    const reduction = {
      op: 'allreduce',
      dtype: 'int32',
      count: COUNT,
      input: place(0),
      output: place(1),
      timeoutMs,
    }
    const { result: first } = await user.ask('POST', '/v1/collectives', reduction, FAILURES)
    if (!first) return false

    const { rank } = user.anyRank()
    const items = [{ remoteRank: user.anyRank().rank, remote: place(1), local: place(2), length: BYTES }]
    const transfer = { type: 'read', rank, items, after: [first.id] }
    const { error } = await user.ask('POST', '/v1/transfers?wait=true', transfer, FAILURES)
    const ended = await user.insist('GET', `/v1/jobs/${first.id}?wait=true`, undefined, FAILURES)
    if (error) return false
    if (ended.result ? ended.result.state !== 'succeeded' : ended.error.code !== 'NOT_FOUND')
      user.found('job ran after a failed one', ended)
    const { result } = await user.ask(
      'GET',
      `${region.partPath(rank)}?offset=${2 * BYTES}`,
      undefined,
      MAY_BE_LOST,
    )
    const difference = result && differenceOf(result, ramp(COUNT, sum(bases), ranks.length))
    if (difference) user.found('wrong sum after a chain', { rank, bases, ...difference })
    return Boolean(result)
  }

  return [{ name: 'chained jobs', round, pauseMs: 5000, brief: true }]
}
