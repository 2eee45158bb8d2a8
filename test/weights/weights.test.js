// Weights on three ranks of one server, none of which is lost.
import { createReadStream, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs'
import { request } from 'node:http'
import { join } from 'node:path'
import { Readable } from 'node:stream'
import { buffer } from 'node:stream/consumers'
import t from 'tap'
import { Client } from '../../dist/src/client/index.js'
import { decodeSafetensors, encodeHeader, encodeSafetensors } from '../../dist/src/contract/safetensors.js'
import { startWorker, usedBytes } from '../attach/worker.js'
import { startCluster, until } from '../support/cluster.js'
import { freePorts, runHcomd, startHcomd, tempDir } from '../support/processes.js'
import { openSocket } from '../support/sockets.js'
import { refused } from '../tables/forms.js'
import { AS_FILE, MiB, digestOf, download, fileOf, publish, versionsPath } from './files.js'

const cluster = await startCluster(t, {
  ranks: 3,
  args: (rank) => ['--memory-limit', rank === 2 ? '48MiB' : '128MiB', '--socket-dir', tempDir()],
})
await cluster.allUp()
const { ranks } = cluster
const [first, second, third] = ranks
const worker = startWorker(t)

const describe = (name, rank = first) => rank.must('GET', `/v1/weights/${name}`)
const keptOf = async (name) => (await describe(name)).versions.map(({ version }) => version)
const attachPath = (name, version = 'latest') => `${versionsPath(name)}/${version}/attach`
const inPieces = (file) => Readable.from([file.subarray(0, 3), file.subarray(3, 30), file.subarray(30)])
const allFree = () =>
  until('all memory to be free', async () =>
    (await Promise.all(ranks.map(usedBytes))).every((used) => used === 0),
  )

async function create(t, name, definition) {
  t.teardown(() => first.delete(`/v1/weights/${name}`))
  return second.put(`/v1/weights/${name}`, definition)
}

await t.test('versions are numbered, kept, rolled back and announced', async (t) => {
  const events = await openSocket(t, `${third.url}/v1/events`)
  const watch = startHcomd(['watch', '--url', first.url])
  t.teardown(() => watch.kill())
  const none = ranks.map(({ rank }) => ({ rank, version: null }))
  t.hasStrict(await create(t, 'policy'), {
    status: 201,
    body: { keep: 2, durable: true, version: null, versions: [], ranks: none },
  })
  t.equal((await first.put('/v1/weights/policy', { ranks: [2, 1, 0], keep: 2 })).status, 200)
  refused(t, await first.put('/v1/weights/policy', { keep: 3 }), 409, 'CONFLICT')
  refused(t, await first.put('/v1/weights/other', { ranks: [3] }), 400, 'INVALID_REQUEST', /ranks are 0 to 2/)
  t.equal(await download(first, 'policy'), 'NOT_FOUND')
  await until('watch to connect', () => watch.output.stdout.includes('rank 2 up'))

  for (const step of [1, 2, 3]) {
    const file = fileOf(step)
    const { body } = await publish(
      ranks[step - 1],
      'policy',
      step === 2 ? inPieces(file) : file,
      `&labels=step=${step}%1B`,
    )
    const done = ranks.map(({ rank }) => ({ rank, doneBytes: file.length, totalBytes: file.length }))
    t.hasStrict(body, { state: 'succeeded', kind: 'weights', version: step, skippedRanks: [], ranks: done })
    for (const rank of ranks) t.strictSame(await download(rank, 'policy'), [step, digestOf(file)])
  }
  t.hasStrict(await describe('policy', third), {
    version: 3,
    versions: [2, 3].map((version) => ({
      version,
      bytes: fileOf(2).length,
      metadata: { step: `${version}` },
    })),
    ranks: ranks.map(({ rank }) => ({ rank, version: 3 })),
  })
  t.equal(await download(first, 'policy', 1), 'NOT_FOUND')
  refused(t, await publish(first, 'policy', { from: 1 }), 404, 'NOT_FOUND', /kept are: 2, 3/)
  refused(t, await publish(first, 'policy', {}), 400, 'INVALID_REQUEST', /either from/)

  t.has((await publish(third, 'policy', { from: 2 })).body, { version: 4 })
  t.strictSame(
    [await keptOf('policy'), await download(second, 'policy')],
    [
      [3, 4],
      [4, digestOf(fileOf(2))],
    ],
  )
  t.has((await first.must('GET', '/v1/weights')).items, [{ name: 'policy', version: 4 }])
  const heardOf = (rank) => events.messages.filter((event) => event.type === 'weights' && event.rank === rank)
  await until('the events', () => ranks.every(({ rank }) => heardOf(rank).length === 4))
  t.has(
    heardOf(0),
    [1, 2, 3, 4].map((version) => ({ name: 'policy', version })),
  )
  await until('watch to show it', () =>
    watch.output.stdout.includes('weights policy: rank 1 holds version 4'),
  )
  t.match(watch.output.stdout, /publish policy v3 \(step="3\\u001b"\) succeeded/)

  const folder = join(second.dataDir, 'weights')
  const { id } = await describe('policy')
  await until('the old file to go', () => readdirSync(join(folder, id)).length === 2)
  await third.must('DELETE', '/v1/weights/policy')
  t.strictSame([await download(first, 'policy'), readdirSync(folder)], ['NOT_FOUND', []])
  await allFree()
})

await t.test('any dtype, an empty file, and ranges', async (t) => {
  await create(t, 'odd', { durable: false, ranks: [1, 2] })
  const dtypes = { F4: 2, F6_E2M3: 3, F8_E4M3: 4, BOOL: 4, C64: 32 }
  const tensors = Object.entries(dtypes).map(([dtype, bytes]) => [
    dtype,
    { dtype, shape: [4], data: Buffer.alloc(bytes, 1) },
  ])
  const file = encodeSafetensors(Object.fromEntries(tensors))
  t.has((await publish(first, 'odd', encodeSafetensors({}))).body, { version: 1 })
  t.has(
    (await publish(first, 'odd', file, '', { 'content-type': 'application/x-www-form-urlencoded' })).body,
    { version: 2 },
  )
  t.strictSame(
    [await usedBytes(first), await download(first, 'odd')],
    [0, 'NOT_FOUND'],
    'rank 0 only passed it on',
  )

  const get = (headers, version = 'latest') => third.get(`${versionsPath('odd')}/${version}`, headers)
  const { etag } = (await get()).headers
  const { length } = file
  for (const [range, start, end] of [
    ['5-9', 5, 10],
    ['5-', 5, length],
    ['-4', length - 4, length],
    ['0-99999', 0, length],
  ]) {
    const { status, headers, bytes } = await get({ range: `bytes=${range}`, 'if-range': etag })
    t.strictSame(
      [status, headers['content-range'], bytes],
      [206, `bytes ${start}-${end - 1}/${length}`, file.subarray(start, end)],
    )
  }
  t.has(await get({ range: `bytes=${length}-` }), {
    status: 416,
    headers: { 'content-range': `bytes */${length}` },
  })
  t.equal(
    (await get({ range: 'bytes=5-', 'if-range': etag }, 1)).status,
    200,
    'another version is sent whole',
  )
  t.equal((await get({ 'if-none-match': etag })).status, 304)
  refused(t, await get({}, 0), 400, 'INVALID_REQUEST', /"latest"/)
})

await t.test('a cut or invalid upload, or one that does not fit, leaves the current version', async (t) => {
  await create(t, 'kept', { durable: false })
  const file = fileOf(1, MiB)
  await publish(first, 'kept', file)
  const used = await usedBytes(first)
  const unknownDtype = Buffer.from(file.toString('latin1').replace('"U8"', '"U7"'), 'latin1')
  for (const bad of [
    file.subarray(0, -1),
    file.subarray(0, 20),
    Buffer.concat([file, Buffer.alloc(1)]),
    Buffer.alloc(99, 'x'),
    unknownDtype,
  ]) {
    for (const body of [bad, inPieces(bad)])
      refused(t, await publish(first, 'kept', body), 400, 'INVALID_REQUEST', /safetensors/)
  }
  refused(t, await first.post(versionsPath('kept')), 400, 'INVALID_REQUEST', /0 bytes/)
  refused(t, await publish(first, 'none', file), 404, 'NOT_FOUND')
  const huge = encodeHeader({ w: { dtype: 'U8', shape: [2 ** 50] } })
  refused(t, await publish(first, 'kept', Readable.from([huge])), 507, 'OUT_OF_MEMORY')

  const cut = request(first.url + versionsPath('kept'), {
    method: 'POST',
    headers: { ...AS_FILE, 'content-length': file.length },
  })
  cut.on('error', () => {}).write(file.subarray(0, 5000))
  await until('the upload to begin', async () => (await usedBytes(first)) > used)
  await second.must('POST', '/v1/collectives?wait=true', { op: 'barrier' })
  cut.destroy()
  t.has((await publish(first, 'kept', file)).body, { version: 2 }, 'none of them took a number')

  t.has((await publish(first, 'kept', fileOf(3, 50 * MiB))).body, {
    code: 'OUT_OF_MEMORY',
    ranks: [2],
    outcome: 'none',
  })
  for (const rank of ranks) t.strictSame(await download(rank, 'kept'), [2, digestOf(file)])
  await until(
    'their memory to be free',
    async () => (await usedBytes(first)) === 2 * used && (await usedBytes(second)) === 2 * used,
  )
  t.has((await publish(first, 'kept', file)).body, { version: 4 })
})

await t.test('a held version outlives its drop, and no client can write to it', async (t) => {
  await create(t, 'held', { durable: false, keep: 1 })
  const file = fileOf(1, 24 * MiB)
  await publish(first, 'held', file)
  const held = await Promise.all(ranks.map((rank) => rank.must('POST', attachPath('held'))))
  for (const [at, ticket] of held.entries()) held[at] = await worker.redeem(ticket)
  const inodes = new Set()
  for (const memory of held) {
    inodes.add(await memory.call('inode'))
    t.strictSame(await memory.call('allowed_changes'), [])
  }
  t.equal(inodes.size, 1, 'the ranks of a server share one copy')
  await held[0].write(100, Buffer.alloc(100))
  t.strictSame(
    await download(first, 'held'),
    [1, digestOf(file)],
    "a write to a private map stays the worker's",
  )
  t.has(
    (await describe('held')).pins,
    ranks.map(({ rank }) => ({ rank, version: 1, pid: worker.pid })),
  )
  for (const method of ['PUT', 'POST', 'DELETE'])
    t.equal((await first.request(method, `${versionsPath('held')}/1`, fileOf(2))).status, 404)
  refused(t, await first.put('/v1/regions/held/ranks/0', fileOf(2)), 404, 'NOT_FOUND')

  const unread = await new Promise((resolve) =>
    request(`${first.url}${versionsPath('held')}/1`, resolve).end(),
  )
  await held[0].call('close')
  await publish(first, 'held', fileOf(2))
  await first.must('DELETE', '/v1/weights/held')
  t.ok((await usedBytes(third)) >= file.length, 'it still counts')
  t.equal(await held[2].call('digest'), digestOf(file))
  t.equal(digestOf(await buffer(unread)), digestOf(file))
  for (const memory of held.slice(1)) await memory.call('close')
  await allFree()
})

await t.test('from an attached region, also after the job that fills it', async (t) => {
  await create(t, 'staged', { durable: false })
  await first.must('PUT', '/v1/regions/stage', { bytes: MiB, attachable: true })
  t.teardown(() => first.delete('/v1/regions/stage'))
  const stage = await worker.attach(second, '/v1/regions/stage/attach')
  t.teardown(() => stage.call('close'))
  const place = { region: 'stage', offset: 24, generation: stage.generation }
  refused(t, await publish(second, 'staged', place), 400, 'INVALID_REQUEST', /safetensors/)
  await stage.write(24, encodeHeader({ w: { dtype: 'U8', shape: [MiB] } }))
  refused(t, await publish(second, 'staged', place), 400, 'OUT_OF_RANGE')
  const file = fileOf(1, 300_000)
  await stage.write(24, file)
  refused(t, await publish(second, 'staged', { ...place, generation: 'old' }), 410, 'DATA_LOST')
  t.has((await publish(second, 'staged', place)).body, { version: 1 })
  await stage.write(24, fileOf(2, 300_000))
  t.strictSame(await download(second, 'staged'), [1, digestOf(file)])

  const fill = { op: 'broadcast', root: 1, dtype: 'uint8', count: MiB, input: { region: 'stage' } }
  const { id } = await first.must('POST', '/v1/collectives', fill)
  t.has((await publish(third, 'staged', { region: 'stage', offset: 24, after: [id] })).body, { version: 2 })
  t.strictSame(await download(first, 'staged'), [2, digestOf(fileOf(2, 300_000))])
})

await t.test('a reader waits for a version, and a publisher is retried without harm', async (t) => {
  const client = new Client(cluster.urls).weights('late')
  const waiting = client.download({ minVersion: 2, timeoutMs: 60_000 })
  refused(t, await first.post(`${attachPath('late')}?timeoutMs=20`), 504, 'TIMEOUT')
  await create(t, 'late', { durable: false, keep: 8 })
  const key = { 'idempotency-key': 'one' }
  const tries = await Promise.all(ranks.map((rank) => publish(rank, 'late', fileOf(1), '', key)))
  t.equal(new Set(tries.map(({ body }) => `${body.state} ${body.id}`)).size, 1)
  refused(t, await publish(first, 'late', fileOf(2), '', key), 409, 'CONFLICT')
  t.equal((await keptOf('late')).length, 1)

  const jobs = await Promise.all(
    [2, 3, 4].map((step) => client.publish(() => inPieces(fileOf(step)), { labels: { step: `${step}` } })),
  )
  for (const { version, labels } of jobs)
    t.strictSame(await download(third, 'late', version), [version, digestOf(fileOf(labels.step))])
  const { version, file } = await waiting
  t.strictSame([version >= 2, digestOf(file)], [true, (await download(first, 'late', version))[1]])
  const { id } = await client.rollBack(jobs[0].version, { wait: false })
  t.has(await new Client(third.url).job(id).wait(), { state: 'succeeded' })
  t.strictSame((await client.download()).file, fileOf(2))

  const unreadable = () =>
    Readable.from([fileOf(5).subarray(0, 200)]).flatMap(() => Promise.reject(new Error('no disk')))
  await t.rejects(client.publish(unreadable), { message: 'no disk' })
  await t.rejects(
    client.publish(() => createReadStream(join(tempDir(), 'missing'))),
    { code: 'ENOENT' },
  )
})

await t.test('the client opens no file for a rank that it cannot reach', async (t) => {
  const client = new Client(`http://127.0.0.1:${await freePorts()}`, { retries: 1 })
  const file = () => Readable.from([t.fail('the file was opened')])
  await t.rejects(client.weights('late').publish(file), { code: 'RANK_UNAVAILABLE' })
})

await t.test('hcomd publish', async (t) => {
  t.teardown(() => first.delete('/v1/weights/model'))
  const folder = tempDir()
  const run = (path, ...flags) => runHcomd(['publish', 'model', path, '--url', second.url, ...flags])
  const tensor = (dtype, count, bytes, fill) => ({
    dtype,
    shape: [count],
    data: Buffer.alloc(count * bytes, fill),
  })
  const shards = [
    { mask: tensor('BOOL', 3, 1, 1), 0: tensor('F16', 5, 2, 2) },
    { b: tensor('F32', MiB, 4, 3) },
  ]
  const nameOf = (at) => `model-0000${at + 1}-of-00002.safetensors`
  const write = (where, at) =>
    writeFileSync(join(where, nameOf(at)), encodeSafetensors(shards[at], { format: 'pt', shard: `${at}` }))
  const [partial, mixed] = [join(folder, 'partial'), join(folder, 'mixed')]
  for (const where of [partial, mixed]) mkdirSync(where)
  for (const [where, at] of [
    [folder, 0],
    [folder, 1],
    [partial, 0],
    [mixed, 0],
  ])
    write(where, at)
  for (const where of [folder, mixed]) writeFileSync(join(where, 'consolidated.safetensors'), fileOf(1))
  const index = { weight_map: { mask: nameOf(0), 0: nameOf(0), b: nameOf(1) } }
  writeFileSync(join(folder, 'model.safetensors.index.json'), JSON.stringify(index))

  const [whole, incomplete, ambiguous] = await Promise.all([
    run(folder, '--keep', 3),
    run(partial),
    run(mixed),
  ])
  t.match(whole, {
    code: 0,
    stdout: /version 1 of model to 3 ranks: 3 tensors from 2 files/,
    stderr: /metadata "shard"[^]*100%/,
  })
  t.match(incomplete, { code: 1, stderr: /has 1 of the model's 2 shards/ })
  t.match(ambiguous, { code: 1, stderr: /several files that may be models/ })
  const merged = await third.must('GET', `${versionsPath('model')}/latest`)
  const { tensors, metadata } = decodeSafetensors(merged)
  t.strictSame(metadata, { format: 'pt' })
  for (const [name, { dtype, shape, data }] of Object.entries({ ...shards[0], ...shards[1] })) {
    const found = tensors.get(name)
    t.strictSame([found.dtype, found.shape, digestOf(found.data)], [dtype, shape, digestOf(data)])
    t.equal((found.data.byteOffset - merged.byteOffset) % (data.length / shape[0]), 0, 'it is aligned')
  }

  rmSync(join(folder, nameOf(1)))
  const [single, missing] = await Promise.all([run(join(mixed, 'consolidated.safetensors')), run(folder)])
  t.match([single, missing], [{ code: 0 }, { code: 1, stderr: /00002-of-00002.*cannot read/ }])
  t.strictSame(await download(first, 'model'), [2, digestOf(fileOf(1))])
  t.equal((await describe('model')).keep, 3)
})
