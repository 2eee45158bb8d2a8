// What the client makes of replies that no rank of this release would give.
import t from 'tap'
import { Client } from '../../dist/src/client/index.js'
import { problem, startRelay } from './proxy.js'

let reply
let requests = 0
const url = await startRelay(t, undefined, () => (requests++, reply))
const [client, persistent] = [0, 1].map((retries) => new Client(url, { retries }))
const [table, region] = [client.table('t'), client.region('r')]
const one = Float32Array.of(1)
const failureOf = (call) =>
  call.then(
    () => 'no failure',
    (error) => error,
  )

const changes = {
  create: () => table.create({ dim: 1, keyType: 'uint64' }),
  write: () => table.write([1], one, { mode: 'add' }),
  delete: () => table.delete([1]),
  rename: () => table.rename('u'),
  drop: () => table.drop(),
  upload: () => region.write(0, one),
  reset: () => region.reset(),
  collective: () => client.collective({ op: 'barrier' }),
  join: () => client.join('k', one, { op: 'allreduce', round: 0 }),
  cancel: () => client.job('j').cancel(),
}
const json = { 'content-type': 'application/json' }
const foreignReplies = [
  { status: 502, body: '<html>Bad Gateway</html>' },
  { status: 504, body: '' },
  { status: 500, headers: json, body: '{"code":"UPSTREAM_RESET"}' },
  { status: 408, body: 'null' },
  { status: 200, headers: { 'content-type': 'text/html' }, body: '<html>Sign in</html>' },
  { status: 200, headers: json, body: '{}' },
  { status: 200, headers: json, body: '{"writ', cut: true },
]

await t.test(
  "after any answer but a rank's, a change has an unknown outcome and a read has none",
  async (t) => {
    for (reply of foreignReplies) {
      const outcomes = {}
      for (const [name, change] of Object.entries(changes))
        outcomes[name] = (await failureOf(change())).facts?.outcome
      t.strictSame(
        Object.keys(changes).filter((name) => outcomes[name] !== 'unknown'),
        [],
        JSON.stringify(reply),
      )
      t.same(
        Object.keys((await failureOf(table.lookup([1]))).facts ?? { none: 1 }).filter(
          (fact) => fact !== 'status',
        ),
        [],
      )
    }
  },
)

await t.test('a code that the client does not know keeps all that came with it', async (t) => {
  reply = problem(423, 'FROM_THE_FUTURE', { retryable: true, outcome: 'partial', ranks: [1] })
  const error = await failureOf(changes.write())
  t.strictSame(
    [error.code, error.status, error.retryable, error.facts.outcome],
    ['FROM_THE_FUTURE', 423, true, 'partial'],
  )
  t.strictSame(JSON.parse(JSON.stringify(error.toProblem())), {
    type: 'urn:hcomd:error:FROM_THE_FUTURE',
    ...JSON.parse(reply.body),
  })
})

await t.test("a problem's own `retryable` decides", async (t) => {
  for (const [code, retryable] of [
    ['TIMEOUT', false],
    ['CONFLICT', true],
    ['FROM_THE_FUTURE', true],
  ]) {
    reply = problem(500, code, { retryable })
    requests = 0
    await failureOf(persistent.table('t').write([1], one))
    t.equal(requests, retryable ? 2 : 1, code)
  }
})

await t.test('a download that is cut short is an error', async (t) => {
  const raw = { 'content-type': 'application/octet-stream' }
  reply = { status: 200, headers: { ...raw, 'content-length': 8 }, body: 'half', cut: true }
  await t.rejects(region.read(0), { code: 'RANK_UNAVAILABLE' })
  reply = { status: 200, headers: raw, body: 'half' }
  await t.rejects(region.read(0, { length: 8 }), { code: 'INTERNAL' })
})
