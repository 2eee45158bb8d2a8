// A version of weights is one file for good, reaches every rank, and is never followed by an older one.
import { decodeSafetensors } from '../../../dist/src/contract/safetensors.js'
import { startWorker } from '../../attach/worker.js'
import { AS_FILE, digestOf, fileOf, versionsPath } from '../../weights/files.js'
import { HANG_MS } from '../user.js'

const VERSIONS = versionsPath('policy')
const BYTES = 300_000
const CATCH_UP_MS = HANG_MS / 2

export async function weights(ranks) {
  const worker = startWorker({ teardown() {} })
  /** By version, the step of its file. */
  const steps = new Map()
  /** By rank, the newest version that it has acknowledged or served. */
  const floors = ranks.map(() => 0)
  let [lastStep, newest] = [0, 0]
  await ranks[0].must('PUT', '/v1/weights/policy', { keep: 2 })
  const first = await ranks[0].must('POST', `${VERSIONS}?wait=true`, fileOf(0, BYTES), AS_FILE)
  steps.set((newest = first.version), 0)

  function note(user, version, step) {
    if ((steps.get(version) ?? step) !== step)
      user.found('two files under one version', { version, step, known: steps.get(version) })
    steps.set(version, step)
  }

  async function download(user, via = user.anyRank(), minVersion = 0) {
    const floor = Math.max(floors[via.rank], minVersion)
    const query = minVersion ? `?minVersion=${minVersion}&timeoutMs=${CATCH_UP_MS}` : ''
    const { result, headers } = await user[query ? 'insist' : 'ask'](
      'GET',
      `${VERSIONS}/latest${query}`,
      undefined,
      { via },
    )
    if (!result) return false
    const [version, step] = [
      Number(headers['hcomd-version']),
      Number(decodeSafetensors(result).metadata.step),
    ]
    if (!result.equals(fileOf(step, BYTES))) user.found('weights not whole', { via: via.rank, version })
    if (version < floor) user.found('older weights served', { via: via.rank, version, floor })
    note(user, version, step)
    floors[via.rank] = Math.max(floors[via.rank], version)
    return true
  }

  async function attach(user) {
    const { result: ticket } = await user.ask('POST', `${VERSIONS}/latest/attach`)
    const mapped = ticket && (await worker.redeem(ticket))
    if (!mapped || mapped.error) return false
    await user.linger(5000)
    const step = steps.get(ticket.version)
    if (step !== undefined && (await mapped.call('digest')) !== digestOf(fileOf(step, BYTES)))
      user.found('attached weights not whole', { via: ticket.rank, version: ticket.version })
    await mapped.call('close')
    return step !== undefined
  }

  /** The version before the newest is gone if a publish whose answer was lost came after it. */
  async function publish(user) {
    const from = user.random(4) === 0 && [...steps.keys()].findLast((version) => version < newest)
    const step = from ? steps.get(from) : ++lastStep
    const [body, options] = from
      ? [{ from }, { allowed: ['NOT_FOUND'] }]
      : [fileOf(step, BYTES), { headers: AS_FILE }]
    const { result } = await user.ask('POST', `${VERSIONS}?wait=true`, body, options)
    if (!result) return false
    const { version, skippedRanks = [] } = result
    if (version <= newest) user.found('version number used again', { version, newest })
    note(user, (newest = version), step)
    for (const { rank } of ranks)
      if (!skippedRanks.includes(rank)) floors[rank] = Math.max(floors[rank], version)
    const via = ranks[skippedRanks[0]] ?? user.anyRank()
    return download(user, via, version)
  }

  return [
    { name: 'publishes and rollbacks', round: publish, pauseMs: 4000 },
    { name: 'downloads of weights', round: download, pauseMs: 4000 },
    { name: 'attached weights', round: attach, pauseMs: 6000 },
  ]
}
