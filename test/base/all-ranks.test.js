import t from 'tap'
import { combineFailures } from '../../dist/src/base/cluster/all-ranks.js'
import { HcomdError, unavailable } from '../../dist/src/contract/errors.js'

t.test('failures that are combined keep the doubt of any of them', async (t) => {
  const doubt = (ranks) => unavailable(ranks).with({ outcome: 'unknown' })
  for (const failures of [
    [doubt([1, 2])],
    [unavailable([1]).with({ outcome: 'none' }), doubt([1])],
    [new HcomdError('BUSY', 'full'), doubt([2])],
  ])
    t.equal(combineFailures(failures).facts.outcome, 'unknown')
  t.equal(combineFailures([unavailable([1]), unavailable([2])]).facts.outcome, undefined)
})
