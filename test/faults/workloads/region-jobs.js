// An allreduce on regions that succeeds has summed what the worker wrote, once.
import { KeptRegion, MAY_BE_LOST } from '../kept-region.js'
import { differenceOf, ramp, sum } from '../numbers.js'

/** More than one slice. */
const COUNT = 300_000
const RUN = '/v1/collectives?wait=true'
const ALLREDUCE = { op: 'allreduce', dtype: 'int32', count: COUNT }
const RETRIES = 5

export async function regionJobs(ranks) {
  /** The input, and after it the output. */
  const lasting = new KeptRegion('lasting', 2 * COUNT * 4, ranks)
  const inPlace = new KeptRegion('in-place', COUNT * 4, ranks)
  const lastingBases = ranks.map(({ rank }) => 10 ** rank)

  async function fill(user, region, bases) {
    const write = ({ rank }) => user.ask('PUT', region.partPath(rank), ramp(COUNT, bases[rank]), MAY_BE_LOST)
    return (await Promise.all(ranks.map(write))).every(({ error }) => !error)
  }

  async function checkSums(user, { region, offset = 0, bases, kind, ...evidence }) {
    const path = `${region.partPath(user.anyRank().rank)}?offset=${offset}`
    const { result } = await user.ask('GET', path, undefined, MAY_BE_LOST)
    const difference = result && differenceOf(result, ramp(COUNT, sum(bases), bases.length))
    if (difference) user.found(kind, { path, bases, ...difference, ...evidence })
    return result && !difference
  }

  /** The input is written once, and again only after a loss that the worker was told of. */
  async function reduceLasting(user) {
    if (!(await lasting.open(user))) return false
    if (!(lasting.filled ||= await fill(user, lasting, lastingBases))) return false
    const output = { region: lasting.name, offset: COUNT * 4 }
    const body = { ...ALLREDUCE, input: { region: lasting.name }, output }
    if ((await user.ask('POST', RUN, body, MAY_BE_LOST)).error) return false
    const kind = 'sum without a lost part'
    const right = await checkSums(user, { region: lasting, offset: output.offset, bases: lastingBases, kind })
    if (right === false) lasting.filled = false
    return right
  }

  /**
   * Some jobs get too little time, and any is retried if its error says that it may be. One that had changed its
   * input, or that ran on late over the next round's, spoils the sums.
   */
  async function reduceInPlace(user) {
    const bases = ranks.map(() => user.random(1_000_000))
    if (!(await inPlace.open(user)) || !(await fill(user, inPlace, bases))) return false
    const failures = []
    for (let timeoutMs = user.random(2) === 0 ? 1 + user.random(30) : undefined; ; timeoutMs = undefined) {
      const body = { ...ALLREDUCE, input: { region: inPlace.name }, timeoutMs }
      const allowed = [...MAY_BE_LOST.allowed, ...(timeoutMs ? ['TIMEOUT'] : [])]
      const { error } = await user.ask('POST', RUN, body, { allowed })
      if (!error) break
      if (!error.retryable || failures.push(error) > RETRIES) return false
    }
    const kind = failures.length > 0 ? 'wrong sum after a retry' : 'wrong sum in place'
    return checkSums(user, { region: inPlace, bases, kind, failures })
  }

  return [
    { name: 'jobs on lasting input', round: reduceLasting, pauseMs: 5000, brief: true },
    { name: 'jobs in place', round: reduceInPlace, pauseMs: 4000, brief: true },
  ]
}
