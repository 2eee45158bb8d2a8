// Binary lookups that repeat their head on one connection skip Node's parser and Fastify. They must behave as those that
// do not.
import { spawnSync } from 'node:child_process'
import { once } from 'node:events'
import { setTimeout as sleep } from 'node:timers/promises'
import fc from 'fast-check'
import t from 'tap'
import { Client } from 'undici'
import { Sender } from 'ws'
import { needsUcx, unless } from '../cluster/needs-ucx.js'
import { WEIGHABLE, resourcesOf } from '../faults/resources.js'
import { certify } from '../support/certificates.js'
import { startCluster, until } from '../support/cluster.js'
import { tempDir } from '../support/processes.js'
import { floatsOf, makeTable, rawKeys } from '../tables/forms.js'
import { openRaw, requestOf } from './raw-http.js'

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

const HEADERS = { Authorization: `Bearer ${token}`, 'Content-Type': 'application/octet-stream' }
const JSON_HEADERS = { ...HEADERS, 'Content-Type': 'application/json' }
const lookupOf = (keys, path = table) => requestOf(`POST ${path}/lookup`, HEADERS, rawKeys(keys))
const outcomeOf = ({ status, body }) => (status === 200 ? floatsOf(body) : status)

/** A connection whose next lookup takes the shortcut. */
async function openWarm(t, url = rank.url, path = table, ca) {
  const socket = await openRaw(t, url, ca)
  for (let tries = 0; !(await socket.ask(lookupOf([0], path))).direct; tries++)
    if (tries === 5) throw new Error('no repeat took the shortcut')
  return socket
}

await t.test('a repeat has the headers of the first reply', async (t) => {
  const linesOf = ({ head }) =>
    head
      .toLowerCase()
      .replace(/date: .* gmt/, 'date')
      .split('\r\n')
      .sort()
  const first = await (await openRaw(t, rank.url)).ask(lookupOf([1]))
  t.strictSame(linesOf(await (await openWarm(t)).ask(lookupOf([1]))), linesOf(first))
})

await t.test(
  'any mix of requests, cut anywhere, is answered in order, and no body is taken for a request',
  async (t) => {
    const socket = await openWarm(t)
    await rank.must('PUT', '/v1/regions/sink', { bytes: 1 << 20 })
    const sink = 'PUT /v1/regions/sink/ranks/0'
    const decoy = lookupOf([2])
    const lookups = fc
      .array(fc.nat(3), { maxLength: 20 })
      .map((keys) => [[lookupOf(keys)], keys.includes(3) ? 400 : keys.map((key) => 10 + key)])
    // Each in pieces, of which one may be the image of a lookup.
    const headOf = (request, body) => request.subarray(0, -body.length)
    const others = fc.constantFrom(
      [[headOf(requestOf(sink, HEADERS, decoy), decoy), decoy], 204],
      [[requestOf(sink, HEADERS, Buffer.alloc(200_000))], 204],
      [
        [
          requestOf(`POST ${table}/lookup`, {
            ...HEADERS,
            'Content-Length': undefined,
            'Transfer-Encoding': 'chunked',
          }),
          Buffer.from('8\r\n'),
          rawKeys([1]),
          Buffer.from('\r\n0\r\n\r\n'),
        ],
        [11],
      ],
      [[requestOf('GET /nowhere', HEADERS)], 404],
      [[Buffer.from('\r\n'), lookupOf([0])], [10]],
      [[requestOf(`POST ${table}/lookup`, { ...HEADERS, Authorization: 'Bearer the-tokem' }, decoy)], 401],
    )
    let direct = 0
    const property = fc.asyncProperty(
      fc.array(fc.oneof(lookups, lookups, others), { minLength: 1, maxLength: 6 }),
      fc.infiniteStream(fc.oneof(fc.constantFrom('join', 'apart'), fc.nat(300))),
      async (requests, cuts) => {
        socket.cork()
        const flush = () => (socket.uncork(), sleep(1).then(() => socket.cork()))
        for (const piece of requests.flatMap(([pieces]) => pieces)) {
          const cut = cuts.next().value
          const at = typeof cut === 'number' ? cut % piece.length : 0
          socket.write(piece.subarray(0, at))
          if (cut !== 'join') await flush()
          socket.write(piece.subarray(at))
        }
        socket.uncork()
        const replies = await socket.replies(requests.length)
        direct += replies.filter((reply) => reply.direct).length
        return (
          JSON.stringify(replies.map(outcomeOf)) === JSON.stringify(requests.map(([, outcome]) => outcome))
        )
      },
    )
    await fc.assert(property, { seed: 1, numRuns: 200, endOnFailure: true })
    t.ok(direct > 30, `${direct} took the shortcut`)
  },
)

await t.test('the start of a request that came behind a whole one is not forgotten', async (t) => {
  const socket = await openWarm(t)
  const decoy = lookupOf([2])
  const start = Buffer.from('GET /nowhere?')
  t.has(await socket.ask(Buffer.concat([requestOf('GET /healthz'), start])), { status: 200 })
  t.has(await socket.ask(decoy), { status: 400 }, 'the two together are no request')
})

await t.test('a repeat waits for the reply before it', async (t) => {
  const socket = await openWarm(t)
  socket.write(requestOf('POST /v1/messages/receive', JSON_HEADERS, Buffer.from('{"timeoutMs":200}')))
  await sleep(50)
  socket.write(lookupOf([1]))
  t.strictSame((await socket.replies(2)).map(outcomeOf), [504, [11]])
})

await t.test('a connection can still become a WebSocket', async (t) => {
  const upgrade = requestOf('GET /v1/rpc', {
    ...JSON_HEADERS,
    Connection: 'Upgrade',
    Upgrade: 'websocket',
    'Sec-WebSocket-Version': 13,
    'Sec-WebSocket-Key': Buffer.alloc(16).toString('base64'),
  })
  const call = (key) =>
    Buffer.concat(
      Sender.frame(
        Buffer.from(
          JSON.stringify({ id: key, call: 'lookup', table: table.split('/').at(-1), body: { keys: [key] } }),
        ),
        { fin: true, opcode: 1, mask: true },
      ),
    )
  const socket = await openWarm(t)
  let received = ''
  socket.on('data', (chunk) => (received += chunk))
  t.has(await socket.ask(Buffer.concat([upgrade, call(1)])), { status: 101 })
  await until('the first answer', () => received.includes('[[11]]'))
  socket.write(call(2))
  await until('the second answer', () => received.includes('[[12]]'))
})

await t.test(
  'replies that are not read keep their rows, and a client that reads none is given up',
  async (t) => {
    const {
      ranks: [lone],
    } = await startCluster(t, { token, ranks: 1, limits: { bodyIdleMs: 1500, keepAliveMs: 60_000 } })
    const wide = await makeTable(lone, { dim: 4096, keyType: 'index', rows: 2 }, [1], [Array(4096).fill(1)])
    const [slow, quick, deaf] = await Promise.all([0, 1, 2].map(() => openWarm(t, lone.url, wide)))
    const isHolding = async () =>
      !/share="replyBytesInFlight"[^}]*} 0\n/.test(await lone.must('GET', '/metrics'))
    const begun = (socket) => until('the start of the reply', () => socket.readableLength > 0)
    const many = (key) => lookupOf(Array(512).fill(key), wide)
    slow.pause().write(Buffer.concat([many(1), lookupOf([0], wide)]))
    await begun(slow)
    await quick.ask(many(0))
    const [first, second] = await slow.resume().replies(2)
    t.ok(first.direct && first.body.equals(Buffer.from(new Float32Array(512 * 4096).fill(1).buffer)))
    t.ok(second.body.equals(Buffer.alloc(4 * 4096)))

    deaf.pause().write(many(1))
    await begun(deaf)
    t.ok(await isHolding())
    await until('it to be given back', async () => !(await isHolding()), 10_000)
    t.has(await quick.ask(lookupOf([0], wide)), { direct: true }, 'an idle connection has its longer time')

    quick.pause().write(many(0))
    await begun(quick)
    const stopped = lone.kill('SIGTERM')
    await sleep(500)
    t.has(await quick.resume().replies(1), [{ direct: true }], 'a stop waits for the reply')
    t.has(await stopped, { code: 0 })
  },
)

await t.test('an idle connection holds nothing of its last request', async (t) => {
  const {
    ranks: [lone],
  } = await startCluster(t, { token, ranks: 1, env: WEIGHABLE })
  const path = await makeTable(lone, { dim: 1, keyType: 'index', rows: 1 }, [0], [[10]])
  const body = Buffer.from(JSON.stringify({ keys: Array(500_000).fill(0) }))
  const weights = []
  for (let count = 0; count < 6; count++) {
    const socket = await openWarm(t, lone.url, path)
    t.has(await socket.ask(requestOf(`POST ${path}/lookup`, JSON_HEADERS, body)), { status: 200 })
    const { heapMiB, buffersMiB } = await resourcesOf(lone)
    weights.push(heapMiB + buffersMiB)
  }
  t.ok(weights.at(-1) - weights[0] < 8, `${weights.map(Math.round)} MiB`)
})

await t.test('with a slow owner', needsUcx, async (t) => {
  const apart = await startCluster(t, {
    token,
    serverIds: ['a', 'b'],
    args: ['--silence-ms', 30_000],
    limits: { keepAliveMs: 1000 },
  })
  const [near, far] = apart.ranks
  await apart.allUp()
  const path = await makeTable(near, { dim: 1, keyType: 'index', rows: 2 }, [0, 1], [[10], [11]])
  /** Each in a read of its own, behind a repeat that waits for the owner. */
  async function sendBehind(requests, waitMs) {
    const socket = await openWarm(t, near.url, path)
    far.signal('SIGSTOP')
    for (const request of [lookupOf([1], path), ...requests]) await sleep(20, socket.write(request))
    await sleep(waitMs)
    far.signal('SIGCONT')
    return socket
  }
  const patient = await sendBehind([lookupOf([0], path), lookupOf([0, 1], path)], 2500)
  t.strictSame(
    (await patient.replies(3)).map(outcomeOf),
    [[11], [10], [10, 11]],
    'repeats wait in order, and the connection is not idle',
  )

  await once(
    await sendBehind([requestOf('CONNECT a:1', { Upgrade: 'websocket' }), lookupOf([0], path)], 0),
    'close',
  )
  t.has(
    await near.get('/readyz'),
    { status: 200 },
    'what follows a request that ends the connection is dropped',
  )
})

const needsOpenssl = unless(spawnSync('openssl', ['version']).error && 'it needs the openssl command')

await t.test('over TLS too, where an idle connection is closed as usual', needsOpenssl, async (t) => {
  const { flags, pem } = certify('rank')
  const secure = await startCluster(t, {
    token,
    ranks: 1,
    args: flags,
    limits: { keepAliveMs: 1000 },
    start: false,
  })
  const url = (secure.urls[0] = secure.urls[0].replace('http', 'https'))
  secure.ranks[0].spawn()
  await until('the rank', () => secure.ranks[0].log.includes('"ready"'))
  const definition = Buffer.from(JSON.stringify({ dim: 1, keyType: 'index', rows: 2 }))
  await (await openRaw(t, url, pem)).ask(requestOf('PUT /v1/tables/t', JSON_HEADERS, definition))
  const socket = await openWarm(t, url, '/v1/tables/t', pem)
  socket.write(Buffer.concat([[0], [0, 1], [2], [1]].map((keys) => lookupOf(keys, '/v1/tables/t'))))
  t.strictSame((await socket.replies(4)).map(outcomeOf), [[0], [0, 0], 400, [0]])
  for (const count of [1, 2])
    t.equal((await socket.ask(lookupOf(Array(count).fill(0), '/v1/tables/t'))).status, 200)
  await once(socket, 'close')
})

await t.test('a repeat sees a replaced table and a lost rank', async (t) => {
  const fresh = await makeTable(rank, { dim: 1, keyType: 'uint64' }, [0, 1, 2, 3], [[5], [6], [7], [8]])
  await rank.must('POST', `${fresh}/rename`, { to: table.split('/').at(-1), replace: true })
  t.strictSame(await lookUp(rawKeys([0, 1, 2, 3])), [5, 6, 7, 8])
  await other.kill()
  t.equal(await lookUp(rawKeys([0, 1, 2, 3])), 'RANK_UNAVAILABLE')
})
