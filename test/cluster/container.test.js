// A rank in a cgroup that this test makes below its own.
import { execFileSync } from 'node:child_process'
import { mkdirSync, readFileSync, rmdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { startCluster } from '../support/cluster.js'
import { tempDir } from '../support/processes.js'
import { refused } from '../tables/forms.js'

const MiB = 2 ** 20
const own = readFileSync('/proc/self/cgroup', 'utf8')
const version1 = /:memory:(.*)/.exec(own)?.[1]
const parent = version1
  ? join('/sys/fs/cgroup/memory', version1)
  : join('/sys/fs/cgroup', /^0::(.*)/m.exec(own)?.[1] ?? '')
const limited = join(parent, `hcomd-test-${process.pid}`)
const inner = join(limited, 'inner')

function whyNoGroup() {
  try {
    mkdirSync(limited)
    process.on('exit', () => rmdirSync(limited))
    writeFileSync(join(limited, version1 ? 'memory.limit_in_bytes' : 'memory.max'), String(448 * MiB), {
      flag: 'r+',
    })
  } catch (error) {
    return `it needs to make a cgroup with a memory limit (${error.message})`
  }
}

t.test("a parent group's limit counts, and page cache does not", { skip: whyNoGroup() }, async (t) => {
  mkdirSync(inner)
  const prefix = ['sh', '-c', `echo $$ > ${inner}/cgroup.procs && exec "$@"`, 'sh']
  const cluster = await startCluster(t, { ranks: 1, prefix, args: ['--memory-limit', '2GiB'] })
  const [rank] = cluster.ranks
  try {
    refused(t, await rank.put('/v1/regions/large', { bytes: 512 * MiB }), 507, 'OUT_OF_MEMORY', /container/)
    const fill = [
      'dd',
      'if=/dev/zero',
      `of=${tempDir()}/cache`,
      'bs=1M',
      'count=300',
      'conv=fsync',
      'status=none',
    ]
    execFileSync(prefix[0], [...prefix.slice(1), ...fill])
    t.equal((await rank.put('/v1/regions/fitting', { bytes: 128 * MiB })).status, 201)
  } finally {
    await cluster.kill()
    rmdirSync(inner)
  }
})
