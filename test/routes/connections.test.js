// A server of its own, with small limits, as the real ones take gigabytes and half a minute to reach.
import { once } from 'node:events'
import { connect } from 'node:net'
import { promisify } from 'node:util'
import pino from 'pino'
import t from 'tap'
import { WebSocket } from 'ws'
import { createServer } from '../../dist/routes/http/server.js'
import { Budget } from '../../dist/src/base/budget.js'
import { limits } from '../../dist/src/contract/limits.js'
import { until } from '../support/processes.js'

const MiB = 2 ** 20
Object.assign(limits, { replyBytesInFlight: 200 * MiB, bodyBytesInFlight: 2.5 * MiB, pipelinedRequests: 100 })

const budget = new Budget()
const large = { text: 'x'.repeat(32 * MiB) }
const app = await createServer(pino({ level: 'silent' }), { admit() {} }, budget)
let open = 0
const begun = []
app.server.on('connection', (socket) => ++open && socket.on('close', () => open--))
// Routes without a right must be open and unlisted.
const unlisted = (config) => ({ schema: { hide: true }, config: { open: true, ...config } })
app.get('/large', unlisted(), () => large)
app.get(
  '/gated/:number',
  unlisted(),
  ({ params }) => new Promise((resolve) => begun.push(() => resolve(`<${params.number}>`))),
)
app.get('/socket', { ...unlisted(), websocket: true }, (socket) =>
  socket.on('message', () => socket.send('had it')),
)
app.post('/body', unlisted({ rawBody: 'bytes' }), ({ body }) => String(body.length))
const url = new URL(await app.listen({ host: '127.0.0.1', port: 0 }))
t.teardown(() => app.close())

t.afterEach(() =>
  until('all to be given back', () => open === 0 && Object.values(budget.used).every((bytes) => bytes === 0)),
)

/** What arrives gathers in `text`, once the socket is resumed. */
async function send(t, ...parts) {
  const socket = connect(url.port, url.hostname).on('error', () => {})
  t.teardown(() => socket.destroy())
  await once(app.server, 'connection')
  for (const part of parts) socket.write(part)
  socket.text = ''
  return socket.on('data', (chunk) => (socket.text += chunk)).pause()
}

const get = (path) => `GET ${path} HTTP/1.1\r\nHost: localhost\r\n\r\n`
const postHead = (length) => `POST /body HTTP/1.1\r\nHost: localhost\r\nContent-Length: ${length}\r\n\r\n`
const statusOf = (socket) => until('a reply', () => socket.resume().text.split(' ')[1])

async function openSocket(t) {
  const socket = new WebSocket(new URL('/socket', url)).on('error', () => {})
  t.teardown(() => socket.terminate())
  await once(socket, 'open')
  return socket
}

t.test('unread replies count until their clients leave', async (t) => {
  const sockets = [await send(t, get('/large')), await send(t, get('/large')), await send(t, get('/large'))]
  await until('three replies', () => budget.used.replyBytesInFlight > 190 * MiB)
  const refused = await send(t, get('/large'))
  t.equal(await statusOf(refused), '429')
  for (const socket of [...sockets, refused]) socket.destroy()
})

t.test('bodies count from their first byte, and large ones leave room for small ones', async (t) => {
  const silent = await send(t, postHead(2 * MiB))
  const stalled = await send(t, postHead(2 * MiB), Buffer.alloc(2 * MiB - 1))
  await until('the body', () => budget.used.bodyBytesInFlight === 2 * MiB)
  const refused = await send(t, postHead(1.5 * MiB))
  t.equal(await statusOf(refused), '429', 'before its body is sent')
  const small = await send(t, postHead(400_000), Buffer.alloc(400_000))
  t.equal(await statusOf(small), '200')
  for (const socket of [silent, stalled, refused, small]) socket.destroy()
})

t.test(
  'a client that asks for a close may finish sending a refused body, and then has its answer',
  async (t) => {
    const head = postHead(300 * MiB).replace('Host:', 'Connection: close\r\nHost:')
    const socket = await send(t, head)
    const piece = Buffer.alloc(MiB)
    for (let sent = 0; sent < 300; sent++) await promisify(socket.write).call(socket, piece)
    await once(socket.resume(), 'end')
    t.match(socket.text, /^HTTP\/1.1 413/)
    socket.destroy()
  },
)

t.test('half-sent WebSocket messages count, and not those that have ended', async (t) => {
  const [first, second] = [await openSocket(t), await openSocket(t)]
  second.send(Buffer.alloc(2 * MiB))
  await once(second, 'message')
  first.send(Buffer.alloc(2 * MiB), { fin: false })
  first.ping()
  await once(first, 'pong')
  second.send(Buffer.alloc(1.5 * MiB), { fin: false })
  await once(second, 'close')
  t.equal(first.readyState, WebSocket.OPEN)
  first.terminate()
})

t.test('pipelined requests take turns, and past the limit are refused', async (t) => {
  const numbers = Array.from({ length: 120 }, (_, number) => number)
  const socket = await send(t, numbers.map((number) => get(`/gated/${number}`)).join(''))
  await until('the first requests', () => begun.length > 0)
  t.equal(begun.length, 17)
  await until('all replies', () => {
    for (const answer of begun.splice(0).reverse()) answer()
    return socket.resume().text.match(/HTTP\/1.1/g)?.length === numbers.length
  })
  t.strictSame(socket.text.match(/(?<=<)\d+|(?<="code":")BUSY/g), [
    ...numbers.slice(0, 117).map(String),
    'BUSY',
    'BUSY',
    'BUSY',
  ])
  socket.write(numbers.map((number) => get(`/gated/${number}`)).join(''))
  await until('the next requests', () => budget.used.bodyBytesInFlight > 0)
  socket.destroy()
})

t.test('a reply that nobody reads, and a message that stops half way, are given up in time', async (t) => {
  limits.bodyIdleMs = 200
  await send(t, get('/large'))
  const socket = await openSocket(t)
  socket.send('half', { fin: false })
  await once(socket, 'close')
  await until('both to be closed', () => open === 0)
  t.pass()
})
