import { chmodSync, readdirSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { startCluster } from '../support/cluster.js'
import { tempDir } from '../support/processes.js'
import { makeTable } from '../tables/forms.js'

process.umask(0o022)
const trigger = join(tempDir(), 'fail')
const env = {
  NODE_OPTIONS: `--import=${import.meta.resolve('./failing-apply.js')}`,
  FAIL_APPLY_WHEN: trigger,
}
const cluster = await startCluster(t, { ranks: 1, dataDir: join(tempDir(), 'data'), env })
const [rank] = cluster.ranks
const table = await makeTable(rank, { dim: 1, keyType: 'uint64' }, [0], [[5]])

const pathsIn = (folder) => [
  folder,
  ...readdirSync(folder, { recursive: true }).map((name) => join(folder, name)),
]
const openPathsIn = (folder) => pathsIn(folder).filter((path) => statSync(path).mode & 0o077)

t.test('no other user can read a new data folder', async (t) => {
  t.ok(pathsIn(cluster.dataDir).length > 5)
  t.strictSame(openPathsIn(cluster.dataDir), [])
})

t.test('a failure between journal and memory ends the rank, and the write lands once', async (t) => {
  const add = () =>
    rank.post(`${table}/write`, { keys: [1], vectors: [[1]], mode: 'add' }, { 'idempotency-key': 'k' })
  writeFileSync(trigger, '')
  await t.rejects(add())
  t.match(await rank.kill(), { code: 70, stderr: /could not be applied: an allocation failed/ })

  for (const path of pathsIn(rank.dataDir)) chmodSync(path, statSync(path).isDirectory() ? 0o755 : 0o644)
  await rank.start()
  t.strictSame(openPathsIn(rank.dataDir), [], 'a folder that was open to others no longer is')
  t.equal((await add()).status, 200)
  t.strictSame(await rank.must('POST', `${table}/lookup`, { keys: [0, 1] }), { vectors: [[5], [1]] })
  t.equal((await rank.must('GET', table)).rowCount, 2)
})
