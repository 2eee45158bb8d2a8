import t from 'tap'
import { needsUcx } from '../cluster/needs-ucx.js'
import { tableSuite } from './suite.js'

await t.test('3 ranks on two servers', needsUcx, (t) => tableSuite(t, { serverIds: ['a', 'a', 'b'] }))
