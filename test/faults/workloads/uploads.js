// An upload that succeeds is all there, whatever befell the part while the user was slow.
import { PassThrough } from 'node:stream'
import { KeptRegion, MAY_BE_LOST } from '../kept-region.js'
import { differenceOf, ramp } from '../numbers.js'

/** The head is enough for a rank to pass some of it on. */
const HEAD_BYTES = 3 << 20
const BYTES = HEAD_BYTES + (64 << 10)

async function upload(user, region, path) {
  if (!(await region.open(user))) return false
  const bytes = ramp(BYTES / 4, 1 + user.random(1_000_000))
  const body = new PassThrough().on('error', () => {})
  const headers = { 'content-length': `${BYTES}` }
  // TIMEOUT: a restart can keep the user waiting for longer than a body may be idle.
  const answer = user.ask('PUT', path, body, { headers, allowed: ['DATA_LOST', 'TIMEOUT'] })
  body.write(bytes.subarray(0, HEAD_BYTES))
  await region.interrupt(user, 20_000)
  body.end(bytes.subarray(HEAD_BYTES))
  if ((await answer).error) return false

  const { result } = await user.ask('GET', path, undefined, MAY_BE_LOST)
  const difference = result && differenceOf(result, bytes)
  if (difference) user.found('upload not whole', { path, ...difference })
  return Boolean(result)
}

export async function uploads(ranks) {
  return ranks.map((owner) => {
    const region = new KeptRegion(`up-${owner.rank}`, BYTES, [owner])
    return {
      name: 'uploads',
      round: (user) => upload(user, region, region.partPath(owner.rank)),
      pauseMs: 30_000,
    }
  })
}
