import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { needsUcx } from '../cluster/needs-ucx.js'
import { startCluster, until } from '../support/cluster.js'
import { runHcomd, startHcomd, tempDir } from '../support/processes.js'

const folder = tempDir()

/** `servers` gives each id its host_ip and its number of ranks. */
function tableFile(name, servers) {
  let rank = 0
  const server_list = Object.entries(servers).map(([server_id, [host_ip, count]]) => ({
    server_id,
    host_ip,
    device: Array.from({ length: count }, (_, id) => ({ device_id: `${id + 2}`, rank_id: `${rank++}` })),
  }))
  writeFileSync(join(folder, name), JSON.stringify({ status: 'completed', version: '1.0', server_list }))
  return join(folder, name)
}

const loopback = tableFile('loopback.json', { a: ['127.0.0.1', 2], b: ['127.0.0.1', 1] })
const hostless = tableFile('hostless.json', { a: [undefined, 1], b: [undefined, 1] })

t.test('topology', async (t) => {
  const [json, text, strict] = await Promise.all(
    [['--json'], [], ['--engine', 'hccl']].map((flags) => runHcomd(['topology', loopback, ...flags])),
  )
  t.strictSame(JSON.parse(json.stdout), {
    worldSize: 3,
    ranks: [
      { rank: 0, serverId: 'a', deviceId: 2, localRank: 0 },
      { rank: 1, serverId: 'a', deviceId: 3, localRank: 1 },
      { rank: 2, serverId: 'b', deviceId: 2, localRank: 0 },
    ],
  })
  t.match(text, {
    code: 0,
    stdout: /3 ranks on 2 servers[^]*\n2 +b +0 +2 +127\.0\.0\.1/,
    stderr: /warning.*device_ip/,
  })
  t.match(strict, { code: 1, stdout: /^$/, stderr: /will not do for HCCL: \$\.server_list\[0\]/ })
})

t.test('flags that contradict the table are refused', async (t) => {
  const peers = 'http://127.0.0.1:1,http://127.0.0.1:2'
  const cases = [
    [['up', '--rank-table', loopback, '--server-id', 'c'], 2, /no server "c".*"a", "b"/],
    [['up', '--rank-table', loopback, '--server-id', 'a', '--ranks', 3], 2, /gives this server 2/],
    [['up', '--rank-table', loopback, '--server-id', 'a', '--port', 65_535], 2, /must fit from --port/],
    [['up', '--rank-table', loopback, '--peers', peers], 2, /2 URLs, but the rank table has 3/],
    [['up', '--rank-table', hostless, '--server-id', 'a'], 1, /no host address for server "a"/],
    [['up', '--peers', peers], 2, /needs --rank-table/],
    [
      ['serve', '--rank', 1, '--peers', peers, '--rank-table', hostless, '--server-id', 'a'],
      2,
      /rank 1 on "b"/,
    ],
  ]
  for (const [args, code, stderr] of cases) t.match(await runHcomd(args, { cwd: folder }), { code, stderr })
})

async function upServers(t, cluster, flags) {
  const servers = ['b', 'a'].map((id) =>
    startHcomd(['up', '--server-id', id, '--data-dir', tempDir(), ...flags]),
  )
  t.teardown(() => Promise.all(servers.map((server) => server.kill() && server.ended)))
  for (const { output } of servers)
    await until('up to be ready', () => /is ready/.test(output.stdout), 90_000)
  await cluster.allUp()
  return { servers, view: (await cluster.ranks[0].must('GET', '/v1/cluster')).ranks }
}

t.test("up starts one server's ranks, at the table's addresses", needsUcx, async (t) => {
  const cluster = await startCluster(t, { ranks: 3, start: false })
  const { servers, view } = await upServers(t, cluster, [
    '--rank-table',
    loopback,
    '--port',
    new URL(cluster.urls[0]).port,
  ])
  t.same(
    view.map(({ url, serverId, link }) => [url, serverId, link]),
    [
      [cluster.urls[0], 'a', 'self'],
      [cluster.urls[1], 'a', 'shm'],
      [cluster.urls[2], 'b', 'ucx'],
    ],
  )
  t.same(servers[0].output.stdout.match(/rank \d/g), ['rank 2'])
})

t.test('or at those of --peers', needsUcx, async (t) => {
  const cluster = await startCluster(t, { start: false })
  const { view } = await upServers(t, cluster, ['--rank-table', hostless, '--peers', cluster.urls.join()])
  t.match(view[1], { url: cluster.urls[1], serverId: 'b', link: 'ucx' })
})
