import { spawnSync } from 'node:child_process'
import t from 'tap'
import { Agent } from 'undici'
import { certify } from '../support/certificates.js'
import { startCluster, until } from '../support/cluster.js'
import { runHcomd, startHcomd, tempDir } from '../support/processes.js'
import { unless } from './needs-ucx.js'

const folder = tempDir()
const needsOpenssl = unless(spawnSync('openssl', ['version']).error && 'it needs the openssl command')

/** Not yet started. Its ranks' clients trust `ca`. */
async function secureCluster(t, ca, args) {
  const cluster = await startCluster(t, { args, start: false })
  const dispatcher = new Agent({ connect: { ca } })
  t.teardown(() => dispatcher.destroy())
  for (const rank of cluster.ranks) {
    rank.url = cluster.urls[rank.rank] = rank.url.replace('http', 'https')
    rank.request = async (method, path, json) => {
      const headers = json && { 'content-type': 'application/json' }
      const reply = await dispatcher.request({
        origin: rank.url,
        method,
        path,
        headers,
        body: JSON.stringify(json),
      })
      return { status: reply.statusCode, body: await reply.body.json() }
    }
  }
  return cluster
}

t.test(
  'clients and peers speak TLS, and a peer with a wrong certificate is named',
  needsOpenssl,
  async (t) => {
    const authority = certify('authority')
    const signed = certify('signed', { by: authority })
    const args = [...signed.flags, '--tls-ca', authority.cert]
    const cluster = await secureCluster(t, authority.pem, args)
    await cluster.start()
    const [first, second] = cluster.ranks
    await cluster.allUp()
    await first.must('PUT', '/v1/tables/t', { dim: 1, keyType: 'index', rows: 2 })
    await first.must('POST', '/v1/tables/t/write', { keys: [0, 1], vectors: [[3], [4]] })
    t.same(await second.must('POST', '/v1/tables/t/lookup', { keys: [1, 0] }), { vectors: [[4], [3]] })
    await t.rejects(fetch(`${first.url}/healthz`), 'a client that does not trust the authority')
    await t.rejects(fetch(`${first.url.replace('https', 'http')}/healthz`), 'a client without TLS')
    t.match(await runHcomd(['status', '--url', first.url, '--tls-ca', authority.cert]), {
      code: 0,
      stdout: /https:/,
    })
    t.match(await runHcomd(['doctor', '--url', first.url, '--tls-ca', authority.cert]), {
      code: 0,
      stdout: / 0 failed/,
    })

    const wrong = [
      [certify('stranger'), /no TLS with https:.*self-signed/],
      [
        certify('elsewhere', { by: authority, address: '192.0.2.1' }),
        /no TLS with https:.*not in the cert's list/,
      ],
    ]
    for (const [{ flags }, reason] of wrong) {
      await first.kill()
      first.spawn({ args: flags })
      const view = async () => (await second.must('GET', '/v1/cluster')).ranks[0]
      await until('the reason', async () => reason.test((await view()).reason))
      t.match(await view(), { state: 'down' })
    }
  },
)

t.test('up trusts its own self-signed certificate', needsOpenssl, async (t) => {
  const own = certify('own')
  const cluster = await secureCluster(t, own.pem)
  const up = startHcomd([
    'up',
    '--port',
    new URL(cluster.urls[0]).port,
    '--data-dir',
    tempDir(),
    ...own.flags,
  ])
  t.teardown(() => up.kill() && up.ended)
  await until('up to be ready', () => /is ready/.test(up.output.stdout), 90_000)
  await cluster.allUp()
  t.match(up.output.stdout, cluster.urls[1])
})

t.test('unfit TLS flags stop the start', needsOpenssl, async (t) => {
  const [one, other] = [certify('one'), certify('other')]
  const serve = (url) => ['serve', '--rank', 0, '--peers', url]
  const cases = [
    [['up', '--tls-cert', one.cert], 2, /go together/],
    [['up', '--tls-cert', one.cert, '--tls-key', other.key], 1, /not the key of/],
    [
      ['up', '--tls-cert', one.key, '--tls-key', one.cert],
      1,
      /--tls-cert ".*" is not a readable PEM certificate/,
    ],
    [['up', ...one.flags, '--tls-ca', 'absent.crt'], 1, /--tls-ca "absent.crt".*no such file/],
    [serve('https://127.0.0.1:1'), 2, /needs --tls-cert/],
    [[...serve('http://127.0.0.1:1'), ...one.flags], 2, /starts with https/],
  ]
  for (const [args, code, stderr] of cases) t.match(await runHcomd(args, { cwd: folder }), { code, stderr })
})
