import { randomBytes } from 'node:crypto'
import t from 'tap'
import { Budget } from '../../dist/src/base/budget.js'
import { writeStream } from '../../dist/src/services/regions/streams.js'

const place = { region: 'r', rank: 0 }

function regionsInto(part) {
  return {
    getWithRank: () => ({ name: 'r', spec: { bytes: part.length } }),
    pieces: {
      budget: new Budget(),
      write: async (_rank, { offset }, bytes) => ({ result: part.set(bytes, offset) }),
    },
  }
}

await t.test('a body that comes a byte at a time lands whole and in order', async (t) => {
  const [source, part] = [randomBytes(20_000), Buffer.alloc(20_000)]
  await writeStream(
    regionsInto(part),
    place,
    Array.from(source, (byte) => Buffer.of(byte)),
  )
  t.ok(part.equals(source))
})

await t.test("a connection that closes within the body is the client's fault", async (t) => {
  async function* body() {
    yield Buffer.from('abc')
    throw Object.assign(new Error('aborted'), { code: 'ECONNRESET' })
  }
  const expected = { code: 'INVALID_REQUEST', message: /after 3 bytes/, facts: { outcome: 'none' } }
  await t.rejects(writeStream(regionsInto(Buffer.alloc(8)), place, body()), expected)
})
