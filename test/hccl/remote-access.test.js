// Each path is shown to be the one chosen, and the stand-in's trace to have carried the bytes.
import { randomBytes } from 'node:crypto'
import t from 'tap'
import { limits } from '../../dist/src/contract/limits.js'
import { needsUcx } from '../cluster/needs-ucx.js'
import { until } from '../support/cluster.js'
import { digestOf, download, fileOf, publish } from '../weights/files.js'
import { startOnStandin } from './standin.js'

const MiB = 2 ** 20
const DIM = 16
const ROW_BYTES = DIM * 4

const rowsOf = (keys, salt = 0) =>
  Buffer.from(Float32Array.from(keys.flatMap((key) => Array(DIM).fill(key + salt + 0.5))).buffer)
const range = (count) => Array.from({ length: count }, (_, at) => at)

/** Bytes that the stand-in has moved, by path and direction. */
function movedBytes(cluster) {
  const total = (calls) => calls.reduce((sum, { bytes }) => sum + (bytes ?? 0), 0)
  const hcom = cluster.calls('HcomExecEnqueueRemoteAccess')
  return {
    'hcom read': total(hcom.filter(({ write }) => !write)),
    'hcom write': total(hcom.filter(({ write }) => write)),
    'one-sided read': total(cluster.calls('HcclBatchGet')),
    'one-sided write': total(cluster.calls('HcclBatchPut')),
  }
}

async function movedBy(cluster, action) {
  const before = movedBytes(cluster)
  await action()
  const changes = Object.entries(movedBytes(cluster)).map(([way, bytes]) => [way, bytes - before[way]])
  return Object.fromEntries(changes.filter(([, bytes]) => bytes > 0))
}

async function putRegions([rank]) {
  await rank.must('PUT', '/v1/regions/far', { bytes: MiB })
  await rank.must('PUT', '/v1/regions/near', { bytes: MiB, location: 'device' })
}

function writeRows(rank, table, keys, salt = 0) {
  const vectors = keys.map((key) => Array(DIM).fill(key + salt + 0.5))
  return rank.must('POST', `/v1/tables/${table}/write`, { keys, vectors })
}

async function putTable(rank, name, rows, keys) {
  await rank.must('PUT', `/v1/tables/${name}`, { dim: DIM, keyType: 'index', rows, durable: false })
  await writeRows(rank, name, keys)
}

/** Into rank 0's device, asked through the last rank. Gives the rows as they then are there. */
async function lookUp({ ranks }, table, keys, offset = 0) {
  await ranks
    .at(-1)
    .must('POST', `/v1/tables/${table}/lookup`, { keys, output: { rank: 0, region: 'near', offset } })
  return ranks[0].must('GET', `/v1/regions/near/ranks/0?offset=${offset}&length=${keys.length * ROW_BYTES}`)
}

/** Rank 0 reads and writes more items of `peer` than a batch holds, and looks rows up. */
async function checkPath(t, cluster, path, peer = 1) {
  const [root] = cluster.ranks
  const through = (type, bytes) => (path === 'staged' ? {} : { [`${path} ${type}`]: bytes })
  const items = range(600).map((at) => ({
    remoteRank: peer,
    remote: { region: 'far', offset: 101 * (599 - at) },
    local: { region: 'near', offset: 128 * at },
    length: 101,
  }))
  for (const [type, from, to] of [
    ['read', 'remote', 'local'],
    ['write', 'local', 'remote'],
  ]) {
    const part = { remote: `/v1/regions/far/ranks/${peer}`, local: '/v1/regions/near/ranks/0' }
    const source = randomBytes(MiB)
    await root.must('PUT', part[from], source)
    const expected = await root.must('GET', part[to])
    for (const item of items)
      source.copy(expected, item[to].offset, item[from].offset, item[from].offset + 101)
    const moved = await movedBy(cluster, () =>
      root.must('POST', '/v1/transfers?wait=true', { type, rank: 0, items }),
    )
    t.ok(expected.equals(await root.must('GET', part[to])), `a ${type} changes just its bytes`)
    t.same(moved, through(type, 600 * 101), `which went by ${path}`)
  }

  const keys = range(700).map((at) => ((at * 37) % 100) * cluster.size + (at % 3 === 0 ? 0 : peer))
  await putTable(root, 'rows', 100 * cluster.size, keys)
  const moved = await movedBy(cluster, async () =>
    t.ok(rowsOf(keys).equals(await lookUp(cluster, 'rows', keys, 12))),
  )
  t.same(moved, through('read', 466 * ROW_BYTES), `the peer's rows went by ${path}`)
  t.equal(await cluster.pathOf(0, peer), path)
}

/** A write lands between the owner's answer and the device's read. */
async function checkRace(t, cluster, symbol) {
  const [root, owner] = cluster.ranks
  await root.must('PUT', '/v1/tables/raced', { dim: DIM, keyType: 'uint64', durable: false })
  const keys = range(40)
  await writeRows(root, 'raced', keys)
  cluster.inject(`${symbol} block`)
  const body = { keys, missing: 'zeros', output: { rank: 0, region: 'near' } }
  const lookup = root.must('POST', '/v1/tables/raced/lookup', body)
  await until('the read to begin', () => cluster.calls(symbol).some(({ blocked }) => blocked))
  await owner.must('POST', '/v1/tables/raced/delete', { keys })
  await writeRows(
    owner,
    'raced',
    keys.map((key) => key + 1000),
  )
  cluster.inject()
  t.same(
    (await lookup).found,
    keys.map(() => false),
  )
  const landed = await root.must('GET', `/v1/regions/near/ranks/0?length=${keys.length * ROW_BYTES}`)
  t.ok(
    landed.every((byte) => byte === 0),
    "the rows that took the deleted ones' places are not given out",
  )
}

await t.test('hcom, on a first-generation chip with a rank table of two servers', needsUcx, async (t) => {
  const cluster = await startOnStandin(t, '910', { servers: [1, 1], args: ['--memory-limit', '64MiB'] })
  const [root, owner] = cluster.ranks
  await cluster.reaches(0, 1, 'hcom')
  await cluster.reaches(1, 0, 'hcom')
  await putRegions(cluster.ranks)
  await t.test('carries reads, writes and lookups', (t) => checkPath(t, cluster, 'hcom'))

  await t.test('stages an attachable region, which HCCL has not registered', async (t) => {
    await root.must('PUT', '/v1/regions/mapped', { bytes: 4096, attachable: true })
    const source = randomBytes(2048)
    await root.must('PUT', '/v1/regions/mapped/ranks/1', source)
    const transfer = (type, offset) =>
      root.must('POST', '/v1/transfers?wait=true', {
        type,
        rank: 0,
        items: [
          { remoteRank: 1, remote: { region: 'mapped', offset }, local: { region: 'near' }, length: 2048 },
        ],
      })
    t.same(await movedBy(cluster, () => transfer('read', 0).then(() => transfer('write', 2048))), {})
    t.same(await owner.must('GET', '/v1/regions/mapped/ranks/1'), Buffer.concat([source, source]))
    await root.must('DELETE', '/v1/regions/mapped')
  })

  await t.test("leaves weights to HCCL's broadcast", async (t) => {
    await root.must('PUT', '/v1/weights/policy', { durable: false })
    const file = fileOf(1, limits.deviceChunkBytes + 1)
    t.has((await publish(owner, 'policy', file)).body, { engine: 'hccl', algorithm: 'HcclBroadcast' })
    t.equal(cluster.calls('HcclBroadcast').length, 4, 'two chunks on each rank')
    t.same(await download(root, 'policy'), [1, digestOf(file)])
    t.same(cluster.violations(), [])
    await root.must('DELETE', '/v1/weights/policy')
  })

  await t.test('registers the arenas of a table that is made later', async (t) => {
    const registered = () =>
      cluster.calls('HcomRegRemoteAccessMem').findLast(({ pid }) => pid === owner.pid).ranges
    t.same(
      registered().map(({ onDevice }) => onDevice),
      [true, false],
      'at first the landing pool and one arena',
    )
    const rows = (2 * 30 * MiB) / ROW_BYTES
    const keys = [rows - 1, 1, rows / 2 + 1, 0]
    await putTable(root, 'later', rows, keys)
    const moved = await movedBy(cluster, async () =>
      t.ok(rowsOf(keys).equals(await lookUp(cluster, 'later', keys))),
    )
    const arenas = registered().filter(({ onDevice }) => !onDevice)
    t.ok(arenas.length * arenas[0].bytes > 30 * MiB && arenas.length > 1, `then ${arenas.length} arenas`)
    t.same(moved, { 'hcom read': 3 * ROW_BYTES + 2 * 64 }, 'three rows and two new canaries')
  })

  await t.test('gives no row that changed while it was read', (t) =>
    checkRace(t, cluster, 'HcomExecEnqueueRemoteAccess'),
  )

  await t.test('is set up again when a rank returns', async (t) => {
    await owner.kill()
    await root.sees(1, 'down')
    t.equal(await cluster.pathOf(0, 1), 'staged')
    const refused = await root.post('/v1/tables/rows/lookup', {
      keys: [1],
      output: { rank: 0, region: 'near' },
    })
    t.match(refused.body, { code: 'RANK_UNAVAILABLE', ranks: [1] })
    await owner.start()
    await cluster.reaches(0, 1, 'hcom')
    const lost = await root.post('/v1/tables/rows/lookup', { keys: [1], output: { rank: 0, region: 'near' } })
    t.match(lost.body, { code: 'DATA_LOST', ranks: [1] }, 'and a lost shard is not zeros')
    await root.must('DELETE', '/v1/tables/rows')
    for (const name of ['far', 'near']) await root.must('POST', `/v1/regions/${name}/reset`)
    await checkPath(t, cluster, 'hcom')
  })

  const { code } = await root.kill('SIGTERM')
  t.equal(code, 0)
  t.equal(cluster.calls('HcomExecFinalize').at(-1).pid, root.pid, 'the executor is finalised at the end')

  await t.test('gives up its communicators for the rehearsal, as the chip serves one process', async (t) => {
    await owner.kill()
    await root.start()
    await root.must('PUT', '/v1/groups/alone', { ranks: [0] })
    await root.must('POST', '/v1/collectives?wait=true', { op: 'barrier', group: 'alone' })
    await owner.start()
    await cluster.reaches(0, 1, 'hcom')
    t.same((await root.must('GET', '/v1/device')).communicators, [])
  })
  t.same(cluster.violations(), [])
})

await t.test('one-sided, on an A2, whose Hcom only pretends', needsUcx, async (t) => {
  const cluster = await startOnStandin(t, 'a2', {
    servers: [1, 1],
    args: ['--memory-limit', '64MiB', '--remote-access', 'hcom'],
  })
  const [root] = cluster.ranks
  await cluster.reaches(0, 1, 'one-sided')
  t.match((await root.must('GET', '/v1/device')).peers[0].passedOver, [
    /^hcom: the canary .* came back wrong/,
  ])
  await putRegions(cluster.ranks)
  await t.test('carries reads, writes and lookups', (t) => checkPath(t, cluster, 'one-sided'))
  await t.test('gives no row that changed while it was read', (t) => checkRace(t, cluster, 'HcclBatchGet'))

  await t.test(
    'leaves rows that must be computed to the host, and sees those that were trained',
    async (t) => {
      const init = { type: 'constant', value: 0.5 }
      const definition = { dim: DIM, keyType: 'uint64', durable: false, init }
      await root.must('PUT', '/v1/tables/small', { ...definition, dtype: 'int8' })
      await writeRows(root, 'small', range(8))
      t.same(await lookUp(cluster, 'small', range(8)), rowsOf(range(8)))
      await root.must('PUT', '/v1/tables/trained', { ...definition, optimizer: { type: 'adagrad', lr: 2 } })
      const [keys, output] = [range(8), { rank: 0, region: 'near' }]
      await root.must('POST', '/v1/tables/trained/lookup', { keys, output, missing: 'init' })
      t.same(
        await root.must('GET', `/v1/regions/near/ranks/0?length=${8 * ROW_BYTES}`),
        rowsOf(Array(8).fill(0)),
      )
      const batch = { tables: ['trained'], values: keys, lengths: [8], missing: 'init' }
      await root.must('POST', '/v1/features/gradient', { ...batch, gradients: [Array(DIM).fill(-1)] })
      t.same(await lookUp(cluster, 'trained', keys), rowsOf(Array(8).fill(2)))
    },
  )

  await t.test('reports absent keys as any lookup does', async (t) => {
    await root.must('PUT', '/v1/tables/words', { dim: 2, keyType: 'string', dtype: 'float16' })
    const keys = range(20).map((at) => `word ${at}`)
    const written = keys.filter((_, at) => at % 2 === 0)
    await root.must('POST', '/v1/tables/words/write', { keys: written, vectors: written.map(() => [1, 2]) })
    const output = { rank: 0, region: 'near' }
    const rows = () => root.must('GET', '/v1/regions/near/ranks/0?length=80')
    await root.must('PUT', '/v1/regions/near/ranks/0', Buffer.alloc(80, 7))
    const refused = await root.post('/v1/tables/words/lookup', { keys, output })
    t.match(refused.body, { code: 'KEY_NOT_FOUND', detail: /keys\[1\] is "word 1"/ })
    t.same(await rows(), Buffer.alloc(80, 7), 'and changes nothing')
    const placed = await root.must('POST', '/v1/tables/words/lookup', { keys, output, missing: 'zeros' })
    t.same(placed, { rowCount: 20, dtype: 'float16', bytes: 80, found: keys.map((_, at) => at % 2 === 0) })
    t.equal((await rows()).toString('hex'), '003c004000000000'.repeat(10))
    const beyond = await root.post('/v1/tables/words/lookup', {
      keys,
      output: { ...output, offset: MiB - 79 },
    })
    t.equal(beyond.body.code, 'OUT_OF_RANGE')
  })

  await t.test('reads across arenas and chunks of a region that is made later', async (t) => {
    const length = 20 * MiB + 3
    await root.must('PUT', '/v1/regions/wide', { bytes: length })
    await root.must('PUT', '/v1/regions/wide-near', { bytes: length, location: 'device' })
    const source = randomBytes(length)
    await root.must('PUT', '/v1/regions/wide/ranks/1', source)
    const items = [{ remoteRank: 1, remote: { region: 'wide' }, local: { region: 'wide-near' }, length }]
    const moved = await movedBy(cluster, () =>
      root.must('POST', '/v1/transfers?wait=true', { type: 'read', rank: 0, items }),
    )
    t.ok(source.equals(await root.must('GET', '/v1/regions/wide-near/ranks/0')))
    t.same(moved, { 'one-sided read': length + 2 * 64 })
  })

  await t.test('is given up, and says so, when it fails in use', async (t) => {
    cluster.inject('HcclBatchGet 14')
    t.ok(rowsOf([1, 3]).equals(await lookUp(cluster, 'rows', [1, 3])), 'the lookup goes on by the links')
    t.match((await root.must('GET', '/v1/device')).peers[0], {
      remoteAccess: 'staged',
      passedOver: [/^hcom/, /^one-sided: HcclBatchGet failed with HCCL_E_ROCE_TRANSFER/],
    })
    t.match(root.log, /by one-sided failed, and is staged for now/)
  })
  t.same(cluster.violations(), [])
})

await t.test('staged, when the registration crashes', needsUcx, async (t) => {
  const cluster = await startOnStandin(t, '910', {
    servers: [1, 1],
    faults: ['HcomRegRemoteAccessMem crash 1'],
  })
  for (const rank of cluster.ranks) {
    await until(
      'the verdict',
      () => /hcom is not used: the trial process ended with SIGSEGV/.test(rank.log),
      60_000,
    )
  }
  await putRegions(cluster.ranks)
  await checkPath(t, cluster, 'staged')
  t.same(
    cluster.ranks.map(({ process }) => process.signalCode),
    [null, null],
    'both ranks live',
  )
})

await t.test('a probe that kills its rank is not repeated by the next process', async (t) => {
  const options = { faults: ['HcclRegisterMem crash 1'], env: { HCCL_INTRA_ROCE_ENABLE: '1' } }
  const cluster = await startOnStandin(t, 'cann9', options)
  const [survivor, victim] = cluster.ranks
  await cluster.allUp()
  await putRegions(cluster.ranks)
  const items = [{ remoteRank: 1, remote: { region: 'far' }, local: { region: 'near' }, length: 1 }]
  await survivor.post('/v1/transfers?wait=true', { type: 'read', rank: 0, items })
  t.equal((await victim.process.ended).signal, 'SIGSEGV')
  await victim.start()
  await cluster.reaches(0, 1, 'staged')
  t.match(victim.log, /one-sided is not used: the last process of this rank died while probing/)
  t.equal(await cluster.pathOf(0, 1), 'staged')
  t.match(survivor.log, /hcom is not used: this CANN lacks HcomRegRemoteAccessMem/)

  cluster.inject()
  await victim.kill()
  await victim.start()
  await cluster.reaches(0, 1, 'one-sided')
  for (const name of ['far', 'near']) await survivor.must('POST', `/v1/regions/${name}/reset`)
  await checkPath(t, cluster, 'one-sided')

  await t.test('rows that outgrow the landing pool pass through it in turns', async (t) => {
    const rowBytes = 4 * limits.dim
    const keys = range(limits.landingPoolBytes / rowBytes + 3).map((at) => (at % 5 === 0 ? 0 : 1))
    await survivor.must('PUT', '/v1/regions/vast', {
      bytes: keys.length * rowBytes,
      ranks: [0],
      location: 'device',
    })
    await survivor.must('PUT', '/v1/tables/broad', {
      dim: limits.dim,
      keyType: 'index',
      rows: 2,
      durable: false,
    })
    const vectors = [1, 2].map((value) => Array(limits.dim).fill(value))
    await survivor.must('POST', '/v1/tables/broad/write', { keys: [0, 1], vectors })
    const output = { rank: 0, region: 'vast' }
    const moved = await movedBy(cluster, () =>
      survivor.must('POST', '/v1/tables/broad/lookup', { keys, output }),
    )
    t.same(moved, { 'one-sided read': keys.filter(Boolean).length * rowBytes })
    const rows = vectors.map((vector) => Buffer.from(Float32Array.from(vector).buffer))
    t.ok(
      Buffer.concat(keys.map((key) => rows[key])).equals(
        await survivor.must('GET', '/v1/regions/vast/ranks/0'),
      ),
    )
  })

  await t.test(
    'a writer that wakes from a stall cannot reach memory that its owner has taken back',
    async (t) => {
      const [writer, owner] = cluster.ranks
      await writer.must('PUT', '/v1/regions/near/ranks/0', Buffer.from('late'))
      await writer.must('PUT', '/v1/regions/far/ranks/1', Buffer.from('kept'))
      cluster.inject('HcclBatchPut block')
      const items = [{ remoteRank: 1, remote: { region: 'far' }, local: { region: 'near' }, length: 4 }]
      const transfer = owner.post('/v1/transfers?wait=true', { type: 'write', rank: 0, items })
      await until('the write to begin', () => cluster.calls('HcclBatchPut').some(({ blocked }) => blocked))
      writer.signal('SIGSTOP')
      t.match((await transfer).body, { code: 'RANK_UNAVAILABLE', ranks: [0] })
      await until('the path to be closed', () =>
        cluster.calls('HcclCommDestroy').some(({ pid }) => pid === owner.pid),
      )
      cluster.inject()
      writer.signal('SIGCONT')
      await cluster.allUp()
      await cluster.reaches(1, 0, 'one-sided')
      t.equal(String(await owner.must('GET', '/v1/regions/far/ranks/1?length=4')), 'kept')
    },
  )
})
