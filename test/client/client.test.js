import { execFileSync } from 'node:child_process'
import t from 'tap'
import * as exported from 'hcomd'
import { startCluster, until } from '../support/cluster.js'
import { ROOT, cleanEnv, freePorts } from '../support/processes.js'
import { startProxy } from './proxy.js'

const { Client, HcomdError } = exported
const token = 'client-token'
const cluster = await startCluster(t, { ranks: 3, token, args: ['--silence-ms', 60_000] })
const connect = (urls, options) => new Client(urls, { token, ...options })
const client = connect(cluster.urls)
const floats = (...values) => Float32Array.from(values)

t.test('the package exports two values, and loads no addon', async (t) => {
  t.strictSame(Object.keys(exported), ['Client', 'HcomdError'])
  const script = "await import('hcomd'); console.log(process.report.getReport().sharedObjects.join())"
  const loaded = execFileSync(process.execPath, ['--input-type=module', '-e', script], {
    cwd: ROOT,
    env: cleanEnv(),
  })
  t.match(String(loaded), /libc/)
  t.notMatch(String(loaded), /\.node\b/)
})

t.test('bigint keys and typed arrays', async (t) => {
  const table = client.table('ids')
  const { id } = await table.create({ dim: 2, keyType: 'uint64', dtype: 'bfloat16' })
  await table.write([2n ** 53n, 2n ** 53n + 1n, -1], Float64Array.of(1, 2, 3, 4, 5, 6))
  t.strictSame(
    await table.lookup(BigUint64Array.of(2n ** 64n - 1n, 9n, 2n ** 53n + 1n), { missing: 'zeros' }),
    {
      vectors: floats(5, 6, 0, 0, 3, 4),
      dim: 2,
      found: [true, false, true],
      tableIds: [id],
    },
  )
  const pooled = await table.lookup([2n ** 53n, -1], { pooling: 'sum', offsets: [0, 0, 2], weights: [2, 1] })
  t.strictSame(pooled.vectors, floats(0, 0, 7, 10))
  t.equal(await table.delete([-1, 9]), 1)
  await t.rejects(table.lookup([2 ** 53 + 2]), { code: 'INVALID_REQUEST', message: /keys\[0\].*bigint/ })
  await t.rejects(table.write([1, 2], floats(1, 2, 3)), { message: /3 values do not make 2 equal rows/ })
})

t.test('string keys, also none of them', async (t) => {
  const table = client.table('words')
  await table.create({ dim: 1, keyType: 'string' })
  await table.write(['', '😀'], floats(1, 2))
  t.strictSame((await table.lookup(['😀', ''])).vectors, floats(2, 1))
  t.strictSame((await table.lookup([], { pooling: 'mean', offsets: [0, 0] })).vectors, floats(0))
  await t.rejects(table.lookup(['\ud83d', '\ude00']), { message: /keys\[0\].*well-formed/ })
})

t.test('features, neighbours and swaps', async (t) => {
  const definition = { dim: 2, init: { type: 'constant', value: 1 }, optimizer: { type: 'sgd', lr: 9 } }
  const [users, tags] = [client.table('users'), client.table('tags')]
  const made = [
    await users.create({ ...definition, keyType: 'uint64' }),
    await tags.create({ ...definition, keyType: 'string' }),
  ]
  for (const table of [users, tags])
    t.has(await table.patch({ optimizer: { lr: 1 } }), { optimizer: { lr: 1 } })
  const features = client.features(['users', 'tags'], { missing: 'init' })
  const batch = [
    [7n, 'a', 'b'],
    [1, 2],
  ]
  const { vectors, tableIds } = await features.lookup(...batch)
  t.strictSame([vectors, tableIds], [floats(1, 1, 2, 2), made.map(({ id }) => id)])

  const proxy = await startProxy(t, cluster.urls[0])
  proxy.replies = 'lost'
  const unlucky = () => connect([proxy.url, cluster.urls[1]])
  await unlucky()
    .features(features.tables, features.options)
    .gradient(...batch, floats(1, 2, 3, 4), { tableIds })
  t.strictSame((await features.lookup(...batch)).vectors, floats(0, -1, -4, -6), 'a gradient lands once')
  const twice = client.features(['users', 'users'], { missing: 'init' })
  await twice.gradient(BigUint64Array.of(8n, 8n), Int32Array.of(1, 1), floats(1, 0, 2, 0), { lr: 0.5 })
  t.strictSame(await users.nearest({ vectors: floats(0, 1) }, { metric: 'dot' }), {
    keys: [BigUint64Array.of(8n, 7n)],
    scores: [floats(1, -1)],
  })
  t.strictSame((await tags.nearest({ keys: ['a'] })).keys, [['b']])

  t.strictSame(await unlucky().swap([['users', 'tags']]), { users: tableIds[1], tags: tableIds[0] })
  t.equal((await users.describe()).keyType, 'string', 'a swap lands once')
  await t.rejects(users.lookup(['a'], { tableIds: [tableIds[0]] }), { code: 'CONFLICT' })
})

t.test('errors are typed', async (t) => {
  const error = await client
    .table('words')
    .lookup(['absent'])
    .catch((error) => error)
  t.type(error, HcomdError)
  t.match(error, { code: 'KEY_NOT_FOUND', message: /"absent"/ })
  await t.rejects(new Client(cluster.urls).tables(), { code: 'UNAUTHORIZED' })
  t.throws(() => new Client('localhost:7700'), { message: /write it like http:/ })
})

t.test('it moves on from a rank that is not there', async (t) => {
  const nobody = `http://127.0.0.1:${await freePorts()}`
  t.equal(
    await connect([nobody, cluster.urls[1]])
      .table('ids')
      .delete([2n ** 53n]),
    1,
  )
  await t.rejects(connect(nobody, { retries: 1 }).cluster(), {
    code: 'RANK_UNAVAILABLE',
    message: /is hcomd running/,
  })
})

t.test('when an answer is lost', async (t) => {
  const proxy = await startProxy(t, cluster.urls[0])
  proxy.replies = 'lost'
  const unlucky = () => connect([proxy.url, cluster.urls[1]])

  await unlucky().table('words').write(['😀'], floats(10), { mode: 'add' })
  t.strictSame((await client.table('words').lookup(['😀'])).vectors, floats(12), 'an add lands once')

  const region = client.region('sums')
  await region.create({ bytes: 4 })
  await region.write(2, floats(1))
  await unlucky().collective({ op: 'allreduce', dtype: 'float32', count: 1, input: { region: 'sums' } })
  t.strictSame(new Float32Array(await region.read(0)), floats(1), 'a job runs once')

  t.equal(await unlucky().table('words').delete(['😀']), 1, 'a delete lands once')
  await t.rejects(
    unlucky().region('sums').drop(),
    { facts: { outcome: 'unknown' } },
    'a drop is not repeated',
  )
  t.equal(proxy.connections, 4)
})

t.test('transfers, inline collectives and joins', async (t) => {
  const region = client.region('bytes')
  await region.create({ bytes: 4 })
  await region.write(1, Uint8Array.of(7, 8), { offset: 2 })
  const item = {
    remoteRank: 1,
    remote: { region: 'bytes', offset: 2 },
    local: { region: 'bytes' },
    length: 2,
  }
  await client.transfer({ type: 'read', rank: 0, items: [item] })
  t.strictSame(new Uint8Array(await region.read(0, { offset: 1, length: 2 })), Uint8Array.of(8, 0))

  const { outputs } = await client.collective({
    op: 'allreduce',
    dtype: 'int64',
    inputs: [[2n ** 53n], [1], [0]],
  })
  t.strictSame(outputs[2], ['9007199254740993'])

  const everyRank = (join) => Promise.all(cluster.urls.map((url, rank) => join(connect(url), rank)))
  const gathered = await everyRank((member, rank) =>
    member.join('k', new BigInt64Array(rank).fill(BigInt(rank)), {
      op: 'allgatherv',
      counts: [0, 1, 2],
      round: 1,
    }),
  )
  t.strictSame(gathered[0], BigInt64Array.of(1n, 2n, 2n))
  const halves = await everyRank((member) =>
    member.join('k', Uint16Array.of(0x3c00), { op: 'allreduce', dtype: 'float16', round: 2 }),
  )
  t.strictSame(halves[1], Uint16Array.of(0x4200))
  t.strictSame(
    (await everyRank((member) => member.join('k', floats(), { op: 'barrier', round: 3 })))[2],
    floats(),
  )
  await t.rejects(client.join('k', floats(1), { op: 'allreduce', dtype: 'int32', round: 4 }), {
    message: /holds float32/,
  })
})

/** A job that cannot end until `resume` is called. */
async function stalledJob(t) {
  const resume = () => cluster.ranks[2].signal('SIGCONT')
  cluster.ranks[2].signal('SIGSTOP')
  t.teardown(resume)
  const { id } = await connect(cluster.urls[1]).collective({ op: 'barrier' }, { wait: false })
  return { id, resume }
}

t.test('progress resumes after a dropped socket and after a silent one', async (t) => {
  const [first, second] = [await startProxy(t, cluster.urls[0]), await startProxy(t, cluster.urls[1])]
  const { id, resume } = await stalledJob(t)
  const states = []
  const faults = [() => first.cut(), () => (second.replies = 'held'), resume]
  for await (const { state } of connect([first.url, second.url], { timeoutMs: 1000 }).job(id).progress()) {
    states.push(state)
    faults.shift()?.()
  }
  t.strictSame([...states.slice(0, 3), states.at(-1)], ['queued', 'queued', 'queued', 'succeeded'])
  t.ok(first.connections >= 2 && second.connections >= 1)
})

t.test("progress ends with a job's error, or with the caller's signal", async (t) => {
  const { id } = await stalledJob(t)
  const job = client.job(id)
  const states = []
  async function follow(options, onState = () => {}) {
    for await (const { state } of job.progress(options)) onState(states.push(state))
  }
  const stop = new AbortController()
  await t.rejects(
    follow({ signal: stop.signal }, () => stop.abort(new Error('enough'))),
    { message: 'enough' },
  )
  const following = t.rejects(follow(), { code: 'CANCELLED' })
  await until('the present state', () => states.length > 1)
  t.has(await job.cancel(), { state: 'cancelled' })
  await following
  t.equal(states.at(-1), 'cancelled')
  await t.rejects(client.job('absent').progress().next(), { code: 'NOT_FOUND' })
})

t.test("a region's lost part comes back only through reset", async (t) => {
  const region = client.region('bytes')
  await cluster.ranks[1].kill()
  await cluster.ranks[1].start()
  await cluster.allUp()
  await region.create({ bytes: 4 })
  t.has((await region.describe()).parts[1], { rank: 1, state: 'lost' })
  await t.rejects(region.read(1), { code: 'DATA_LOST' })
  t.strictSame([await region.reset({ rank: 0 }), await region.reset()], [[], [1]])
  t.strictSame(new Uint8Array(await region.read(1)), new Uint8Array(4))
})
