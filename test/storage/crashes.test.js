import t from 'tap'
import { crashSeries } from './crashes.js'

t.test('every acknowledged write is there exactly once after kills', async (t) => {
  const totals = await crashSeries(t, { kills: 6, seed: 4 })
  t.comment(JSON.stringify(totals))
  t.ok(totals.writes > 0 && totals.retries > 0, 'the kills did interrupt writes')
  t.equal(totals.wrongRows, 0)
})
