import t from 'tap'
import { Workload } from '../../dist/src/cli/workload.js'
import { Client } from '../../dist/src/client/index.js'
import { startCluster } from '../support/cluster.js'
import { runHcomd } from '../support/processes.js'

const cluster = await startCluster(t, { ranks: 2 })
await cluster.allUp()
const [first, second] = cluster.ranks

await t.test('hcomd bench prints a row per size and leaves no region behind', async (t) => {
  const before = await first.must('GET', '/v1/regions')
  const flags = [
    'bench',
    '--url',
    second.url,
    '--min-bytes',
    '1KiB',
    '--max-bytes',
    '4KiB',
    '--iterations',
    2,
  ]
  const [table, json] = await Promise.all([
    runHcomd(flags),
    runHcomd([...flags, '--op', 'allgather', '--json']),
  ])
  t.match(table, { code: 0, stdout: /busbw[^]* 1024 +256 +direct( +[\d.]+){3} +0\n +4096 / })
  const [row] = JSON.parse(json.stdout).results
  t.has(row, { bytes: 1024, count: 128, wrong: 0, busbwGBps: row.algbwGBps / 2 })
  t.strictSame(await first.must('GET', '/v1/regions'), before)
})

await t.test("bench's check passes right outputs and counts wrong ones", async (t) => {
  const client = new Client(first.url)
  const dtypes = {
    allreduce: 'bfloat16',
    reduce: 'int8',
    broadcast: 'int64',
    gather: 'float16',
    scatter: 'uint16',
    reducescatter: 'float64',
    alltoall: 'float32',
  }
  for (const [op, dtype] of Object.entries(dtypes)) {
    const workload = new Workload(client, { op, dtype }, [0, 1])
    await workload.open(8000)
    t.ok((await workload.countWrong()) > 500, `${op} before it has run`)
    await workload.time()
    t.equal(await workload.countWrong(), 0)
    await workload.close()
  }
})

await t.test('messages that are written past the cache arrive right', async (t) => {
  for (const op of ['allreduce', 'allgather', 'broadcast']) {
    const workload = new Workload(new Client(first.url), { op, dtype: 'int8' }, [0, 1])
    await workload.open(17 * 2 ** 20 + 6)
    await workload.time()
    t.equal(await workload.countWrong(), 0, op)
    await workload.close()
  }
})
