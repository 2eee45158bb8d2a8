import t from 'tap'
import { Budget } from '../../dist/src/base/budget.js'
import { resultOf } from '../../dist/src/base/idempotency/keys.js'
import { KeysInMemory } from '../../dist/src/base/idempotency/memory.js'
import { limits } from '../../dist/src/contract/limits.js'
import { until } from '../support/processes.js'

const keyNumbered = (number) => ({ key: `key-${number}`, fingerprint: `body-${number}` })

t.test('a full store refuses new keys, and forgets none before its time', async (t) => {
  Object.assign(limits, { idempotencyBytes: 2 ** 20, idempotencyMs: 1500 })
  const budget = new Budget()
  const keys = new KeysInMemory(budget)
  let count = 0
  t.throws(
    () => {
      for (; count < 100_000; count++) keys.remember(keyNumbered(count), count)
    },
    { code: 'BUSY', message: /idempotencyBytes/ },
  )
  t.ok(count > 20_000, `${count} keys fit in a MiB`)
  t.ok(Array.from({ length: count }).every((_, number) => resultOf(keys, keyNumbered(number)) === number))
  t.equal(resultOf(keys, keyNumbered(count)), undefined)
  t.throws(() => resultOf(keys, { key: 'key-0', fingerprint: 'another' }), { code: 'CONFLICT' })
  keys.forget(keyNumbered(1))
  t.equal(resultOf(keys, keyNumbered(1)), undefined)

  await until('the keys to expire', () => budget.used.idempotencyBytes === 0)
  t.equal(resultOf(keys, keyNumbered(0)), undefined)
})
