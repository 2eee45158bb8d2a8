import t from 'tap'
import { limits } from '../../dist/src/contract/limits.js'
import { until } from '../support/cluster.js'
import { startOnStandin } from './standin.js'

const cluster = await startOnStandin(t, 'cann9', {
  ranks: 3,
  args: ['--hccl-stuck-ms', '2000'],
  limits: { deviceDrainMs: 300 },
})
const [first, second, third] = cluster.ranks
await cluster.allUp()

const run = (fields, rank = first) => rank.post('/v1/collectives?wait=true', fields)
const sum = (fields, size = 3) => ({
  op: 'allreduce',
  dtype: 'int32',
  inputs: Array.from({ length: size }, (_, member) => [member + 1]),
  ...fields,
})
const sums = async (t, fields, size = 3) =>
  t.same((await run(sum(fields, size))).body.outputs, Array(size).fill([(size * (size + 1)) / 2]))
const made = () => cluster.calls('HcclCommInitRootInfoConfig').filter(({ pid }) => pid === first.pid)
const held = async (rank) => (await rank.must('GET', '/v1/device')).communicators

async function startStalled(fields) {
  const before = cluster.calls('HcclAllReduce').length
  const job = await first.must('POST', '/v1/collectives', fields)
  await until('every member to enter HCCL', () => cluster.calls('HcclAllReduce').length === before + 3)
  return job
}

const ended = (job) =>
  until('the job to end', async () => {
    const now = await first.must('GET', `/v1/jobs/${job.id}`)
    return now.state !== 'running' && now.state !== 'queued' && now
  })

await t.test('groups with the same members and options share a communicator', async (t) => {
  await first.must('PUT', '/v1/groups/twin', { ranks: [0, 1, 2] })
  for (const group of ['hccl_world_group', 'twin', 'twin']) await sums(t, { group })
  t.equal(made().length, 1)
  t.match(await held(third), [{ ranks: [0, 1, 2] }])
})

await t.test("a group's options reach HCCL, once they are checked", async (t) => {
  const hccl = { algorithm: 'level0:NA;level1:H-D_R', bufferMiB: 16, trafficClass: 132, serviceLevel: 5 }
  t.match(await first.must('PUT', '/v1/groups/tuned', { ranks: [0, 2], deterministic: true, hccl }), { hccl })
  await sums(t, { group: 'tuned' }, 2)
  t.match(made().at(-1), { ...hccl, deterministic: 1, size: 2 })
  for (const bad of [
    { algorithm: 'ring' },
    { bufferMiB: 0 },
    { trafficClass: 130 },
    { serviceLevel: 8 },
    { qos: 1 },
  ]) {
    const { body } = await first.put('/v1/groups/bad', { ranks: [0], hccl: bad })
    t.match(body, { code: 'INVALID_REQUEST', detail: new RegExp(Object.keys(bad)[0]) })
  }
})

await t.test('communicators are capped, and one that a member gave up is made again by all', async (t) => {
  for (let bufferMiB = 1; bufferMiB <= limits.communicators; bufferMiB++) {
    await first.must('PUT', `/v1/groups/alone-${bufferMiB}`, { ranks: [0], hccl: { bufferMiB } })
    await sums(t, { group: `alone-${bufferMiB}` }, 1)
  }
  t.same(
    (await held(first)).map(({ ranks }) => ranks),
    Array(limits.communicators).fill([0]),
  )
  const [before] = await held(second)
  await sums(t)
  const names = (await held(second)).map(({ name }) => name)
  t.same(names, [(await held(first)).at(-1).name])
  t.not(names[0], before.name)
})

await t.test('what the chip lacks is refused before any rank enters HCCL', async (t) => {
  const before = cluster.calls('HcclAllReduce').length
  for (const fields of [
    { dtype: 'float64' },
    { dtype: 'bfloat16', reduce: 'prod' },
    { dtype: 'float32', reduce: 'adasum' },
  ]) {
    t.match((await run(sum(fields))).body, { status: 422, code: 'UNSUPPORTED' })
    t.equal((await run(sum({ ...fields, engine: 'host' }))).status, 200)
  }
  t.equal(cluster.calls('HcclAllReduce').length, before)
})

await t.test('device regions', async (t) => {
  const bytes = 3 * limits.deviceChunkBytes
  await first.must('PUT', '/v1/regions/big', { bytes, location: 'device' })
  const input = { region: 'big' }

  await t.test('start as zeros, and are refused by the host engine', async (t) => {
    t.same(await first.must('GET', '/v1/regions/big/ranks/2?offset=3&length=70'), Buffer.alloc(70))
    t.equal(
      (await run({ op: 'allreduce', dtype: 'int8', count: 1, input, engine: 'host' })).body.code,
      'UNSUPPORTED',
    )
    const full = await first.put('/v1/regions/vast', { bytes: 2 ** 40, location: 'device' })
    t.match(full.body, {
      status: 507,
      code: 'OUT_OF_MEMORY',
      detail: /ACL_ERROR_RT_MEMORY_ALLOCATION.*drop device regions/,
    })
  })

  await t.test("are reached by a transfer on a peer's device too", async (t) => {
    await first.must('PUT', '/v1/regions/big/ranks/2?offset=5', Buffer.from('from a device'))
    const items = [
      { remoteRank: 2, remote: { ...input, offset: 5 }, local: { ...input, offset: 64 }, length: 13 },
    ]
    const job = await first.must('POST', '/v1/transfers?wait=true', { type: 'read', rank: 1, items })
    t.equal(job.algorithm, 'HcclAlltoAllV')
    t.equal(String(await first.must('GET', '/v1/regions/big/ranks/1?offset=64&length=13')), 'from a device')
  })

  await t.test('take one HCCL call for each fused segment, and are checked for overflow', async (t) => {
    await first.must('PUT', '/v1/groups/twin/fusion', { byIndex: [49, 149, 199] })
    await first.must(
      'PUT',
      '/v1/regions/big/ranks/1?offset=15364',
      Buffer.from(Float32Array.of(Infinity).buffer),
    )
    const tensors = Array.from({ length: 200 }, (_, at) => ({ ...input, offset: at * 256, count: 16 }))
    const request = { op: 'allreduce', dtype: 'float32', group: 'twin', tensors, checkFinite: true }
    const before = cluster.calls('HcclAllReduce').length
    const plan = await first.must('POST', '/v1/collectives/plan', request)
    const { body: job } = await run(request)
    const calls = cluster
      .calls('HcclAllReduce')
      .slice(before)
      .filter(({ pid }) => pid === first.pid)
    t.same(
      calls.map(({ sentBytes }) => sentBytes / 3 / 64),
      [50, 100, 50],
    )
    t.same(
      job.ranks.map(({ nonFinite }) => nonFinite),
      Array(3).fill({ count: 1, firstIndex: 60 * 16 + 1 }),
    )
    t.match(plan, { engine: 'hccl', algorithm: 'HcclAllReduce', inputBytes: 200 * 64, fits: true })
    t.same([plan.steps, plan.estimated], [undefined, true], "HCCL's figures are left out or marked")
  })

  await t.test('show progress chunk by chunk, and stay pinned while the device has them', async (t) => {
    await first.must('PUT', '/v1/groups/pair', { ranks: [0, 1] })
    const { address } = cluster
      .calls('aclrtMalloc')
      .find((call) => call.pid === first.pid && call.bytes === bytes)
    const isFreed = () =>
      cluster.calls('aclrtFree').some((call) => call.pid === first.pid && call.address === address)
    const request = { op: 'broadcast', dtype: 'uint8', group: 'pair', root: 0, count: bytes, input }
    cluster.inject('HcclBroadcast stall:3')
    const job = await first.must('POST', '/v1/collectives', request)
    const doneBytes = async () => (await first.must('GET', `/v1/jobs/${job.id}`)).ranks[1].doneBytes
    await until('two of the three chunks', async () => (await doneBytes()) === 2 * limits.deviceChunkBytes)
    t.equal((await first.get('/v1/regions/big/ranks/0?length=1')).status, 200, 'it can be read meanwhile')
    await first.must('DELETE', '/v1/regions/big')
    t.notOk(isFreed())
    cluster.inject()
    t.equal((await ended(job)).state, 'succeeded')
    await until('the memory to be freed', isFreed)
  })
})

await t.test('a failure has its name and a remedy, and the next job works', async (t) => {
  for (const [fault, hcclResult, detail] of [
    [
      'HcclAllReduce 19 1',
      19,
      /HcclAllReduce failed with HCCL_E_NETWORK \(19\); check .* hccn_tool.*CANN says: an injected/,
    ],
    ['HcclAllReduce remote 2', 21, /HCCL_E_REMOTE/],
    ['aclrtMemcpyAsync 507899 0', 507899, /aclrtMemcpyAsync failed with an ACL device or driver error/],
  ]) {
    cluster.inject(fault)
    t.match((await run(sum())).body, { status: 500, code: 'ENGINE_ERROR', hcclResult, detail })
    cluster.inject()
    await sums(t)
  }
  await first.must('PUT', '/v1/groups/late', { ranks: [1, 2], deterministic: true })
  cluster.inject('HcclGetRootInfo 11')
  t.match((await run(sum({ group: 'late' }, 2))).body, { hcclResult: 11, detail: /HCCL_IF_BASE_PORT/ })
  cluster.inject()
  await sums(t, { group: 'late' }, 2)
})

await t.test('a job that hangs is aborted by its deadline or a cancel', async (t) => {
  cluster.inject('HcclAllReduce stall 1')
  t.equal((await run(sum({ timeoutMs: 300 }))).body.code, 'TIMEOUT')
  const job = await startStalled(sum())
  t.equal((await second.must('POST', `/v1/jobs/${job.id}/cancel`)).state, 'cancelled')
  cluster.inject()
  await sums(t)
})

await t.test('a member that dies is named, hurts no other group, and gets a new communicator', async (t) => {
  cluster.inject('HcclAllReduce stall 2')
  const job = await startStalled(sum())
  await third.kill()
  cluster.inject()
  t.match((await ended(job)).error, { code: 'RANK_UNAVAILABLE', ranks: [2] })
  await sums(t, { group: 'pair' }, 2)
  await third.start()
  await cluster.allUp()
  await sums(t)
})

await t.test('a rank whose stream cannot be aborted answers at the deadline, and then ends', async (t) => {
  cluster.inject('HcclAllReduce stall 2', 'aclrtStreamAbort 207000 2')
  const job = await startStalled(sum({ timeoutMs: 2000 }))
  t.equal((await ended(job)).error.code, 'TIMEOUT')
  t.match(await third.process.ended, { signal: 'SIGKILL', stderr: /HcclAllReduce is stuck inside CANN/ })
  await sums(t, { group: 'pair' }, 2)
})

t.same(cluster.violations(), [])
t.notMatch(first.log, /Warning/)
