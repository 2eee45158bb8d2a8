import { randomBytes } from 'node:crypto'
import { get } from 'node:http'
import { freemem } from 'node:os'
import { PassThrough, Readable } from 'node:stream'
import { buffer } from 'node:stream/consumers'
import t from 'tap'
import { startCluster, until } from '../support/cluster.js'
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

const states = async (name) =>
  (await second.must('GET', `/v1/regions/${name}`)).parts?.map(({ state }) => state)
const usedBytes = async (rank) => (await rank.must('GET', '/v1/cluster')).ranks[rank.rank].memory.usedBytes
/** Far more than the sockets between a rank and a client that does not read can hold. */
const LONG = Buffer.alloc(48 << 20, 7)

async function filled(name, { rank }) {
  await first.must('PUT', `/v1/regions/${name}`, { bytes: LONG.length, ranks: [rank] })
  await first.must('PUT', `/v1/regions/${name}/ranks/${rank}`, LONG)
  return `/v1/regions/${name}/ranks/${rank}`
}

/** Has begun, and is not being read. */
const download = (via, path) =>
  new Promise((resolve) => get(via.url + path, (reply) => resolve(reply.on('error', () => {}))))

await t.test('a download ends whole when its region is dropped, and then frees it', async (t) => {
  const before = await usedBytes(second)
  const path = await filled('dropped', second)
  const [own, remote, abandoned] = await Promise.all([second, first, first].map((via) => download(via, path)))
  await third.must('DELETE', '/v1/regions/dropped')
  for (const reply of [own, remote]) t.ok(LONG.equals(await buffer(reply)))
  t.ok((await usedBytes(second)) >= before + LONG.length)
  abandoned.destroy()
  await until('the memory to be freed', async () => (await usedBytes(second)) === before)
})

await t.test('when a rank restarts', async (t) => {
  const kept = await first.must('GET', '/v1/regions/data/ranks/0?length=16')
  const before = await usedBytes(second)
  await download(third, await filled('pinned', second))
  await first.must('DELETE', '/v1/regions/pinned')
  const reading = await download(first, await filled('read', third))
  await first.must('PUT', '/v1/regions/written', { bytes: 8 << 20, ranks: [2] })
  const body = new PassThrough()
  const writing = first.put('/v1/regions/written/ranks/2', body, { 'content-length': String(8 << 20) })
  body.write(LONG.subarray(0, 2 << 20))
  await until(
    'a piece to land',
    async () => (await first.must('GET', '/v1/regions/written/ranks/2?length=1'))[0],
  )

  await third.kill()
  refused(t, await first.get('/v1/regions/data/ranks/2'), 503, 'RANK_UNAVAILABLE')
  t.strictSame(await states('data'), ['up', 'up', 'unavailable'])
  await until('what its download pinned to be freed', async () => (await usedBytes(second)) === before)
  await third.start()
  await cluster.allUp()

  await t.test('its part is DATA_LOST, also after another PUT', async (t) => {
    t.equal((await second.put('/v1/regions/data', { bytes: 5_000_003 })).status, 200)
    refused(t, await first.get('/v1/regions/data/ranks/2?length=1'), 410, 'DATA_LOST', /reset/)
    refused(t, await third.put('/v1/regions/data/ranks/2', Buffer.of(1)), 410, 'DATA_LOST')
    t.strictSame(await states('data'), ['up', 'up', 'lost'])
  })

  await t.test('streams that were under way fail, though the part is back', async (t) => {
    for (const [name, bytes] of [
      ['read', LONG.length],
      ['written', 8 << 20],
    ]) {
      await first.must('PUT', `/v1/regions/${name}`, { bytes, ranks: [2] })
      await first.post(`/v1/regions/${name}/ranks/2/reset`)
    }
    body.end(LONG.subarray(0, 6 << 20))
    t.has(await writing, { status: 410, body: { code: 'DATA_LOST' } })
    await t.rejects(
      buffer(reading).then(({ length }) => length),
      { code: 'ECONNRESET' },
    )
  })

  await t.test('a reset zeroes what is lost, and nothing else', async (t) => {
    t.strictSame(await second.must('POST', '/v1/regions/data/ranks/0/reset'), { ranks: [] })
    t.strictSame(await second.must('POST', '/v1/regions/data/reset'), { ranks: [2] })
    t.strictSame(await first.must('GET', '/v1/regions/data/ranks/2?length=16'), Buffer.alloc(16))
    t.strictSame(await first.must('GET', '/v1/regions/data/ranks/0?length=16'), kept)
    t.strictSame(await states('data'), ['up', 'up', 'up'])
  })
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

await t.test('a reset needs no other rank', async (t) => {
  await third.kill()
  await third.start()
  await Promise.all([first.kill(), second.kill()])
  t.strictSame(await third.must('POST', '/v1/regions/data/ranks/2/reset'), { ranks: [2] })
  t.strictSame(await third.must('GET', '/v1/regions/data/ranks/2?length=4'), Buffer.alloc(4))
})
