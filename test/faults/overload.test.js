// Too many clients, and clients that stall. No rank may be marked down, and service must go on.
import { once } from 'node:events'
import { connect } from 'node:net'
import t from 'tap'
import { WebSocket } from 'ws'
import { limits } from '../../dist/src/contract/limits.js'
import { needsUcx } from '../cluster/needs-ucx.js'
import { startCluster, until } from '../support/cluster.js'

const MiB = 2 ** 20
const cluster = await startCluster(t, {
  serverIds: ['a', 'a', needsUcx.skip ? 'a' : 'b'],
  args: ['--silence-ms', 1500],
})
await cluster.allUp()
const [target, ...peers] = cluster.ranks
const logStarts = cluster.ranks.map(({ log }) => log.length)
await target.must('PUT', '/v1/tables/t', { dim: 1024, keyType: 'index', rows: 3, durable: false })
await target.must('PUT', '/v1/regions/r', { bytes: 8 * MiB })

const head = (line, ...headers) => [`${line} HTTP/1.1`, 'Host: localhost', ...headers, '', ''].join('\r\n')
const lookupHead = (length) =>
  head('POST /v1/tables/t/lookup', 'Content-Type: application/octet-stream', `Content-Length: ${length}`)
const upgrade = (path) =>
  head(
    `GET ${path}`,
    'Connection: Upgrade',
    'Upgrade: websocket',
    'Sec-WebSocket-Version: 13',
    `Sec-WebSocket-Key: ${'A'.repeat(22)}==`,
  )

/** A client that sends `parts` and then neither sends nor reads. It leaves when `t` ends. */
async function stalled(t, ...parts) {
  const socket = connect(new URL(target.url).port, '127.0.0.1').on('error', () => {})
  t.teardown(() => socket.destroy())
  await once(socket, 'connect')
  for (const part of parts) await new Promise((resolve) => socket.write(part, resolve))
  return socket
}

async function many(count, open) {
  const opened = []
  while (opened.length < count) {
    const batch = Math.min(200, count - opened.length)
    opened.push(...(await Promise.all(Array.from({ length: batch }, (_, at) => open(opened.length + at)))))
  }
  return opened
}

async function checkService(t) {
  const found = await until(
    'service',
    async () => (await target.post('/v1/tables/t/lookup', { keys: [0, 1, 2] })).body.vectors,
  )
  t.equal(found.length, 3)
  const sum = { op: 'allreduce', dtype: 'int32', inputs: [[1], [2], [4]] }
  t.same((await peers[0].must('POST', '/v1/collectives?wait=true', sum)).outputs, [[7], [7], [7]])
  for (const { log, rank } of cluster.ranks) t.notMatch(log.slice(logStarts[rank]), /is down|stalled/)
}

t.test('a thousand stalled clients of every kind, beside requests just past a limit', async (t) => {
  const kinds = [
    [],
    ['GET /v1/clu'],
    [lookupHead(8000), Buffer.alloc(4000)],
    [head('PUT /v1/regions/r/ranks/2', 'Transfer-Encoding: chunked'), '2\r\nab\r\n'],
    [lookupHead(800), Buffer.alloc(800)],
    [upgrade('/v1/events')],
    [upgrade('/v1/rpc')],
    [head('POST /v1/messages/receive', 'Content-Type: application/json', 'Content-Length: 2'), '{}'],
  ]
  await many(1000, (at) => stalled(t, ...kinds[at % kinds.length]))
  const past = {
    binaryBodyBytes: lookupHead(limits.binaryBodyBytes + 1),
    jsonBodyBytes: head(
      'POST /v1/lookups',
      'Content-Type: application/json',
      `Content-Length: ${limits.jsonBodyBytes + 1}`,
    ),
    messageBytes: head('POST /v1/messages?to=1', `Content-Length: ${limits.messageBytes + 1}`),
  }
  for (const [limit, request] of Object.entries(past)) {
    const [answer] = await once(await stalled(t, request), 'data')
    t.match(String(answer), new RegExp(`^HTTP/1.1 413[^]*${limit}`), 'refused before its body is sent')
  }
  await checkService(t)
})

t.test('past the limit of connections, clients hear BUSY and peers still get in', async (t) => {
  const sockets = await many(limits.connections + 1, () => stalled(t))
  const [answer] = await once(await stalled(t, head('GET /v1/tables')), 'data')
  t.match(String(answer), /^HTTP\/1.1 429[^]*connections/)
  t.equal((await target.get('/healthz')).status, 200)
  const peer = new WebSocket(`${target.url}/v1/peer`)
  await once(peer, 'open')
  peer.terminate()
  for (const socket of sockets) socket.destroy()
  await checkService(t)
})

t.test('JSON that would take minutes and gigabytes to parse is refused', async (t) => {
  const room = limits.jsonBodyBytes - 100
  const bodies = {
    jsonNodes: `{"keys":[12345678901234567],"vectors":[[0]${',[0]'.repeat(room / 4)}]}`,
    jsonDepth: '['.repeat(room),
    jsonValues: `{"keys":[0${',0'.repeat(room / 2)}]}`,
  }
  for (const [limit, body] of Object.entries(bodies)) {
    const reply = await target.request('POST', '/v1/tables/t/write', body, {}, { headersTimeout: 10_000 })
    t.match(reply.body, { code: 'TOO_LARGE', detail: limit, outcome: 'none' })
  }
  await checkService(t)
})

t.test('lookups that are pipelined and not read are not all answered into memory', async (t) => {
  const keys = Buffer.alloc(960 * 8)
  const request = Buffer.concat([Buffer.from(lookupHead(keys.length)), keys])
  const lookupsDone = async () =>
    Number(/lookup_rows_total\S* (\d+)/.exec(await target.must('GET', '/metrics'))[1]) / 960
  const before = await lookupsDone()
  const socket = await stalled(t)
  socket.write(Buffer.concat(Array(200).fill(request)))
  await until('the first lookups', async () => (await lookupsDone()) - before >= 1)
  t.ok((await lookupsDone()) - before < 30)
  let received = 0
  socket.on('data', ({ length }) => (received += length))
  await until('every reply, once they are read', () => received > 200 * 960 * 4096)
  await checkService(t)
})

t.test('a body that comes a byte at a time is read whole', async (t) => {
  const text = `{"keys":[${'0,'.repeat(20_000)}7]}`
  const request = head(
    'POST /v1/tables/t/lookup',
    'Content-Type: application/json',
    'Transfer-Encoding: chunked',
  )
  const socket = await stalled(t, request, `${text.replace(/./g, '1\r\n$&\r\n')}0\r\n\r\n`)
  t.match(String((await once(socket, 'data'))[0]), /keys\[20000\] is 7/)
})
