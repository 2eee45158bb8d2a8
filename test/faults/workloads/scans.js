// A scan that ends well has given every row once, whatever befell the ranks between its pages.
import { range } from '../numbers.js'

const TABLE = '/v1/tables/scanned'
const KEYS = range(800)
const PAGE_ROWS = 60
/** Half of the keys are there. */
const PAGES = Math.ceil(KEYS.length / 2 / PAGE_ROWS)

export async function scans(ranks) {
  let present
  await ranks[0].must('PUT', TABLE, { dim: 1, keyType: 'uint64' })

  /** Leaves gaps between the rows, which a rank is free to close. */
  async function thinOut(user) {
    present = undefined
    const gone = KEYS.filter(() => user.random(2) === 0)
    const all = { keys: KEYS, vectors: KEYS.map((key) => [key]) }
    if ((await user.insist('POST', `${TABLE}/write`, all)).error) return
    if ((await user.insist('POST', `${TABLE}/delete`, { keys: gone })).error) return
    present = KEYS.filter((key) => !gone.includes(key))
  }

  /** Gives false if the cursor was refused. */
  async function scan(user, slowPage, pause) {
    const times = KEYS.map(() => 0)
    for (let page = 0, cursor; page === 0 || cursor; page++) {
      if (page === slowPage) await pause
      const body = { cursor, limit: PAGE_ROWS }
      const { result } = await user.insist('POST', `${TABLE}/scan`, body, { allowed: cursor && ['CONFLICT'] })
      if (!result) return false
      for (const key of result.keys) times[key]++
      if (`${result.keys}` !== `${result.vectors}`) user.found('scan with a wrong row', { result })
      cursor = result.next
    }
    const faults = {
      'scan with rows missing': present.filter((key) => times[key] === 0),
      'scan with rows twice': KEYS.filter((key) => times[key] > 1),
      'scan with deleted rows': KEYS.filter((key) => times[key] > 0 && !present.includes(key)),
    }
    for (const [kind, keys] of Object.entries(faults)) {
      if (keys.length > 0)
        user.found(kind, { rows: keys.length, of: present.length, keys: keys.slice(0, 10) })
    }
    return true
  }

  /** One scan waits before each page, so that some cursor is in the shard of whichever rank is struck. */
  async function round(user) {
    if (!present || user.random(3) === 0) await thinOut(user)
    if (!present) return false
    const pause = user.linger(10_000)
    const ended = await Promise.all(range(PAGES - 1).map((page) => scan(user, page + 1, pause)))
    return ended.every(Boolean)
  }

  return [{ name: 'scans', round, pauseMs: 3000 }]
}
