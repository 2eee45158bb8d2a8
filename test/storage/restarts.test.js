import {
  appendFileSync,
  cpSync,
  readFileSync,
  renameSync,
  rmSync,
  truncateSync,
  writeFileSync,
} from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { decodeSafetensors } from '../../dist/src/contract/safetensors.js'
import { startCluster, until } from '../support/cluster.js'
import { runHcomd, freePorts, tempDir } from '../support/processes.js'
import { floatsOf, makeTable, refused, scanAll } from '../tables/forms.js'
import { checkpointsIn, digestOf, filesIn, segmentsIn } from './folders.js'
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
    [{ keyType: 'index', shard: '1', shardCount: '2' }, [200, 7]],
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
  const [journal, label] = [segmentsIn(second.dataDir).at(-1), join(second.dataDir, 'folder.json')]
  const relabel = (fields) => edit(label, (bytes) => JSON.stringify({ ...JSON.parse(bytes), ...fields }))
  const everywhere = (from, to) => (bytes) =>
    Buffer.from(bytes.toString('latin1').replaceAll(from, to), 'latin1')
  const cases = {
    'a flipped bit in a checkpoint': [
      edit(
        checkpoint,
        flip(() => 5000),
      ),
      /shard-1-\w+.safetensors is damaged: its vectors.*backup/,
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
    'a changed entry': [
      edit(journal, everywhere('[["set",2', '[["set",1')),
      /log is damaged: the entry at .* move .*tables/,
    ],
    "a flipped bit in the journal's last entry": [
      edit(
        journal,
        flip(({ length }) => length - 1),
      ),
      /log is damaged/,
    ],
    'a cut journal': [edit(journal, (bytes) => bytes.subarray(0, -1)), /log is damaged: frame/],
    'an emptied journal': [() => truncateSync(journal, 0), /journal is damaged: it ends before/],
    'a missing journal': [() => rmSync(journal), /journal is damaged/],
    'garbage in a journal': [edit(journal, (bytes) => bytes.fill(0xa5, 0, 100)), /log is damaged/],
    'a changed manifest': [
      edit(join(second.dataDir, 'manifest.json'), everywhere('"words"', '"worms"')),
      /manifest.json is damaged/,
    ],
    'a missing manifest': [
      () => rmSync(join(second.dataDir, 'manifest.json')),
      /manifest.json is damaged: it is missing/,
    ],
    "an older format's label": [relabel({ format: 1 }), /catalog is damaged: it is missing/],
    'a missing label': [() => rmSync(label), /folder.json is damaged/],
    'a newer format': [relabel({ format: 3 }), /storage format 3.*Upgrade/],
    'another world size': [relabel({ worldSize: 3 }), /world size of 3, not 2.*hcomd backup/],
    "another rank's folder": [relabel({ rank: 0 }), /data of rank 0, not of rank 1/],
  }
  for (const [name, [spoil, message]] of Object.entries(cases)) {
    spoil()
    const before = digestOf(second.dataDir)
    t.match(await second.spawn().ended, { code: 1, stderr: message }, name)
    t.strictSame(digestOf(second.dataDir), before, 'no file changed')
    cpSync(backup, second.dataDir, { recursive: true })
  }
  appendFileSync(journal, 'the start of a frame that nobody was told of')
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

await t.test('a folder that has gone back in time is refused, until it is accepted', async (t) => {
  const table = await makeTable(first, { dim: 1, keyType: 'index', rows: 4 })
  const keys = [0, 1, 2, 3]
  const setAll = (value) => second.must('POST', `${table}/write`, { keys, vectors: keys.map(() => [value]) })
  const rows = async () => (await second.must('POST', `${table}/lookup`, { keys })).vectors.flat()
  const [older, latest] = [join(tempDir(), 'older'), join(tempDir(), 'latest')]
  await setAll(1)
  cpSync(first.dataDir, older, { recursive: true })
  await setAll(2)
  const newer = await makeTable(first, { dim: 1, keyType: 'index', rows: 2 }, [0, 1], [[8], [9]])
  await cluster.kill('SIGTERM')
  renameSync(first.dataDir, latest)
  cpSync(older, first.dataDir, { recursive: true })

  // Alone it cannot know, and its own changes take it past the position that rank 1 remembers.
  await first.start()
  for (let count = 0; count < 10; count++)
    await first.must('POST', `${table}/write`, { keys: [0], vectors: [[1]] })
  t.equal((await first.delete('/v1/tables/words')).status, 503)
  second.spawn()
  t.match(await Promise.race([first.process.ended, second.ready()]), {
    code: 1,
    stderr: /rank-0 has gone back in time: rank 1.*accept-older/,
  })

  rmSync(first.dataDir, { recursive: true })
  renameSync(latest, first.dataDir)
  await Promise.all([first.start(), second.ready()])
  t.strictSame(await rows(), [2, 2, 2, 2])
  t.strictSame(await first.must('POST', `${newer}/lookup`, { keys: [0, 1] }), { vectors: [[8], [9]] })

  await first.kill()
  rmSync(first.dataDir, { recursive: true })
  renameSync(older, first.dataDir)
  t.match(await first.spawn().ended, { code: 1, stderr: /gone back in time/ })
  writeFileSync(join(first.dataDir, 'accept-older'), '')
  await first.start()
  t.strictSame(await rows(), [1, 2, 1, 2])
  refused(t, await second.post(`${newer}/lookup`, { keys: [0] }), 410, 'DATA_LOST')
  t.notOk(
    filesIn(first.dataDir).some((file) => file.endsWith('accept-older')),
    'the file counts once',
  )
})

await t.test('a rank whose disk is not mounted says so, and has its rows once it is', async (t) => {
  const real = join(tempDir(), 'real')
  await second.kill()
  renameSync(second.dataDir, real)
  await second.start()
  await until('the warning', () => /lacks this rank's rows of the table index.*not mounted/.test(second.log))
  t.match(String(await second.must('GET', '/metrics')), /^hcomd_lost_shards\S* 5$/m)
  refused(
    t,
    await first.post('/v1/tables/index/lookup', { keys: [1] }),
    410,
    'DATA_LOST',
    /put the folder back/,
  )
  await second.kill()
  rmSync(second.dataDir, { recursive: true })
  renameSync(real, second.dataDir)
  await second.start()
  await samplesAreWhole(t)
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
