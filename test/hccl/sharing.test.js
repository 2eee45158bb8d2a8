// Regions in workers' device memory. The workers are doctor's, each a process of its own on the stand-in.
import { randomBytes } from 'node:crypto'
import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { withWorker } from '../../dist/src/cli/doctor/worker.js'
import { until } from '../support/cluster.js'
import { digestOf, download, fileOf, publish } from '../weights/files.js'
import { startOnStandin } from './standin.js'

const BYTES = 2 ** 21
const cluster = await startOnStandin(t, 'cann9', {
  args: ['--log-level', 'trace'],
  limits: { busyMs: 1500 },
  env: { CANN_STANDIN_TRACE_COPIES: '1' },
})
const [first, second] = cluster.ranks
await cluster.allUp()
const { ASCEND_HOME_PATH, CANN_STANDIN } = cluster.envOf(0)
Object.assign(process.env, { ASCEND_HOME_PATH, CANN_STANDIN })

const keys = []
const replies = []

/** Gives `use` the key, and then what the memory holds. That throws if a rank still has the key open. */
function sharing(device, content, use) {
  return withWorker(device, async (worker) => {
    keys.push(Buffer.from(await worker('share', content)))
    await use(keys.at(-1).toString('hex'), worker)
    return Buffer.from(await worker('takeBack'))
  })
}

async function put(rank, name, fields) {
  const { status, body } = await rank.put(`/v1/regions/${name}`, {
    location: 'device',
    bytes: 1024,
    ...fields,
  })
  replies.push(body)
  return { status, ...body }
}

const run = async (fields) => (await first.post('/v1/collectives?wait=true', fields)).body
const hostCopies = () =>
  ['aclrtMemcpy', 'aclrtMemcpyAsync'].flatMap(cluster.calls).filter(({ throughHost }) => throughHost)
const opened = () => cluster.calls('aclrtIpcMemImportByKey').length - cluster.calls('aclrtIpcMemClose').length

await t.test(
  "a collective goes from one worker's memory to another's, and not through the host",
  async (t) => {
    const [sent, blank] = [randomBytes(BYTES), Buffer.alloc(BYTES, 7)]
    const bytes = BYTES / 2
    let landed
    const kept = await sharing(0, sent, async (key) => {
      landed = await sharing(1, blank, async (otherKey) => {
        const request = { op: 'broadcast', root: 0, dtype: 'int8', count: bytes, input: { region: 'model' } }
        t.match(await put(first, 'model', { key, offset: 64, bytes }), {
          status: 201,
          imported: true,
          generation: String,
        })
        t.match(await run(request), { code: 'DATA_LOST', ranks: [1], detail: /with its key/ })
        t.has(await put(second, 'model', { key: otherKey, offset: 4096, bytes }), { status: 200 })
        const before = hostCopies().length
        t.has(await run(request), { state: 'succeeded' })
        t.equal(hostCopies().length, before)
        replies.push(await first.must('GET', '/v1/regions'), await first.must('GET', '/v1/regions/model'))
        await first.must('DELETE', '/v1/regions/model')
      })
    })
    sent.copy(blank, 4096, 64, 64 + bytes)
    t.ok(landed.equals(blank) && kept.equals(sent))
  },
)

await t.test('a key is opened once, and closed when its last region and job have gone', async (t) => {
  await sharing(0, randomBytes(BYTES), async (key, worker) => {
    const { generation } = await put(first, 'one', { key, ranks: [0] })
    t.has(await put(first, 'one', { key: `${key}0000`, ranks: [0] }), { status: 200, generation }, 'a repeat')
    t.not((await put(first, 'one', { key, offset: 64, ranks: [0] })).generation, generation, 'other memory')
    await put(first, 'two', { key, offset: BYTES - 1024, ranks: [0] })
    t.equal(opened(), 1)
    await first.must('DELETE', '/v1/regions/one')
    await t.rejects(worker('takeBack'), /may still have the memory/)

    await first.must('PUT', '/v1/groups/alone', { ranks: [0] })
    cluster.inject('HcclAllReduce stall')
    const job = run({ op: 'allreduce', dtype: 'int8', count: 1024, group: 'alone', input: { region: 'two' } })
    await until('the job to begin', () => cluster.calls('HcclAllReduce').length > 0)
    t.has((await first.delete('/v1/regions/two')).body, { code: 'BUSY' })
    cluster.inject()
    t.has(await job, { state: 'succeeded' })
    await second.must('DELETE', '/v1/regions/two')
    t.equal(opened(), 0)
  })
})

await t.test('bad input is refused, makes no region and takes no part away', async (t) => {
  const content = randomBytes(BYTES)
  await sharing(0, content, async (key) => {
    await put(first, 'good', { key, ranks: [0] })
    const stale = keys[0].toString('hex')
    for (const [rank, fields, code, detail] of [
      [first, { key: stale }, 'INVALID_REQUEST', /a live process/],
      [first, { key: `${key}zz` }, 'INVALID_REQUEST', /in hex/],
      [first, { key: '00' }, 'INVALID_REQUEST', /in hex/],
      [first, { key: '61'.repeat(65) }, 'INVALID_REQUEST', /1 to 64 bytes/],
      [first, { key, offset: BYTES - 1023 }, 'OUT_OF_RANGE', /do not fit in 2097152/],
      [first, { key, location: 'host' }, 'INVALID_REQUEST', /location/],
      [first, { key, ranks: [1] }, 'INVALID_REQUEST', /leaves out rank 0/],
      [first, { offset: 64 }, 'INVALID_REQUEST', /offset needs key/],
      [second, { key, ranks: [1] }, 'INVALID_REQUEST', /this rank's own NPU/],
    ]) {
      for (const name of ['good', 'bad'])
        t.match(await put(rank, name, { ranks: [0], ...fields }), { code, detail })
    }
    t.has(await put(first, 'good', { key, ranks: [0], bytes: 8 }), { code: 'CONFLICT' })
    t.has((await first.post('/v1/regions/good/reset')).body, { code: 'UNSUPPORTED' })
    t.same(
      (await first.must('GET', '/v1/regions')).items.map(({ name }) => name),
      ['good'],
    )
    t.same(await second.must('GET', '/v1/regions/good/ranks/0'), content.subarray(0, 1024))
    await first.must('DELETE', '/v1/regions/good')
  })
})

await t.test(
  "weights are published from a worker's memory, which a restarted rank is handed again",
  async (t) => {
    const file = fileOf(1, BYTES / 2)
    await sharing(1, Buffer.concat([Buffer.alloc(100), file], BYTES), async (key) => {
      const definition = { key, ranks: [1], bytes: BYTES }
      const { generation } = await put(second, 'file', definition)
      await second.kill()
      await second.start()
      await cluster.allUp()
      t.same((await first.must('GET', '/v1/regions/file')).parts, [{ rank: 1, state: 'lost' }])
      await put(second, 'file', definition)
      await first.must('PUT', '/v1/weights/policy', { durable: false })
      t.has((await publish(second, 'policy', { region: 'file', offset: 100, generation })).body, {
        code: 'DATA_LOST',
      })
      t.has((await publish(second, 'policy', { region: 'file', offset: 100 })).body, { state: 'succeeded' })
      t.same(await download(first, 'policy'), [1, digestOf(file)])
      await first.must('DELETE', '/v1/regions/file')
    })
  },
)

await t.test('no key is in a reply, a log or a file', async (t) => {
  const files = readdirSync(cluster.dataDir, { recursive: true, withFileTypes: true }).filter((entry) =>
    entry.isFile(),
  )
  const stored = files.map(({ parentPath, name }) => readFileSync(join(parentPath, name), 'latin1'))
  const seen = [JSON.stringify(replies), first.log, second.log, ...stored].join()
  t.same(
    keys.filter((key) => seen.includes(key.toString()) || seen.includes(key.toString('hex'))),
    [],
  )
  t.same(cluster.violations(), [])
})

await t.test('a CANN without the calls says so', async (t) => {
  const [rank] = (await startOnStandin(t, 'a2', { ranks: 1 })).ranks
  t.has(await rank.must('GET', '/v1/device'), { sharesMemory: false })
  t.match(await put(rank, 'any', { key: '61' }), {
    code: 'UNSUPPORTED',
    detail: /cannot share device memory/,
  })
})
