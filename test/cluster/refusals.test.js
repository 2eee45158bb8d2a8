import { once } from 'node:events'
import t from 'tap'
import { WebSocket } from 'ws'
import { PROTOCOL, shakeHands } from '../../dist/src/base/cluster/handshake.js'
import { startCluster, until } from '../support/cluster.js'

const SECRET = 'the peer secret'
const cluster = await startCluster(t, { token: 'token', args: ['--peer-secret', SECRET, '--server-id', 'a'] })
const [first, second] = cluster.ranks
await second.kill()

async function dialFirst() {
  const socket = new WebSocket(`${first.url}/v1/peer`).on('error', () => {})
  await once(socket, 'open')
  return socket
}

/** Meets rank 0 as rank 1 would, but for `changes`. */
async function meet({ secret = SECRET, version = 'none', ...changes }) {
  const self = {
    rank: 1,
    worldSize: 2,
    serverId: 'a',
    engine: 'host',
    silenceMs: 3000,
    usesEtcd: false,
    lastEpoch: 0,
    ...changes,
  }
  const runtime = { endpoint: () => ({ version, address: '' }) }
  return shakeHands(await dialFirst(), { self, dialledRank: 0, secret, runtime })
}

t.test('a peer that differs is refused with the reason', async (t) => {
  const cases = [
    [{ secret: 'token' }, /wrong peer secret/],
    [{ worldSize: 3 }, /world size, 2 and 3/],
    [{ engine: 'hccl' }, /engine, "host" and "hccl"/],
    [{ silenceMs: 500 }, /silence limit, 3000 and 500/],
    [{ usesEtcd: true }, /use of etcd, false and true/],
    [{ rank: 0 }, /did not expect each other/],
    [{ version: '0.1' }, /shm version, .* and "0.1"/],
  ]
  for (const [changes, message] of cases) {
    await t.rejects(meet(changes), { message })
    await until(`${message} in the log`, () => message.test(first.log.replaceAll('\\"', '"')))
  }
  const socket = await dialFirst()
  socket.send(JSON.stringify({ protocol: PROTOCOL + 1 }))
  t.match(JSON.parse((await once(socket, 'message'))[0]), { refused: /protocol version.*same release/ })
})

t.test('a caller without the secret gets little room and no answer', async (t) => {
  for (const message of ['null', '{', Buffer.alloc(32 << 20, ' ')]) {
    const socket = await dialFirst()
    socket.on('message', () => t.fail('it was answered'))
    socket.send(message)
    const [code] = await once(socket, 'close')
    t.equal(code, typeof message === 'string' ? 1005 : 1006)
  }
})

t.test('a rank with a wrong secret says so, and joins once it has the right one', async (t) => {
  second.spawn({ args: ['--peer-secret', 'another'] })
  const view = async () => (await second.get('/v1/cluster').catch(() => ({}))).body?.ranks[0]
  await until('the reason', async () => /wrong peer secret/.test((await view())?.reason))
  t.match(await second.get('/readyz'), { status: 503 })
  t.match((await first.must('GET', '/v1/cluster')).ranks[1], { state: 'down' })
  await second.kill()
  await second.start()
  await cluster.allUp()
})
