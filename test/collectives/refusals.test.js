import { randomBytes } from 'node:crypto'
import t from 'tap'
import { limits } from '../../dist/src/contract/limits.js'
import { partPath } from '../conformance/forms.js'
import { startCluster } from '../support/cluster.js'

const cluster = await startCluster(t, { ranks: 2, args: ['--memory-limit', '64MiB'] })
await cluster.allUp()
const [first, second] = cluster.ranks
const content = randomBytes(1024)
await first.must('PUT', '/v1/regions/r', { bytes: 1024 })
await first.must('PUT', '/v1/regions/only0', { bytes: 1024, ranks: [0] })
for (const rank of cluster.ranks) await rank.must('PUT', partPath('r', rank.rank), content)

const at = (offset) => ({ region: 'r', offset })
const allreduce = { op: 'allreduce', dtype: 'float32' }
const placed = { dtype: 'float32', input: at(0), output: at(512) }
const ones = [
  [1, 1],
  [1, 1],
]

const collectives = [
  [{ ...allreduce, count: 257, input: at(0) }, 'OUT_OF_RANGE', /1028 bytes at offset 0 on rank 0.* has 1024/],
  [
    { ...placed, op: 'gather', root: 1, count: 65 },
    'OUT_OF_RANGE',
    /output is 520 bytes at offset 512 on rank 1/,
  ],
  [{ ...allreduce, count: 2 ** 62, input: at(0) }, 'OUT_OF_RANGE', /more than any memory/],
  [{ ...placed, op: 'allgatherv', counts: [2 ** 63, 2 ** 63] }, 'OUT_OF_RANGE', /counts asks for/],
  [{ ...allreduce, count: 0, input: at(2 ** 64) }, 'OUT_OF_RANGE', /offset 18446744073709552000/],
  [{ ...allreduce, count: -1, input: at(0) }, 'INVALID_REQUEST', /count is -1/],
  [{ ...allreduce, count: 4, input: at(2) }, 'INVALID_REQUEST', /offset 2, which splits an element/],
  [
    { ...allreduce, count: 4, input: at(0), output: at(12) },
    'INVALID_REQUEST',
    /bytes 0 to 16.*bytes 12 to 28.* overlap/,
  ],
  [{ ...placed, op: 'alltoall', count: 4, output: at(0) }, 'INVALID_REQUEST', /overlap/],
  [{ ...placed, op: 'allgather', count: 4, output: undefined }, 'INVALID_REQUEST', /needs output/],
  [{ ...placed, op: 'broadcast', count: 4 }, 'INVALID_REQUEST', /needs root/],
  [{ ...placed, op: 'broadcast', count: 4, root: 2 }, 'INVALID_REQUEST', /root is 2.* 0, 1/],
  [{ ...placed, op: 'sendrecv', count: 4, from: 0 }, 'INVALID_REQUEST', /needs to/],
  [{ ...placed, op: 'allreduce' }, 'INVALID_REQUEST', /needs count/],
  [{ op: 'allreduce', count: 1, input: at(0) }, 'INVALID_REQUEST', /needs a dtype/],
  [{ ...placed, op: 'allgatherv', counts: [1] }, 'INVALID_REQUEST', /counts has 1 entries.* 2 members/],
  [{ ...placed, op: 'alltoallvc', countMatrix: [[1, 1], [1]] }, 'INVALID_REQUEST', /countMatrix\[1\] has 1/],
  [
    { ...placed, op: 'alltoallvc', countMatrix: ones, sendDisplacements: ones },
    'INVALID_REQUEST',
    /is for alltoallv/,
  ],
  [
    {
      ...placed,
      op: 'alltoallv',
      countMatrix: ones,
      recvDisplacements: [
        [0, 1],
        [0, 2],
      ],
    },
    'INVALID_REQUEST',
    /\[0\]\[0\] and .*\[1\]\[0\] overlap/,
  ],
  [
    {
      ...placed,
      op: 'gatheralltoallv',
      ranges: [
        [[], []],
        [[{ offset: 1, length: 4 }], []],
      ],
    },
    'INVALID_REQUEST',
    /ranges\[1\]\[0\]\[0\]/,
  ],
  [{ ...placed, op: 'reducescatter', shape: [3, 2] }, 'INVALID_REQUEST', /first axis of shape \[3,2\]/],
  [{ ...allreduce, count: 1, input: { region: 'none' } }, 'NOT_FOUND', /"none"/],
  [{ ...allreduce, count: 1, input: { region: 'only0' } }, 'NOT_FOUND', /needed on rank 1/],
  [{ ...placed, op: 'allreduce', count: 1, dtype: 'int32', reduce: 'avg' }, 'UNSUPPORTED', /not on int32/],
  [{ ...placed, op: 'allreduce', count: 1, engine: 'hccl' }, 'UNSUPPORTED', /--engine hccl/],
  [{ ...placed, op: 'alltoall', count: 1, algorithm: 'ring' }, 'UNSUPPORTED', /use pairwise/],
  [
    {
      ...allreduce,
      inputs: [
        [1, 2, 3, 4],
        [1, 2, 3, 4, 5, 6],
      ],
    },
    'MISMATCH',
    /rank 0 sent 4 elements; rank 1 sent 6/,
  ],
  [{ ...allreduce, count: 3, inputs: ones }, 'MISMATCH', /sent 2 elements where allreduce reads 3/],
  [
    { ...allreduce, op: 'broadcast', root: 0, inputs: ones },
    'MISMATCH',
    /rank 1 sent 2 elements where broadcast reads none/,
  ],
  [{ ...allreduce, inputs: [[1], null] }, 'INVALID_REQUEST', /inputs\[1\] is null/],
  [{ ...allreduce, inputs: [[1]] }, 'INVALID_REQUEST', /inputs has 1 entries/],
  [{ ...allreduce, inputs: ones, input: at(0) }, 'INVALID_REQUEST', /only one of/],
  [{ ...allreduce, op: 'alltoall', inputs: [[1], [1]] }, 'INVALID_REQUEST', /among 2 members/],
  [{ ...allreduce, inputs: [[1], ['1']] }, 'INVALID_REQUEST', /inputs\[1\]\[0\] is "1"/],
  [{ ...allreduce, inputs: [[1], [null]] }, 'INVALID_REQUEST', /inputs\[1\]\[0\] is null/],
  [{ ...allreduce, dtype: 'float16', inputs: [[1], [1e5]] }, 'INVALID_REQUEST', /too large for float16/],
  [{ ...allreduce, dtype: 'int8', inputs: [[1], [128]] }, 'INVALID_REQUEST', /from -128 to 127/],
  [{ ...allreduce, dtype: 'int32', inputs: [[1], [1.5]] }, 'INVALID_REQUEST', /is 1.5/],
  [
    { ...allreduce, dtype: 'uint64', inputs: [[1], ['18446744073709551616']] },
    'INVALID_REQUEST',
    /to 18446744073709551615/,
  ],
  [
    { ...allreduce, inputs: [0, 1].map(() => Array(limits.inlineValues / 2 + 1).fill(0)) },
    'TOO_LARGE',
    /inlineValues/,
  ],
  [
    {
      ...allreduce,
      tensors: [
        { ...at(0), count: 4 },
        { ...at(12), count: 4 },
      ],
    },
    'INVALID_REQUEST',
    /tensors\[0\] and tensors\[1\] overlap/,
  ],
  [
    {
      ...allreduce,
      tensors: [
        { ...at(0), count: 4 },
        { ...at(1020), count: 2 },
      ],
    },
    'OUT_OF_RANGE',
    /tensors\[1\]/,
  ],
  [
    { ...allreduce, tensors: Array(limits.fusedTensors + 1).fill({ ...at(0), count: 0 }) },
    'TOO_LARGE',
    /fusedTensors/,
  ],
  [
    { ...allreduce, op: 'allgather', tensors: [{ ...at(0), count: 4 }] },
    'INVALID_REQUEST',
    /is for allreduce/,
  ],
]

const item = (remoteRank, remote, local, length) => ({
  remoteRank,
  remote: at(remote),
  local: at(local),
  length,
})
const transfers = [
  [
    { items: [item(1, 0, 0, 8), item(1, 1020, 8, 8)] },
    'OUT_OF_RANGE',
    /items\[1\].remote is 8 bytes at offset 1020 on rank 1/,
  ],
  [{ items: [item(2, 0, 0, 8)] }, 'INVALID_REQUEST', /items\[0\].remoteRank is 2/],
  [{ rank: 2, items: [] }, 'INVALID_REQUEST', /rank is 2/],
  [
    { items: [item(1, 0, 0, 8), item(1, 100, 7, 8)] },
    'INVALID_REQUEST',
    /items\[0\] and items\[1\] overlap at byte 7 .* rank 0/,
  ],
  [
    { type: 'write', items: [item(1, 0, 0, 8), item(1, 4, 100, 8)] },
    'INVALID_REQUEST',
    /overlap at byte 4 .* rank 1/,
  ],
  [{ items: [item(0, 0, 4, 8)] }, 'INVALID_REQUEST', /ends of items\[0\] overlap/],
  [{ items: Array(limits.transferItems + 1).fill(item(1, 0, 0, 0)) }, 'TOO_LARGE', /transferItems/],
]

await t.test('a bad collective is refused with its cause, by the plan too', async (t) => {
  for (const [request, code, detail] of collectives) {
    const { body } = await second.post('/v1/collectives', request)
    t.match(body, { code, detail }, detail.source)
    t.strictSame((await first.post('/v1/collectives/plan', request)).body, body)
  }
})

await t.test('a bad transfer is refused with its cause', async (t) => {
  for (const [request, code, detail] of transfers) {
    t.match(
      (await second.post('/v1/transfers', { type: 'read', rank: 0, ...request })).body,
      { code, detail },
      detail.source,
    )
  }
})

await t.test('no refusal made a job or changed a byte, and the next call works', async (t) => {
  t.strictSame(await first.must('GET', '/v1/jobs'), { items: [] })
  for (const rank of cluster.ranks) t.strictSame(await rank.must('GET', partPath('r', rank.rank)), content)
  t.has(await first.must('POST', '/v1/collectives?wait=true', { ...allreduce, inputs: ones }), {
    outputs: [
      [2, 2],
      [2, 2],
    ],
  })
})

await t.test('requests at the limits run', async (t) => {
  await first.must('PUT', '/v1/regions/wide', { bytes: limits.transferItems })
  const place = (offset) => ({ region: 'wide', offset })
  const items = Array.from({ length: limits.transferItems }, (_, i) => ({
    remoteRank: 1,
    remote: place(0),
    local: place(i),
    length: 1,
  }))
  await second.must('PUT', partPath('wide', 1), Buffer.of(7))
  await second.must('POST', '/v1/transfers?wait=true', { type: 'read', rank: 0, items })
  t.ok(Buffer.alloc(limits.transferItems, 7).equals(await first.must('GET', partPath('wide', 0))))
  const tensors = Array.from({ length: limits.fusedTensors }, (_, i) => ({ ...place(i), count: 1 }))
  await second.must('POST', '/v1/collectives?wait=true', { op: 'allreduce', dtype: 'uint8', tensors })
  t.strictSame(
    [...(await second.must('GET', partPath('wide', 1, `offset=${limits.fusedTensors - 1}&length=2`)))],
    [7, 0],
  )
})

await t.test('scratch does not grow with the message, and a plan tells what will not fit', async (t) => {
  const plan = (count, algorithm) =>
    first.must('POST', '/v1/collectives/plan', { ...allreduce, count, algorithm })
  const [small, huge] = [await plan(2 ** 22, 'halving-doubling'), await plan(2 ** 40, 'halving-doubling')]
  t.ok(small.fits && small.scratchBytes > 0)
  t.has(huge, { fits: false, scratchBytes: small.scratchBytes })
  t.equal((await plan(2 ** 22)).scratchBytes, 0, 'one server needs none')
})

await t.test('a member without room fails the job before it runs', async (t) => {
  await first.must('PUT', '/v1/regions/ballast', { bytes: 50 * 2 ** 20, ranks: [1] })
  const join = (rank) =>
    rank.post('/v1/collectives/big/join?round=0&op=allreduce&dtype=uint8', Buffer.alloc(20 * 2 ** 20))
  for (const { body } of await Promise.all(cluster.ranks.map(join))) t.has(body, { code: 'OUT_OF_MEMORY' })
  await first.must('DELETE', '/v1/regions/ballast')
  t.has(await Promise.all(cluster.ranks.map(join)), [{ status: 200 }, { status: 200 }])
})
