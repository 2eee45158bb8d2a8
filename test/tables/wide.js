// Too long for npm test: the suite on other numbers of ranks, and across servers.
import t from 'tap'
import { needsUcx } from '../cluster/needs-ucx.js'
import { tableSuite } from './suite.js'

for (const ranks of [1, 2]) await t.test(`${ranks} ranks on one server`, (t) => tableSuite(t, { ranks }))
await t.test('3 ranks on two servers', needsUcx, (t) => tableSuite(t, { serverIds: ['a', 'a', 'b'] }))
