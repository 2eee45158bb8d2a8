// An add that is repeated under one key, through any rank, lands once on each shard and never denies that it has.
import { range } from '../numbers.js'

const TABLE = '/v1/tables/counters'
const keys = range(8)
const REMEMBERED = 100

export async function counters(ranks) {
  const counts = keys.map(() => 0)
  const landed = []
  let lastKey = 0
  await ranks[0].must('PUT', TABLE, { dim: 1, keyType: 'index', rows: keys.length })

  /** To every shard, or to one alone. */
  async function add(user) {
    const raised = user.random(2) === 0 ? keys : [user.random(keys.length)]
    const body = { keys: raised, vectors: raised.map(() => [1]), mode: 'add' }
    const request = ['POST', `${TABLE}/write`, body, { headers: { 'idempotency-key': `${++lastKey}` } }]
    // Whatever the error, only a success tells what the counts are.
    while ((await user.insist(...request)).error) await user.weather.beforeRetry()
    for (const key of raised) counts[key]++
    if (landed.push(request) > REMEMBERED) landed.shift()

    const { result } = await user.ask('POST', `${TABLE}/lookup`, { keys })
    const read = result?.vectors.flat()
    const wrong = read?.findIndex((count, key) => count !== counts[key])
    if (wrong >= 0)
      user.found(read[wrong] < counts[wrong] ? 'lost add' : 'add landed twice', { counts, read })
    return Boolean(result)
  }

  async function repeatOldAdd(user) {
    if (landed.length === 0) return false
    const via = user.anyRank()
    const [method, path, body, options] = landed[user.random(landed.length)]
    const { error } = await user.ask(method, path, body, { via, ...options })
    if (error?.outcome === 'none')
      user.found('landed add called not landed', { via: via.rank, keys: body.keys, error })
    return !error
  }

  return [
    { name: 'adds', round: add },
    { name: 'repeated adds', round: repeatOldAdd, pauseMs: 2000 },
  ]
}
