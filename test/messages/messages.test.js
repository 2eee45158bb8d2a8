import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { connect } from 'node:net'
import t from 'tap'
import { WebSocket } from 'ws'
import { limits } from '../../dist/src/contract/limits.js'
import { needsUcx } from '../cluster/needs-ucx.js'
import { startCluster, until } from '../support/cluster.js'

// Rank 0 receives from rank 1 over shm, and from rank 2 over ucx where that is built.
const cluster = await startCluster(t, { serverIds: ['a', 'a', needsUcx.skip ? 'a' : 'b'] })
await cluster.allUp()
const [inbox, near, far] = cluster.ranks

const send = (from, query, body, headers) =>
  from.post(`/v1/messages?${new URLSearchParams({ to: 0, ...query })}`, Buffer.from(body), headers)
const probe = (query) => inbox.post('/v1/messages/probe', query)
const receive = (query) => inbox.post('/v1/messages/receive', query)
const receiveText = async (query) => String(await inbox.must('POST', '/v1/messages/receive', query))

/** A receive whose client reads nothing. Resolves when the kernel has the request. */
async function unreadReceive(query, connection = 'keep-alive') {
  const socket = connect(new URL(inbox.url).port, '127.0.0.1').pause()
  const body = JSON.stringify(query)
  const head = `Host: localhost\r\nConnection: ${connection}\r\nContent-Type: application/json\r\nContent-Length: ${body.length}`
  await new Promise((resolve) =>
    socket.write(`POST /v1/messages/receive HTTP/1.1\r\n${head}\r\n\r\n${body}`, resolve),
  )
  return socket
}

/** Resolves when the rank has had the request. */
async function stalledReceive(...request) {
  const socket = await unreadReceive(...request)
  await probe({ tag: limits.messageTag, timeoutMs: 50 })
  return socket
}

async function eventsOfTag5(t, rank) {
  const socket = new WebSocket(`${rank.url}/v1/events`)
  const events = []
  socket.on('message', (text) => events.push(JSON.parse(text)))
  t.teardown(() => socket.terminate())
  await once(socket, 'open')
  return () => events.filter(({ type, tag }) => type === 'message' && tag === 5)
}

t.test('bytes arrive whole over each link, from none up to the limit', async (t) => {
  for (const from of cluster.ranks) {
    for (const sent of [0, 5, limits.messageBytes].map((size) => randomBytes(size))) {
      t.equal((await send(from, { tag: limits.messageTag }, sent)).status, 204)
      const { bytes, headers } = await receive({})
      t.ok(bytes.equals(sent))
      t.has(headers, { 'hcomd-source': `${from.rank}`, 'hcomd-tag': `${limits.messageTag}` })
    }
  }
})

t.test('matching takes the oldest that fits, and a probe leaves it', async (t) => {
  await near.must('PUT', '/v1/groups/pair', { ranks: [0, 1] })
  await send(near, { tag: 1, group: 'pair' }, 'grouped')
  for (const [from, tag, text] of [
    [near, 1, 'a'],
    [far, 2, 'b'],
    [near, 2, 'c'],
    [far, 1, 'd'],
    [near, 1, 'e'],
  ]) {
    await send(from, { tag }, text)
  }
  const { body: found } = await probe({ source: 2, tag: 1 })
  t.match(found, { id: String, source: 2, tag: 1, bytes: 1 })
  t.same((await probe({ source: 2, tag: 1 })).body, found)
  const takes = [await receive({ id: found.id }), await receive({ id: found.id })]
  t.strictSame(
    takes.map(({ body, headers }) => [String(body), headers['hcomd-repeated']]),
    [
      ['d', undefined],
      ['d', 'true'],
    ],
    'a receive by id can be repeated',
  )

  const texts = []
  for (const query of [{ tag: 2 }, { source: 1 }, { source: 1, tag: 1 }, {}, { group: 'pair' }]) {
    texts.push(await receiveText(query))
  }
  t.same(texts, ['b', 'a', 'e', 'c', 'grouped'])
  t.match((await receive({ timeoutMs: 0 })).body, { code: 'TIMEOUT' })
})

t.test('a long poll ends with a message, its deadline or its group', async (t) => {
  const polls = [receiveText({ tag: 3 }), receiveText({ tag: 3 })]
  const dropped = probe({ group: 'pair', tag: 3 })
  t.match((await probe({ source: 1, timeoutMs: 50 })).body, { code: 'TIMEOUT', ranks: [1] })
  for (const text of ['x', 'y']) await send(far, { tag: 3 }, text)
  t.same((await Promise.all(polls)).sort(), ['x', 'y'])

  await send(near, { group: 'pair' }, 'old')
  await near.must('DELETE', '/v1/groups/pair')
  t.match((await dropped).body, { code: 'NOT_FOUND' })
  await near.must('PUT', '/v1/groups/pair', { ranks: [0, 1] })
  t.match((await probe({ group: 'pair', timeoutMs: 0 })).body, { code: 'TIMEOUT' })
})

t.test('a client that has left takes no message', async (t) => {
  const waiting = await stalledReceive({ tag: 4 })
  await once(waiting.end().resume(), 'close')
  await send(far, { tag: 4 }, 'kept')
  t.equal(await receiveText({ tag: 4 }), 'kept')

  const large = randomBytes(limits.messageBytes)
  await send(far, { tag: 4 }, large)
  const reading = await stalledReceive({ tag: 4 })
  t.match(
    (await probe({ tag: 4, timeoutMs: 0 })).body,
    { code: 'TIMEOUT' },
    'hidden while it is on its way out',
  )
  reading.destroy()
  t.ok((await receive({ tag: 4 })).bytes.equals(large))
})

t.test('a receive that was abandoned while the rank was frozen takes no message', async (t) => {
  for (const connection of ['keep-alive', 'close']) {
    await send(near, { tag: 10 }, connection)
    inbox.signal('SIGSTOP')
    await once((await unreadReceive({ tag: 10 }, connection)).destroy(), 'close')
    inbox.signal('SIGCONT')
    await probe({ tag: limits.messageTag, timeoutMs: 50 })
    t.equal(String((await receive({ tag: 10, timeoutMs: 3000 })).bytes), connection)
  }
})

t.test(
  'a reply that is never read puts its message back in its place, and one that is read does not',
  async (t) => {
    const oldest = async () => (await probe({ tag: 11, timeoutMs: 0 })).body.bytes
    for (const connection of ['keep-alive', 'close']) {
      for (const text of ['1', '22']) await send(near, { tag: 11 }, text)
      const unread = await stalledReceive({ tag: 11 }, connection)
      await until('the reply to leave', async () => (await oldest()) === 2)
      unread.destroy()
      await until('the message to return', async () => (await oldest()) === 1, 5000)

      const reader = await unreadReceive({ tag: 11 }, connection)
      t.match(String(await once(reader.resume(), 'data')), /\r\n1$/)
      await once(reader.destroy(), 'close')
      t.equal(await receiveText({ tag: 11 }), '22')
      t.match((await probe({ tag: 11, timeoutMs: 50 })).body, { code: 'TIMEOUT' })
    }
  },
)

t.test('a send under an Idempotency-Key arrives once', async (t) => {
  const keyed = (text) => send(far, { tag: 12, credits: 1 }, text, { 'idempotency-key': 'once' })
  t.same([(await keyed('a')).status, (await keyed('a')).status], [204, 204], 'a repeat needs no credit')
  t.equal(await receiveText({ tag: 12 }), 'a')
  t.equal((await keyed('a')).status, 204)
  t.match((await keyed('b')).body, { code: 'CONFLICT', outcome: 'none' })
  t.match((await receive({ tag: 12, timeoutMs: 0 })).body, { code: 'TIMEOUT' })
})

t.test('spent credits give BUSY, and each step is an event', async (t) => {
  const events = await eventsOfTag5(t, near)
  await send(far, { tag: 5, credits: 1 }, 'first')
  t.match((await send(far, { tag: 5, credits: 1 }, 'second')).body, { code: 'BUSY', outcome: 'none' })
  const { headers } = await receive({ tag: 5 })
  await until('the events', () => events().length === 4)
  const route = { group: 'hccl_world_group', source: 2, to: 0, tag: 5 }
  const about = (event) => ({ event, ...route, id: headers['hcomd-message-id'], bytes: 5 })
  const fromSender = ({ event }) => event === 'sendComplete'
  t.has(events().filter(fromSender), [about('sendComplete')])
  t.has(
    events().filter((event) => !fromSender(event)),
    [about('receiveRequest'), about('receiveComplete'), { event: 'congestionRelief', ...route }],
  )

  const numbers = Array.from({ length: limits.messageCreditsPerTag }, (_, number) => `${number}`)
  for (const number of numbers) await send(far, { tag: 6 }, number)
  t.equal((await send(far, { tag: 6 }, 'over')).status, 429)
  t.equal((await send(far, { tag: 7 }, 'another tag')).status, 204)
  const received = []
  for (let count = 0; count <= numbers.length; count++) received.push(await receiveText({}))
  t.same(received, [...numbers, 'another tag'])
})

t.test('bad requests', async (t) => {
  const cases = [
    [send(near, { tag: 2 ** 30 }, ''), 400, /tag/],
    [send(near, { to: 3 }, ''), 400, /rank 3 is not in the group/],
    [send(far, { group: 'pair' }, ''), 400, /rank 2 is not in the group pair/],
    [send(near, { group: 'absent' }, ''), 404, /absent/],
    [send(near, {}, Buffer.alloc(limits.messageBytes + 1)), 413, /messageBytes/],
    [probe({ source: 2, group: 'pair' }), 400, /rank 2 is not in/],
    [receive({ id: 'x', tag: 1 }), 400, /leave out "tag"/],
  ]
  for (const [reply, status, detail] of cases) t.match((await reply).body, { status, detail })
})

t.test('a rank that is lost, or stops, ends the polls that need it', async (t) => {
  await send(far, { tag: 8 }, 'last words')
  const [forFar, forAny] = [receive({ source: 2, tag: 9 }), receive({ tag: 9 })]
  await far.kill()
  t.match((await forFar).body, { code: 'RANK_UNAVAILABLE', ranks: [2] })
  t.equal(await receiveText({ source: 2 }), 'last words')
  t.match((await send(inbox, { to: 2 }, '')).body, { code: 'RANK_UNAVAILABLE', outcome: 'none' })
  const repeat = await send(inbox, { to: 2 }, '', { 'idempotency-key': 'perhaps sent before' })
  t.match(repeat.body, { code: 'RANK_UNAVAILABLE', outcome: 'unknown' })
  inbox.signal('SIGTERM')
  t.match((await forAny).body, { code: 'RANK_UNAVAILABLE', ranks: [0] })
})
