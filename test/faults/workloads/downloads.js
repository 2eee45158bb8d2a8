// A download that ends well holds what was written, whatever befell the part while the user was slow.
import { once } from 'node:events'
import { get } from 'node:http'
import { buffer, json } from 'node:stream/consumers'
import { KeptRegion, MAY_BE_LOST } from '../kept-region.js'
import { differenceOf, ramp } from '../numbers.js'
import { HANG_MS, JUST_CREATED } from '../user.js'

/** More than a new connection's buffers and a rank's reading ahead take, so that most is read after the pause. */
const BYTES = 20 << 20
const CONTENT = ramp(BYTES / 4, 1)
/** Well within the time for which a reply may be left unread. */
const SURELY_PATIENT_MS = 20_000

/** Leaves the body unread until `meanwhile` has ended. Gives `{result}`, `{error}` or `{cutShort}`. */
async function download(user, via, path, meanwhile) {
  const request = { via: via.rank, method: 'GET', path }
  const headers = { authorization: `Bearer ${via.cluster.options.token}` }
  const signal = AbortSignal.timeout(2 * HANG_MS)
  const asking = get(via.url + path, { agent: false, headers, signal }).on('error', () => {})
  const [reply] = await once(asking, 'response').catch(() => [])
  let answer
  if (reply?.statusCode === 200) {
    await meanwhile()
    answer = await buffer(reply).then(
      (result) => ({ result }),
      () => ({ cutShort: true }),
    )
  } else {
    answer = user.refusal(request, await json(reply).catch(() => undefined), MAY_BE_LOST.allowed)
  }
  if (signal.aborted) user.found('hang', request)
  return answer
}

function isWhole(user, path, bytes) {
  const difference = differenceOf(bytes, CONTENT)
  if (!difference) return true
  user.found(difference.offset === 0 ? 'part lost unannounced' : 'download not whole', {
    path,
    ...difference,
  })
  return false
}

async function downloadSlowly(user, region, owner) {
  const path = region.partPath(owner.rank)
  if (!(await region.open(user))) return false
  if (!(region.filled ||= !(await user.ask('PUT', path, CONTENT, MAY_BE_LOST)).error)) return false
  const { result } = await download(user, user.anyRank(), path, () => region.interrupt(user, 20_000))
  if (!result) return false
  return (region.filled = isWhole(user, path, result))
}

/** A drop cuts no download short. Through the part's owner, only a fault on that rank excuses it. */
async function downloadWhileDropped(user, via, name) {
  const region = new KeptRegion(name, BYTES, [via])
  const path = region.partPath(via.rank)
  const drop = () => user.insist('DELETE', region.path, undefined, { allowed: ['NOT_FOUND'] })
  await user.linger(30_000)
  if ((await user.insist('PUT', region.path, region.definition)).error) return false
  const filling = await user.insist('PUT', path, CONTENT, { via, ...JUST_CREATED, ...MAY_BE_LOST })
  const [strikes, start] = [user.weather.strikes[via.rank], performance.now()]
  const { result, cutShort } = filling.error ? {} : await download(user, via, path, drop)
  const spared = strikes % 2 === 0 && strikes === user.weather.strikes[via.rank]
  if (cutShort && spared && performance.now() - start < SURELY_PATIENT_MS)
    user.found('download cut by a drop', { path })
  await drop()
  return result ? isWhole(user, path, result) : cutShort
}

export async function downloads(ranks) {
  let dropped = 0
  return [
    ...ranks.map((owner) => {
      const region = new KeptRegion(`down-${owner.rank}`, BYTES, [owner])
      return { name: 'downloads', round: (user) => downloadSlowly(user, region, owner), pauseMs: 60_000 }
    }),
    {
      name: 'downloads across drops',
      round: (user) => downloadWhileDropped(user, user.anyRank(), `dropped-${++dropped}`),
      pauseMs: 60_000,
    },
  ]
}
