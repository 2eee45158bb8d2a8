// A watcher that stops reading, on a real socket. The events are made here, as jobs could not fill its buffers soon.
import { EventEmitter, once } from 'node:events'
import { setImmediate as nextTurn } from 'node:timers/promises'
import t from 'tap'
import { WebSocketServer } from 'ws'
import { limits } from '../../dist/src/contract/limits.js'
import { EventLog } from '../../dist/src/base/events/event-log.js'
import { Watcher } from '../../dist/src/base/events/watcher.js'
import { openSocket } from '../support/sockets.js'

const padding = 'x'.repeat(20_000)

async function stalledWatcher(t) {
  const log = new EventLog(Object.assign(new EventEmitter(), { rank: 0, notice() {} }))
  const server = new WebSocketServer({ host: '127.0.0.1', port: 0 })
  t.teardown(() => server.close())
  await once(server, 'listening')
  const [[socket], client] = await Promise.all([
    once(server, 'connection'),
    openSocket(t, `ws://127.0.0.1:${server.address().port}`),
  ])
  new Watcher(socket, log, undefined)
  client.pause()
  const publish = (job) => log.record({ type: 'job', job: { ...job, padding } })
  // Until the kernel's buffers are full, and the watcher's own.
  for (let filler = 0; socket.bufferedAmount < 70_000; await nextTurn())
    publish({ id: `filler-${filler++}`, state: 'succeeded' })
  publish({ id: 'last filler', state: 'succeeded' })
  return { log, socket, client, publish }
}

t.test('a slow watcher skips progress, but no outcome', async (t) => {
  const { socket, client, publish } = await stalledWatcher(t)
  for (let step = 0; step < 1000; step++) for (const id of ['a', 'b']) publish({ id, state: 'running', step })
  publish({ id: 'a', state: 'succeeded' })
  t.ok(socket.bufferedAmount < 200_000, 'nothing piles up')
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
    t.ok(socket.bufferedAmount < 200_000, 'nothing piles up')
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
