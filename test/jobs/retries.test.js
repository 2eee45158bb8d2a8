import { EventEmitter, once } from 'node:events'
import { connect, createServer } from 'node:net'
import t from 'tap'
import { Budget } from '../../dist/src/base/budget.js'
import { idempotencyOf } from '../../dist/src/base/idempotency/keys.js'
import { Claims } from '../../dist/src/base/jobs/claims.js'
import { decode, encode } from '../conformance/elements.js'
import { partPath } from '../conformance/forms.js'
import { startCluster } from '../support/cluster.js'

const cluster = await startCluster(t, { ranks: 3, start: false, args: ['--silence-ms', 180_000] })
const { ranks } = cluster

/** Rank 2 reaches rank 0 through this. While `held` is a list, it takes what rank 0 sends. */
const link = { held: undefined, socket: undefined }
const proxy = createServer((near) => {
  const far = connect(new URL(ranks[0].url).port, '127.0.0.1')
  link.socket = near.setNoDelay()
  near.pipe(far.setNoDelay())
  far.on('data', (chunk) => (link.held ? link.held.push(chunk) : near.write(chunk)))
  for (const socket of [near, far])
    socket.on('error', () => {}).on('close', () => [near, far].forEach((each) => each.destroy()))
})
await once(proxy.listen(0, '127.0.0.1').unref(), 'listening')
const throughProxy = {
  args: ['--peers', cluster.urls.with(0, `http://127.0.0.1:${proxy.address().port}`).join()],
}
await Promise.all([ranks[0].start(), ranks[1].start(), ranks[2].start(throughProxy)])
await cluster.allUp()
await ranks[0].must('PUT', '/v1/groups/g01', { ranks: [0, 1] })
await ranks[0].must('PUT', '/v1/groups/g2', { ranks: [2] })
await ranks[0].must('PUT', '/v1/regions/r', { bytes: 8 })

const WAIT = '/v1/collectives?wait=true'
const sum = { op: 'allreduce', dtype: 'int32', count: 2, input: { region: 'r' }, group: 'g01' }
const keyed = (key) => ({ 'idempotency-key': key })
const write = (rank, values) => ranks[rank].must('PUT', partPath('r', rank), encode('int32', values))
const fill = () => Promise.all([write(0, [1, 2]), write(1, [10, 20])])
const contentOf = async (rank) => decode('int32', await ranks[rank].must('GET', partPath('r', rank)))

async function restart(rank) {
  await ranks[rank].kill()
  await ranks[rank].start()
  await cluster.allUp()
}

await t.test("an order that comes after its job's failure does not overwrite the refill", async (t) => {
  await write(2, [1, 2])
  link.held = []
  const copy = { ...sum, group: 'g2', count: 1, output: { region: 'r', offset: 4 }, timeoutMs: 50 }
  t.has((await ranks[0].post(WAIT, copy)).body, { code: 'TIMEOUT', outcome: 'unknown' })
  await write(2, [3, 4])
  const order = link.held.findIndex((chunk) => chunk.includes('job.run'))
  link.socket.write(Buffer.concat(link.held.splice(0, order + 1)))
  // Behind that job in the queue.
  await ranks[2].post(WAIT, { op: 'barrier', group: 'g2', timeoutMs: 50 })
  link.socket.write(Buffer.concat(link.held))
  link.held = undefined
  await ranks[0].must('POST', WAIT, { op: 'barrier', group: 'g2' })
  t.strictSame(await contentOf(2), [3, 4])
})

await t.test('a keyed job that timed out before it began runs when it is retried, and once', async (t) => {
  await fill()
  const hurried = { ...sum, timeoutMs: 500 }
  ranks[1].signal('SIGSTOP')
  t.has((await ranks[2].post(WAIT, hurried, keyed('slow'))).body, {
    code: 'TIMEOUT',
    ranks: [1],
    retryable: true,
  })
  ranks[1].signal('SIGCONT')
  const replies = await Promise.all(ranks.map((rank) => rank.post(WAIT, hurried, keyed('slow'))))
  t.has(replies, Array(3).fill({ status: 200, body: { id: replies[0].body.id } }))
  t.strictSame(await contentOf(1), [11, 22])
})

await t.test('a key that was claimed by a rank which then died does not block the retry', async (t) => {
  await fill()
  ranks[0].signal('SIGSTOP')
  const lost = ranks[2].post(WAIT, sum, keyed('orphan')).catch(() => {})
  // It waits for the frozen rank, and so outlasts the sending of the claim.
  await ranks[2].post(WAIT, { op: 'barrier', timeoutMs: 50 })
  await ranks[2].kill()
  await lost
  ranks[0].signal('SIGCONT')
  await ranks[0].sees(2, 'down')
  t.has(await ranks[1].post(WAIT, sum, keyed('orphan')), { status: 200 })
  t.strictSame(await contentOf(1), [11, 22])
  await restart(2)
})

await t.test('any surviving member remembers a key', async (t) => {
  await fill()
  const broadcast = { ...sum, op: 'broadcast', root: 0 }
  const { id } = await ranks[0].must('POST', WAIT, broadcast, keyed('weights'))
  await ranks[0].kill()
  await ranks[2].sees(0, 'down')
  t.has((await ranks[2].post(WAIT, broadcast, keyed('weights'))).body, {
    status: 503,
    jobId: id,
    outcome: 'unknown',
  })
  await restart(0)
  await ranks[0].must('PUT', '/v1/regions/r', { bytes: 8 })
  await ranks[0].post('/v1/regions/r/reset')
  for (const rank of ranks) {
    const { body } = await rank.post(WAIT, broadcast, keyed('weights'))
    t.has(body, { code: 'NOT_FOUND', jobId: id, outcome: 'unknown', retryable: false })
  }
  t.strictSame(await contentOf(1), [1, 2])
})

await t.test('newer keys do not push one out', async (t) => {
  const local = (_name, handler) => (_rank, request) => handler(request)
  const claims = new Claims(
    Object.assign(new EventEmitter(), { budget: new Budget(), method: local, notice: local }),
  )
  const claimOf = (number) => ({ ...idempotencyOf(`key ${number}`, () => []), number })
  for (let number = 1; number <= 80_000; number++) {
    const claim = claimOf(number)
    claims.claim(0, claim)
    claims.release(0, { ...claim, keep: true })
  }
  t.strictSame(claims.find(0, claimOf(1)), { number: 1, stored: true })
})
