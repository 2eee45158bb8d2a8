// A message that is sent again under its key arrives once and whole, unless its receiver has restarted meanwhile.
import { ramp } from '../numbers.js'

const SEND = '/v1/messages'

export async function messages() {
  let lastTag = 0

  /** A probe and a receive by id, which can be repeated. Gives the bodies. */
  async function takeAll(user, via, tag) {
    const bodies = new Map()
    for (;;) {
      const probe = await user.insist(
        'POST',
        `${SEND}/probe`,
        { tag, timeoutMs: 0 },
        { via, allowed: ['TIMEOUT'] },
      )
      if (probe.error) return [...bodies.values()]
      const { id } = probe.result
      const { result } = await user.insist('POST', `${SEND}/receive`, { id }, { via, allowed: ['NOT_FOUND'] })
      if (result) bodies.set(id, result)
    }
  }

  async function round(user) {
    const [from, to, tag] = [user.anyRank(), user.anyRank(), ++lastTag]
    const { pid } = to
    const bytes = ramp(user.pick([1, 100, 50_000]), tag)
    const options = { via: from, headers: { 'idempotency-key': `${tag}` } }
    const send = () => user.insist('POST', `${SEND}?to=${to.rank}&tag=${tag}`, bytes, options)
    if ((await send()).error) return false
    await user.linger(2000)
    if (user.random(2) === 0 && (await send()).error) return false
    const bodies = await takeAll(user, to, tag)
    const evidence = { from: from.rank, to: to.rank, tag, times: bodies.length }
    if (bodies.some((body) => !body.equals(bytes))) user.found('message not whole', evidence)
    if (to.pid !== pid) return false
    if (bodies.length !== 1) user.found(bodies.length === 0 ? 'lost message' : 'message came twice', evidence)
    return true
  }

  return [{ name: 'messages', round, pauseMs: 1000 }]
}
