import { randomBytes } from 'node:crypto'
import { freemem } from 'node:os'
import { Readable } from 'node:stream'
import t from 'tap'
import { startCluster } from '../support/cluster.js'
import { refused } from '../tables/forms.js'

const cluster = await startCluster(t, { ranks: 3 })
const [first, second, third] = cluster.ranks

await t.test('create, repeat, list and drop', async (t) => {
  const made = await third.put('/v1/regions/some', { bytes: 8, ranks: [2, 0] })
  t.match(made, { status: 201, body: { name: 'some', bytes: 8, ranks: [0, 2], location: 'host' } })
  t.match(await second.put('/v1/regions/some', { bytes: 8, ranks: [0, 2], location: 'host' }), {
    status: 200,
    body: made.body,
  })
  refused(t, await second.put('/v1/regions/some', { bytes: 8 }), 409, 'CONFLICT')
  t.strictSame(await second.must('GET', '/v1/regions'), { items: [made.body] })
  t.strictSame(await second.must('GET', '/v1/regions/some/ranks/2'), Buffer.alloc(8))
  refused(t, await second.get('/v1/regions/some/ranks/1'), 404, 'NOT_FOUND', /its ranks are 0, 2/)
  refused(
    t,
    await first.put('/v1/regions/bad', { bytes: 8, ranks: [3] }),
    400,
    'INVALID_REQUEST',
    /ranks\[0\] is 3/,
  )
  refused(t, await first.put('/v1/regions/bad', { bytes: 8, ranks: [1, 1] }), 400, 'INVALID_REQUEST')
  refused(t, await first.put('/v1/regions/bad', { bytes: 2 ** 53 - 1 }), 507, 'OUT_OF_MEMORY')
  refused(t, await first.put('/v1/regions/bad', { bytes: 8, location: 'device' }), 422, 'UNSUPPORTED')
  t.equal((await second.delete('/v1/regions/some')).status, 204)
  refused(t, await third.get('/v1/regions/some/ranks/2'), 404, 'NOT_FOUND')
})

await t.test("any rank's part is written and read through any rank", async (t) => {
  const bytes = 5_000_003
  await first.must('PUT', '/v1/regions/data', { bytes })
  for (const { rank } of cluster.ranks) {
    const data = randomBytes(bytes - 1)
    const body = rank === 1 ? Readable.from([data.subarray(0, 10), data.subarray(10)]) : data
    const asCurlSends = { 'content-type': 'application/x-www-form-urlencoded' }
    t.equal((await second.put(`/v1/regions/data/ranks/${rank}?offset=1`, body, asCurlSends)).status, 204)
    t.ok(
      (await third.must('GET', `/v1/regions/data/ranks/${rank}`)).equals(Buffer.concat([Buffer.of(0), data])),
    )
    t.strictSame(
      await first.must('GET', `/v1/regions/data/ranks/${rank}?offset=3&length=2`),
      data.subarray(2, 4),
    )
  }
  t.equal((await first.must('GET', `/v1/regions/data/ranks/1?offset=${bytes}`)).length, 0)
})

await t.test('a range past the end is refused and changes nothing', async (t) => {
  const part = '/v1/regions/data/ranks/2'
  const before = await first.must('GET', part)
  const tooLong = Buffer.alloc(5_000_004, 1)
  for (const body of [tooLong, Readable.from([tooLong])]) {
    const reply = await first.put(part, body)
    refused(t, reply, 400, 'OUT_OF_RANGE', /5000003/)
  }
  refused(t, await first.get(`${part}?offset=5000004`), 400, 'OUT_OF_RANGE')
  refused(t, await first.get(`${part}?offset=1&length=${2 ** 53 - 1}`), 400, 'OUT_OF_RANGE')
  refused(t, await first.get(`${part}?offset=-1`), 400, 'INVALID_REQUEST')
  t.ok((await first.must('GET', part)).equals(before))
})

await t.test("a restarted rank's part is DATA_LOST until the region is PUT again", async (t) => {
  const kept = await first.must('GET', '/v1/regions/data/ranks/0?length=16')
  await third.kill()
  refused(t, await first.get('/v1/regions/data/ranks/2'), 503, 'RANK_UNAVAILABLE')
  await third.start()
  refused(t, await first.get('/v1/regions/data/ranks/2'), 410, 'DATA_LOST')
  refused(t, await third.put('/v1/regions/data/ranks/2', Buffer.of(1)), 410, 'DATA_LOST')
  t.equal((await second.put('/v1/regions/data', { bytes: 5_000_003 })).status, 200)
  t.strictSame(await first.must('GET', '/v1/regions/data/ranks/2?length=16'), Buffer.alloc(16))
  t.strictSame(await first.must('GET', '/v1/regions/data/ranks/0?length=16'), kept)
})

const skip = freemem() < 6 * 2 ** 30 && !process.env.CI_REQUIRE_ALL && 'needs 6 GiB of free memory'

await t.test('offsets beyond 4 GiB', { skip }, async (t) => {
  await first.must('PUT', '/v1/regions/huge', { bytes: 2 ** 32 + 100, ranks: [1] })
  await first.must('PUT', `/v1/regions/huge/ranks/1?offset=${2 ** 32 - 2}`, Buffer.of(1, 2, 3, 4))
  t.strictSame(
    await third.must('GET', `/v1/regions/huge/ranks/1?offset=${2 ** 32}&length=3`),
    Buffer.of(3, 4, 0),
  )
  t.strictSame(await second.must('GET', '/v1/regions/huge/ranks/1?length=2'), Buffer.of(0, 0))
})
