// A token gets what it has a right to and no more, from a rank in any state.
import { READER } from '../reader.js'

const [OPEN, CLOSED] = ['/v1/tables/open', '/v1/tables/closed']
const row = { keys: [0], vectors: [[7]] }
const FORBIDDEN = [
  [READER.token, 'POST', `${CLOSED}/lookup`, { keys: row.keys }],
  [READER.token, 'POST', `${OPEN}/write`, { ...row, vectors: [[8]] }],
  [READER.token, 'DELETE', OPEN],
  ['unknown', 'POST', `${OPEN}/lookup`, { keys: row.keys }],
]
const as = (token) => ({ authorization: `Bearer ${token}` })

export async function rights(ranks) {
  for (const path of [OPEN, CLOSED]) {
    await ranks[0].must('PUT', path, { dim: 1, keyType: 'uint64' })
    await ranks[0].must('POST', `${path}/write`, row)
  }

  async function round(user) {
    const [token, method, path, body] = user.pick(FORBIDDEN)
    const allowed = [token === READER.token ? 'FORBIDDEN' : 'UNAUTHORIZED']
    if (!(await user.ask(method, path, body, { headers: as(token), allowed })).error)
      user.found('forbidden request served', { token, method, path })
    const { result } = await user.ask(
      'POST',
      `${OPEN}/lookup`,
      { keys: row.keys },
      { headers: as(READER.token) },
    )
    if (result && `${result.vectors}` !== `${row.vectors}`) user.found('forbidden write landed', { result })
    return Boolean(result)
  }

  return [{ name: 'rights', round, pauseMs: 4000 }]
}
