// A delete that is repeated late, under its key, leaves a newer write alone.
import { range } from '../numbers.js'

const TABLE = '/v1/tables/deletes'
const keys = range(8)

export async function deletes(ranks) {
  let version = 0
  await ranks[0].must('PUT', TABLE, { dim: 1, keyType: 'uint64' })

  async function round(user) {
    const headers = { 'idempotency-key': `${++version}` }
    const remove = () => user.insist('POST', `${TABLE}/delete`, { keys }, { headers })
    const lookUp = () => user.insist('POST', `${TABLE}/lookup`, { keys, missing: 'zeros' })
    if ((await remove()).error) return false
    const { result: deleted } = await lookUp()
    if (deleted?.found.includes(true)) user.found('lost delete', { deleted })

    const vectors = keys.map(() => [version])
    if ((await user.insist('POST', `${TABLE}/write`, { keys, vectors })).error) return false
    await user.linger(3000)
    if ((await remove()).error) return false
    const { result } = await lookUp()
    if (result && `${result.vectors}` !== `${vectors}`) user.found('delete landed twice', { version, result })
    return Boolean(result)
  }

  return [{ name: 'deletes', round, pauseMs: 2000 }]
}
