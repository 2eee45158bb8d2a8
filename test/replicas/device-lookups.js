// A lookup that the device reads from its owner's memory, when that owner is lost and another copy takes over.
import t from 'tap'
import { needsUcx } from '../cluster/needs-ucx.js'
import { startOnStandin } from '../hccl/standin.js'
import { startEtcd } from '../support/etcd.js'
import { counters, untilWhole } from './support.js'

t.test('it waits through the failover, as any lookup does', needsUcx, async (t) => {
  const etcd = await startEtcd(t)
  const cluster = await startOnStandin(t, 'a2', {
    servers: [1, 1, 1],
    args: [...etcd.flags, '--replicas', 2, '--memory-limit', '64MiB'],
  })
  const [reader, owner] = cluster.ranks
  await cluster.reaches(0, 1, 'one-sided')
  await reader.must('PUT', '/v1/regions/near', { bytes: 4096, ranks: [0], location: 'device' })
  const { path, keys, add } = await counters(reader, 'counters')
  await add(reader)
  await untilWhole(reader)

  owner.signal('SIGSTOP')
  const lookup = await reader.post(`${path}/lookup`, { keys, output: { rank: 0, region: 'near' } })
  t.has(lookup.body, { rowCount: keys.length })
  t.strictSame(
    await reader.must('GET', `/v1/regions/near/ranks/0?length=${4 * keys.length}`),
    Buffer.from(new Float32Array(keys.length).fill(1).buffer),
  )
})
