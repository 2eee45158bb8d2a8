import { randomBytes } from 'node:crypto'
import { readdirSync, readlinkSync, rmSync, statSync } from 'node:fs'
import { dirname, join } from 'node:path'
import t from 'tap'
import { Client } from '../../dist/src/client/index.js'
import { decode, encode } from '../conformance/elements.js'
import { joinPath, partPath } from '../conformance/forms.js'
import { startCluster, until } from '../support/cluster.js'
import { tempDir } from '../support/processes.js'
import { openSocket } from '../support/sockets.js'
import { refused } from '../tables/forms.js'
import { startWorker, usedBytes } from './worker.js'

const MiB = 2 ** 20
const socketDir = join(tempDir(), 'sockets')
const cluster = await startCluster(t, {
  args: ['--socket-dir', socketDir, '--memory-limit', '64MiB'],
  limits: { attachTicketMs: 1500 },
})
await cluster.allUp()
const { ranks } = cluster
const [first, second] = ranks
const worker = startWorker(t)

const create = (name, bytes, fields) =>
  first.must('PUT', `/v1/regions/${name}`, { bytes, attachable: true, ...fields })
const attachPath = (name) => `/v1/regions/${name}/attach`
const ints = (...values) => encode('int32', values)
const intsAt = async (memory, offset, count) => decode('int32', await memory.read(offset, 4 * count))
const joinAt = (rank, fields, body) =>
  rank.post(joinPath('k', { op: 'allreduce', dtype: 'int32', ...fields }), body)
const segmentsOf = ({ pid }) =>
  readdirSync(`/proc/${pid}/fd`).filter((fd) => {
    try {
      return readlinkSync(`/proc/${pid}/fd/${fd}`).includes('hcomd-segment')
    } catch {
      return false
    }
  }).length

await create('grads', 4 * MiB)
const mapped = [
  await worker.attach(first, attachPath('grads')),
  await worker.attach(second, attachPath('grads')),
]

await t.test("a worker maps its rank's part itself, and can change only its bytes", async (t) => {
  t.has(mapped[1], { rank: 1, bytes: 4 * MiB })
  t.equal(dirname(mapped[1].socket), socketDir)
  t.equal(statSync(mapped[1].socket).mode & 0o666, 0o666, 'other users can connect')
  await mapped[1].write(8, ints(5, 6))
  t.strictSame(
    decode('int32', await first.must('GET', '/v1/regions/grads/ranks/1?offset=4&length=12')),
    [0, 5, 6],
  )
  await second.must('PUT', partPath('grads', 0), ints(9))
  t.strictSame(await intsAt(mapped[0], 0, 3), [9, 0, 0])
  t.strictSame(await mapped[0].call('allowed_changes'), ['madvise', 'map', 'mprotect', 'punch', 'write'])
})

await t.test('what cannot be attached is refused, and a ticket works once, for a while', async (t) => {
  await first.must('PUT', '/v1/regions/plain', { bytes: 64, attachable: false })
  t.equal((await first.put('/v1/regions/plain', { bytes: 64 })).status, 200)
  refused(t, await first.post(attachPath('plain')), 422, 'UNSUPPORTED', /"attachable": true/)
  refused(t, await first.put('/v1/regions/plain', { bytes: 64, attachable: true }), 409, 'CONFLICT')
  refused(t, await first.put('/v1/regions/big', { bytes: 64 * MiB, attachable: true }), 507, 'OUT_OF_MEMORY')
  await create('far', 0, { ranks: [1] })
  refused(t, await first.post(attachPath('far')), 404, 'NOT_FOUND', /no part on rank 0/)
  await first.must('DELETE', '/v1/regions/far')

  const ticket = await first.must('POST', attachPath('grads'))
  t.match(await worker.redeem({ ...ticket, socket: mapped[1].socket }), { error: { code: 'NOT_FOUND' } })
  t.match(await worker.redeem(ticket, 'x'.repeat(300)), { error: { code: 'INVALID_REQUEST' } })
  await (await worker.redeem(ticket)).call('close')
  t.match(await worker.redeem(ticket), { error: { code: 'NOT_FOUND', detail: /works once/ } })
  rmSync(ticket.socket)
  await (await worker.attach(first, attachPath('grads'))).call('close')
})

await t.test('a pin outlives the drop, counts against the limit, and ends with its process', async (t) => {
  const before = await usedBytes(first)
  await create('held', 40 * MiB)
  const holder = startWorker(t)
  const memory = await holder.attach(first, attachPath('held'))
  await second.must('POST', attachPath('held'))
  await memory.write(MiB, ints(7))
  const pin = {
    kind: 'region',
    name: 'held',
    rank: 0,
    bytes: 40 * MiB,
    pid: holder.pid,
    uid: process.getuid(),
  }
  t.has((await second.must('GET', '/v1/regions/held')).pins, [pin])

  await first.must('DELETE', '/v1/regions/held')
  t.strictSame(await intsAt(memory, MiB, 1), [7])
  t.equal(await usedBytes(first), before + 40 * MiB)
  t.has(
    (await second.must('GET', '/v1/attachments')).items.filter(({ name }) => name === 'held'),
    [pin],
  )
  refused(t, await first.put('/v1/regions/held', { bytes: 40 * MiB, ranks: [0] }), 507, 'OUT_OF_MEMORY')
  await holder.kill()
  await until('the pin to end', async () => (await usedBytes(first)) === before)
  await until('the unused ticket to lapse', async () => (await usedBytes(second)) === before)
})

await t.test('joins by place', async (t) => {
  const both = async (fieldsOf) => {
    const replies = await Promise.all(ranks.map((rank) => joinAt(rank, fieldsOf(rank.rank))))
    t.strictSame(
      replies.map(({ status, bytes }) => [status, bytes.length]),
      [
        [200, 0],
        [200, 0],
      ],
    )
    return replies
  }
  const offsets = [0, 3 * MiB]
  const fill = () =>
    Promise.all(mapped.map((memory, rank) => memory.write(offsets[rank], ints(rank + 1, 10 * rank))))
  const own = (rank) => ({
    inputRegion: 'grads',
    inputOffset: offsets[rank],
    inputGeneration: mapped[rank].generation,
  })

  await fill()
  const [{ headers }] = await both((rank) => ({ ...own(rank), count: 2, labels: `step=7,r${rank}=a` }))
  for (const rank of [0, 1]) t.strictSame(await intsAt(mapped[rank], offsets[rank], 3), [3, 10, 0])
  t.strictSame((await first.must('GET', `/v1/jobs/${headers['hcomd-job']}`)).labels, {
    step: '7',
    r0: 'a',
    r1: 'a',
  })

  await fill()
  await both((rank) => ({
    ...own(rank),
    op: 'allgather',
    count: 2,
    outputRegion: rank ? 'plain' : 'grads',
    outputOffset: 16,
  }))
  t.strictSame(await intsAt(mapped[0], 16, 4), [1, 0, 2, 10])
  t.strictSame(
    decode('int32', await first.must('GET', '/v1/regions/plain/ranks/1?offset=16&length=16')),
    [1, 0, 2, 10],
  )

  await both((rank) => ({
    op: 'broadcast',
    root: 1,
    count: 2,
    ...(rank ? own(1) : { outputRegion: 'grads', outputOffset: 64 }),
  }))
  t.strictSame(await intsAt(mapped[0], 64, 2), [2, 10])

  await t.test('meet joins with a body', async (t) => {
    await fill()
    const [, { bytes }] = await Promise.all([
      joinAt(first, { ...own(0), count: 2 }),
      joinAt(second, { count: 2 }, ints(5, 5)),
    ])
    t.strictSame(
      [await intsAt(mapped[0], 0, 2), decode('int32', bytes)],
      [
        [6, 5],
        [6, 5],
      ],
    )
  })

  await t.test('go over /v1/rpc and the client', async (t) => {
    await fill()
    const socket = await openSocket(t, `${first.url}/v1/rpc`)
    const request = { op: 'allreduce', dtype: 'int32', round: 1, count: 2 }
    socket.send(JSON.stringify({ id: 1, call: 'join', key: 'k', body: { ...request, ...own(0) } }))
    socket.send(JSON.stringify({ id: 2, call: 'join', key: 'k', body: request }))
    const id = await new Client(second.url).joinByPlace('k', { ...request, ...own(1) })
    t.has(await socket.first(({ id }) => id === 1), { result: { id, state: 'succeeded' } })
    t.match(await socket.first(({ id }) => id === 2), { error: { detail: /give inputRegion/ } })
    t.strictSame(await intsAt(mapped[0], 0, 2), [3, 10])
  })

  await t.test('are refused at once, and change nothing', async (t) => {
    for (const [fields, code, detail, body] of [
      [{ inputRegion: 'grads' }, 'INVALID_REQUEST', /needs count/],
      [{ count: 1, outputRegion: 'grads' }, 'INVALID_REQUEST', /give inputRegion/],
      [{ count: 1, inputOffset: 4 }, 'INVALID_REQUEST', /inputOffset needs inputRegion/],
      [{ count: 1, op: 'allgather', inputRegion: 'grads' }, 'INVALID_REQUEST', /give outputRegion/],
      [{ count: 1, inputRegion: 'grads' }, 'INVALID_REQUEST', /takes no body/, ints(1)],
      [{ count: 1, inputRegion: 'grads', inputOffset: 2 }, 'INVALID_REQUEST', /splits an element/],
      [
        { count: 2, inputRegion: 'grads', outputRegion: 'grads', outputOffset: 4 },
        'INVALID_REQUEST',
        /overlap/,
      ],
      [{ count: MiB, inputRegion: 'grads', inputOffset: 4 }, 'OUT_OF_RANGE', /has 4194304 bytes/],
      [{ count: 1, inputRegion: 'none' }, 'NOT_FOUND', /none/],
    ])
      t.match((await joinAt(first, fields, body)).body, { code, detail })
    const replies = await Promise.all(
      ranks.map((rank) => joinAt(rank, { ...own(rank.rank), count: rank.rank + 1 })),
    )
    t.match(replies, Array(2).fill({ body: { code: 'MISMATCH', outcome: 'none' } }))
    t.strictSame(await intsAt(mapped[0], 0, 2), [3, 10])
  })
})

await t.test('long bodies use memory in turn, and never show one another', async (t) => {
  const rounds = [1, 2, 3].map(async (round) => {
    const inputs = ranks.map(() => randomBytes(MiB / 2))
    const replies = await Promise.all(
      ranks.map((rank) => joinAt(rank, { op: 'allgather', round }, inputs[rank.rank])),
    )
    t.ok(replies.every(({ bytes }) => bytes.equals(Buffer.concat(inputs))))
  })
  await Promise.all(rounds)
  refused(t, await joinAt(first, { op: 'nothing' }, randomBytes(MiB)), 400, 'INVALID_REQUEST')
  await until('the pool to be empty', async () => (await usedBytes(first)) < 4 * MiB + 4096)
})

await t.test('a worker that scribbles, hangs or dies in a job harms only its own results', async (t) => {
  await create('wild', 8 * MiB)
  const wild = startWorker(t)
  await (await wild.attach(second, attachPath('wild'))).call('scribble')
  await mapped[0].write(0, ints(1))
  await mapped[1].write(0, ints(0))
  const run = (fields) => first.must('POST', '/v1/collectives?wait=true', { op: 'allreduce', ...fields })
  for (const mishap of [() => {}, () => wild.signal('SIGSTOP'), () => wild.kill()]) {
    const jobs = ['sum', 'adasum', 'max'].map((reduce) =>
      run({ reduce, dtype: 'float32', count: 2 * MiB, input: { region: 'wild' }, checkFinite: true }),
    )
    await Promise.all([...jobs, mishap(), run({ dtype: 'int32', count: 1, input: { region: 'grads' } })])
  }
  t.strictSame(await intsAt(mapped[1], 0, 1), [4])
  await first.must('DELETE', '/v1/regions/wild')
  await until("each rank to let go of its peer's part too", () =>
    ranks.every((rank) => segmentsOf(rank) === 1),
  )
})

await t.test('a map from before a restart is an error, not zeros', async (t) => {
  await second.kill()
  t.ok(await mapped[1].call('is_cut_off'))
  await second.start()
  await cluster.allUp()
  refused(t, await second.post(attachPath('grads')), 410, 'DATA_LOST')
  await second.must('POST', '/v1/regions/grads/reset')
  const fields = { count: 1, inputRegion: 'grads', round: 9 }
  refused(
    t,
    await joinAt(second, { ...fields, inputGeneration: mapped[1].generation }),
    410,
    'DATA_LOST',
    /attach it again/,
  )

  const again = await worker.attach(second, attachPath('grads'))
  await again.write(0, ints(100))
  await Promise.all([joinAt(first, fields), joinAt(second, { ...fields, inputGeneration: again.generation })])
  t.strictSame(await intsAt(again, 0, 1), [104])
})
