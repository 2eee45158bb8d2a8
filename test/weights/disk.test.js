// Durable weights on a disk whose power is cut, and which fills up.
import { readdirSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { DROP_ALL } from '../power/image.js'
import { becomeReady, clusterOnDisks } from '../power/machines.js'
import { until } from '../support/cluster.js'
import { ROOT } from '../support/processes.js'
import { refused } from '../tables/forms.js'
import { digestOf, download, fileOf, publish } from './files.js'

/** Written by the first release that had weights. Never rewrite it. */
const FIXTURE = join(ROOT, 'test/fixtures/weights-1/rank-0')
const FIXTURE_BYTES = 270_000
/** Names that outlast their bytes: the worst for a file that is renamed before it is synced. */
const KEEP_NAMES = { ...DROP_ALL, entry: () => true }

const cluster = await clusterOnDisks(t, { ranks: 1 })
const [rank] = cluster.ranks
const latest = (name) => download(rank, name, 'latest?timeoutMs=10000')

async function cutPower(chooser) {
  await rank.kill()
  rank.disk.cut(chooser)
  rank.disk.inject()
  rank.spawn()
  if (!(await becomeReady([rank]))) throw new Error(rank.log)
}

await t.test('the stored sample opens whole', async (t) => {
  rank.disk.format(FIXTURE)
  await rank.start()
  t.strictSame(await latest('sample'), [4, digestOf(fileOf(2, FIXTURE_BYTES))])
  t.strictSame(await download(rank, 'sample', '3?timeoutMs=10000'), [3, digestOf(fileOf(3))])
  t.hasStrict(await rank.must('GET', '/v1/weights/sample'), {
    keep: 3,
    versions: ['2', '3', '2'].map((step, at) => ({ version: at + 2, metadata: { step } })),
  })
  t.has(
    (await publish(rank, 'sample', fileOf(6))).body,
    { version: 6 },
    'a number that was in use at the end is not given again',
  )
})

await t.test(
  'a cut keeps what was answered, and the last version while the next is on its way',
  async (t) => {
    const { id } = await rank.must('PUT', '/v1/weights/one', { keep: 1 })
    await publish(rank, 'one', fileOf(1))
    await cutPower(DROP_ALL)
    t.strictSame(await latest('one'), [1, digestOf(fileOf(1))])

    // As the version is committed: its file is whole, but the catalog does not have it.
    rank.disk.inject({ action: 'stop', at: `^syncdir .*/weights/${id}`, later: 2 })
    await t.rejects(publish(rank, 'one', fileOf(2)))
    await cutPower(KEEP_NAMES)
    t.strictSame(await latest('one'), [1, digestOf(fileOf(1))])

    rank.disk.inject({ action: 'ENOSPC', at: `^write .*/weights/${id}`, shortWrite: true })
    refused(t, await publish(rank, 'one', fileOf(3)), 507, 'DISK_FULL')
    t.strictSame(await latest('one'), [1, digestOf(fileOf(1))])
    t.has((await publish(rank, 'one', fileOf(4))).body, { version: 4 })
    await cutPower(KEEP_NAMES)
    t.strictSame(await latest('one'), [4, digestOf(fileOf(4))])
    await until(
      'the other files to go',
      () => readdirSync(join(rank.disk.path, 'rank-0/weights', id)).length === 1,
    )
  },
)
