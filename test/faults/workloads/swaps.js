// A keyed swap happens once. A call sees both of its pairs before it or both after, and after it once it is answered.
import { range } from '../numbers.js'

const PAIRS = [
  ['left', 'left-spare'],
  ['right', 'right-spare'],
]

export async function swaps(ranks) {
  const keys = range(ranks.length)
  let [begun, answered] = [0, 0]
  for (const [side, name] of PAIRS.flatMap((pair) => [...pair.entries()])) {
    await ranks[0].must('PUT', `/v1/tables/${name}`, { dim: 1, keyType: 'index', rows: keys.length })
    await ranks[0].must('POST', `/v1/tables/${name}/write`, { keys, vectors: keys.map(() => [side]) })
  }

  /** A rank's own row can be served while it is cut off. */
  async function lookUp(user, via = user.anyRank()) {
    const wanted = user.random(2) === 0 ? [via.rank] : keys
    const floor = answered
    const body = { lookups: PAIRS.map(([table]) => ({ table, keys: wanted })) }
    const { result } = await user.ask('POST', '/v1/lookups', body, { via })
    if (!result) return false
    const sides = result.results.flatMap(({ vectors }) => vectors.flat())
    const evidence = { via: via.rank, sides, swaps: floor }
    if (new Set(sides).size > 1) user.found('half a swap', evidence)
    else if (begun === floor && sides[0] !== floor % 2) user.found('swap lost, repeated or unseen', evidence)
    return true
  }

  async function swap(user) {
    begun++
    await user.land('/v1/swaps', { pairs: PAIRS })
    answered++
    return (await Promise.all(ranks.map((via) => lookUp(user, via)))).some(Boolean)
  }

  return [
    { name: 'swaps', round: swap, pauseMs: 4000 },
    { name: 'lookups across swaps', round: lookUp, pauseMs: 1000 },
  ]
}
