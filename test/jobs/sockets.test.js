// Both WebSockets, and hcomd watch.
import { readFileSync } from 'node:fs'
import { connect } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import t from 'tap'
import { limits } from '../../dist/src/contract/limits.js'
import { encodeSafetensors } from '../../dist/src/contract/safetensors.js'
import { decode, encode } from '../conformance/elements.js'
import { partPath } from '../conformance/forms.js'
import { startCluster, until } from '../support/cluster.js'
import { runHcomd, startHcomd } from '../support/processes.js'
import { openSocket } from '../support/sockets.js'

const cluster = await startCluster(t, { ranks: 2, args: ['--silence-ms', 180_000] })
await cluster.allUp()
const [first, second] = cluster.ranks
const WAIT = '/v1/collectives?wait=true'
const small = { op: 'allreduce', dtype: 'int32', inputs: [[1], [2]] }
const bytes = 2 ** 28
// Software arithmetic over several passes: long enough to be seen moving on any machine.
const long = {
  op: 'allreduce',
  dtype: 'float16',
  reduce: 'adasum',
  count: bytes / 2,
  input: { region: 'big' },
  timeoutMs: 200_000,
}
await first.must('PUT', '/v1/regions/big', { bytes })

await t.test(
  "events tell of another rank's jobs, in order and without outputs, and can be replayed",
  async (t) => {
    const live = await openSocket(t, `${second.url}/v1/events`)
    const { id } = await first.must('POST', WAIT, small)
    await live.first(({ job }) => job?.state === 'succeeded')
    const { messages } = live
    t.strictSame(
      messages.map(({ type, job }) => [type, job.id, job.state, job.outputs]),
      ['queued', 'running', 'succeeded'].map((state) => ['job', id, state, undefined]),
    )
    t.strictSame(
      messages.map(({ seq }) => seq - messages[0].seq),
      [0, 1, 2],
    )

    const replay = await openSocket(t, `${second.url}/v1/events?after=${messages[0].seq}`)
    await replay.first(({ job }) => job?.state === 'succeeded')
    t.strictSame(replay.messages, messages.slice(1))
    for (const after of [5, messages[2].seq + 1]) {
      t.has(await (await openSocket(t, `${second.url}/v1/events?after=${after}`)).first(Boolean), {
        type: 'gap',
      })
    }
    const late = await openSocket(t, `${second.url}/v1/events?job=${id}`)
    t.strictSame((await late.first(Boolean)).job, messages[2].job, 'the present state of one job')
    await t.rejects(openSocket(t, `${second.url}/v1/events?job=0-none`), /404/)
    t.match((await first.get('/v1/events')).body, { status: 400, detail: /WebSocket/ })
  },
)

await t.test('many watchers get every event, for far fewer system calls than one each', async (t) => {
  const watchers = await Promise.all(
    Array.from({ length: 100 }, () => openSocket(t, `${first.url}/v1/events`)),
  )
  const writeCalls = () => Number(/syscw: (\d+)/.exec(readFileSync(`/proc/${first.pid}/io`, 'utf8'))[1])
  const tags = Array.from({ length: 200 }, (_, tag) => tag)
  const sends = tags.map(
    (tag) => `POST /v1/messages?to=0&tag=${tag} HTTP/1.1\r\nHost: localhost\r\nContent-Length: 0\r\n\r\n`,
  )
  const before = writeCalls()
  const sender = connect(new URL(first.url).port, '127.0.0.1').resume()
  t.teardown(() => sender.destroy())
  sender.write(sends.join(''))
  await until('all events', () => watchers.every(({ messages }) => messages.length === 2 * tags.length))
  const calls = writeCalls() - before
  t.ok(
    calls < watchers.length * tags.length,
    `${calls} writes for ${watchers.length * 2 * tags.length} frames`,
  )
  const arrivals = ({ messages }) =>
    messages.flatMap(({ event, tag }) => (event === 'receiveRequest' ? tag : [])).join()
  t.strictSame([...new Set(watchers.map(arrivals))], [tags.join()])
})

await t.test('progress rises through real bytes, and hcomd watch draws it for each rank', async (t) => {
  const watch = startHcomd(['watch', '--url', second.url])
  t.teardown(() => watch.kill())
  await until('watch to connect', () => watch.output.stdout.includes('rank 1 up'))
  second.signal('SIGSTOP')
  const { id } = await first.must('POST', '/v1/collectives', long)
  const events = await openSocket(t, `${first.url}/v1/events?job=${id}`)
  second.signal('SIGCONT')
  await first.must('POST', WAIT, small)
  await events.first(({ job }) => job.state === 'succeeded')
  await until('watch to see the end', () =>
    watch.output.stdout.includes(`job ${id}: allreduce on hccl_world_group succeeded`),
  )

  t.ok(
    events.messages.every(({ job }) => job.id === id),
    'only that job',
  )
  t.equal(events.messages[0].job.state, 'queued')
  for (const rank of [0, 1]) {
    const done = events.messages.map(({ job }) => job.ranks[rank].doneBytes)
    t.strictSame(
      done,
      done.toSorted((a, b) => a - b),
    )
    t.ok(
      done.some((each) => each > 0 && each < bytes),
      `rank ${rank} is seen part of the way`,
    )
    t.match(
      watch.output.stdout,
      new RegExp(`rank ${rank} \\[#+\\.+\\] +\\d\\d?% [^]*rank ${rank} \\[#+\\] 100%  256 MiB of 256 MiB`),
    )
  }
  t.has(await runHcomd(['watch', id, '--url', second.url]), { code: 0 })
  t.match(await runHcomd(['watch', '0-none', '--url', second.url]), { code: 1, stderr: /NOT_FOUND/ })
})

await t.test('a region dropped under a running job stays until the job ends', async (t) => {
  const { id } = await first.must('POST', '/v1/collectives', long)
  const events = await openSocket(t, `${first.url}/v1/events?job=${id}`)
  await events.first(({ job }) => job.state !== 'queued')
  await first.must('DELETE', '/v1/regions/big')
  t.has((await events.first(({ job }) => !['queued', 'running'].includes(job.state))).job, {
    state: 'succeeded',
  })
  await until(
    'the memory to be freed',
    async () => (await first.must('GET', '/v1/cluster')).ranks[0].memory.usedBytes < bytes,
  )
})

await t.test('/v1/rpc', async (t) => {
  await first.must('PUT', '/v1/tables/rows', { dim: 2, keyType: 'uint64', durable: false })
  await first.must('PUT', '/v1/regions/r', { bytes: 4 })
  const socket = await openSocket(t, `${second.url}/v1/rpc`)
  let lastId = 0
  const send = (fields, tensors) => {
    const request = JSON.stringify({ id: ++lastId, ...fields })
    socket.send(tensors ? encodeSafetensors(tensors, { request }) : request)
    return lastId
  }
  const replyTo = (wanted) => socket.first(({ id }) => id === wanted)
  const call = (...args) => replyTo(send(...args))
  const floats = (shape, values) => ({ dtype: 'F32', shape, data: encode('float32', values) })
  const keys = (...values) => ({ dtype: 'U64', shape: [values.length], data: encode('uint64', values) })
  const table = 'rows'

  await t.test('writes and looks up, in text and in binary', async (t) => {
    t.has(await call({ call: 'write', table, body: { keys: [1], vectors: [[1, 2]] } }), {
      result: { written: 1 },
    })
    const add = [
      { call: 'write', table, body: { mode: 'add' }, idempotencyKey: 'k' },
      { keys: keys(1), vectors: floats([1, 2], [10, 10]) },
    ]
    for (const repeat of [add, add]) t.has(await call(...repeat), { result: { written: 1 } })
    t.has(await call({ call: 'lookup', table, body: { keys: [1] } }), { result: { vectors: [[11, 12]] } })
    const { tensors } = await call(
      { call: 'lookup', table, body: { missing: 'zeros' } },
      { keys: keys(2, 1) },
    )
    t.strictSame(
      [decode('float32', tensors.get('vectors').data), [...tensors.get('found').data]],
      [
        [0, 0, 11, 12],
        [0, 1],
      ],
    )
    socket.send('{"id":"exact","call":"lookup","table":"rows","body":{"keys":[9007199254740993]}}')
    t.match((await replyTo('exact')).error, { code: 'KEY_NOT_FOUND', detail: /9007199254740993/ })
  })

  await t.test('runs jobs', async (t) => {
    t.has(await call({ call: 'collective', body: small }), {
      result: { state: 'succeeded', outputs: [[3], [3]] },
    })
    const body = { op: 'gather', root: 1, dtype: 'float32' }
    const { tensors, result } = await call(
      { call: 'collective', body },
      { 'inputs.0': floats([1], [1]), 'inputs.1': floats([1], [2]) },
    )
    t.strictSame(
      [result.state, [...tensors.keys()], decode('float32', tensors.get('outputs.1').data)],
      ['succeeded', ['outputs.1'], [1, 2]],
    )
    t.match((await call({ call: 'collective', body }, { 'inputs.0': keys(1) })).error, {
      detail: /inputs.0 is "U64"/,
    })

    await first.must('PUT', partPath('r', 0), Buffer.from('abcd'))
    const items = [{ remoteRank: 0, remote: { region: 'r' }, local: { region: 'r' }, length: 4 }]
    t.has(await call({ call: 'transfer', body: { type: 'read', rank: 1, items } }), {
      result: { state: 'succeeded' },
    })
    t.equal(String(await first.must('GET', partPath('r', 1))), 'abcd')
  })

  await t.test('answers out of order, and takes more than it has in flight', async (t) => {
    await first.must('PUT', '/v1/groups/alone', { ranks: [1] })
    first.signal('SIGSTOP')
    const slow = send({ call: 'collective', body: small })
    const quick = Array.from({ length: 4 * limits.rpcInFlight }, (_, value) =>
      send({ call: 'collective', body: { ...small, group: 'alone', inputs: [[value]] } }),
    )
    await replyTo(quick.at(-1))
    t.notOk(socket.messages.some(({ id }) => id === slow))
    first.signal('SIGCONT')
    t.has(await replyTo(slow), { result: { state: 'succeeded' } })
    t.strictSame(
      (await Promise.all(quick.map(replyTo))).map(({ result }) => result.outputs[0][0]),
      [...quick.keys()],
    )
  })

  await t.test('answers a bad message with an error, and stays open', async (t) => {
    t.match((await call({ call: 'scan' })).error, { status: 400, detail: /call is "scan"/ })
    t.match((await call({ call: 'lookup', body: { keys: [1] } })).error, { status: 400, detail: /"table"/ })
    t.match((await call({ call: 'lookup', table, body: { keys: [1], mising: 'zeros' } })).error, {
      detail: /"mising"/,
    })
    for (const junk of [
      '{',
      'null',
      '{"call":"lookup"}',
      Buffer.from('junk'),
      encodeSafetensors({ keys: keys(1) }),
    ])
      socket.send(junk)
    t.has(await call({ call: 'lookup', table, body: { keys: [1] } }), { result: {} })
    t.strictSame(
      socket.messages.filter(({ id }) => id === null).map(({ error }) => error.status),
      Array(5).fill(400),
    )
  })
})

await t.test('the watchers of a rank that stalled hear an end of the jobs that it missed', async (t) => {
  const other = await startCluster(t, { ranks: 2, args: ['--silence-ms', 2000] })
  await other.allUp()
  const [accepting, stalling] = other.ranks
  await accepting.must('PUT', '/v1/regions/big', { bytes })
  const watcher = await openSocket(t, `${stalling.url}/v1/events`)
  const jobs = await Promise.all([1, 2, 3, 4].map(() => accepting.must('POST', '/v1/collectives', long)))
  const { id } = await accepting.must('POST', '/v1/collectives', {
    op: 'barrier',
    after: jobs.map(({ id }) => id),
  })
  await watcher.first(({ job }) => job?.id === id)
  stalling.signal('SIGSTOP')
  t.has(await accepting.must('GET', `/v1/jobs/${id}?wait=true`), { state: 'failed' })
  // Until it must take itself to have stalled.
  await sleep(1000)
  stalling.signal('SIGCONT')
  t.has(await watcher.first(({ job }) => job?.id === id && job.error), { job: { state: 'failed' } })
})
