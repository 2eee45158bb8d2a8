import t from 'tap'
import { flipBits } from './flips.js'

t.test('a flipped bit is named, or changes nothing', async (t) => {
  const totals = Object.entries(await flipBits(151))
  t.ok(totals.length > 5)
  for (const [file, { named, wrong }] of totals) {
    t.equal(wrong, 0, file)
    if (/log$|safetensors$|manifest/.test(file)) t.ok(named > 0, file)
  }
})
