import t from 'tap'
import { tableSuite } from './suite.js'

await t.test('3 ranks on one server', (t) => tableSuite(t, { ranks: 3 }))
