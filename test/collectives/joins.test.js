import t from 'tap'
import { limits } from '../../dist/src/contract/limits.js'
import { decode, encode } from '../conformance/elements.js'
import { joinPath } from '../conformance/forms.js'
import { startCluster, until } from '../support/cluster.js'

const cluster = await startCluster(t, { ranks: 3 })
await cluster.allUp()
await cluster.ranks[0].must('PUT', '/v1/groups/pair', { ranks: [1, 2] })

/** Gives the output as numbers, or the problem. */
async function join(rank, key, values, fields = {}, options = {}) {
  const query = { op: 'allreduce', dtype: 'float32', group: 'pair', ...fields }
  const { status, body } = await cluster.ranks[rank].post(
    joinPath(key, query),
    encode(query.dtype, values),
    {},
    options,
  )
  return status === 200 ? decode(query.dtype, body) : body
}

/** Of two joins from one rank, one is refused and the other is then known to wait. */
async function waitingJoin(...args) {
  const twins = [join(...args), join(...args)]
  const [refused, at] = await Promise.race(twins.map((twin, at) => twin.then((problem) => [problem, at])))
  if (refused.code !== 'CONFLICT') throw new Error(`a second join gave ${JSON.stringify(refused)}`)
  return { result: twins[1 - at] }
}

const both = (key, fields) => Promise.all([join(1, key, [1], fields), join(2, key, [2], fields)])

await t.test('members that disagree all get MISMATCH with each value, and the next call works', async (t) => {
  const broadcast = (root) => ({ op: 'broadcast', root })
  const cases = [
    [[[1, 2, 3, 4]], [[1, 2, 3, 4, 5, 6]], /rank 1 sent 4 elements; rank 2 sent 6 elements/],
    [[[1]], [[1], { dtype: 'int32' }], /rank 1 gave dtype "float32"; rank 2 gave dtype "int32"/],
    [[[1], broadcast(1)], [[1], broadcast(2)], /rank 1 gave root 1; rank 2 gave root 2/],
    [[[1], { reduce: 'max' }], [[1]], /rank 1 gave reduce "max"; rank 2 gave reduce "sum"/],
    [
      [[1], { op: 'allgatherv', counts: [1, 2] }],
      [[1], { op: 'allgatherv', counts: [1, 2] }],
      /rank 2 sent 1 elements where allgatherv reads 2/,
    ],
  ]
  for (const [one, other, detail] of cases) {
    const problem = { status: 409, code: 'MISMATCH', detail }
    t.match(
      await Promise.all([join(1, 'k', ...one), join(2, 'k', ...other)]),
      [problem, problem],
      detail.source,
    )
    t.strictSame(await both('k'), [[3], [3]])
  }
})

await t.test('a disagreement does not wait for absent members, who get it when they come', async (t) => {
  const world = { group: 'hccl_world_group', timeoutMs: 200_000 }
  const problem = { code: 'MISMATCH', detail: /rank 0 sent 1 elements; rank 2 sent 2/ }
  t.match(await Promise.all([join(0, 'early', [1], world), join(2, 'early', [1, 2], world)]), [
    problem,
    problem,
  ])
  t.match(await join(1, 'early', [1], world), problem)
})

await t.test('defaults agree with the same values spelt out, and sizes come from the bodies', async (t) => {
  t.strictSame(
    await Promise.all([
      join(1, 'k', [1], { reduce: 'sum', engine: 'host', timeoutMs: 99_000 }),
      join(2, 'k', [2]),
    ]),
    [[3], [3]],
  )
  const op = 'allgatherv'
  t.strictSame(await Promise.all([join(1, 'k', [1], { op }), join(2, 'k', [2, 3], { op })]), [
    [1, 2, 3],
    [1, 2, 3],
  ])
  const scatter = { op: 'reducescatterv', counts: '2,0' }
  t.strictSame(await Promise.all([join(1, 'k', [1, 2], scatter), join(2, 'k', [3, 4], scatter)]), [
    [4, 6],
    [],
  ])
})

await t.test('rounds never mix', async (t) => {
  t.match(await join(1, 'step', [1], { round: 1, timeoutMs: 50 }), {
    status: 504,
    code: 'TIMEOUT',
    ranks: [2],
  })
  const { result } = await waitingJoin(1, 'step', [10], { round: 2 })
  t.match(await join(2, 'step', [2], { round: 1 }), { code: 'TIMEOUT', detail: /failed already/ })
  t.strictSame([await join(2, 'step', [20], { round: 2 }), await result], [[30], [30]])

  const unnumbered = { status: 400, detail: /round/ }
  t.match(await both('step', { round: undefined }), [unnumbered, unnumbered], 'a join must give its round')
})

await t.test('a join that fails is a job, and is retryable only if a retry can work', async (t) => {
  const failures = async () =>
    Number(
      /^hcomd_jobs_total\{.*op="allgather".*state="failed".*\} (\d+)/m.exec(
        await cluster.ranks[1].must('GET', '/metrics'),
      )?.[1],
    )
  const op = 'allgather'
  const absent = await join(2, 'absent', [1], { op, timeoutMs: 50 })
  const [mismatch, same] = await Promise.all([join(1, 'odd', [1], { op }), join(2, 'odd', [1, 2], { op })])
  t.has(absent, { code: 'TIMEOUT', retryable: false, outcome: 'none' })
  t.equal(mismatch.jobId, same.jobId)
  const { items } = await cluster.ranks[0].must('GET', '/v1/jobs?state=failed&limit=2')
  t.strictSame(
    items.map(({ error }) => error),
    [mismatch, absent],
  )
  t.equal(await failures(), 2)
})

await t.test('a plan fits only a join that is within the limits', async (t) => {
  const fits = async (count) =>
    (await cluster.ranks[0].must('POST', '/v1/collectives/plan', { op: 'allreduce', dtype: 'uint8', count }))
      .fits
  t.strictSame([await fits(limits.binaryBodyBytes), await fits(limits.binaryBodyBytes + 1)], [true, false])
})

await t.test('a key can be used again at once', async (t) => {
  const loop = async (rank) => {
    const sums = []
    for (let step = 0; step < 100; step++) sums.push(...(await join(rank, 'loop', [step * rank])))
    return sums
  }
  const expected = Array.from({ length: 100 }, (_, step) => 3 * step)
  t.strictSame(await Promise.all([loop(1), loop(2)]), [expected, expected])
})

await t.test('a client that crashes in a broadcast can run again', async (t) => {
  const fields = { op: 'broadcast', root: 2, group: 'again' }
  await cluster.ranks[2].must('PUT', '/v1/groups/again', { ranks: [1, 2] })
  const crash = new AbortController()
  const { result } = await waitingJoin(2, 'weights', [9, 9], fields, { signal: crash.signal })
  crash.abort()
  await t.rejects(result)

  await cluster.ranks[2].must('PUT', '/v1/groups/again', { ranks: [1, 2] })
  const withdrawn = async () => (await join(2, 'weights', [1, 2], fields)).code !== 'CONFLICT'
  const rerun = until('the withdrawal', withdrawn)
  // A round trip from that rank to the meeting's, behind the withdrawal.
  await Promise.all([join(1, 'behind', [1]), join(2, 'behind', [1])])
  t.strictSame(await join(1, 'weights', [], fields), [1, 2])
  await rerun
})

await t.test('a join that waits holds no slot', async (t) => {
  const { result } = await waitingJoin(1, 'waits', [1])
  t.has(await cluster.ranks[0].post('/v1/collectives?wait=true', { op: 'barrier' }), { status: 200 })
  t.strictSame([await join(2, 'waits', [2]), await result], [[3], [3]])
})

await t.test('bad joins are refused at once', async (t) => {
  t.match(await join(0, 'k', [1]), { status: 400, detail: /rank 0 is not in the group pair/ })
  t.match(await join(1, 'k', [1], { op: 'allgatherv', counts: '1;2' }), {
    status: 400,
    detail: /counts is "1;2"/,
  })
  t.match(await join(1, 'k', [1], { op: 'allgatherv', counts: '1,-2' }), {
    status: 400,
    detail: /counts\[1\] is -2/,
  })
  const path = joinPath('k', { op: 'allreduce', dtype: 'float32' })
  t.match((await cluster.ranks[1].post(path, Buffer.alloc(6))).body, { status: 400, detail: /6 bytes/ })
})

await t.test(
  "a member that dies ends the wait, named, on the meeting's rank and on the others",
  async (t) => {
    const world = { group: 'hccl_world_group', timeoutMs: 200_000 }
    const waiting = [
      await waitingJoin(0, 'dies', [1], world),
      await waitingJoin(2, 'dies', [1], { timeoutMs: 200_000 }),
    ]
    await cluster.ranks[1].kill()
    for (const { result } of waiting) t.has(await result, { code: 'RANK_UNAVAILABLE', ranks: [1] })
  },
)

await t.test('a rank that is told to stop does not wait for its joins', async (t) => {
  await cluster.ranks[0].must('PUT', '/v1/groups/ends', { ranks: [0, 2] })
  const { result } = await waitingJoin(2, 'stops', [1], { group: 'ends', timeoutMs: 200_000 })
  cluster.ranks[2].signal('SIGTERM')
  t.match(await result, { code: 'RANK_UNAVAILABLE', detail: /rank 2 is stopping/ })
  t.has(await cluster.ranks[2].process.ended, { code: 0 })
})
