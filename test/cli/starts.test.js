// Starting in the surroundings of production: Kubernetes' variables, other users, containers and renewed files.
import { spawnSync } from 'node:child_process'
import { once } from 'node:events'
import { chmodSync, copyFileSync, mkdirSync } from 'node:fs'
import { createServer } from 'node:net'
import { join } from 'node:path'
import t from 'tap'
import { Agent, request } from 'undici'
import { needsUcx, unless } from '../cluster/needs-ucx.js'
import { certify } from '../support/certificates.js'
import { startCluster, until } from '../support/cluster.js'
import { freePorts, runHcomd, startHcomd, tempDir } from '../support/processes.js'

const works = (...command) => spawnSync(command[0], command.slice(1)).status === 0
const OWN_PIDS = ['unshare', '--user', '--map-root-user', '--pid', '--fork', '--kill-child', '--mount-proc']
/** Root may read any folder, until it gives that up. */
const AS_USER = process.getuid() === 0 ? ['setpriv', '--bounding-set=-dac_override,-dac_read_search'] : []

t.test("a Service's HCOMD_PORT is not taken for --port", async (t) => {
  const ended = await runHcomd(['up', '--ranks', 1, '--replicas', 2], {
    env: { HCOMD_PORT: 'tcp://10.0.0.1:7700' },
  })
  t.match(ended.stderr, /--replicas needs --etcd/, 'it gets as far as the next mistake')
})

t.test(
  'a first start under a folder that cannot be listed',
  unless(!works(...AS_USER, 'true') && 'it needs setpriv'),
  async (t) => {
    const parent = join(tempDir(), 'closed')
    mkdirSync(join(parent, 'data'), { recursive: true })
    chmodSync(parent, 0o311)
    t.teardown(() => chmodSync(parent, 0o700))
    t.notOk(works(...AS_USER, 'ls', parent))
    const { ranks } = await startCluster(t, { ranks: 1, dataDir: join(parent, 'data'), prefix: AS_USER })
    t.equal((await ranks[0].put('/v1/tables/items', { dim: 1, keyType: 'uint64' })).status, 201)
  },
)

t.test(
  'ranks of one server id in two PID namespaces name the remedy',
  unless(!works(...OWN_PIDS, 'true') && 'it needs user namespaces'),
  async (t) => {
    const { ranks } = await startCluster(t, { prefix: OWN_PIDS, start: false })
    for (const rank of ranks) rank.spawn()
    t.ok(
      await until('the message', () =>
        ranks.some(({ log }) => /cannot be opened.*own --server-id/.test(log)),
      ),
    )
  },
)

t.test(
  'within UCX_TCP_PORT_RANGE a start is quiet, and the transport is logged and shown',
  needsUcx,
  async (t) => {
    const first = await freePorts()
    const taken = createServer().listen(first + 5, '127.0.0.1')
    t.teardown(() => taken.close())
    await once(taken, 'listening')
    // Apart, as ranks that try one port at the same instant do get a line from UCX.
    const { ranks } = await startCluster(t, {
      serverIds: ['a', 'b', 'c'],
      env: (rank) => ({ UCX_TCP_PORT_RANGE: `${first + 6 * rank}-${first + 6 * rank + 5}` }),
    })
    for (const { log } of ranks) t.notMatch(log, /UCX +ERROR/)
    t.match(ranks[0].log, /the ucx link uses tcp on lo/)
    t.match((await ranks[0].must('GET', '/v1/cluster')).ranks[1], { link: 'ucx', transport: 'tcp on lo' })
  },
)

t.test(
  'SIGHUP to `up` renews the certificates of its ranks',
  unless(!works('openssl', 'version') && 'it needs openssl'),
  async (t) => {
    const [served, renewed, port] = [certify('first'), certify('second'), await freePorts()]
    const up = startHcomd(['up', '--port', port, '--data-dir', tempDir(), ...served.flags])
    t.teardown(() => (up.kill(), up.ended))
    await until('the start', () => up.output.stdout.includes('ready'))
    const trusts = (ca, at) =>
      request(`https://127.0.0.1:${at}/readyz`, {
        dispatcher: new Agent({ connect: { ca } }),
        reset: true,
      }).then(
        ({ body }) => body.dump().then(() => true),
        () => false,
      )
    copyFileSync(renewed.cert, served.cert)
    up.kill('SIGHUP')
    await until('the refusal', () => /is not the key of.*stay as they were/.test(up.output.stderr))
    t.ok(await trusts(served.pem, port), 'half a renewal changes nothing')
    copyFileSync(renewed.key, served.key)
    up.kill('SIGHUP')
    for (const at of [port, port + 1]) t.ok(await until('the new certificate', () => trusts(renewed.pem, at)))
  },
)
