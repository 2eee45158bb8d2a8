// Once a rename or a drop is answered, no rank reads or writes the table that had the name before.
//
// Rank R holds rows R and worldSize + R, so it can serve them while it is cut off. The first has the table's
// generation. The second is written through R as soon as the answer has come.
import { range } from '../numbers.js'
import { JUST_CREATED } from '../user.js'

const LIVE = '/v1/tables/live'
const MAY_BE_GONE = { allowed: ['NOT_FOUND'] }
const MARK = -1

export async function renames(ranks) {
  const keys = range(2 * ranks.length)
  const markedKey = ({ rank }) => ranks.length + rank
  let generation = 0
  /** Every generation below it was replaced or dropped, and the user was told so. */
  let oldestAllowed = 0
  /** From this generation on, some table has had the name. Undefined from when a drop is tried. */
  let namedSince

  async function lookUp(user, via, wanted) {
    const [floor, named] = [oldestAllowed, namedSince]
    const { result, error } = await user.ask(
      'POST',
      `${LIVE}/lookup`,
      { keys: wanted },
      { via, ...MAY_BE_GONE },
    )
    if (error?.code === 'NOT_FOUND' && named && named === namedSince)
      user.found('no table under the name', { via: via.rank, keys: wanted, error })
    if (!result) return false
    const served = result.vectors.flat()
    const evidence = { via: via.rank, keys: wanted, served, oldestAllowed: floor }
    if (served[0] < floor) user.found('old table served', evidence)
    if (new Set(served).size > 1) user.found('two tables in one lookup', evidence)
    return true
  }

  /** Gives the ranks that acknowledged the write. */
  async function useEveryRank(user) {
    const mark = async (via) => {
      const body = { keys: [markedKey(via)], vectors: [[MARK]] }
      return (await user.ask('POST', `${LIVE}/write`, body, { via, ...MAY_BE_GONE })).error ? [] : [via]
    }
    const lookups = Promise.all(ranks.map((via) => lookUp(user, via, [via.rank])))
    const [marked] = await Promise.all([Promise.all(ranks.map(mark)), lookups])
    return marked.flat()
  }

  /** NOT_FOUND means that an earlier attempt took effect. That one was never answered, so it promised nothing. */
  async function change(user, method, path, body) {
    await user.linger(1500)
    for (let uncertain = false; ; await user.weather.beforeRetry()) {
      const { error } = await user.ask(method, path, body, MAY_BE_GONE)
      if (!error) return true
      if (error.code === 'NOT_FOUND') {
        if (!uncertain) user.found('refused change took effect', { method, path, error })
        return false
      }
      uncertain ||= error.outcome !== 'none'
    }
  }

  async function drop(user) {
    namedSince = undefined
    if (!(await change(user, 'DELETE', LIVE))) return
    oldestAllowed = generation
    for (const { rank } of await useEveryRank(user)) user.found('write into a dropped table', { via: rank })
  }

  async function replace(user) {
    const staged = `/v1/tables/staged-${++generation}`
    const vectors = keys.map(() => [generation])
    if ((await user.insist('PUT', staged, { dim: 1, keyType: 'index', rows: keys.length })).error)
      return false
    if ((await user.insist('POST', `${staged}/write`, { keys, vectors }, JUST_CREATED)).error) return false
    if (namedSince && user.random(4) === 0) await drop(user)
    if (!(await change(user, 'POST', `${staged}/rename`, { to: 'live', replace: true }))) return false
    oldestAllowed = generation
    namedSince ??= generation
    const marked = await useEveryRank(user)

    // Until the ranks have met again, this needs one that is out of reach.
    const { result } = await user.insist('POST', `${LIVE}/lookup`, { keys })
    if (!result) return false
    const rows = result.vectors.flat()
    if (rows[0] !== generation) user.found('old table served', { rows, oldestAllowed })
    for (const via of marked) {
      if (rows[markedKey(via)] === MARK) continue
      user.found('write into a replaced table', { via: via.rank, generation, rows })
    }
    return true
  }

  function read(user) {
    const via = user.anyRank()
    return lookUp(user, via, user.random(2) === 0 ? [via.rank] : range(ranks.length))
  }

  return [
    { name: 'renames', round: replace },
    { name: 'lookups across renames', round: read },
  ]
}
