import t from 'tap'
import { cutSeries } from './cuts.js'

t.test('cuts of power lose no acknowledged change and apply none twice', async (t) => {
  const totals = await cutSeries(t, { cuts: 5, seed: 1, ranks: 1 })
  t.equal(totals.failure, undefined)
  t.ok(totals.sum('acknowledged') > 0)
})

t.test("they do lose some without the journal's sync", async (t) => {
  const totals = await cutSeries(t, { cuts: 20, seed: 1, ranks: 1, without: 'journal' })
  t.match(totals.failure, /row .* is .*, not |is damaged/)
})
