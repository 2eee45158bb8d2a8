// The rank runs in a mount namespace of its own, on a small tmpfs.
import { spawnSync } from 'node:child_process'
import { rmSync, writeFileSync } from 'node:fs'
import t from 'tap'
import { startCluster } from '../support/cluster.js'
import { tempDir } from '../support/processes.js'
import { makeTable, postTensors, refused, tensor } from '../tables/forms.js'

const dataDir = tempDir()
const prefix = ['unshare', '-rm', 'sh', '-c', 'mount -t tmpfs -o size=12m tmpfs "$0" && exec "$@"', dataDir]
const canMount = spawnSync(prefix[0], [...prefix.slice(1), 'true']).status === 0
const skip = !canMount && !process.env.CI_REQUIRE_ALL && 'this user may not mount a tmpfs in a namespace'

t.test('a full disk refuses writes, while lookups and drops go on', { skip }, async (t) => {
  const [rank] = (await startCluster(t, { ranks: 1, dataDir, prefix })).ranks
  const small = await makeTable(rank, { dim: 1, keyType: 'uint64' }, [1], [[1]])
  const large = await makeTable(rank, { dim: 65_536, keyType: 'uint64' })
  const vectors = { dtype: 'F32', shape: [1, 65_536], data: Buffer.alloc(262_144) }
  const write = (path, key) =>
    postTensors(
      rank,
      `${path}/write`,
      { keys: tensor('U64', [key]), vectors },
      { 'idempotency-key': `k${key}` },
    )

  let reply
  let written = 0
  while ((reply = await write(large, written)).status === 200 && written < 100) written++
  refused(t, reply, 507, 'DISK_FULL')
  t.match(reply.body, { outcome: 'none', ranks: [0] })
  t.equal((await rank.must('GET', large)).rowCount, written)
  refused(t, await rank.post(`${large}/lookup`, { keys: [written] }), 404, 'KEY_NOT_FOUND')

  const filler = `/proc/${rank.pid}/root${dataDir}/filler`
  t.throws(() => writeFileSync(filler, Buffer.alloc(2e7)), { code: 'ENOSPC' })
  for (let tries = 0; tries < 5; tries++) refused(t, await write(large, written), 507, 'DISK_FULL')
  refused(t, await rank.put('/v1/tables/more', { dim: 1, keyType: 'string' }), 507, 'DISK_FULL')
  t.strictSame(await rank.must('POST', `${small}/lookup`, { keys: [1] }), { vectors: [[1]] })
  t.equal((await rank.delete(large)).status, 204)
  rmSync(filler)
  t.equal((await write(await makeTable(rank, { dim: 65_536, keyType: 'uint64' }), 0)).status, 200)
  await rank.must('POST', `${small}/write`, { keys: [2], vectors: [[2]] })
})
