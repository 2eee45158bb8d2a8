// A snapshot has every row, and every step that was acknowledged before it. It has part of a step only if that failed.
import { keysOfTensors } from '../../../dist/src/client/tensors.js'
import { decodeSafetensors } from '../../../dist/src/contract/safetensors.js'
import { pagePath } from '../../backup/stored.js'
import { decode } from '../../conformance/elements.js'
import { range } from '../numbers.js'

const tables = ['saved-a', 'saved-b']
const keys = range(12)
const STEP = {
  tables,
  values: [...keys, ...keys],
  lengths: [keys.length, keys.length],
  gradients: [[-1, -1]],
}
/** A snapshot ends with a rank that holds it, or when it lies idle. Its cut may take too long, and a lost one lingers. */
const MAY_FAIL = { allowed: ['NOT_FOUND', 'TIMEOUT', 'BUSY'] }

/** The values by table and key, or undefined. */
async function read(user, snapshot) {
  const rows = []
  for (const { rank, rowCount } of snapshot.ranks) {
    for (let page = 0, end = rows.length + rowCount; rows.length < end; page++) {
      const { result } = await user.ask('GET', pagePath(snapshot, rank, page), undefined, MAY_FAIL)
      if (!result) return undefined
      const { tensors, metadata } = decodeSafetensors(result)
      const values = decode('float32', tensors.get('vectors').data)
      rows.push(...[...keysOfTensors(tensors)].map((key, at) => [`${metadata.table} ${key}`, values[at]]))
    }
  }
  return rows
}

export async function snapshots(ranks) {
  let [begun, acknowledged] = [0, 0]
  for (const table of tables) {
    await ranks[0].must('PUT', `/v1/tables/${table}`, {
      dim: 1,
      keyType: 'uint64',
      optimizer: { type: 'sgd', lr: 1 },
    })
    await ranks[0].must('POST', `/v1/tables/${table}/write`, { keys, vectors: keys.map(() => [0]) })
  }

  /** Gives true if it landed at the first try. */
  async function step(user) {
    const { refused } = user
    begun++
    await user.land('/v1/features/gradient', STEP)
    acknowledged++
    return user.refused === refused
  }

  /** One step races with the cut, and another changes the rows before they are read. */
  async function round(user) {
    const least = acknowledged
    const [wasSmooth, { result: snapshot }] = await Promise.all([
      step(user),
      user.ask('POST', '/v1/snapshots', { tables }, MAY_FAIL),
    ])
    if (!snapshot) return false
    const most = begun
    await step(user)
    const rows = await read(user, snapshot)
    await user.ask('DELETE', `/v1/snapshots/${snapshot.id}`, undefined, MAY_FAIL)
    if (!rows) return false
    const values = [...new Set(rows.map(([, value]) => value))]
    if (rows.length !== STEP.values.length || new Map(rows).size !== rows.length)
      user.found('snapshot with rows missing or twice', { rows })
    if (!values.every((value) => value >= least && value <= most))
      user.found('snapshot of another time', { values, least, most })
    else if (values.length > 1 && wasSmooth) user.found('snapshot with part of a step', { rows })
    return true
  }

  return [{ name: 'snapshots', round, pauseMs: 5000, brief: true }]
}
