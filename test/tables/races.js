// Readers beside writers. Every value of a row is the same number, so a torn row shows.
import { bytesOf, viewAs } from '../../dist/src/contract/dtypes.js'
import { makeTable, postTensors, rawKeys, tensor } from './forms.js'

const DIM = 1024
const KEYS = Array.from({ length: 48 }, (_, i) => i)

async function fill(rank, path, keys, value) {
  const vectors = {
    dtype: 'F32',
    shape: [keys.length, DIM],
    data: bytesOf(new Float32Array(keys.length * DIM).fill(value)),
  }
  const { status, body } = await postTensors(rank, `${path}/write`, { keys: tensor('U64', keys), vectors })
  if (status !== 200) throw new Error(JSON.stringify(body))
}

/** Two readers per rank run until `change` ends. Gives, per reply, each row's value, or NaN for a torn one. */
async function readDuring(cluster, path, change, floorOf = () => 0) {
  const replies = []
  let changing = true
  async function read(rank) {
    while (changing) {
      const floor = floorOf()
      const values = viewAs(Float32Array, await rank.must('POST', `${path}/lookup`, rawKeys(KEYS)))
      const rows = KEYS.map((row) => values.subarray(row * DIM, (row + 1) * DIM))
      replies.push({
        floor,
        rows: rows.map((row) => (row.every((value) => value === row[0]) ? row[0] : NaN)),
      })
    }
  }
  await Promise.all([
    ...[...cluster.ranks, ...cluster.ranks].map(read),
    change().finally(() => (changing = false)),
  ])
  return replies
}

export async function races(t, cluster) {
  const [first, last] = [cluster.ranks[0], cluster.ranks.at(-1)]

  await t.test('no torn or stale row while the table is rewritten, grows and shrinks', async (t) => {
    const path = await makeTable(first, { dim: DIM, keyType: 'uint64', durable: false })
    let acknowledged = 1
    await fill(first, path, KEYS, acknowledged)
    const replies = await readDuring(
      cluster,
      path,
      async () => {
        for (let round = 2; round <= 60; round++) {
          await fill(cluster.ranks[round % cluster.size], path, KEYS, round)
          acknowledged = round
          const others = Array.from({ length: 100 }, (_, i) => round * 1000 + i)
          await fill(last, path, others, -1)
          await first.must('POST', `${path}/delete`, { keys: others.slice(50) })
        }
      },
      () => acknowledged,
    )
    t.ok(new Set(replies.map(({ rows }) => rows[0])).size > 5, 'the readers did overlap the writes')
    t.strictSame(
      replies.filter(({ floor, rows }) => !rows.every((value) => value >= floor)),
      [],
    )
    await first.must('DELETE', path)
  })

  await t.test('a lookup sees the old table or the new during a swap', async (t) => {
    const definition = { dim: DIM, keyType: 'uint64', durable: false }
    const path = await makeTable(first, definition)
    await fill(first, path, KEYS, 1)
    const replies = await readDuring(cluster, path, async () => {
      for (let round = 2; round <= 20; round++) {
        const staging = await makeTable(last, definition)
        await fill(first, staging, KEYS, round)
        await last.must('POST', `${staging}/rename`, { to: path.split('/').at(-1), replace: true })
      }
    })
    t.ok(new Set(replies.map(({ rows }) => rows[0])).size > 5, 'the readers did overlap the swaps')
    t.strictSame(
      replies.filter(({ rows }) => !rows.every((value) => value > 0 && value === rows[0])),
      [],
    )
  })
}
