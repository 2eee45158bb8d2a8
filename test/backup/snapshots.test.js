// The routes that backups are made of.
import t from 'tap'
import { Client } from '../../dist/src/client/index.js'
import {
  SAFETENSORS_TYPE,
  decodeSafetensors,
  encodeSafetensors,
} from '../../dist/src/contract/safetensors.js'
import { startCluster, until } from '../support/cluster.js'
import { floatsOf, pagePath, readSnapshot, storedRows } from './stored.js'

const cluster = await startCluster(t, { ranks: 3 })
const [first, second, third] = cluster.ranks
const clients = cluster.urls.map((url) => new Client(url))
const [client] = clients
const keys = Array.from({ length: 40 }, (_, key) => key)
const filled = (value, count = keys.length) => new Float32Array(count).fill(value)
const take = (tables, through = second) => through.must('POST', '/v1/snapshots', { tables })
const valuesIn = (rows) => [...new Set(Object.values(rows).flatMap(({ vectors }) => floatsOf(vectors)))]
const usedBytes = async () => (await client.cluster()).ranks[0].memory.usedBytes

async function createFilled(name, value, more, through = client) {
  await through.table(name).create({ dim: 1, keyType: 'uint64', ...more })
  await through.table(name).write(keys, filled(value))
}

t.test(
  'a step over two tables is in a snapshot whole or not at all, and in it if acknowledged before',
  async (t) => {
    const optimizer = { type: 'sgd', lr: 1 }
    await createFilled('a', 0, { optimizer })
    await createFilled('b', 0, { optimizer, durable: false })
    const steps = { begun: 0, acknowledged: 0, running: true }
    const writers = [...clients, ...clients].map(async (through) => {
      const features = through.features(['a', 'b'])
      for (; steps.running; steps.acknowledged++) {
        steps.begun++
        await features.gradient([...keys, ...keys], [keys.length, keys.length], filled(-1, 2))
      }
    })
    const seen = new Set()
    for (let round = 0; round < 30; round++) {
      const least = steps.acknowledged
      const snapshot = await take(undefined, cluster.ranks[round % 3])
      const most = steps.begun
      const { a, b } = await readSnapshot(third, snapshot)
      const values = valuesIn([...Object.values(a), ...Object.values(b)])
      t.ok(
        values.length === 1 && values[0] >= least && values[0] <= most,
        `${values} is within ${least} to ${most}`,
      )
      seen.add(values[0])
    }
    steps.running = false
    await Promise.all(writers)
    t.ok(seen.size > 10, 'writes went on')
  },
)

t.test(
  'a snapshot is untouched by later sets, deletes, new keys and drops, and gives its memory back',
  async (t) => {
    const before = await usedBytes()
    await createFilled('changed', 1, { maxRows: 1000 })
    await createFilled('indexed', 2, { keyType: 'index', rows: keys.length })
    const names = ['changed', 'indexed']
    const stored = await storedRows(first, names)
    const snapshot = await take(names)
    await client.table('changed').delete(keys.slice(0, 20))
    await client.table('changed').write(
      keys.map((key) => key + 30),
      filled(7),
    )
    await client.table('indexed').write(keys.slice(10), filled(7, 30))
    for (const name of names) await client.table(name).drop()
    t.strictSame(await readSnapshot(first, snapshot), stored)
    t.strictSame(
      names.map((name) => valuesIn(stored[name])),
      [[1], [2]],
    )
    await until('the memory', async () => (await usedBytes()) === before)
  },
)

t.test('a large shard comes in pages that a load takes', async (t) => {
  const count = 1_800_000
  const definition = { dim: 1, keyType: 'index', rows: count, dtype: 'float16', durable: false }
  await client.table('large').create({ ...definition, init: { type: 'uniform', low: 1, high: 2 } })
  await client.table('copy').create(definition)
  const snapshot = await take(['large'])
  let pages = 0
  for (let left = count / 3; left > 0; pages++) {
    const page = await second.must('GET', pagePath(snapshot, 0, pages))
    left -= (await second.must('POST', '/v1/tables/copy/load', page, { 'content-type': SAFETENSORS_TYPE }))
      .written
  }
  t.ok(pages > 1)
  const ofFirstRank = [0, 3 * 262_144, count - 3]
  const [large, copy] = await Promise.all(
    ['large', 'copy'].map((name) => client.table(name).lookup(ofFirstRank)),
  )
  t.strictSame(copy.vectors, large.vectors)
  await second.must('DELETE', `/v1/snapshots/${snapshot.id}`)
  for (const name of ['large', 'copy']) await client.table(name).drop()
})

t.test('pages come in order, and a load takes only what the table stores', async (t) => {
  const snapshot = await take(['a'])
  t.match(await first.get(pagePath(snapshot, 0, 1)), { status: 409, body: { detail: /next page is 0/ } })
  t.match(await first.get(pagePath(snapshot, 3, 0)), { status: 400 })
  const page = await first.must('GET', pagePath(snapshot, 1, 0))
  t.strictSame(await third.must('GET', pagePath(snapshot, 1, 0)), page)
  t.match(await first.get(pagePath(snapshot, 1, 1)), { status: 404, body: { detail: /have been read/ } })
  await first.must('DELETE', `/v1/snapshots/${snapshot.id}`)
  t.match(await first.get(pagePath(snapshot, 2, 0)), { status: 404 })
  t.match(await first.post('/v1/snapshots', { tables: ['nope'] }), { status: 404 })

  const tensors = Object.fromEntries(decodeSafetensors(page).tensors)
  const count = tensors.keys.shape[0]
  const writtenAt = { dtype: 'I64', shape: [count, 1], data: Buffer.alloc(8 * count) }
  async function loadInto(definition, more) {
    await client.table('target').create({ dim: 1, keyType: 'uint64', ...definition })
    const body = encodeSafetensors({ ...tensors, ...more })
    const reply = await first.post('/v1/tables/target/load', body, { 'content-type': SAFETENSORS_TYPE })
    await client.table('target').drop()
    return reply.body
  }
  t.strictSame(await loadInto({}, { writtenAt }), { written: count })
  t.match(await loadInto({ dim: 2 }), { status: 400, outcome: 'none', detail: /"vectors" has shape/ })
  t.match(await loadInto({ dtype: 'int8' }), { status: 400, detail: /"F32"; it must be one of U8/ })
  t.match(await loadInto({ optimizer: { type: 'adam', lr: 1 } }), {
    status: 400,
    detail: /"state" is missing/,
  })
  t.match(await loadInto({}, { state: tensors.vectors }), { status: 400, detail: /unknown tensor "state"/ })
  t.match(await loadInto({ keyType: 'index', rows: 1 }), { code: 'OUT_OF_RANGE' })
})

t.test('renames happen together or not at all', async (t) => {
  for (const name of ['x', 'y', 'z']) await createFilled(name, 0)
  const ids = async () => Object.fromEntries((await clients[2].tables()).map(({ name, id }) => [name, id]))
  const before = await ids()
  const rename = (body) => second.post('/v1/renames', body)
  const xTo = (to) => ['x', to]
  t.match(await rename({ pairs: [xTo('w'), ['y', 'z']] }), { status: 409, body: { outcome: 'none' } })
  t.match(await rename({ pairs: [xTo('w'), ['nope', 'v']] }), { status: 404 })
  t.match(await rename({ pairs: [xTo('w'), ['y', 'w']] }), { status: 400 })
  t.match(await rename({ pairs: [xTo('w')], ids: { x: before.y } }), { status: 409 })
  t.strictSame(await ids(), before)
  t.match(await rename({ pairs: [xTo('y'), ['y', 'z']], replace: true }), { status: 204 })
  t.strictSame(await ids(), { a: before.a, b: before.b, y: before.x, z: before.y })
})

t.test('only so many are held, and one that is not renewed goes', async (t) => {
  const { ranks } = await startCluster(t, { ranks: 3, limits: { snapshots: 2, snapshotIdleMs: 3000 } })
  const [first, second, third] = ranks
  await createFilled('a', 0, {}, new Client(first.url))
  const renewed = await take(['a'], second)
  const left = await take(['a'], second)
  t.match(await first.post('/v1/snapshots', {}), { status: 429, body: { detail: /\(snapshots\)/ } })
  await until('the second to go', async () => {
    await first.must('POST', `/v1/snapshots/${renewed.id}/renew`)
    return (await third.post('/v1/snapshots', {})).status === 201
  })
  t.match(await first.get(pagePath(left, 0, 0)), { status: 404, body: { detail: /snapshotIdleMs/ } })
  t.equal(Object.keys((await readSnapshot(first, renewed)).a).length, keys.length)
})

t.test('a cut that a rank holds up fails, and lets writes go on', async (t) => {
  const limits = { snapshotCutMs: 1500 }
  const [first, , third] = (await startCluster(t, { ranks: 3, limits })).ranks
  await first.must('PUT', '/v1/tables/near', { dim: 1, keyType: 'index', rows: 3, durable: false })
  third.signal('SIGSTOP')
  let cut
  const cutting = first.post('/v1/snapshots', {}).then((reply) => (cut = reply))
  for (let pausedMs = 0; pausedMs < limits.snapshotCutMs / 2 && !cut;) {
    const startMs = performance.now()
    await first.must('POST', '/v1/tables/near/write', { keys: [0], vectors: [[1]] })
    pausedMs = performance.now() - startMs
  }
  t.equal(cut, undefined, 'a write that had waited landed while the rank was still stopped')
  third.signal('SIGCONT')
  t.match(await cutting, { body: { retryable: true } })
})
