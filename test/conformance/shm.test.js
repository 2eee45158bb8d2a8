import t from 'tap'
import { conformanceSuite } from './suite.js'

await t.test('the host engine on one server', (t) => conformanceSuite(t, { ranks: 3, sizes: [1, 2, 3] }))
