import { setTimeout as sleep } from 'node:timers/promises'
import t from 'tap'
import { startCluster, until } from '../support/cluster.js'
import { makeTable, refused } from '../tables/forms.js'

const cluster = await startCluster(t, { ranks: 3, start: false })
const [first, second, third] = cluster.ranks
const definition = { dim: 1, keyType: 'index', rows: 3 }
const names = async (rank) => (await rank.must('GET', '/v1/tables')).items.map(({ name }) => name)

await t.test('ranks start in any order, and when all are ready all are up', async (t) => {
  third.spawn()
  await until('rank 2 to listen', () => third.get('/healthz').catch(() => false))
  refused(t, await third.get('/readyz'), 503, 'RANK_UNAVAILABLE', /starting/)
  refused(t, await third.get('/v1/tables'), 503, 'RANK_UNAVAILABLE', /starting/)
  await Promise.all([third.ready(), second.start(), sleep(300).then(() => first.start())])
  for (const [rank, asked] of cluster.ranks.entries()) {
    const ranks = cluster.urls.map((url, peer) => ({
      rank: peer,
      url,
      link: peer === rank ? 'self' : 'shm',
      state: 'up',
    }))
    t.has(await asked.must('GET', '/v1/cluster'), { rank, worldSize: 3, engine: 'host', ranks })
  }
})

await t.test('of racing creations through all ranks, one wins', async (t) => {
  const replies = await Promise.all(
    cluster.ranks.map((rank) => rank.put('/v1/tables/race', { ...definition, dim: rank.rank + 1 })),
  )
  t.strictSame(replies.map(({ status }) => status).sort(), [201, 409, 409])
  await first.must('DELETE', '/v1/tables/race')
})

await t.test('a leased table lives while its PUT is repeated, and a rename ends the lease', async (t) => {
  const leased = { ...definition, leaseMs: 2000 }
  const { id } = await second.must('PUT', '/v1/tables/renewed', leased)
  await second.must('PUT', '/v1/tables/staged', leased)
  await second.must('POST', '/v1/tables/staged/rename', { to: 'final' })
  await second.must('PUT', '/v1/tables/left', leased)
  await until('the lease to run out', async () => {
    await third.must('PUT', '/v1/tables/renewed', leased)
    return !(await names(third)).includes('left')
  })
  t.strictSame(await names(third), ['final', 'renewed'])
  t.equal((await third.must('GET', '/v1/tables/renewed')).id, id)
  for (const name of ['final', 'renewed']) await first.must('DELETE', `/v1/tables/${name}`)
})

await t.test(
  'an absent rank blocks creating, and catches up on drops and renames before it serves',
  async (t) => {
    for (const name of ['dropped', 'old']) await first.must('PUT', `/v1/tables/${name}`, definition)
    await first.must('POST', '/v1/tables/old/write', { keys: [2], vectors: [[7]] })
    await third.kill()
    const creating = await second.put('/v1/tables/more', definition)
    t.match(creating.body, { code: 'RANK_UNAVAILABLE', ranks: [2] })
    await second.must('DELETE', '/v1/tables/dropped')
    await second.must('POST', '/v1/tables/old/rename', { to: 'new' })
    await first.kill()
    await third.start()
    t.strictSame(await names(third), ['new'], 'from a rank other than 0')
    t.strictSame(await second.must('POST', '/v1/tables/new/lookup', { keys: [2] }), { vectors: [[7]] })
  },
)

await t.test('while rank 0 is down, changes are refused and the rest goes on', async (t) => {
  t.equal((await second.get('/readyz')).status, 200)
  t.match((await second.delete('/v1/tables/new')).body, { code: 'RANK_UNAVAILABLE', ranks: [0] })
  await third.must('POST', '/v1/tables/new/write', { keys: [1, 2], vectors: [[1], [2]] })
  await first.start()
  t.strictSame(await first.must('POST', '/v1/tables/new/lookup', { keys: [1, 2] }), { vectors: [[1], [2]] })
  await t.resolves(makeTable(third, definition))
})

await t.test('a creation that fails on one rank leaves nothing on the others', async (t) => {
  await third.kill()
  await third.start({ args: ['--memory-limit', '16MiB'] })
  const used = async () => (await first.must('GET', '/v1/cluster')).ranks[0].memory.usedBytes
  const before = await used()
  refused(t, await second.put('/v1/regions/large', { bytes: 2 ** 25 }), 507, 'OUT_OF_MEMORY')
  t.equal(await used(), before)
  refused(t, await first.get('/v1/regions/large'), 404, 'NOT_FOUND')
})
