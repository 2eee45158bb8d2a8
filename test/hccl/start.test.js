import { spawnSync } from 'node:child_process'
import { existsSync } from 'node:fs'
import t from 'tap'
import { callFor, capabilitiesOf, familyOf } from '../../dist/src/engines/hccl/chips.js'
import { planesOf } from '../../dist/src/engines/hccl/hcom-handshake.js'
import { objectionToLayout } from '../../dist/src/engines/hccl/layouts.js'
import { startCluster } from '../support/cluster.js'
import { ROOT, runHcomd, tempDir } from '../support/processes.js'
import { STANDIN, startOnStandin } from './standin.js'

const skip = existsSync('/usr/local/Ascend') && 'this machine has a CANN'

await t.test('without CANN', { skip }, async (t) => {
  const env = { ASCEND_HOME_PATH: tempDir() }
  const [rank] = (await startCluster(t, { ranks: 1, env, start: false })).ranks
  const { code, stderr } = await rank.spawn({ args: ['--engine', 'hccl'] }).ended
  t.equal(code, 1, '--engine hccl exits')
  for (const root of [
    env.ASCEND_HOME_PATH,
    '/usr/local/Ascend/cann',
    '/usr/local/Ascend/ascend-toolkit/latest',
  ]) {
    t.match(stderr, `${root}/lib64/libascendcl.so: cannot open`)
  }

  await rank.start()
  t.match(rank.log, /engine auto chose host: found no usable CANN/)
  t.equal((await rank.get('/v1/device')).body.code, 'UNSUPPORTED')
  const doctor = await runHcomd(['doctor', '--url', rank.url], { env })
  t.match(doctor, {
    code: 0,
    stdout: /CANN: none: found no usable CANN.*engine host.*21 checks passed, 0 failed/s,
  })

  const check = spawnSync('sh', ['native/hccl/check-cann.sh'], {
    cwd: ROOT,
    env: { ...process.env, ...env },
    encoding: 'utf8',
  })
  t.match(check, { status: 1, stderr: /has no hccl\/hccl\.h/ })
})

await t.test('with a device', async (t) => {
  const env = { ASCEND_HOME_PATH: STANDIN, CANN_STANDIN: '910' }
  const [rank] = (await startCluster(t, { ranks: 1, env, start: false })).ranks
  t.match(await rank.spawn({ args: ['--device', 16] }).ended, {
    code: 1,
    stderr: /needs device 16, and CANN sees 16/,
  })

  await rank.start({ args: ['--device', 5] })
  t.equal((await rank.must('GET', '/v1/cluster')).engine, 'hccl', 'auto takes it')
  t.match(await rank.must('GET', '/v1/device'), { id: 5, chip: 'Ascend910A' })
  t.match(rank.log, /hcom is not used: .* --rank-table was not given/)
  await rank.must('PUT', '/v1/groups/tuned', { ranks: [0], hccl: { algorithm: 'level0:NA;level1:ring' } })
  const ignored = await rank.post('/v1/collectives', { op: 'barrier', group: 'tuned' })
  t.match(
    ignored.body,
    { code: 'UNSUPPORTED', detail: /HCCL_ALGO/ },
    'an option that CANN 8 would ignore is refused',
  )
})

await t.test(
  "the world's communicator comes from the rank table, and --remote-access is obeyed",
  async (t) => {
    const cluster = await startOnStandin(t, 'a2', { servers: [2], args: ['--remote-access', 'staged'] })
    await cluster.allUp()
    await cluster.ranks[1].must('POST', '/v1/collectives?wait=true', { op: 'barrier' })
    t.equal(cluster.calls('HcclCommInitClusterInfoConfig').length, 2)
    t.same(cluster.calls('HcclCommInitRootInfoConfig'), [])
    t.equal(await cluster.pathOf(0, 1), 'staged')
  },
)

await t.test('chips', async (t) => {
  const chips = [
    'Ascend910',
    'Ascend910B',
    'Ascend910ProA',
    'Ascend910B2C',
    'Ascend910_9382',
    'Ascend310P1',
    'Ascend950',
  ]
  t.same(chips.map(familyOf), ['910', '910', '910', 'A2', 'A3', '310P', 'unknown'])
  t.same(capabilitiesOf('Ascend950').ops.reduce.reduce.max, ['int8', 'int32', 'float16', 'float32'])
  const symbols = { HcclAllGatherV: 'libhccl.so' }
  const seats = (...devices) => devices.map((device) => ({ server: 'a', device }))
  const uneven = {
    family: 'A2',
    op: 'allgatherv',
    dtype: 'int8',
    reduction: 'sum',
    seats: seats(0, 7),
    symbols,
  }
  t.same(
    [{}, { seats: seats(7, 8) }, { family: '910' }, { symbols: {} }].map((change) =>
      callFor({ ...uneven, ...change }),
    ),
    ['HcclAllGatherV', 'HcclAlltoAllV', 'HcclAlltoAllV', 'HcclAlltoAllV'],
  )
})

await t.test("the older chips' sets of members", async (t) => {
  const fits = (family, call, ...servers) =>
    !objectionToLayout(
      family,
      call,
      servers.flatMap((devices, server) => devices.map((device) => ({ server, device }))),
    )
  const on910 = (...servers) => fits('910', 'HcclAllReduce', ...servers)
  t.same(
    [on910([5]), on910([4, 7]), on910([0, 1, 2, 3, 4, 5, 6, 7]), on910([3, 4], [0, 1])],
    Array(4).fill(true),
  )
  t.same([on910([3, 4]), on910([0, 1, 2, 4]), on910([0, 1, 2]), on910([0, 1], [0])], Array(4).fill(false))
  const five = [0, 1, 2, 3, 4]
  t.same(
    [
      fits('310P', 'HcclAllReduce', five),
      fits('310P', 'HcclAlltoAllV', five.slice(1)),
      fits('310P', 'HcclAlltoAllV', five),
    ],
    [true, true, false],
  )
})

await t.test("Hcom's planes", async (t) => {
  const planes = (...localRanks) =>
    planesOf({ ranks: localRanks.map((localRank, rank) => ({ rank, localRank })) })
  t.same(
    [0, 1, 2, 3, 4, 5].filter((peer) => planes(0, 1, 0, 1, 0, 1)(1, peer)),
    [3, 5],
  )
  t.match(planes(0, 1), /only other servers/)
  t.match(planes(0, 1, 2, 0), /same number of ranks/)
})
