// deploy/nginx.conf before three ranks with two copies.
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { Client } from '../../dist/src/client/index.js'
import { range, startReplicated } from '../replicas/support.js'
import { startNginx } from '../support/nginx.js'
import { ROOT } from '../support/processes.js'
import { openSocket } from '../support/sockets.js'

t.test('a rolling restart behind nginx fails no request', async (t) => {
  const cluster = await startReplicated(t, {
    serverIds: ['a', 'b', 'c'],
    token: 'token',
    args: ['--peer-secret', 'secret'],
  })
  const url = await startNginx(t, (listen) =>
    readFileSync(join(ROOT, 'deploy/nginx.conf'), 'utf8')
      .replace('listen 8080', `listen ${listen}`)
      .replace(/192\.0\.2\.(\d):7700/g, (_, host) => new URL(cluster.urls[host - 1]).host),
  )
  const client = new Client(url, { token: 'token', retries: 0 })
  t.teardown(() => client.close())
  const table = client.table('counters')
  await table.create({ dim: 1, keyType: 'index', rows: 30 })
  const headers = { authorization: 'Bearer token' }
  const keys = range(30)
  const counts = { lookups: 0, keyed: 0, plain: 0 }
  const failures = []
  let ended = false
  const repeat = async (name, call) => {
    while (!ended)
      await call().then(
        () => counts[name]++,
        (error) => failures.push(error.message),
      )
  }
  const plain = {
    method: 'POST',
    headers: { ...headers, 'content-type': 'application/json' },
    body: JSON.stringify({ keys, vectors: keys.map(() => [1]), mode: 'add' }),
  }
  const load = [
    repeat('keyed', () => table.write(keys, new Float32Array(30).fill(1), { mode: 'add' })),
    repeat('plain', async () => {
      const reply = await fetch(`${url}/v1/tables/counters/write`, plain)
      if (!(await reply.text()).includes('written')) throw new Error(`status ${reply.status}`)
    }),
    repeat('lookups', async () => {
      const least = counts.keyed + counts.plain
      if ((await table.lookup(keys)).vectors.some((count) => count < least)) throw new Error('a stale read')
    }),
  ]
  for (const rank of cluster.ranks) {
    await rank.kill('SIGTERM')
    await rank.start()
  }
  ended = true
  await Promise.all(load)
  t.strictSame(failures, [])
  t.ok(
    Object.values(counts).every((count) => count > 30),
    JSON.stringify(counts),
  )
  t.strictSame([...new Set((await table.lookup(keys)).vectors)], [counts.keyed + counts.plain])

  const socket = await openSocket(t, `${url}/v1/events`, { headers })
  const { id } = await client.collective({ op: 'barrier' })
  t.ok(await socket.first(({ job }) => job?.id === id), 'WebSockets pass')
})
