import { cpSync, readFileSync, readdirSync, rmSync, statSync, truncateSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { seal, unseal } from '../../dist/src/base/storage/sealed-json.js'
import { Client } from '../../dist/src/client/index.js'
import { problem, startRelay } from '../client/proxy.js'
import { startCluster, until } from '../support/cluster.js'
import { ROOT, startHcomd, tempDir } from '../support/processes.js'
import * as samples from './sample-tables.js'
import { floatsOf, storedRows } from './stored.js'

const clusters = await Promise.all(
  [3, 2, 5].map((ranks) => startCluster(t, { ranks, token: 'backup-token' })),
)
for (const cluster of clusters) {
  cluster.clients = cluster.urls.map((url) => new Client(url, { token: 'backup-token' }))
  cluster.client = cluster.clients[0]
  const env = { HCOMD_URL: cluster.urls[1], HCOMD_TOKEN: 'backup-token' }
  cluster.spawn = (...args) => startHcomd(args, { env })
  cluster.hcomd = (...args) => cluster.spawn(...args).ended
  cluster.ids = async () =>
    Object.fromEntries((await cluster.client.tables()).map(({ name, id }) => [name, id]))
}
const [three, two, five] = clusters
const SAMPLES = Object.keys(samples.definitions)
const folder = join(tempDir(), 'backups/first')
const manifestOf = (folder) => unseal(readFileSync(join(folder, 'backup.json')))
const filesIn = (folder) => readdirSync(folder, { recursive: true }).sort()

function copyOf(folder) {
  const copy = tempDir()
  cpSync(folder, copy, { recursive: true })
  return copy
}

async function checkDefinitions(t, { client }) {
  for (const [name, definition] of Object.entries(samples.definitions)) {
    const described = Object.entries(await client.table(name).describe())
    const defining = described.filter(
      ([field]) => !['name', 'id', 'rowCount', 'bytes', 'shards'].includes(field),
    )
    t.strictSame(Object.fromEntries(defining), { ...definition, replicas: 1, minCopies: 1 })
  }
}

/** A writer on each rank adds 1 to its own column of every row, over and over. */
async function startCounting({ client, clients }) {
  const keys = Array.from({ length: 50 }, (_, key) => key)
  const counting = { acknowledged: clients.map(() => 0), running: true }
  const addOnce = (through, column) =>
    through.table('counts').write(
      keys,
      new Float32Array(keys.length * 3).map((_, at) => at % 3 === column),
      { mode: 'add' },
    )
  await client.table('counts').create({ dim: 3, keyType: 'uint64' })
  const writers = clients.map(async (through, column) => {
    for (; counting.running; counting.acknowledged[column]++) await addOnce(through, column)
  })
  await until('writes', () => counting.acknowledged.every((count) => count > 0))
  return Object.assign(counting, { stop: () => ((counting.running = false), Promise.all(writers)) })
}

t.test(
  'a backup of 3 ranks, taken under keyed adds, restores onto 2 and 5 and trains on identically',
  async (t) => {
    await samples.createSamples(three.client)
    await three.client.table('staging').create({ dim: 1, keyType: 'string', leaseMs: 600_000 })
    const counting = await startCounting(three)
    const before = [...counting.acknowledged]
    t.match(await three.hcomd('backup', folder), {
      code: 0,
      stdout: /^Saved 9 tables \(263 rows, .*\) and 3 groups, as of 2/,
      stderr: /Saving .* 100% \| 263 rows/,
    })
    await counting.stop()
    t.equal(statSync(folder).mode & 0o077, 0, 'it is closed to other users')

    const [ontoTwo, ontoFive] = await Promise.all([two, five].map(({ hcomd }) => hcomd('restore', folder)))
    t.match(ontoTwo, {
      code: 0,
      stdout: /9 tables .* 2 groups/,
      stderr: /group last is left out, as it has rank 2/,
    })
    t.match(ontoFive, { code: 0, stdout: /9 tables .* 3 groups/, stderr: /Restoring .* 100% \| 263 rows/ })
    const stored = await storedRows(three.ranks[0], SAMPLES)
    t.strictSame(Object.keys(stored.adam[2n ** 64n - 1n]).sort(), ['state', 'vectors', 'writtenAt'])
    for (const cluster of [two, five]) {
      t.strictSame(Object.keys(await cluster.ids()), [...SAMPLES, 'counts'].sort())
      await checkDefinitions(t, cluster)
      const { counts, ...others } = await storedRows(cluster.ranks[0])
      t.strictSame(others, stored, 'values, state and times are the same to the bit')
      const rows = new Set(Object.values(counts).map(({ vectors }) => vectors))
      t.equal(rows.size, 1, 'no add is in some rows only')
      t.ok(
        floatsOf([...rows][0]).every(
          (count, at) => count >= before[at] && count <= counting.acknowledged[at],
        ),
      )
      t.has(await cluster.client.request('GET', '/v1/groups/pair'), {
        size: 2,
        deterministic: true,
        fusion: samples.FUSION,
      })
      t.strictSame(await cluster.client.request('GET', '/v1/groups/hccl_world_group/fusion'), samples.FUSION)
    }

    await two.kill()
    await two.start()
    await two.allUp()
    await two.client.table('bfloat16').discardLost()
    await two.client.table('bfloat16').write(samples.keysOf('bfloat16'), samples.valuesOf(1))
    t.strictSame(await storedRows(two.ranks[0], SAMPLES), stored, 'and after a kill')
    for (const { client } of clusters) await samples.train(client, 2)
    for (const { client } of [two, five])
      t.strictSame(await samples.vectorsOf(client), await samples.vectorsOf(three.client))
  },
)

t.test('a restore overwrites only when asked, and --suffix leaves tables to swap in', async (t) => {
  const before = await two.ids()
  t.match(await two.hcomd('restore', folder), {
    code: 1,
    stderr: /CONFLICT: the tables adagrad, .*--replace.*--suffix/,
  })
  t.match(await two.hcomd('restore', folder, 'nope'), {
    code: 1,
    stderr: /no table named "nope"; it has adagrad, /,
  })
  t.match(await two.hcomd('restore', folder, '--suffix', '/x'), { code: 2, stderr: /only letters/ })
  t.strictSame(await two.ids(), before)

  t.match(await two.hcomd('restore', folder, 'adam', 'int8', '--suffix', '.old', '--fresh-times'), {
    code: 0,
    stdout: /2 tables/,
  })
  const { 'adam.old': adam, 'int8.old': int8, ...others } = await two.ids()
  t.ok(adam && int8)
  t.strictSame(others, before)
  const timeOf = ({ writtenAt }) => Number(Buffer.from(writtenAt, 'hex').readBigInt64LE())
  const times = Object.values((await storedRows(two.ranks[0], ['adam.old']))['adam.old']).map(timeOf)
  t.ok(times.length > 0 && Math.min(...times) > Date.parse(manifestOf(folder).takenAt))
  t.match(await two.hcomd('swap', 'adam', 'adam.old', 'int8', 'int8.old'), { code: 0 })
  t.has(await two.ids(), { adam, int8 })
})

t.test('a group that differs is replaced only when asked', async (t) => {
  const onlyGroups = copyOf(folder)
  writeFileSync(join(onlyGroups, 'backup.json'), seal({ ...manifestOf(folder), tables: [] }))
  await two.client.request('DELETE', '/v1/groups/pair')
  await two.client.request('PUT', '/v1/groups/pair', { ranks: [1] })
  t.match(await two.hcomd('restore', onlyGroups), { code: 1, stderr: /CONFLICT: the group pair .*--replace/ })
  t.match(await two.hcomd('restore', onlyGroups, '--replace'), { code: 0, stdout: /1 group/ })
  t.has(await two.client.request('GET', '/v1/groups/pair'), { size: 2, fusion: samples.FUSION })
})

t.test('damage is refused before the cluster is asked to change anything', async (t) => {
  const { path } = manifestOf(folder).tables.at(-1).files.at(-1)
  const flip = (at) => (file) => {
    const bytes = readFileSync(file)
    bytes[(at + bytes.length) % bytes.length] ^= 1
    writeFileSync(file, bytes)
  }
  const rewrite = (change) => (file) => writeFileSync(file, seal(change(manifestOf(folder))))
  const asked = []
  const url = await startRelay(t, two.urls[0], (path, pass) => (asked.push(path), pass()))
  const cases = [
    [path, flip(-1), /DATA_LOST.*rowwise.*checksum/],
    [path, (file) => truncateSync(file, 100), /has 100 bytes instead of/],
    [path, rmSync, /rowwise.* is missing/],
    ['backup.json', flip(200), /backup.json does not match its checksum/],
    ['backup.json', rmSync, /no backup, or one that did not finish/],
    ['backup.json', rewrite((manifest) => ({ ...manifest, format: 2 })), /UNSUPPORTED.*format 2/],
  ]
  for (const [name, spoil, stderr] of cases) {
    const copy = copyOf(folder)
    spoil(join(copy, name))
    t.match(await two.hcomd('restore', copy, '--replace', '--url', url), { code: 1, stderr })
  }
  t.strictSame([...new Set(asked)].sort(), ['/v1/cluster', '/v1/groups'])
})

t.test('a restore that fails at its last file or its rename leaves the tables as they were', async (t) => {
  const before = await two.ids()
  for (const failing of [/rowwise.*load$/, /renames$/]) {
    const url = await startRelay(t, two.urls[0], (path, pass) =>
      failing.test(path) ? problem(507, 'DISK_FULL', { outcome: 'none' }) : pass(),
    )
    t.match(await two.hcomd('restore', folder, 'adam', 'rowwise', '--replace', '--url', url), {
      code: 1,
      stderr: /DISK_FULL/,
    })
    t.strictSame(await two.ids(), before)
  }
})

t.test('a backup that is cut short is no backup, and spoils no earlier one', async (t) => {
  const earlier = copyOf(folder)
  const files = filesIn(earlier)
  t.match(await three.hcomd('backup', earlier), { code: 1, stderr: /CONFLICT.*holds a backup.*--replace/ })
  const url = await startRelay(t, three.urls[0], (path, pass) =>
    path.endsWith('/pages/2') ? new Promise(() => {}) : pass(),
  )
  async function stalledIn(target) {
    const saved = () => filesIn(target).filter((name) => name.endsWith('.safetensors')).length
    const before = saved()
    const child = three.spawn('backup', target, '--replace', '--url', url)
    await until('some files', () => saved() >= before + 6)
    return (signal) => (child.kill(signal), child.ended)
  }

  let end = await stalledIn(earlier)
  t.match(await three.hcomd('backup', earlier, '--replace'), { code: 1, stderr: /in use by another/ })
  t.match(await end('SIGINT'), { code: 1, stderr: /CANCELLED/ })
  t.strictSame(filesIn(earlier), files)
  const fresh = tempDir()
  for (end of await Promise.all([earlier, fresh].map(stalledIn))) await end('SIGKILL')
  t.match(await three.hcomd('restore', fresh, '--check'), { code: 1, stderr: /did not finish/ })
  t.match(await three.hcomd('restore', earlier, '--check'), { code: 0, stdout: /whole: 9 tables/ })

  writeFileSync(join(earlier, 'notes.txt'), 'mine')
  t.match(await three.hcomd('backup', earlier, 'int8', '--replace'), { code: 0, stdout: /1 table \(30 rows/ })
  t.match(readdirSync(earlier).sort().join(), /^backup.json,notes.txt,rows-\w+$/)
})

t.test('a page whose reply is lost is read again', async (t) => {
  const seen = new Set()
  const url = await startRelay(t, three.urls[0], async (path, pass) => {
    const reply = await pass()
    const cut = path.includes('/pages/') && !seen.has(path)
    seen.add(path)
    return cut ? { ...reply, body: reply.body.subarray(0, 50), cut } : reply
  })
  const target = tempDir()
  t.match(await three.hcomd('backup', target, 'adam', '--url', url), { code: 0 })
  t.match(await two.hcomd('restore', target, '--replace'), { code: 0 })
  t.strictSame(await storedRows(two.ranks[0], ['adam']), await storedRows(three.ranks[0], ['adam']))
})

t.test('the backup that the first release with backups wrote still restores', async (t) => {
  const fixture = join(ROOT, 'test/fixtures/backup-1')
  t.match(await five.hcomd('restore', fixture, '--replace'), { code: 0, stdout: /8 tables \(213 rows/ })
  await checkDefinitions(t, five)
  await samples.train(five.client, 2)
  t.strictSame(await samples.vectorsOf(five.client), await samples.vectorsOf(three.client))
})

t.test('a table with lost rows, or a rank that is down, gives no backup', async (t) => {
  const target = tempDir()
  await two.ranks[0].kill()
  await two.ranks[1].sees(0, 'down')
  t.match(await two.ranks[1].post('/v1/snapshots', {}), { status: 503, body: { ranks: [0] } })
  await two.ranks[0].start()
  await two.allUp()
  t.match(await two.hcomd('backup', target), { code: 1, stderr: /DATA_LOST: bfloat16 cannot be backed up/ })
  t.strictSame(filesIn(target), [])
})
