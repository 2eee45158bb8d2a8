// Rows past their `ttlMs` or `maxRows` go, no others do, and none comes back.
import { setTimeout as sleep } from 'node:timers/promises'
import { range } from '../numbers.js'
import { HANG_MS, RETRY_MS } from '../user.js'

const [AGING, BOUNDED] = ['/v1/tables/aging', '/v1/tables/bounded']
const TTL_MS = 1500
const MAX_ROWS = 80
/** `maxRows` is approximate. */
const [FEWEST_ROWS, MOST_ROWS] = [0.75 * MAX_ROWS, 1.25 * MAX_ROWS]

const write = (user, path, keys) => user.land(`${path}/write`, { keys, vectors: keys.map((key) => [key]) })

async function presentOf(user, path, keys) {
  const { result } = await user.insist('POST', `${path}/lookup`, { keys, missing: 'zeros' })
  if (keys.some((key, at) => result?.found[at] && result.vectors[at][0] !== key))
    user.found('wrong aging row', { keys, result })
  return keys.filter((_, at) => result?.found[at])
}

/** Gives false if rows are still there after a hang's worth of answers. */
async function waitFor(user, isSwept) {
  for (let polls = 0; polls < HANG_MS / RETRY_MS; polls++, await sleep(RETRY_MS))
    if (await isSwept()) return true
  user.found('rows not swept', {})
  return false
}

export async function expiry(ranks) {
  let nextKey = 1
  const newKeys = (count) => range(count).map(() => nextKey++)
  let [expired, kept, evicted] = [[], [], []]
  await ranks[0].must('PUT', AGING, { dim: 1, keyType: 'uint64', ttlMs: TTL_MS })
  await ranks[0].must('PUT', BOUNDED, { dim: 1, keyType: 'uint64', maxRows: MAX_ROWS })

  async function age(user) {
    const [keys, start] = [newKeys(12), Date.now()]
    await write(user, AGING, keys)
    await sleep(user.random(TTL_MS))
    const present = await presentOf(user, AGING, [...keys, ...expired])
    if (present.some((key) => expired.includes(key)))
      user.found('expired row came back', { present, expired })
    if (present.length < keys.length && Date.now() - start < TTL_MS)
      user.found('row expired early', { present, keys })
    await sleep(start + TTL_MS - Date.now())
    const swept = await waitFor(user, async () => (await presentOf(user, AGING, keys)).length === 0)
    expired = swept ? keys : []
    return swept
  }

  async function overfill(user) {
    const [older, newest] = [newKeys(MAX_ROWS), newKeys(4)]
    await write(user, BOUNDED, older)
    // Times are in milliseconds.
    await sleep(5)
    await write(user, BOUNDED, newest)
    const candidates = [...kept, ...older, ...newest]
    const swept = await waitFor(user, async () => {
      kept = await presentOf(user, BOUNDED, [...evicted, ...candidates])
      return kept.length <= MOST_ROWS
    })
    if (kept.length < FEWEST_ROWS) user.found('too many rows evicted', { kept })
    if (kept.some((key) => evicted.includes(key))) user.found('evicted row came back', { kept, evicted })
    if (!newest.every((key) => kept.includes(key))) user.found('newest row evicted', { kept, newest })
    evicted = candidates.filter((key) => !kept.includes(key))
    return swept
  }

  return [
    { name: 'expiries', round: age, pauseMs: 3000 },
    { name: 'evictions', round: overfill, pauseMs: 6000 },
  ]
}
