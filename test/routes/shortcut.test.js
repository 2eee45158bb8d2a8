// Binary lookups that repeat their head on one connection skip Fastify. They must behave as those that do not.
import { once } from 'node:events'
import { connect } from 'node:net'
import t from 'tap'
import { Client } from 'undici'
import { startCluster, until } from '../support/cluster.js'
import { tempDir } from '../support/processes.js'
import { floatsOf, makeTable, rawKeys } from '../tables/forms.js'

const token = 'the-token'
const cluster = await startCluster(t, { token, env: { TMPDIR: tempDir() } })
const [rank, other] = cluster.ranks
const table = await makeTable(rank, { dim: 1, keyType: 'index', rows: 3 }, [0, 1, 2], [[10], [11], [12]])
const connection = new Client(rank.url)
t.teardown(() => connection.destroy())

async function lookUp(body, changes) {
  const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/octet-stream', ...changes }
  const reply = await connection.request({ method: 'POST', path: `${table}/lookup`, headers, body })
  const bytes = Buffer.from(await reply.body.arrayBuffer())
  return reply.statusCode === 200 ? floatsOf(bytes) : JSON.parse(bytes).code
}

await t.test('repeats get their own rows, their own errors, and are counted', async (t) => {
  t.strictSame(await lookUp(rawKeys([0])), [10])
  t.strictSame(await lookUp(rawKeys([2, 1])), [12, 11])
  t.equal(await lookUp(rawKeys([3])), 'OUT_OF_RANGE')
  t.equal(await lookUp(Buffer.alloc(9)), 'INVALID_REQUEST')
  t.strictSame(await lookUp(Buffer.alloc(0)), [])
  t.equal((await lookUp(Buffer.alloc(800_000))).length, 100_000)
  t.match(
    String(await rank.must('GET', '/metrics')),
    /_count\{[^}]*:name\/lookup[^}]*status="200"[^}]*\} 4\n/,
  )
})

await t.test('a head that differs is checked afresh', async (t) => {
  t.equal(await lookUp(rawKeys([0]), { authorization: 'Bearer the-tokem' }), 'UNAUTHORIZED')
  t.equal(await lookUp(rawKeys([0]), { origin: 'http://evil.example' }), 'FORBIDDEN')
})

await t.test('pipelined and split requests are answered in order', async (t) => {
  const request = (key) =>
    Buffer.concat([
      Buffer.from(
        `POST ${table}/lookup HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer ${token}\r\n` +
          'Content-Type: application/octet-stream\r\nContent-Length: 8\r\n\r\n',
      ),
      rawKeys([key]),
    ])
  const socket = connect(new URL(rank.url).port, '127.0.0.1')
  t.teardown(() => socket.destroy())
  let received = ''
  socket.on('data', (chunk) => (received += chunk.toString('latin1')))
  const rows = () =>
    [...received.matchAll(/200 OK.*?\r\n\r\n(.{4})/gs)].flatMap(([, row]) =>
      floatsOf(Buffer.from(row, 'latin1')),
    )
  socket.write(request(0))
  await once(socket, 'data')
  const last = request(1)
  socket.write(Buffer.concat([request(2), request(9), request(1), request(0), last.subarray(0, -3)]))
  await until('four answers', () => rows().length === 4)
  socket.write(last.subarray(-3))
  await until('the last answer', () => rows().length === 5)
  t.strictSame(rows(), [10, 12, 11, 10, 11])
  t.match(received, /OUT_OF_RANGE/)
})

await t.test('a repeat sees a replaced table and a lost rank', async (t) => {
  const fresh = await makeTable(rank, { dim: 1, keyType: 'uint64' }, [0, 1, 2, 3], [[5], [6], [7], [8]])
  await rank.must('POST', `${fresh}/rename`, { to: table.split('/').at(-1), replace: true })
  t.strictSame(await lookUp(rawKeys([0, 1, 2, 3])), [5, 6, 7, 8])
  await other.kill()
  t.equal(await lookUp(rawKeys([0, 1, 2, 3])), 'RANK_UNAVAILABLE')
})
