import t from 'tap'
import { needsUcx } from '../cluster/needs-ucx.js'
import { startOnStandin } from '../hccl/standin.js'
import { conformanceSuite } from './suite.js'

for (const [model, layout, sizes] of [
  ['910', { servers: [1, 1] }, [2]],
  ['a2', { ranks: 3 }, [1, 3]],
]) {
  await t.test(`the hccl engine on the stand-in's ${model}`, layout.servers ? needsUcx : {}, async (t) => {
    const cluster = await startOnStandin(t, model, layout)
    await conformanceSuite(t, { cluster, sizes })
    t.same(cluster.violations(), [], "broke none of CANN's rules")
  })
}
