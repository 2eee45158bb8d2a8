// All that holds of tables with one copy holds with two, on both links.
import t from 'tap'
import { startEtcd } from '../support/etcd.js'
import { tableSuite } from '../tables/suite.js'

const etcd = await startEtcd(t)
const options = { serverIds: ['a', 'a', 'b'], args: [...etcd.flags, '--replicas', 2] }
await t.test('3 ranks on two servers', (t) => tableSuite(t, options, { losesRank: false }))
