import t from 'tap'
import { startCluster } from '../support/cluster.js'

const cluster = await startCluster(t, { ranks: 3 })
await cluster.allUp()
const [first, second, third] = cluster.ranks

await t.test('a group is made, repeated, read on any rank, listed and dropped', async (t) => {
  const members = [
    { groupRank: 0, worldRank: 0, localRank: 0, localSize: 2 },
    { groupRank: 1, worldRank: 2, localRank: 1, localSize: 2 },
  ]
  t.has(await second.put('/v1/groups/ends', { ranks: [2, 0] }), {
    status: 201,
    body: { name: 'ends', size: 2, members },
  })
  t.has(await first.put('/v1/groups/ends', { ranks: [0, 2], deterministic: false }), { status: 200 })
  t.has(await first.put('/v1/groups/ends', { ranks: [0, 1] }), { status: 409, body: { code: 'CONFLICT' } })
  t.has(await third.get('/v1/groups/ends'), { body: { members } })
  t.strictSame(
    (await third.must('GET', '/v1/groups')).items.map(({ name }) => name),
    ['hccl_world_group', 'ends'],
  )
  t.equal((await third.delete('/v1/groups/ends')).status, 204)
  t.equal((await first.get('/v1/groups/ends')).status, 404)
  t.equal((await first.post('/v1/collectives', { op: 'barrier', group: 'ends' })).status, 404)
})

await t.test('the world group holds every rank and cannot change', async (t) => {
  const path = '/v1/groups/hccl_world_group'
  t.has(await second.get(path), { body: { size: 3 } })
  t.equal((await second.put(path, { ranks: [2, 1, 0] })).status, 200)
  t.equal((await second.put(path, { ranks: [0, 1] })).status, 409)
  t.equal((await second.delete(path)).status, 409)
})

await t.test('bad ranks are named', async (t) => {
  t.match((await first.put('/v1/groups/bad', { ranks: [0, 3] })).body, {
    status: 400,
    detail: /ranks\[1\] is 3/,
  })
  t.match((await first.put('/v1/groups/bad', { ranks: [1, 1] })).body, {
    status: 400,
    detail: /repeats rank 1/,
  })
  t.equal((await first.put('/v1/groups/bad', { ranks: [] })).status, 400)
})

await t.test("a group's algorithm is the default of the ops that have it", async (t) => {
  await first.must('PUT', '/v1/groups/ring', { ranks: [0, 1, 2], algorithm: 'ring' })
  const algorithmOf = async (fields) =>
    (await second.must('POST', '/v1/collectives/plan', { group: 'ring', dtype: 'int8', count: 3, ...fields }))
      .algorithm
  t.equal(await algorithmOf({ op: 'allreduce' }), 'ring')
  t.equal(await algorithmOf({ op: 'allreduce', algorithm: 'direct' }), 'direct')
  t.equal(await algorithmOf({ op: 'alltoall' }), 'pairwise')
})

await t.test('the fusion setting is checked, replaced, and goes with its group', async (t) => {
  const path = '/v1/groups/fused/fusion'
  t.equal((await first.put(path, { byIndex: [1] })).status, 404)
  await first.must('PUT', '/v1/groups/fused', { ranks: [0, 1] })
  const nine = [0, 1, 2, 3, 4, 5, 6, 7, 8]
  for (const bad of [
    {},
    { byIndex: [] },
    { byIndex: [2, 2] },
    { byIndex: nine },
    { bySize: [50, 49] },
    { bySize: [101, -1] },
    { byIndex: [1], bySize: [100] },
  ]) {
    t.equal((await first.put(path, bad)).status, 400, JSON.stringify(bad))
  }
  for (const setting of [{ bySize: [33.33, 33.33, 33.34] }, { byIndex: [1, 4] }]) {
    t.equal((await second.put(path, setting)).status, 200)
    t.strictSame(await third.must('GET', path), setting)
  }
  t.equal(
    (await first.put('/v1/groups/fused', { ranks: [0, 1] })).status,
    200,
    'the definition is still the same',
  )
  await first.must('DELETE', '/v1/groups/fused')
  t.strictSame((await first.must('PUT', '/v1/groups/fused', { ranks: [0, 1] })).fusion, {
    bySize: [96.54, 3.46],
  })
})

await t.test('the fusion planner', async (t) => {
  const plan = (fields) => second.post('/v1/fusion/plan', { gradientBytes: [1e6, 1e6, 1e6, 1e5], ...fields })
  const link = { latencyMs: 1, bytesPerSecond: 1e9 }
  const gradientMs = [1, 1, 1, 50]
  t.has((await plan({ gradientMs, ...link })).body, { byIndex: [2, 3], predictedMs: 54.1 })
  t.strictSame(
    (await plan({ gradientMs, force: 'size', ...link })).body,
    (await plan(link)).body,
    'size ignores the times',
  )
  t.match((await plan({ gradientMs: [1] })).body, {
    status: 400,
    detail: /has 1 entries and gradientBytes 4/,
  })

  const { body } = await plan({ gradientMs })
  t.ok(
    body.latencyMs > 0 && body.bytesPerSecond > 0 && body.predictedMs > 53,
    'measures what the caller leaves out',
  )
  const { items } = await first.must('GET', '/v1/jobs')
  t.ok(
    items.some(({ op, ranks }) => op === 'allreduce' && ranks[0].doneBytes === 4 * 2 ** 20),
    'with real jobs',
  )
})

await t.test('groups and their settings outlive a restart', async (t) => {
  await first.must('PUT', '/v1/groups/ring/fusion', { byIndex: [7] })
  await cluster.kill()
  await cluster.start()
  t.has(await third.must('GET', '/v1/groups/ring'), { size: 3, algorithm: 'ring', fusion: { byIndex: [7] } })
})
