import { once } from 'node:events'
import t from 'tap'
import { WebSocket, WebSocketServer } from 'ws'
import { shakeHands } from '../../dist/src/base/cluster/handshake.js'

const HANDSHAKE_MESSAGES = 4
const optionsOf = (rank) => ({
  self: {
    rank,
    incarnation: '',
    worldSize: 2,
    serverId: 'a',
    engine: 'host',
    silenceMs: 10_000,
    lastEpoch: 0,
  },
  dialledRank: rank === 1 ? 0 : undefined,
  secret: 'secret',
  runtime: { endpoint: () => ({ version: '1', address: '' }) },
})

await t.test('a message in one packet with the end of the handshake is kept', async (t) => {
  const server = new WebSocketServer({ host: '127.0.0.1', port: 0 })
  await once(server, 'listening')
  const dialler = new WebSocket(`ws://127.0.0.1:${server.address().port}`)
  t.teardown(() => (dialler.terminate(), server.close()))
  const [[listener, { socket }]] = await Promise.all([once(server, 'connection'), once(dialler, 'open')])

  const dialling = shakeHands(dialler, optionsOf(1))
  const send = listener.send.bind(listener)
  let sent = 0
  listener.send = (text) => {
    if (++sent === HANDSHAKE_MESSAGES) socket.cork()
    send(text)
  }
  await shakeHands(listener, optionsOf(0))
  listener.send('first')
  socket.uncork()
  t.strictSame((await dialling).early.map(String), ['first'])
})
