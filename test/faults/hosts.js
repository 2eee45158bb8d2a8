// Three hosts on a real network, behind firewalls and on a slow line.
import { execFileSync } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import t from 'tap'
import { startFaultyCluster } from './faulty-cluster.js'
import { enterNamespaces } from './network.js'

const silenceMs = 2000
t.setTimeout(240_000)
await enterNamespaces()

t.test('ranks on three hosts', { timeout: 240_000 }, async (t) => {
  const env = { UCX_TCP_PORT_RANGE: '7800-7809' }
  const cluster = await startFaultyCluster(t, { serverIds: ['a', 'b', 'c'], silenceMs, env })
  const [first, second, third] = cluster.ranks

  await t.test('a firewall need open only the HTTP port and UCX_TCP_PORT_RANGE', async (t) => {
    for (const { host } of [first, third]) host.cutFrom([second.host], [7700, env.UCX_TCP_PORT_RANGE])
    await second.kill()
    await second.start()
    await cluster.allUp()
    const sum = { op: 'allreduce', dtype: 'int32', inputs: [[1], [2], [4]] }
    t.same((await second.must('POST', '/v1/collectives?wait=true', sum)).outputs, [[7], [7], [7]])
  })

  await t.test('a message that takes longer than the silence limit marks no rank down', async (t) => {
    const [command, ...prefix] = first.host.launcher
    execFileSync(command, [
      ...prefix,
      ...'tc qdisc add dev eth0 root tbf rate 16mbit burst 64k latency 50ms'.split(' '),
    ])
    const sent = randomBytes(6_000_000)
    await first.must('POST', '/v1/messages?to=1', sent)
    t.ok(sent.equals(await second.must('POST', '/v1/messages/receive', {})))
  })
})
