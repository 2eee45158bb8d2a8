// The rank runs in a mount namespace of its own, on a small tmpfs.
import { spawnSync } from 'node:child_process'
import { rmSync, symlinkSync, writeFileSync } from 'node:fs'
import t from 'tap'
import { startCluster } from '../support/cluster.js'
import { tempDir } from '../support/processes.js'
import { makeTable, postTensors, refused, tensor } from '../tables/forms.js'
import { overwrite } from './overwrite.js'

const dataDir = tempDir()
const onTmpfs = (size, path = dataDir) => [
  'unshare',
  '-rm',
  'sh',
  '-c',
  `mount -t tmpfs -o size=${size} tmpfs "$0" && exec "$@"`,
  path,
]
const prefix = onTmpfs('12m')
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

t.test('writers that overwrite never fill a disk of four times the table', { skip }, async (t) => {
  const [rank] = (await startCluster(t, { ranks: 1, dataDir, prefix: onTmpfs('32m') })).ranks
  const table = await makeTable(rank, { dim: 1024, keyType: 'index', rows: 2048 })
  t.strictSame(await overwrite(rank, table, 8 * 2 ** 20, 20), [200])
})

t.test('tables that a link puts on another disk are DISK_FULL when that one is', { skip }, async (t) => {
  const other = tempDir()
  const [rank] = (await startCluster(t, { ranks: 1, prefix: onTmpfs('4m', other) })).ranks
  rmSync(`${rank.dataDir}/tables`, { recursive: true, force: true })
  symlinkSync(other, `${rank.dataDir}/tables`)
  t.throws(() => writeFileSync(`/proc/${rank.pid}/root${other}/filler`, Buffer.alloc(5e6)), {
    code: 'ENOSPC',
  })
  refused(t, await rank.put('/v1/tables/t', { dim: 1, keyType: 'string' }), 507, 'DISK_FULL')
})
