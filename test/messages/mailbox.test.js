import fc from 'fast-check'
import t from 'tap'
import { Budget } from '../../dist/src/base/budget.js'
import { limits } from '../../dist/src/contract/limits.js'
import { Mailbox } from '../../dist/src/services/messages/mailbox.js'
import { until } from '../support/processes.js'

const channel = (tag) => ({ groupId: 'g', source: 0, tag })

t.test('it gives what a plain list would, whatever is claimed and put back', async (t) => {
  const small = fc.nat(2)
  const step = fc.record({
    action: fc.constantFrom('put', 'put', 'claim', 'markSent', 'unclaim'),
    source: small,
    tag: small,
    anySource: fc.boolean(),
    anyTag: fc.boolean(),
  })
  const property = fc.property(fc.array(step, { size: 'medium' }), (steps) => {
    const mailbox = new Mailbox(new Budget())
    const claimed = []
    const list = []
    const sent = new Set()
    for (const { action, source, tag, anySource, anyTag } of steps) {
      if (action === 'put') list.push(mailbox.put({ groupId: 'g', source, tag, payload: [] }))
      if (action === 'claim') {
        const fits = (each) => (anySource || each.source === source) && (anyTag || each.tag === tag)
        const expected = list.find((each) => fits(each) && !claimed.includes(each))
        const pattern = {
          groupId: 'g',
          source: anySource ? undefined : source,
          tag: anyTag ? undefined : tag,
        }
        if (mailbox.find(pattern, true) !== expected) return false
        if (expected) claimed.push(expected)
      } else if (action !== 'put' && claimed.length > 0) {
        const message = claimed[tag % claimed.length]
        mailbox[action](message.id)
        if (action === 'markSent') sent.add(message)
        else sent.delete(...claimed.splice(claimed.indexOf(message), 1))
      }
      const unreceived = list.filter(
        (each) => each.source === source && each.tag === tag && !sent.has(each),
      ).length
      if (Boolean(mailbox.congestion({ groupId: 'g', source, tag }, 0, 2)) !== unreceived >= 2) return false
    }
    return true
  })
  t.doesNotThrow(() => fc.assert(property, { seed: 1, numRuns: 500 }))
})

t.test('sent messages are counted, and give way to new ones: those known to be read go first', async (t) => {
  const budget = new Budget()
  const mailbox = new Mailbox(budget)
  const put = () => mailbox.put({ ...channel(0), payload: { length: limits.mailboxBytes / 2 } }).id
  const [inDoubt, read] = [put(), put()]
  for (const id of [inDoubt, read]) mailbox.markSent(mailbox.claim(id).id)
  mailbox.confirm(read)
  t.equal(budget.used.mailboxBytes, limits.mailboxBytes)
  put()
  t.throws(() => mailbox.claim(read), { code: 'NOT_FOUND' })
  t.equal(mailbox.claim(inDoubt).id, inDoubt)
  t.equal(budget.used.mailboxBytes, limits.mailboxBytes)
  mailbox.removeGroup('g')
  t.equal(budget.used.mailboxBytes, 0)
})

t.test('a sent message is forgotten after its time', async (t) => {
  t.intercept(limits, 'receivedMessageMs', { value: 10 })
  const budget = new Budget()
  const mailbox = new Mailbox(budget)
  const { id } = mailbox.put({ ...channel(0), payload: [1] })
  mailbox.markSent(mailbox.claim(id).id)
  await until('its bytes to be given back', () => budget.used.mailboxBytes === 0)
  t.throws(() => mailbox.claim(id), { code: 'NOT_FOUND' })
})

t.test('its messages, bytes and waiters are bounded', async (t) => {
  const mailbox = new Mailbox(new Budget())
  for (let tag = 1; tag < limits.mailboxMessages; tag++) mailbox.put({ ...channel(tag), payload: [] })
  t.equal(mailbox.congestion(channel(0), limits.mailboxBytes, 1), undefined)
  t.match(mailbox.congestion(channel(0), limits.mailboxBytes + 1, 1), /mailboxBytes/)
  mailbox.put({ ...channel(1), payload: [] })
  t.match(mailbox.congestion(channel(0), 0, 1), /mailboxMessages/)
  mailbox.removeGroup('g')
  t.equal(mailbox.congestion(channel(1), 0, 1), undefined)

  const wait = (claims) => mailbox.wait(channel(0), claims, new AbortController().signal)
  const probes = Array.from({ length: limits.messageWaiters }, () => wait(false))
  t.throws(() => wait(true), { code: 'BUSY' })
  const message = mailbox.put({ ...channel(0), payload: [] })
  t.ok((await Promise.all(probes)).every((seen) => seen === message))
})
