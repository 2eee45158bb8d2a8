// A watcher that stops reading, on a real socket. The events are made here, as jobs could not fill its buffers soon.
import { EventEmitter, once } from 'node:events'
import { setTimeout as sleep } from 'node:timers/promises'
import t from 'tap'
import { WebSocketServer } from 'ws'
import { limits } from '../../dist/src/contract/limits.js'
import { Budget } from '../../dist/src/base/budget.js'
import { EventLog } from '../../dist/src/base/events/event-log.js'
import { Watchers } from '../../dist/src/base/events/watchers.js'
import { until } from '../support/processes.js'
import { openSocket } from '../support/sockets.js'

const padding = 'x'.repeat(20_000)

async function watcher(t) {
  const log = new EventLog(Object.assign(new EventEmitter(), { rank: 0, notice() {} }))
  const server = new WebSocketServer({ host: '127.0.0.1', port: 0 })
  t.teardown(() => server.close())
  await once(server, 'listening')
  const [[socket, request], client] = await Promise.all([
    once(server, 'connection'),
    openSocket(t, `ws://127.0.0.1:${server.address().port}`),
  ])
  const budget = new Budget()
  new Watchers(log, budget).add({ socket, stream: request.socket })
  return { log, budget, socket, client }
}

async function stalledWatcher(t) {
  const { log, budget, socket, client } = await watcher(t)
  client.pause()
  const publish = (job) => log.record({ type: 'job', job: { ...job, padding } })
  // Until the kernel's buffers are full, and the watcher's own.
  for (let filler = 0; socket.bufferedAmount < 70_000; await sleep(1))
    for (let count = 0; count < 5; count++) publish({ id: `filler-${filler++}`, state: 'succeeded' })
  publish({ id: 'last filler', state: 'succeeded' })
  return { log, budget, socket, client, publish }
}

t.test('a watcher that reads gets all of a burst that is longer than the log', async (t) => {
  const { log, client } = await watcher(t)
  const ranks = Array.from({ length: limits.eventHistory + 1000 }, (_, rank) => rank)
  for (const rank of ranks) log.record({ type: 'rank', rank, state: 'up' })
  await client.first(({ rank }) => rank === ranks.at(-1))
  t.equal(client.messages.map(({ rank }) => rank).join(), ranks.join())
})

t.test('what a watcher has not read is in the budget until it leaves', async (t) => {
  const { budget, socket, client } = await stalledWatcher(t)
  t.equal(budget.used.replyBytesInFlight, socket.bufferedAmount)
  client.terminate()
  await t.resolves(until('the bytes to be given back', () => budget.used.replyBytesInFlight === 0))
})

t.test('a slow watcher skips progress, but no outcome', async (t) => {
  const { socket, client, publish } = await stalledWatcher(t)
  for (let step = 0; step < 1000; step++) for (const id of ['a', 'b']) publish({ id, state: 'running', step })
  publish({ id: 'a', state: 'succeeded' })
  t.ok(socket.bufferedAmount < 250_000, 'nothing piles up')
  client.resume()
  await client.first(({ job }) => job.id === 'a')
  const jobs = client.messages.map(({ job }) => job).filter(({ id }) => id.length === 1)
  t.strictSame(
    jobs.map(({ id, state, step }) => [id, state, step]),
    [
      ['b', 'running', 999],
      ['a', 'succeeded', undefined],
    ],
  )
})

t.test(
  'a watcher that the log has left behind is closed with 1013, and a replay from there is a gap',
  async (t) => {
    const { log, socket, client, publish } = await stalledWatcher(t)
    for (let job = 0; job < limits.eventHistory + 10; job++) publish({ id: String(job), state: 'succeeded' })
    t.ok(socket.bufferedAmount < 250_000, 'nothing piles up')
    client.resume()
    t.equal((await once(client, 'close'))[0], 1013)
    t.equal(log.resumeAfter(client.messages.at(-1).seq), undefined)
    t.equal(
      log.resumeAfter(log.lastSeq - limits.eventHistory),
      log.lastSeq - limits.eventHistory,
      'all that is kept can be replayed',
    )
  },
)
