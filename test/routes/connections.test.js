// A server of its own, with small limits, as the real ones take gigabytes and half a minute to reach.
import { once } from 'node:events'
import { connect } from 'node:net'
import pino from 'pino'
import t from 'tap'
import { WebSocket } from 'ws'
import { createServer } from '../../dist/routes/http/server.js'
import { limits } from '../../dist/src/contract/limits.js'
import { until } from '../support/processes.js'

const MiB = 2 ** 20
Object.assign(limits, { replyBytesInFlight: 100 * MiB, bodyBytesInFlight: 2.5 * MiB })

const large = Buffer.alloc(32 * MiB)
const app = await createServer(pino({ level: 'silent' }), { admit() {} })
let open = 0
app.server.on('connection', (socket) => ++open && socket.on('close', () => open--))
app.get('/large', () => large)
app.get('/socket', { websocket: true }, (socket) => socket.on('message', () => socket.send('had it')))
app.put('/stream', { config: { rawBody: 'stream' } }, ({ raw }) => once(raw.resume(), 'end'))
const url = new URL(await app.listen({ host: '127.0.0.1', port: 0 }))
t.teardown(() => app.close())

/** Opens `count` connections that stall, and checks that the server keeps `kept` of them. */
async function checkKept(t, count, kept, stall) {
  await until('earlier connections to close', () => open === 0)
  const sockets = []
  t.teardown(() => sockets.forEach((socket) => socket.destroy()))
  while (sockets.length < count) sockets.push(await stall())
  await until(`${kept} connections to be left`, () => open <= kept)
  t.equal(open, kept)
}

async function send(...parts) {
  const socket = connect(url.port, url.hostname).on('error', () => {})
  await once(app.server, 'connection')
  for (const part of parts) socket.write(part)
  return socket
}

const askForLarge = () => send('GET /large HTTP/1.1\r\nHost: localhost\r\n\r\n')

t.test('unread replies', (t) => checkKept(t, 5, 3, askForLarge))

t.test('half-sent streams', (t) =>
  checkKept(t, 4, 2, () =>
    send(
      'PUT /stream HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n200000\r\n',
      Buffer.alloc(MiB),
    ),
  ),
)

t.test('half-sent WebSocket messages, and not those that have ended', (t) =>
  checkKept(t, 4, 2, async () => {
    const socket = new WebSocket(new URL('/socket', url)).on('error', () => {})
    await once(socket, 'open')
    socket.send(Buffer.alloc(MiB / 2))
    await once(socket, 'message')
    socket.send(Buffer.alloc(MiB), { fin: false })
    return { destroy: () => socket.terminate() }
  }),
)

t.test('a reply that nobody reads is given up in time', (t) => {
  limits.bodyIdleMs = 200
  return checkKept(t, 1, 0, askForLarge)
})
