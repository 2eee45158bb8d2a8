import t from 'tap'
import { limits } from '../../dist/src/contract/limits.js'
import { decode, encode } from '../conformance/elements.js'
import { partPath } from '../conformance/forms.js'
import { startCluster, until } from '../support/cluster.js'
import { openSocket } from '../support/sockets.js'

// Tests freeze a rank to hold a job still, and it must not be taken for dead meanwhile.
const cluster = await startCluster(t, { ranks: 4, args: ['--silence-ms', 180_000] })
await cluster.allUp()
const { ranks } = cluster
const groups = { g01: [0, 1], g012: [0, 1, 2], g02: [0, 2], g23: [2, 3], g0: [0], g1: [1] }
for (const [name, members] of Object.entries(groups))
  await ranks[0].must('PUT', `/v1/groups/${name}`, { ranks: members })
await ranks[0].must('PUT', '/v1/regions/r', { bytes: 8 })

const START = '/v1/collectives'
const WAIT = `${START}?wait=true`
const sum = (group, fields) => ({
  op: 'allreduce',
  dtype: 'int32',
  count: 2,
  input: { region: 'r' },
  group,
  timeoutMs: 200_000,
  ...fields,
})
const fill = (values) =>
  Promise.all(ranks.map((rank) => rank.must('PUT', partPath('r', rank.rank), encode('int32', values))))
const contentOf = async (rank) => decode('int32', await ranks[rank].must('GET', partPath('r', rank)))
const reach = (id, wanted, rank = 0) =>
  until(`job ${id} to be ${wanted}`, async () => {
    const job = await ranks[rank].must('GET', `/v1/jobs/${id}`)
    return job.state === wanted && job
  })

function freeze(t, rank) {
  ranks[rank].signal('SIGSTOP')
  t.teardown(() => ranks[rank].signal('SIGCONT'))
}

/** A job on ranks 0 to 2 that is running and cannot end: rank 1 is frozen once it has given its slot. */
async function stuckJob(t, fields) {
  freeze(t, 3)
  const blocker = await ranks[0].must('POST', START, { op: 'barrier', group: 'g23' })
  const { id } = await ranks[0].must('POST', START, sum('g012', fields))
  const isBlocked = async () =>
    (await ranks[1].post(WAIT, { op: 'barrier', group: 'g1', timeoutMs: 100 })).body.detail?.includes(
      'queued',
    )
  await until('the job to hold the slot of rank 1', isBlocked)
  freeze(t, 1)
  await ranks[2].must('POST', `/v1/jobs/${blocker.id}/cancel`)
  ranks[3].signal('SIGCONT')
  await reach(id, 'running')
  return id
}

await t.test('a job is accepted with 202, and any rank answers for it', async (t) => {
  const { status, headers, body } = await ranks[3].post(START, {
    op: 'gather',
    root: 1,
    dtype: 'int8',
    group: 'g01',
    inputs: [[1], [2]],
  })
  t.strictSame([status, headers.location], [202, `/v1/jobs/${body.id}`])
  const job = await reach(body.id, 'succeeded', 2)
  t.has(job, {
    kind: 'collective',
    engine: 'host',
    ranks: [
      { rank: 0, doneBytes: 1 },
      { rank: 1, doneBytes: 2, totalBytes: 2 },
    ],
  })
  t.strictSame(job.outputs, [null, [1, 2]])
  t.ok(Math.abs(job.prepareMs + job.queueMs + job.runMs - job.elapsedMs) < 0.01, 'its times add up')
  t.has(
    await ranks[1].must('POST', `/v1/jobs/${job.id}/cancel`),
    { state: 'succeeded' },
    'cancelling it now changes nothing',
  )
  for (const id of ['nonsense', '1-abc', '99-abc'])
    t.equal((await ranks[0].get(`/v1/jobs/${id}`)).status, 404)
})

await t.test("the list holds every rank's jobs, newest first, in pages and without outputs", async (t) => {
  for (const rank of ranks) await rank.must('POST', WAIT, { op: 'barrier' })
  const { items } = await ranks[1].must('GET', '/v1/jobs')
  t.strictSame(
    items.map(({ op, outputs }) => [op, outputs]),
    [...Array(4).fill(['barrier', undefined]), ['gather', undefined]],
  )
  const page = await ranks[2].must('GET', '/v1/jobs?limit=3')
  t.strictSame(
    [page.items, await ranks[3].must('GET', `/v1/jobs?limit=3&cursor=${page.next}`)],
    [items.slice(0, 3), { items: items.slice(3) }],
  )
  t.strictSame(await ranks[0].must('GET', '/v1/jobs?state=failed'), { items: [] })
})

await t.test('an Idempotency-Key runs a job once, through whichever ranks', async (t) => {
  await fill([1, 2])
  const key = { 'idempotency-key': 'once' }
  const jobs = await Promise.all([...ranks, ...ranks].map((rank) => rank.must('POST', WAIT, sum('g23'), key)))
  t.equal(new Set(jobs.map(({ id }) => id)).size, 1)
  const reordered = Object.fromEntries(Object.entries(sum('g23')).reverse())
  t.has(await ranks[0].post(START, reordered, key), { status: 202, body: { id: jobs[0].id } })
  t.strictSame(await contentOf(3), [2, 4])
  t.has((await ranks[1].post(WAIT, sum('g23', { count: 1 }), key)).body, {
    code: 'CONFLICT',
    jobId: jobs[0].id,
  })

  const big = (digit) =>
    `{"op":"allreduce","dtype":"int64","group":"g0","inputs":[[900719925474099${digit}]]}`
  await ranks[0].must('POST', WAIT, big(2), { 'idempotency-key': 'digits' })
  t.equal(
    (await ranks[0].post(WAIT, big(3), { 'idempotency-key': 'digits' })).status,
    409,
    'every digit counts',
  )
})

await t.test(
  'a queued job is cancelled or times out without changing a byte, and the queue is in order',
  async (t) => {
    await fill([1, 2])
    freeze(t, 1)
    const blocker = await ranks[0].must('POST', START, sum('g01'))
    const cancelled = await ranks[0].must('POST', START, sum('g02'))
    const doubles = await ranks[0].must('POST', START, sum('g02'))
    const squares = await ranks[0].must('POST', START, sum('g02', { reduce: 'prod' }))
    t.match((await ranks[3].post(WAIT, sum('g02', { timeoutMs: 300 }))).body, {
      status: 504,
      ranks: [0],
      jobId: /^3-/,
      detail: /queued/,
      outcome: 'none',
      retryable: true,
    })
    t.has(await ranks[2].must('POST', `/v1/jobs/${cancelled.id}/cancel`), {
      state: 'cancelled',
      error: { code: 'CANCELLED' },
    })
    t.has(await ranks[3].post(WAIT, { op: 'barrier', group: 'g23' }), { status: 200 }, 'other ranks go on')
    t.has(await ranks[0].must('GET', `/v1/jobs/${doubles.id}`), { state: 'queued' })

    await ranks[0].must('POST', `/v1/jobs/${blocker.id}/cancel`)
    await reach(squares.id, 'succeeded')
    ranks[1].signal('SIGCONT')
    t.has(await ranks[0].post(WAIT, { op: 'barrier' }), { status: 200 })
    t.strictSame(
      [await contentOf(0), await contentOf(1)],
      [
        [4, 16],
        [1, 2],
      ],
    )
  },
)

await t.test('a short job on idle ranks starts by a vote, with no time in the queue', async (t) => {
  await fill([0, 0])
  t.ok(
    await until('a vote to pass', async () => (await ranks[0].must('POST', WAIT, sum('g01'))).queueMs === 0),
  )
})

await t.test('a vote that a frozen member misses holds up nobody, and its job runs once', async (t) => {
  await fill([1, 2])
  freeze(t, 1)
  const { id } = await ranks[0].must('POST', START, sum('g012'))
  t.has(await ranks[2].post(WAIT, { op: 'barrier', group: 'g02', timeoutMs: 5000 }), { status: 200 })
  t.has((await ranks[2].post(WAIT, sum('g012', { timeoutMs: 300 }))).body, { ranks: [1], outcome: 'none' })
  ranks[1].signal('SIGCONT')
  await reach(id, 'succeeded')
  for (const rank of [0, 1, 2]) t.strictSame(await contentOf(rank), [3, 6])
})

await t.test('jobs whose votes collide each run once', async (t) => {
  await fill([1, 3])
  const doubleTenTimes = async (rank) => {
    for (let turn = 0; turn < 10; turn++) {
      await Promise.all([
        ranks[rank].must('POST', WAIT, sum('g01')),
        ranks[2].must('POST', WAIT, { op: 'barrier', group: 'g012' }),
      ])
    }
  }
  await Promise.all([0, 1].map(doubleTenTimes))
  for (const rank of [0, 1]) t.strictSame(await contentOf(rank), [2 ** 20, 3 * 2 ** 20])
})

await t.test('a job waits for those that it comes after, holding no slot', async (t) => {
  await fill([1, 2])
  const start = (rank, fields) => ranks[rank].must('POST', START, sum('g01', fields))
  const ended = (id) => ranks[1].must('GET', `/v1/jobs/${id}?wait=true`)
  freeze(t, 3)
  const gate = await ranks[2].must('POST', START, { op: 'barrier', group: 'g23' })
  const doomed = await ranks[2].must('POST', START, { op: 'barrier', group: 'g23' })
  const labels = { run: 'a, b=c', step: '1' }
  const doubling = await start(0, { after: [gate.id], labels })
  const squaring = await start(1, { after: [gate.id, doubling.id], reduce: 'prod', labels: { step: '1' } })
  const orphan = await start(0, { after: [gate.id, doomed.id] })
  const grandchild = await start(1, { after: [orphan.id] })
  const waited = ended(squaring.id)

  await ranks[0].must('POST', WAIT, { op: 'barrier', group: 'g01' })
  t.match((await ranks[0].post(WAIT, sum('g01', { after: [gate.id], timeoutMs: 20 }))).body, {
    code: 'TIMEOUT',
    detail: gate.id,
  })
  t.match((await ranks[0].post(START, sum('g01', { after: ['1-none'] }))).body, { code: 'NOT_FOUND' })
  const { id } = await start(0, { after: [gate.id] })
  t.has(await ranks[1].must('POST', `/v1/jobs/${id}/cancel`), {
    state: 'cancelled',
    error: { outcome: 'none' },
  })
  await ranks[0].must('POST', `/v1/jobs/${doomed.id}/cancel`)
  t.match(await ended(orphan.id), { state: 'failed', error: { detail: doomed.id, outcome: 'none' } })
  t.match(await ended(grandchild.id), { state: 'failed', error: { detail: orphan.id } })
  t.strictSame(await contentOf(0), [1, 2])

  ranks[3].signal('SIGCONT')
  t.has(await waited, { state: 'succeeded', after: [gate.id, doubling.id] })
  t.strictSame(await contentOf(0), [4, 16])
  const listed = async (text) =>
    (await ranks[2].must('GET', `/v1/jobs?labels=${encodeURIComponent(text)}`)).items
      .map((job) => job.id)
      .sort()
  t.strictSame(await listed('step=1'), [doubling.id, squaring.id])
  t.strictSame([await listed(JSON.stringify(labels)), await listed('step=1,run=a')], [[doubling.id], []])
  const many = Object.fromEntries(Array.from({ length: limits.jobLabels + 1 }, (_, at) => [at, '']))
  for (const bad of [many, { 'a b': '' }, { a: 1 }, { a: 'x'.repeat(limits.labelCharacters + 1) }])
    t.match((await ranks[0].post(START, sum('g01', { labels: bad }))).body, {
      code: 'INVALID_REQUEST',
      detail: /labels/,
    })
  t.equal((await ranks[0].get('/v1/jobs?labels=step')).status, 400)
})

await t.test('a running job is cancelled, and its slots are free again', async (t) => {
  const id = await stuckJob(t)
  t.has(await ranks[2].must('POST', `/v1/jobs/${id}/cancel`), {
    state: 'cancelled',
    error: { outcome: 'partial' },
  })
  t.has(await ranks[0].post(WAIT, sum('g02')), { status: 200 })
})

await t.test('a write waits for a running job that writes the same bytes, and no other', async (t) => {
  const id = await stuckJob(t, { count: 1 })
  let landed = false
  const refill = ranks[2].must('PUT', partPath('r', 0), encode('int32', [77])).then(() => (landed = true))
  for (const value of [1, 2, 88])
    await ranks[2].must('PUT', partPath('r', 0, 'offset=4'), encode('int32', [value]))
  t.notOk(landed)
  await ranks[0].must('POST', `/v1/jobs/${id}/cancel`)
  await refill
  t.strictSame(await contentOf(0), [77, 88])
})

await t.test('a running job that times out names the silent rank', async (t) => {
  const id = await stuckJob(t, { timeoutMs: 4000 })
  const { error } = await reach(id, 'failed')
  t.has(error, { code: 'TIMEOUT', jobId: id })
  t.has(error, { outcome: 'partial', retryable: false }, 'it may have written its own input')
  t.strictSame(error.ranks, [1])
})

await t.test('past the queue length a rank is BUSY; its history is bounded', async (t) => {
  const key = { 'idempotency-key': 'old' }
  const { id: oldest } = await ranks[0].must('POST', WAIT, sum('g01'), key)
  const { items } = await ranks[0].must('GET', '/v1/jobs?state=failed')
  const failed = items.find(({ id }) => id.startsWith('0-'))
  freeze(t, 1)
  await ranks[0].must('POST', START, sum('g01'))
  const rpc = await openSocket(t, `${ranks[0].url}/v1/rpc`)
  const barrier = { op: 'barrier', group: 'g0', timeoutMs: 200_000 }
  for (let job = 1; job < limits.queuedJobs; job++) await ranks[0].must('POST', START, barrier)
  t.has(await ranks[0].post(START, barrier), { status: 429, body: { code: 'BUSY', retryable: true } })
  rpc.send(JSON.stringify({ id: 1, call: 'collective', body: barrier }))
  t.has(await rpc.first(({ id }) => id === 1), { error: { code: 'BUSY' } })

  ranks[1].signal('SIGCONT')
  await until('room in the queue', async () => (await ranks[0].post(WAIT, barrier)).status === 200)
  t.match((await ranks[0].get(`/v1/jobs/${oldest}`)).body, { status: 404, detail: /keeps its last 1000/ })
  t.strictSame((await ranks[0].get(`/v1/jobs/${failed.id}`)).body, failed, 'failures are kept apart')
  t.has((await ranks[2].post(WAIT, sum('g01'), key)).body, {
    code: 'NOT_FOUND',
    jobId: oldest,
    outcome: 'unknown',
  })
})

await t.test('large jobs fill the queue sooner, and give their room back', async (t) => {
  freeze(t, 1)
  const blocker = await ranks[0].must('POST', START, sum('g01'))
  const empty = { remoteRank: 0, remote: { region: 'r' }, local: { region: 'r' }, length: 0 }
  const transfer = JSON.stringify({
    type: 'read',
    rank: 0,
    items: Array(limits.transferItems).fill(empty),
    timeoutMs: 200_000,
  })
  for (let job = 0; job < 8; job++) await ranks[0].must('POST', '/v1/transfers', transfer)
  t.match((await ranks[0].post('/v1/transfers', transfer)).body, { code: 'BUSY', detail: /queuedJobBytes/ })
  await ranks[0].must('POST', `/v1/jobs/${blocker.id}/cancel`)
  await ranks[0].must('POST', WAIT, sum('g0'))
  t.has(await ranks[0].post('/v1/transfers?wait=true', transfer), { status: 200 })
})

await t.test('a rank killed in mid-job fails it, named, and groups without it go on', async (t) => {
  const id = await stuckJob(t, { count: 1, output: { region: 'r', offset: 4 } })
  await ranks[1].kill()
  const killedAt = performance.now()
  const { error } = await reach(id, 'failed')
  t.has(error, { code: 'RANK_UNAVAILABLE', ranks: [1] })
  t.has(error, { outcome: 'partial', retryable: true }, 'its input is as it was')
  t.ok(performance.now() - killedAt < 1000, 'within 1 s')
  t.has(await ranks[3].post(WAIT, sum('g02')), { status: 200 })
})

await t.test('a broadcast from a root that is down, or has lost its region, changes nothing', async (t) => {
  await ranks[0].must('PUT', partPath('r', 0), encode('int32', [9, 9]))
  const broadcast = sum('g01', { op: 'broadcast', root: 1 })
  t.has((await ranks[0].post(WAIT, broadcast)).body, { code: 'RANK_UNAVAILABLE', ranks: [1] })
  t.has(
    await ranks[0].post(WAIT, sum('g012', { op: 'sendrecv', from: 0, to: 2, output: { region: 'r' } })),
    { status: 200 },
    'sendrecv needs only its two ranks',
  )
  await ranks[1].start()
  await cluster.allUp()
  t.has((await ranks[0].post(WAIT, broadcast)).body, { code: 'DATA_LOST', ranks: [1] })
  t.strictSame(await contentOf(0), [9, 9])
  await ranks[0].must('POST', '/v1/regions/r/reset')
  await ranks[1].must('PUT', partPath('r', 1), encode('int32', [1, 2]))
  await ranks[0].must('POST', WAIT, broadcast)
  t.strictSame(await contentOf(0), [1, 2])
})

await t.test('the key of a job that lost its vote, and then its coordinator, is free again', async (t) => {
  const start = (path) =>
    ranks[1].post(path, { op: 'barrier', group: 'g012' }, { 'idempotency-key': 'voted' })
  // These give up once the job before them has taken the slot that it can get.
  const untilTaken = (rank, group) =>
    until('a slot', async () => (await ranks[rank].post(WAIT, sum(group, { timeoutMs: 200 }))).status > 200)
  freeze(t, 3)
  await ranks[2].must('POST', START, { op: 'barrier', group: 'g23', timeoutMs: 200_000 })
  await untilTaken(0, 'g02')
  await start(START)
  await untilTaken(0, 'g0')
  await ranks[1].kill()
  // Or it could begin the job when its slot comes free.
  await ranks[2].sees(1, 'down')
  ranks[3].signal('SIGCONT')
  await ranks[1].start()
  await cluster.allUp()
  await ranks[0].must('POST', '/v1/regions/r/reset')
  t.match((await start(WAIT)).body, { state: 'succeeded' })
})

await t.test('when the rank that accepted a job dies, its members and watchers are let go', async (t) => {
  freeze(t, 1)
  const watcher = await openSocket(t, `${ranks[2].url}/v1/events`)
  const { id } = await ranks[3].must('POST', START, sum('g01'))
  await watcher.first(({ job }) => job?.id === id)
  await ranks[3].kill()
  t.has((await watcher.first(({ job }) => job?.id === id && job.error)).job, {
    state: 'failed',
    error: { ranks: [3], outcome: 'unknown' },
  })
  t.has(await watcher.first(({ type }) => type === 'rank'), { rank: 3, state: 'down' })
  t.has(await ranks[2].post(WAIT, sum('g02')), { status: 200 })
  t.has((await ranks[2].get(`/v1/jobs/${id}`)).body, { code: 'RANK_UNAVAILABLE', ranks: [3] })
})
