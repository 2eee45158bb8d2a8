import { EventEmitter } from 'node:events'
import { setTimeout as sleep } from 'node:timers/promises'
import t from 'tap'
import { Budget } from '../../dist/src/base/budget.js'
import { Pulse } from '../../dist/src/base/cluster/pulse.js'
import { HEARTBEAT, Session } from '../../dist/src/base/cluster/session.js'
import { limits } from '../../dist/src/contract/limits.js'

const SILENCE_MS = 600

t.test(
  'a request that arrives after the peer may have given up waits for proof that it has not',
  async (t) => {
    const written = []
    const socket = new EventEmitter()
    const pulse = new Pulse(SILENCE_MS)
    const handlers = new Map([
      [HEARTBEAT, (beat) => pulse.noteBeat(beat)],
      ['write', (value) => written.push(value)],
    ])
    const budget = new Budget()
    new Session(socket, { peer: { rank: 1 } }, pulse, { handlers, budget, noticeStall() {} })
    const arrive = (name, body) => socket.emit('message', Buffer.from(JSON.stringify({ name, body })))

    const beforeTheCut = pulse.nextBeat()
    await sleep(SILENCE_MS)
    arrive('write', 1)
    arrive(HEARTBEAT, { sentAt: 0, echo: beforeTheCut.sentAt })
    arrive('write', 2)
    t.same(written, [])
    t.ok(budget.used.bodyBytesInFlight > 0, 'what waits is counted')
    arrive(HEARTBEAT, { sentAt: 0, echo: pulse.nextBeat().sentAt })
    t.same(written, [1, 2])
    t.equal(budget.used.bodyBytesInFlight, 0)
  },
)

t.test(
  'payloads that a peer does not take stay counted after their calls time out, and are bounded',
  async (t) => {
    let queued = 0
    const runtime = { send: (_, __, payload) => (queued += payload.length), unsentBytes: () => queued }
    const socket = Object.assign(new EventEmitter(), { bufferedAmount: 0, terminate() {} })
    const budget = new Budget()
    const session = new Session(socket, { peer: { rank: 1 } }, new Pulse(SILENCE_MS), { runtime, budget })
    const payload = new Uint8Array(limits.replyBytesInFlight / 8)
    const codes = []
    for (let i = 0; i < 9; i++)
      await session.call('data', 'write', null, payload, 1).catch(({ code }) => codes.push(code))
    t.strictSame(codes, [...Array(8).fill('TIMEOUT'), 'BUSY'])
    t.equal(budget.used.replyBytesInFlight, limits.replyBytesInFlight)
    session.close(new Error('lost'))
    t.equal(budget.used.replyBytesInFlight, 0)
  },
)

t.test("each link's silence is told apart, and time spent busy is not the peer's", async (t) => {
  const [control, data, busy] = [0, 1, 2].map(() => new Pulse(SILENCE_MS))
  const start = performance.now()
  for (const pulse of [control, data, busy]) pulse.check(0, 1)
  await sleep(SILENCE_MS + 10)
  data.noteControl()
  t.match(data.check(0, 1), /^its data link was silent/)
  t.match(control.check(0, 2), /^silent/)
  t.equal(busy.check(performance.now() - start, 1), undefined)
})
