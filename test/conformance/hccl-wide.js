// Too long for npm test: the chip that composes most ops, CANN 9, two servers, and messages of several chunks.
import t from 'tap'
import { limits } from '../../dist/src/contract/limits.js'
import { startOnStandin } from '../hccl/standin.js'
import { conformanceSuite } from './suite.js'

t.setTimeout(600_000)

for (const [model, layout, options] of [
  ['310p', { ranks: 3 }, {}],
  ['cann9', { ranks: 2, env: { HCCL_INTRA_ROCE_ENABLE: '1' } }, {}],
  ['910', { servers: [1, 1] }, {}],
  ['910', { servers: [4, 4] }, { sizes: [4, 8] }],
  ['a2', { ranks: 3 }, { sizes: [1, 3], largeBytes: limits.deviceChunkBytes + 2 ** 20 }],
]) {
  await t.test(`${model}, ${JSON.stringify({ ...layout, ...options })}`, { timeout: 400_000 }, async (t) => {
    // Eight ranks can starve each other of a small machine's cores for longer than the default.
    const cluster = await startOnStandin(t, model, { ...layout, args: ['--silence-ms', '60000'] })
    await conformanceSuite(t, { cluster, ...options })
    if (layout.servers?.[0] === 4) {
      const paths = await Promise.all([1, 4, 5].map((peer) => cluster.pathOf(0, peer)))
      t.same(paths, ['staged', 'hcom', 'staged'], 'Hcom reaches only its own plane')
    }
    t.same(cluster.violations(), [], "broke none of CANN's rules")
  })
}
