import t from 'tap'
import { tableSuite } from './suite.js'

for (const ranks of [1, 2, 3]) await t.test(`${ranks} ranks on one server`, (t) => tableSuite(t, { ranks }))
