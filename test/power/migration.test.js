import t from 'tap'
import { FAULTS, Migration } from './migration.js'

t.test('a folder in format 1 opens whole after a fault in its migration', async (t) => {
  const migration = await Migration.create(t, 1)
  for (const fault of FAULTS) {
    const nths = migration.cluster.ranks.map(() => 1 + migration.random(migration.calls))
    const struck = await migration.survive(fault, nths)
    t.ok(struck.some(Boolean), `${fault} at ${struck.join(' and ')}`)
  }
})
