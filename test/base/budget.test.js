import t from 'tap'
import { Budget } from '../../dist/src/base/budget.js'
import { limits } from '../../dist/src/contract/limits.js'

const MiB = 2 ** 20
const busy = (message) => ({ code: 'BUSY', message })

t.test('a share is taken to its last byte, and no further', async (t) => {
  const budget = new Budget()
  const hold = budget.take('mailboxBytes', limits.mailboxBytes)
  t.throws(() => hold.add(1), busy(/mailboxBytes/))
  t.equal(budget.used.mailboxBytes, limits.mailboxBytes)
  hold.release()
  hold.release()
  t.equal(budget.used.mailboxBytes, 0)
})

t.test('the shares together stay in the budget, whose last bytes are for small requests', async (t) => {
  const budget = new Budget()
  budget.take('queuedWriteBytes', limits.queuedWriteBytes)
  const takeAll = (bytes) =>
    t.throws(
      () => Array.from({ length: 10_000 }, () => budget.take('replyBytesInFlight', bytes)),
      busy(/budgetBytes/),
    )
  const total = () => Object.values(budget.used).reduce((sum, bytes) => sum + bytes)
  takeAll(4 * MiB)
  t.equal(total(), limits.budgetBytes - 128 * MiB)
  takeAll(MiB / 4)
  t.equal(total(), limits.budgetBytes)
})

t.test('a request that is larger than its share runs, but alone', async (t) => {
  const budget = new Budget()
  budget.take('replyBytesInFlight', limits.replyBytesInFlight).add(256 * MiB)
  t.throws(() => budget.take('replyBytesInFlight', 2 * MiB), busy(/replyBytesInFlight/))
})

t.test('what the machine lacks is refused', async (t) => {
  const budget = new Budget(() => 100 * MiB)
  t.throws(() => budget.take('bodyBytesInFlight', 90 * MiB), busy(/free memory/))
  t.equal(budget.take('bodyBytesInFlight', 50 * MiB).bytes, 50 * MiB)
})
