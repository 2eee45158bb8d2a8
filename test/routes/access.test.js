import { once } from 'node:events'
import { request } from 'node:http'
import t from 'tap'
import { WebSocket } from 'ws'
import { startCluster } from '../support/cluster.js'
import { runHcomd, tempDir } from '../support/processes.js'
import { refused } from '../tables/forms.js'

/** The status that an upgrade gets. */
async function upgrade(rank, path, headers, protocols = []) {
  const socket = new WebSocket(rank.url.replace('http', 'ws') + path, protocols, { headers }).on(
    'error',
    () => {},
  )
  const [response] = await Promise.race([
    once(socket, 'upgrade'),
    once(socket, 'unexpected-response').then((args) => args.slice(1)),
  ])
  socket.terminate()
  return response.statusCode
}

await t.test('without a token, only loopback names and its own pages are served', async (t) => {
  const [rank] = (await startCluster(t, { ranks: 1 })).ranks
  const { port } = new URL(rank.url)
  for (const host of [`localhost:${port}`, '127.0.0.1', `[::1]:${port}`])
    t.equal((await rank.get('/v1/tables', { host })).status, 200, host)
  for (const host of ['evil.example', `127.0.0.1.evil.example:${port}`, 'localhost.example']) {
    for (const path of ['/v1/tables', '/healthz', '/nowhere'])
      refused(t, await rank.get(path, { host }), 403, 'FORBIDDEN')
  }
  t.equal((await rank.get('/v1/tables', { origin: rank.url })).status, 200)
  for (const origin of ['http://evil.example', 'null', 'http://127.0.0.1:1']) {
    refused(t, await rank.put('/v1/regions/r', { bytes: 1 }, { origin }), 403, 'FORBIDDEN')
    for (const path of ['/v1/peer', '/v1/events']) t.equal(await upgrade(rank, path, { origin }), 403)
  }
  t.equal(await upgrade(rank, '/v1/events', { host: 'evil.example' }), 403)
  t.strictSame(await rank.must('GET', '/v1/regions'), { items: [] })

  const headers = {
    connection: 'Upgrade, HTTP2-Settings',
    upgrade: 'h2c',
    'content-type': 'application/json',
  }
  const [response] = await once(
    request(`${rank.url}/v1/regions/r`, { method: 'PUT', headers }).end('{"bytes":1}'),
    'response',
  )
  t.equal(response.resume().statusCode, 201, 'an offer to upgrade to HTTP/2 is ignored')
})

await t.test('with a token, only the health routes are open', async (t) => {
  const token = 'the-token'
  const [rank] = (await startCluster(t, { token, env: { TMPDIR: tempDir() } })).ranks
  for (const authorization of ['', 'Bearer wrong', `Basic ${token}`, `Bearer ${token}x`]) {
    for (const path of ['/v1/cluster', '/v1/tables', '/nowhere'])
      refused(t, await rank.get(path, { authorization }), 401, 'UNAUTHORIZED')
  }
  for (const path of ['/healthz', '/readyz'])
    t.equal((await rank.get(path, { authorization: '' })).status, 200)
  t.equal((await rank.get('/v1/tables', { host: 'hcomd.example' })).status, 200)
  refused(t, await rank.get('/v1/tables', { origin: 'http://evil.example' }), 403, 'FORBIDDEN')
  t.equal(await upgrade(rank, '/v1/events', {}), 401)
  t.equal(await upgrade(rank, '/v1/events', {}, ['wrong']), 401)
  for (const protocol of [token, `bearer.${Buffer.from(token).toString('base64url')}`])
    t.equal(await upgrade(rank, '/v1/events', {}, [protocol]), 101)
  t.notMatch(rank.log, token)
})

await t.test('beyond loopback a rank does not start without a token', async (t) => {
  const common = ['--data-dir', tempDir()]
  t.match(await runHcomd(['up', '--host', '0.0.0.0', ...common]), { code: 2, stderr: /--token/ })
  const serve = ['serve', '--rank', 0, '--peers', 'http://127.0.0.1:1', ...common]
  t.match(await runHcomd([...serve, '--listen', '0.0.0.0:1']), { code: 2, stderr: /--token/ })
  t.match(await runHcomd([...serve, '--token', 'same', '--peer-secret', 'same']), {
    code: 2,
    stderr: /must differ/,
  })
})
