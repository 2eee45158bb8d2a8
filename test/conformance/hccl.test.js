import t from 'tap'
import { startOnStandin } from '../hccl/standin.js'
import { conformanceSuite } from './suite.js'

await t.test("the hccl engine on the stand-in's a2", async (t) => {
  const cluster = await startOnStandin(t, 'a2', { ranks: 2 })
  await conformanceSuite(t, { cluster })
  t.same(cluster.violations(), [], "broke none of CANN's rules")
})
