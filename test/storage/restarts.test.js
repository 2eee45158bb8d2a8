import { cpSync, readFileSync, renameSync, rmSync, truncateSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { decodeSafetensors } from '../../dist/src/contract/safetensors.js'
import { startCluster, until } from '../support/cluster.js'
import { runHcomd, freePorts, tempDir } from '../support/processes.js'
import { floatsOf, makeTable, postTensors, refused, scanAll, tensor } from '../tables/forms.js'
import { bytesIn, checkpointsIn, digestOf, filesIn } from './folders.js'
import { addToSample, expectedRows, samples, writeSamples } from './sample-tables.js'

const cluster = await startCluster(t)
const [first, second] = cluster.ranks
await writeSamples(cluster)
const { id } = await first.must('GET', '/v1/tables/index')
const shardFolder = join(second.dataDir, 'tables', id)

async function samplesAreWhole(t) {
  for (const sample of samples)
    t.strictSame(new Map(await scanAll(second, sample.path)), expectedRows(sample), sample.path)
}

await t.test('after kill -9 the tables are whole, and a repeated write does not land again', async (t) => {
  await cluster.kill()
  await cluster.start()
  for (const sample of samples) await addToSample(second, sample)
  await samplesAreWhole(t)
  const other = await first.post(
    '/v1/tables/index/write',
    { keys: [9], vectors: [Array(7).fill(0)] },
    { 'idempotency-key': 'the add' },
  )
  refused(t, other, 409, 'CONFLICT')
  t.match(second.log, /restored 200 rows of the table index/)
})

await t.test("a checkpoint is safetensors, with the rank's rows in order", async (t) => {
  const { tensors, metadata } = decodeSafetensors(readFileSync(checkpointsIn(shardFolder)[0]))
  t.strictSame(
    [metadata, tensors.get('vectors').shape],
    [{ keyType: 'index', rank: '1', worldSize: '2' }, [200, 7]],
  )
  t.strictSame(floatsOf(tensors.get('vectors').data).slice(35, 42), [11, 12, 13, 14, 15, 16, 17])
})

await t.test('a second process on the folder is refused', async (t) => {
  const port = await freePorts()
  const peers = `http://127.0.0.1:${port},http://127.0.0.1:${port + 1}`
  t.match(await runHcomd(['serve', '--rank', 1, '--peers', peers, '--data-dir', cluster.dataDir]), {
    code: 1,
    stderr: /rank-1 is in use by another/,
  })
})

await t.test('a folder that cannot be trusted stops the start, and stays as it is', async (t) => {
  await second.kill()
  const backup = tempDir()
  cpSync(second.dataDir, backup, { recursive: true })
  const edit = (path, change) => () => writeFileSync(path, change(readFileSync(path)))
  const flip = (find) => (bytes) => ((bytes[find(bytes)] ^= 1), bytes)
  const [checkpoint] = checkpointsIn(shardFolder)
  const [journal, label] = [join(shardFolder, 'data.mdb'), join(second.dataDir, 'folder.json')]
  const relabel = (fields) => edit(label, (bytes) => JSON.stringify({ ...JSON.parse(bytes), ...fields }))
  const everywhere = (from, to) => (bytes) =>
    Buffer.from(bytes.toString('latin1').replaceAll(from, to), 'latin1')
  const cases = {
    'a flipped bit in a checkpoint': [
      edit(
        checkpoint,
        flip(() => 5000),
      ),
      /checkpoint-\d+.safetensors is damaged: its vectors.*backup/,
    ],
    "a flipped bit in a checkpoint's header": [
      edit(
        checkpoint,
        flip(() => 40),
      ),
      /is damaged: its header/,
    ],
    'a cut checkpoint': [() => truncateSync(checkpoint, 6000), /is damaged: it has 6000 bytes/],
    'a missing checkpoint': [() => rmSync(checkpoint), /is damaged: it is missing/],
    'a changed journal record': [
      edit(journal, everywhere('[["set",2', '[["set",1')),
      /data.mdb is damaged: a record does not match/,
    ],
    'a cut journal': [() => truncateSync(journal, 9000), /data.mdb is damaged/],
    'an emptied journal': [() => truncateSync(journal, 0), /data.mdb is damaged/],
    'garbage in a journal': [edit(journal, (bytes) => bytes.fill(0xa5, 8192)), /data.mdb is damaged/],
    'garbage for a catalog': [
      edit(join(second.dataDir, 'catalog/data.mdb'), (bytes) => bytes.fill(0xa5)),
      /catalog.data.mdb is damaged/,
    ],
    'a missing label': [() => rmSync(label), /folder.json is damaged/],
    'a newer format': [relabel({ format: 2 }), /storage format 2.*Upgrade/],
    'another world size': [relabel({ worldSize: 3 }), /world size of 3, not 2.*export/],
    "another rank's folder": [relabel({ rank: 0 }), /data of rank 0, not of rank 1/],
  }
  for (const [name, [spoil, message]] of Object.entries(cases)) {
    spoil()
    const before = digestOf(second.dataDir)
    t.match(await second.spawn().ended, { code: 1, stderr: message }, name)
    t.strictSame(digestOf(second.dataDir), before, 'no file changed')
    cpSync(backup, second.dataDir, { recursive: true })
  }
  await second.start()
  await samplesAreWhole(t)
})

await t.test("another cluster's folder stops that rank, and the rest go on", async (t) => {
  const other = await startCluster(t)
  await other.kill()
  for (const [rank, survivor] of [
    [first, second],
    [second, first],
  ]) {
    await rank.kill()
    const foreign = other.ranks[rank.rank].dataDir
    const before = digestOf(foreign)
    t.match(await rank.spawn({ args: ['--data-dir', other.dataDir] }).ended, {
      code: 1,
      stderr: /belongs to cluster \w+, but rank \d is in cluster/,
    })
    t.strictSame(digestOf(foreign), before)
    t.equal((await survivor.get('/readyz')).status, 200)
    await rank.start()
  }
  await samplesAreWhole(t)
})

await t.test('disk use follows the size of a table, not its history, and a drop gives it back', async (t) => {
  const before = bytesIn(cluster.dataDir)
  const path = await makeTable(first, { dim: 1024, keyType: 'uint64' })
  const tensors = {
    keys: tensor('U64', [...Array(1000).keys()]),
    vectors: { dtype: 'F32', shape: [1000, 1024], data: Buffer.alloc(4_096_000) },
  }
  for (let round = 0; round < 100; round++) await postTensors(first, `${path}/write`, tensors)
  t.equal((await first.must('GET', path)).rowCount, 1000)
  const used = bytesIn(cluster.dataDir) - before
  t.ok(used < 150e6, `${used} bytes hold 4 MB that were written 100 times`)
  await first.must('DELETE', path)
  t.ok(bytesIn(cluster.dataDir) - before < 1e5)
})

await t.test(
  'a wiped rank 0 takes the catalog back, and its shards are DATA_LOST until replaced',
  async (t) => {
    await first.kill()
    renameSync(first.dataDir, join(tempDir(), 'gone'))
    await first.start()
    t.equal((await first.must('GET', '/v1/tables/index')).id, id)
    await cluster.kill()
    await cluster.start()
    for (const rank of cluster.ranks) {
      refused(t, await rank.post('/v1/tables/index/lookup', { keys: [0, 1] }), 410, 'DATA_LOST', /rank 0/)
      t.strictSame((await rank.must('POST', '/v1/tables/index/lookup', { keys: [11] })).vectors[0][0], 11)
    }
    const fresh = await makeTable(second, { dim: 1, keyType: 'index', rows: 2 }, [0], [[5]])
    await second.must('POST', `${fresh}/rename`, { to: 'index', replace: true })
    t.strictSame(await first.must('POST', '/v1/tables/index/lookup', { keys: [0, 1] }), {
      vectors: [[5], [0]],
    })
    await until(
      'the replaced shard to be deleted',
      () => !filesIn(second.dataDir).some((file) => file.includes(id)),
    )
  },
)
