// Where the real CANN is less forgiving than one would think. The stand-in's README has each rule.
import { spawnSync } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import { readFileSync } from 'node:fs'
import t from 'tap'
import { limits } from '../../dist/src/contract/limits.js'
import { needsUcx } from '../cluster/needs-ucx.js'
import { until } from '../support/cluster.js'
import { digestOf, download, fileOf, publish } from '../weights/files.js'
import { startOnStandin } from './standin.js'

const MiB = 2 ** 20

async function start(t, model, options) {
  const cluster = await startOnStandin(t, model, options)
  await cluster.allUp()
  const [first] = cluster.ranks
  const run = async (fields) => (await first.post('/v1/collectives?wait=true', fields)).body
  /** Of `size` members. */
  const sum = (size, fields) =>
    run({ op: 'allreduce', dtype: 'int32', inputs: Array(size).fill([1]), ...fields })
  const groupOf = async (ranks, options) => {
    const name = `of-${ranks.join('-')}`
    await first.must('PUT', `/v1/groups/${name}`, { ranks, ...options })
    return name
  }
  const lives = () => cluster.ranks.map(({ process }) => process.signalCode === null)
  return Object.assign(cluster, { first, run, sum, groupOf, lives })
}

const uneven = (op) => ({
  op,
  dtype: 'int32',
  counts: [1, 2],
  inputs:
    op === 'allgatherv'
      ? [[1], [2, 3]]
      : [
          [1, 2, 3],
          [0, 0, 0],
        ],
})

async function checkUneven(t, cluster, group) {
  t.has(await cluster.run({ ...uneven('allgatherv'), group }), {
    outputs: [
      [1, 2, 3],
      [1, 2, 3],
    ],
  })
  t.has(await cluster.run({ ...uneven('reducescatterv'), group }), { outputs: [[1], [2, 3]] })
}

/** Rank 0 reads the host memory of `peer` into its device. */
async function readFrom({ first }, peer) {
  await first.must('PUT', '/v1/regions/far', { bytes: 64 })
  await first.must('PUT', '/v1/regions/near', { bytes: 64, location: 'device' })
  const items = [{ remoteRank: peer, remote: { region: 'far' }, local: { region: 'near' }, length: 64 }]
  await first.must('POST', '/v1/transfers?wait=true', { type: 'read', rank: 0, items })
  return (await first.must('GET', '/v1/device')).peers[peer - 1]
}

async function returnsFreedPages({ first }) {
  const sharedBytes = () =>
    1024 * /RssShmem:\s+(\d+)/.exec(readFileSync(`/proc/${first.pid}/status`, 'utf8'))[1]
  await first.must('PUT', '/v1/regions/passing', { bytes: 64 * MiB, ranks: [0] })
  const before = sharedBytes()
  await first.must('DELETE', '/v1/regions/passing')
  return before - sharedBytes() > 32 * MiB
}

await t.test('a failed task fails its job', async (t) => {
  const cluster = await start(t, 'a2', { ranks: 1 })
  await cluster.sum(1)
  cluster.inject('HcclAllReduce fail')
  t.match(await cluster.sum(1, { inputs: [[7]] }), { code: 'ENGINE_ERROR', hcclResult: 507018 })
})

await t.test('a rank whose context a fault has spoilt ends', async (t) => {
  const cluster = await start(t, 'cann9', { ranks: 1 })
  cluster.inject('HcclAllReduce fail')
  t.match(await cluster.sum(1), { code: 'ENGINE_ERROR' })
  cluster.inject()
  await until('the rank to end', () => !cluster.lives()[0], 10_000)
  t.match(cluster.first.log, /takes no more work from this process.*507018/)
})

await t.test("a rank table's device_id is physical", async (t) => {
  const seeing = (devices) => ({ env: { ASCEND_RT_VISIBLE_DEVICES: devices } })
  const table = { servers: [1], devices: [4] }
  await t.test('in a container, on CANN 8', async (t) => {
    const cluster = await start(t, 'a2', { ...table, ...seeing('4,5') })
    t.has(await cluster.sum(1), { outputs: [[1]] })
  })
  await t.test('where it is also the index of another device, on CANN 9', async (t) => {
    const cluster = await start(t, 'cann9', { ...table, ...seeing('1,2,3,4,5') })
    t.has(await cluster.sum(1), { outputs: [[1]] })
    t.has(await cluster.first.must('GET', '/v1/device'), { id: 3, physicalId: 4 })
    await cluster.first.kill()
    t.match(await cluster.first.spawn(seeing('1,2')).ended, {
      code: 1,
      stderr: /physical device 4, and this process sees 1, 2/,
    })
  })
})

await t.test('on an A2 of two servers', needsUcx, async (t) => {
  const cluster = await start(t, 'a2', { servers: [2, 2] })
  const across = await cluster.groupOf([0, 2], { hccl: { bufferMiB: 1 } })

  await t.test('no peer is probed before it is needed, and none on the same server', async (t) => {
    t.match(await readFrom(cluster, 1), {
      remoteAccess: 'staged',
      passedOver: [/^hcom/, /HCCL_INTRA_ROCE_ENABLE=1/],
    })
    t.same(cluster.calls('HcclCommInitRootInfoConfig'), [])
    t.ok(await returnsFreedPages(cluster))
    t.match(await readFrom(cluster, 2), { remoteAccess: 'one-sided', remoteBytes: 64 })
    t.notOk(await returnsFreedPages(cluster), 'registered pages are kept')
  })

  await t.test('Hcom is left alone', async (t) => {
    t.same(cluster.calls('HcomInitByFile'), [])
    t.match(cluster.first.log, /hcom is not used: HcomRegRemoteAccessMem registers nothing on this chip/)
  })

  await t.test('the uneven ops are composed across servers', async (t) => {
    await checkUneven(t, cluster, across)
    t.has(await cluster.run({ ...uneven('allgatherv'), group: await cluster.groupOf([0, 1]) }), {
      algorithm: 'HcclAllGatherV',
    })
  })

  await t.test("an alltoall is cut to fit the communicator's buffer", async (t) => {
    await cluster.first.must('PUT', '/v1/regions/wide', { bytes: 4 * MiB, ranks: [0, 2] })
    const sent = randomBytes(2 * MiB)
    await cluster.first.must('PUT', '/v1/regions/wide/ranks/2', sent)
    const places = { input: { region: 'wide' }, output: { region: 'wide', offset: 2 * MiB } }
    t.has(await cluster.run({ op: 'alltoall', dtype: 'int8', count: MiB, group: across, ...places }), {
      state: 'succeeded',
    })
    t.ok(
      sent
        .subarray(0, MiB)
        .equals(await cluster.first.must('GET', `/v1/regions/wide/ranks/0?offset=${3 * MiB}`)),
    )
  })

  await t.test(
    'root info leaves no listener behind, and events are of the kind that can be recorded again',
    async (t) => {
      t.same(new Set(cluster.violations().map(({ violation }) => violation)), new Set())
    },
  )

  await t.test('pages go back to the system again once nothing is registered', async (t) => {
    const destroyed = () =>
      cluster.calls('HcclCommDestroy').filter(({ pid }) => pid === cluster.first.pid).length
    const before = destroyed()
    await cluster.ranks[2].kill()
    await until("the pair's communicator and the group's to go", () => destroyed() === before + 2)
    t.ok(await returnsFreedPages(cluster))
  })
})

await t.test('on an A3 with CANN 8, in one super pod', needsUcx, async (t) => {
  const cluster = await start(t, 'a3', { servers: [2, 1], superPod: true })
  await t.test('no peer is probed', async (t) => {
    t.match((await readFrom(cluster, 2)).passedOver[1], /within a super pod/)
    t.same(cluster.calls('HcclCommInitRootInfoConfig'), [])
  })
  await t.test('the uneven ops are composed', async (t) =>
    checkUneven(t, cluster, await cluster.groupOf([0, 1])),
  )
})

await t.test('a cancel', async (t) => {
  const STUCK_MS = 1000
  const bytes = 4 * limits.deviceChunkBytes
  const request = { op: 'broadcast', dtype: 'int8', root: 0, count: bytes, input: { region: 'kept' } }
  const begin = async (t, model, stuckMs) => {
    const options = {
      args: ['--hccl-stuck-ms', stuckMs],
      env: { HCCL_CONNECT_TIMEOUT: '20' },
      limits: { deviceDrainMs: 100 },
    }
    const cluster = await start(t, model, options)
    await cluster.first.must('PUT', '/v1/regions/kept', { bytes, location: 'device' })
    const cancelOnce = async (what, condition) => {
      const { id } = await cluster.first.must('POST', '/v1/collectives', request)
      await until(what, condition)
      t.has(await cluster.first.must('POST', `/v1/jobs/${id}/cancel`), { state: 'cancelled' })
    }
    const broadcasts = (rank) =>
      cluster.calls('HcclBroadcast').filter(({ device, blocked }) => device === rank && !blocked).length
    const isBlocked = (symbol) => cluster.calls(symbol).some(({ blocked }) => blocked)
    return Object.assign(cluster, { cancelOnce, broadcasts, isBlocked })
  }

  await t.test('ends in step on a chip that cannot abort, when one member is a call ahead', async (t) => {
    const cluster = await begin(t, '910', 5000)
    // Rank 1 is held between its first call and its second, which rank 0 has made.
    cluster.inject('aclrtRecordEvent block 1')
    await cluster.cancelOnce(
      'rank 0 to be ahead',
      () => cluster.broadcasts(0) === 2 && cluster.isBlocked('aclrtRecordEvent'),
    )
    cluster.inject()
    t.has(await cluster.sum(2, { timeoutMs: 10_000 }), { outputs: [[2], [2]] })
    t.same([0, 1].map(cluster.broadcasts), [2, 2], 'of four calls')
    t.equal(cluster.calls('HcclCommInitRootInfoConfig').length, 2, 'and the communicator is kept')
  })

  await t.test('kills no rank that waits inside a first call for its links', async (t) => {
    const cluster = await begin(t, 'a2', STUCK_MS)
    cluster.inject('HcclBroadcast block 1')
    await cluster.cancelOnce('rank 1 to be held', () => cluster.isBlocked('HcclBroadcast'))
    t.has(await cluster.sum(2, { timeoutMs: 2.5 * STUCK_MS }), { code: 'TIMEOUT' })
    cluster.inject()
    t.has(await cluster.sum(2, { timeoutMs: 10_000 }), { outputs: [[2], [2]] })
    t.same(cluster.lives(), [true, true])
  })

  await t.test('that has to abort frees no memory before the communicator is gone', async (t) => {
    const cluster = await begin(t, 'a2', 30_000)
    cluster.inject('HcclBroadcast stall', 'HcclCommDestroy block')
    await cluster.cancelOnce('both to call', async () => {
      if (cluster.broadcasts(0) + cluster.broadcasts(1) < 4) return false
      return cluster.first.delete('/v1/regions/kept')
    })
    await until('the communicator to be given up', () => cluster.isBlocked('HcclCommDestroy'))
    await cluster.sum(2, { timeoutMs: 250 })
    cluster.inject()
    await until('the memory to be freed', () => cluster.calls('aclrtFree').length >= 2)
    t.same(
      cluster.violations().filter(({ call }) => call === 'aclrtFree'),
      [],
    )
  })
})

await t.test('on a 910', async (t) => {
  const cluster = await start(t, '910', { servers: [4], devices: [4, 5, 6, 7] })
  await t.test("an alltoall's own threads can use the stream", async (t) => {
    const inputs = [0, 1, 2, 3].map((rank) => Array(4).fill(rank))
    t.has(await cluster.run({ op: 'alltoall', dtype: 'int8', inputs }), {
      outputs: Array(4).fill([0, 1, 2, 3]),
    })
  })
  await t.test('members that HCCL does not take are refused before it is entered', async (t) => {
    const group = await cluster.groupOf([0, 1, 2])
    t.match(await cluster.sum(3, { group }), { code: 'UNSUPPORTED', detail: /1, 2, 4 or 8/ })
    t.same(cluster.calls('HcclGetRootInfo'), [])
    t.has(await cluster.sum(3, { group, engine: 'host' }), { outputs: Array(3).fill([3]) })
  })
})

await t.test('on a 310P', needsUcx, async (t) => {
  const cluster = await start(t, '310p', { servers: [1, 1] })
  await t.test('nothing is allocated before the first communicator', async (t) => {
    t.has(await cluster.sum(1, { group: await cluster.groupOf([0]) }), { outputs: [[1]] })
  })
  await t.test('a job across servers is refused', async (t) => {
    t.match(await cluster.sum(2), { code: 'UNSUPPORTED', detail: /within one server/ })
  })
  await t.test('weights reach the other server by the host engine', async (t) => {
    await cluster.first.must('PUT', '/v1/weights/policy', { durable: false })
    t.has((await publish(cluster.first, 'policy', fileOf(1))).body, { state: 'succeeded', engine: 'host' })
    t.same(await download(cluster.ranks[1], 'policy'), [1, digestOf(fileOf(1))])
  })
})

await t.test("a rank leaves the default ports to a worker's own HCCL on its NPU", async (t) => {
  // An empty value is not replaced, so this one stands for a worker that knows nothing of hcomd.
  const env = { HCCL_NPU_SOCKET_PORT_RANGE: '', HCCL_HOST_SOCKET_PORT_RANGE: '' }
  const worker = await start(t, 'a2', { ranks: 1, env })
  const cluster = await start(t, 'a2', { ranks: 1, machine: worker.machine })
  t.has(await cluster.sum(1), { outputs: [[1]] })
  t.has(await worker.sum(1), { outputs: [[1]] })
})

const OLD_KERNEL = ['setarch', '--uname-2.6']
const skip =
  spawnSync(OLD_KERNEL[0], [OLD_KERNEL[1], 'true']).status !== 0 && 'setarch cannot feign an old kernel here'

await t.test('on an old kernel no host memory is registered', { skip }, async (t) => {
  const cluster = await start(t, 'cann9', { prefix: OLD_KERNEL, env: { HCCL_INTRA_ROCE_ENABLE: '1' } })
  t.match(await readFrom(cluster, 1), { remoteAccess: 'staged', passedOver: [/^hcom/, /up to Linux 5\.10/] })
  t.same(cluster.calls('HcclRegisterMem'), [])
})
