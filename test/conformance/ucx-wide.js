// Too long for npm test: the suite across servers.
import t from 'tap'
import { needsUcx } from '../cluster/needs-ucx.js'
import { conformanceSuite } from './suite.js'

// Groups of up to three have one rank on each server; the whole cluster mixes both links.
await t.test('the host engine across servers', needsUcx, (t) =>
  conformanceSuite(t, { serverIds: ['a', 'a', 'b', 'b', 'c'], sizes: [2, 3, 5] }),
)
