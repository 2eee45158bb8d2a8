// Whatever answers at etcd's address, a call gives values with revisions, or says that etcd cannot be used.
import assert from 'node:assert/strict'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { Etcd } from '../../../dist/src/base/etcd/etcd.js'
import { Records } from '../../../dist/src/services/tables/replicas/records.js'
import { mutateJson, pick } from '../mutate.js'
import { isTaken } from '../refusals.js'

const base64 = (text) => Buffer.from(text).toString('base64')
const copy = { rank: 0, incarnation: 'a' }
const RECORD = { term: 1, primary: 0, inSync: [copy] }
const header = { revision: '9' }
const kvs = [{ key: base64('/shards/t/0'), value: base64(JSON.stringify(RECORD)), mod_revision: '7' }]
const swap = (records) => records.swap('t', 0, { record: RECORD, revision: 3 })
/** A call, and its honest reply. */
const CALLS = [
  [(records) => records.read('t', 0), { header, kvs }],
  [async (records) => (await records.readAll())('t', 0), { header, kvs, more: true }],
  [swap, { header, succeeded: true, responses: [{ response_put: { header } }] }],
  [swap, { header, responses: [{ response_range: { header, kvs } }] }],
]

export async function etcdReplies(t) {
  const replies = []
  const server = createServer((request, reply) => reply.end(replies.pop() ?? JSON.stringify({ header })))
  await once(server.listen(0, '127.0.0.1'), 'listening')
  t.teardown(() => server.close().closeAllConnections())
  const urls = [new URL(`http://127.0.0.1:${server.address().port}`)]

  return (random, show) => {
    const [call, reply] = pick(random, CALLS)
    replies[0] = show(mutateJson(random, reply))
    const etcd = new Etcd({ urls, prefix: '/', tls: {} })
    return isTaken(['RANK_UNAVAILABLE'], async () => {
      const found = await call(new Records(etcd))
      assert.ok(Number.isInteger(etcd.revision) && (!found || Number.isInteger(found.revision)))
    }).finally(() => server.closeAllConnections())
  }
}
