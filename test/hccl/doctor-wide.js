// Too long for npm test: hcomd doctor tries every op and dtype.
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { provokeFault } from '../../dist/src/cli/doctor/worker-checks.js'
import { runHcomd, tempDir } from '../support/processes.js'
import { STANDIN, startOnStandin } from './standin.js'

const token = 'a-token-that-stays-here'
const cluster = await startOnStandin(t, 'cann9', { token, env: { HCCL_INTRA_ROCE_ENABLE: '1' } })
const [first, second] = cluster.ranks
await cluster.allUp()

/** Without the trace, as the provoked fault breaks a rule. */
const doctor = (...args) =>
  runHcomd(['doctor', '--url', second.url, ...args], {
    env: {
      ...cluster.envOf(1),
      CANN_STANDIN_TRACE: undefined,
      HCOMD_TOKEN: token,
      HCCL_TLS_PASSWORD: 'hush',
      HCCL_NOTE: `of ${token}`,
    },
  })

await t.test('on a sound machine every check passes, in one report with no secret', async (t) => {
  const file = join(tempDir(), 'report.txt')
  const { code, stdout } = await doctor('--report', file)
  t.equal(code, 0, stdout)
  t.equal(readFileSync(file, 'utf8'), stdout)
  for (const line of [
    /CANN: 9\.0 \(stand-in\).*in libhcomm\.so.*missing: HcomInitByFile.*16 of Ascend910_9391/s,
    /ok +reducescatterv as on the host \(29 pairs of dtype and reduction\)/,
    /ok +gatheralltoallv as on the host \(12 dtypes\)/,
    /ok +allreduce on device regions, in chunks \([\d.]+ GB\/s\)/,
    /ok +a cancel harms no rank \(\d+ cancelled while running/,
    /ok +rank 1 reads and writes the host memory of rank 0 \(one-sided; read [\d.]+ GB\/s; write [\d.]+ GB\/s; not hcom/,
    /ok +a rank works on a worker's device memory \(allreduce [\d.]+ GB\/s\)/,
    /ok +a device fault is reported \(a rank would end and restart; .* \(507018\)/,
    /\n\d+ checks passed, 0 failed\n$/,
  ])
    t.match(stdout, line)
  t.notMatch(stdout, new RegExp(`${token}|hush`))
  t.same((await first.must('GET', '/v1/regions')).items, [], 'leaves nothing behind')
  t.same(cluster.violations(), [])
})

await t.test('on a faulty one it names what fails', async (t) => {
  cluster.inject('HcclScatter nothing', 'HcclBatchPut 14 1', 'aclrtIpcMemImportByKey 507899')
  const { code, stdout } = await doctor('--skip-fault')
  t.equal(code, 1)
  t.match(stdout, /FAILED +scatter: element 0 of the output of rank 0 is/)
  t.match(stdout, /FAILED +scatter as on the host: int8: element/)
  t.match(stdout, /FAILED +rank 1 reads and writes .* rank 0: the bytes did not go by one-sided/)
  t.match(
    stdout,
    /FAILED +a rank works on a worker's device memory: .*aclrtIpcMemImportByKey failed with 507899/,
  )
  t.match(stdout, /skipped a device fault is reported: --skip-fault\n.*, 1 skipped\n$/)
})

await t.test(
  'a fault that the device keeps quiet about fails the check, which needs no cluster',
  async (t) => {
    await cluster.kill()
    const { CANN_STANDIN_FAULTS } = cluster.envOf(0)
    Object.assign(process.env, { ASCEND_HOME_PATH: STANDIN, CANN_STANDIN: '910', CANN_STANDIN_FAULTS })
    cluster.inject('aclrtSetStreamFailureMode nothing', 'aclrtSynchronizeStreamWithTimeout nothing')
    await t.rejects(provokeFault(), /counted as a success/)
  },
)
