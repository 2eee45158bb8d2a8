// Counts never go back, through any rank. With replicas, a rank that is spared serves them through every fault.
import { range } from '../numbers.js'

const TABLE = '/v1/tables/tallies'
const keys = range(12)

async function ask(user, call, body, headers) {
  const via = user.anyRank()
  const { strikes, servesThroughFaults } = user.weather
  const before = strikes[via.rank]
  const { result, error } = await user.ask('POST', `${TABLE}/${call}`, body, { via, headers })
  if (error && servesThroughFaults && before % 2 === 0 && before === strikes[via.rank])
    user.found(`failed ${call} through a healthy rank`, { via: via.rank, error })
  return result
}

export async function tallies(ranks) {
  /** By key, the most that was acknowledged or read. */
  const least = keys.map(() => 0)
  let begun = 0
  await ranks[0].must('PUT', TABLE, { dim: 1, keyType: 'uint64' })

  async function add(user) {
    const body = { keys, vectors: keys.map(() => [1]), mode: 'add' }
    const headers = { 'idempotency-key': `${++begun}` }
    while (!(await ask(user, 'write', body, headers))) await user.weather.beforeRetry()
    least.fill(begun)
    return true
  }

  async function lookUp(user, wanted) {
    const floors = wanted.map((key) => least[key])
    const result = await ask(user, 'lookup', { keys: wanted, missing: 'zeros' })
    if (result && result.vectors.flat().filter(Number.isInteger).length !== wanted.length)
      user.found('tallies that are no counts', { wanted, result })
    result?.vectors.forEach(([count], at) => {
      const evidence = { key: wanted[at], count, least: floors[at], most: begun }
      if (count < floors[at]) user.found('stale read or lost add', evidence)
      else if (count > begun) user.found('add landed twice', evidence)
      else least[wanted[at]] = Math.max(least[wanted[at]], count)
    })
    return Boolean(result)
  }

  return [
    { name: 'tallies', round: add, pauseMs: 400 },
    { name: 'lookups of tallies', round: (user) => lookUp(user, keys) },
    // A rank that is cut off could answer for one key from its own copy.
    ...range(2).map(() => ({
      name: 'lookups of tallies',
      round: (user) => lookUp(user, [user.pick(keys)]),
      pauseMs: 400,
    })),
  ]
}
