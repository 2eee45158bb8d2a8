import t from 'tap'
import './strict-patterns.js'

t.test('a pattern passes only what it names', async (t) => {
  const error = { code: 'KEY_NOT_FOUND', ranks: [0, 1], detail: 'no such key' }
  t.match(error, { code: 'KEY_NOT_FOUND', ranks: [0, Number], detail: 'such' })
  t.same(Buffer.from([1]), Buffer.from([1]))
  for (const refuses of ['notMatch', 'notHas', 'notHasStrict']) {
    t[refuses](Buffer.alloc(0), { code: 'BUSY' })
    for (const pattern of [{ ranks: [] }, { ranks: [0] }, { code: 'NOT_FOUND' }]) t[refuses](error, pattern)
  }
  t.notSame(Buffer.from([2]), [1])
})
