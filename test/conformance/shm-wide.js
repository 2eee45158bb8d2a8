// Too long for npm test: the larger groups of one server, and a rank by itself.
import t from 'tap'
import { conformanceSuite } from './suite.js'

t.setTimeout(300_000)

await t.test('the host engine on eight ranks', (t) => conformanceSuite(t, { ranks: 8, sizes: [5, 8] }))
await t.test('a cluster of one rank', (t) => conformanceSuite(t, { ranks: 1 }))
