// Small jobs that come back to back from every rank at once, on groups that overlap, each get their own results.
import { decode, encode } from '../../conformance/elements.js'
import { joinPath } from '../../conformance/forms.js'
import { KeptRegion, MAY_BE_LOST } from '../kept-region.js'
import { differenceOf, ramp, range, sum } from '../numbers.js'

const RUN = '/v1/collectives?wait=true'
const STEPS = 3
const COUNT = 1024
const JOIN_FAILURES = ['TIMEOUT', 'CANCELLED']

const sumsOf = (inputs) => inputs[0].map((_, at) => sum(inputs.map((input) => input[at])))
/** Each gives the output of one member, for inputs with an element for each. */
const OUTPUTS = {
  allreduce: sumsOf,
  allgather: (inputs) => inputs.flat(),
  reducescatter: (inputs, member) => [sumsOf(inputs)[member]],
  alltoall: (inputs, member) => inputs.map((input) => input[member]),
}

/** Gives true if each step did. */
async function inTurn(steps, step) {
  for (const each of steps) if (!(await step(each))) return false
  return true
}

function run(user, via, body, allowed) {
  const options = { via, allowed }
  return user.random(2) === 0
    ? user.ask('POST', RUN, body, options)
    : user.call({ call: 'collective', body }, options)
}

export async function bursts(ranks) {
  const region = new KeptRegion('burst', 2 * 4 * COUNT, ranks)
  const groups = [{ name: 'hccl_world_group', members: ranks }]
  for (const { rank } of ranks) {
    const members = ranks.filter((other) => [rank, (rank + 1) % ranks.length].includes(other.rank))
    groups.push({ name: `pair-${rank}`, members })
    await ranks[0].must('PUT', `/v1/groups/pair-${rank}`, { ranks: members.map((member) => member.rank) })
  }
  let lastRound = 0

  function planJob(user, group = user.pick(groups)) {
    const op = user.random(2) === 0 ? 'allreduce' : user.pick(Object.keys(OUTPUTS))
    const inputs = group.members.map(() => group.members.map(() => user.random(1_000_000)))
    const expected = inputs.map((_, member) => OUTPUTS[op](inputs, member))
    return { fields: { op, dtype: 'int32', group: group.name }, inputs, expected, round: ++lastRound }
  }

  function inline(user, via) {
    return inTurn(range(STEPS), async () => {
      const { fields, inputs, expected } = planJob(user)
      const { result } = await run(user, via, { ...fields, inputs })
      if (result && JSON.stringify(result.outputs) !== JSON.stringify(expected))
        user.found('wrong output of a small job', { fields, expected, outputs: result.outputs })
      return result
    })
  }

  async function joined(user, key, group) {
    const jobs = range(STEPS).map(() => planJob(user, group))
    const work = (via, member) =>
      inTurn(jobs, async ({ fields, inputs, expected, round }) => {
        const path = joinPath(key, { ...fields, round, timeoutMs: 3000 })
        const { result } = await user.ask('POST', path, encode('int32', inputs[member]), {
          via,
          allowed: JOIN_FAILURES,
        })
        const output = result && decode('int32', result)
        if (output && `${output}` !== `${expected[member]}`)
          user.found('wrong output of a small join', { via: via.rank, fields, expected, output })
        return result
      })
    return (await Promise.all(group.members.map(work))).every(Boolean)
  }

  /** Each step in place multiplies the sums, so one that is skipped, repeated or overtaken shows. */
  async function onRegion(user, offset) {
    const bases = ranks.map(() => user.random(100_000))
    const pathOf = ({ rank }) => `${region.partPath(rank)}?offset=${offset}`
    const fill = (part) => user.ask('PUT', pathOf(part), ramp(COUNT, bases[part.rank]), MAY_BE_LOST)
    if ((await Promise.all(ranks.map(fill))).some(({ error }) => error)) return false
    const body = { op: 'allreduce', dtype: 'int32', count: COUNT, input: { region: region.name, offset } }
    const via = user.anyRank()
    if (!(await inTurn(range(STEPS), async () => (await run(user, via, body, MAY_BE_LOST.allowed)).result)))
      return false
    const path = `${pathOf(user.anyRank())}&length=${4 * COUNT}`
    const { result } = await user.ask('GET', path, undefined, MAY_BE_LOST)
    const factor = ranks.length ** (STEPS - 1)
    const difference = result && differenceOf(result, ramp(COUNT, factor * sum(bases), factor * ranks.length))
    if (difference) user.found('wrong sum of small jobs in place', { path, bases, ...difference })
    return Boolean(result)
  }

  async function round(user) {
    const isOpen = await region.open(user)
    const ended = await Promise.all([
      ...ranks.map((via) => inline(user, via)),
      joined(user, 'all', groups[0]),
      joined(user, 'some', user.pick(groups)),
      ...[0, 4 * COUNT].map((offset) => isOpen && onRegion(user, offset)),
    ])
    return ended.every(Boolean)
  }

  return [{ name: 'bursts of small jobs', round, pauseMs: 1500, brief: true }]
}
