import { EventEmitter } from 'node:events'
import t from 'tap'
import { Ledger } from '../../dist/src/services/weights/ledger.js'

/** A ledger whose rank is the keeper, of a catalog that has one entry and that the test may change too. */
function ledgerOf(entry) {
  const entries = {
    withId: () => entry,
    list: () => [entry],
    set: async (_, spec) => void (entry.spec = spec),
  }
  return new Ledger(Object.assign(new EventEmitter(), { rank: 0 }), {
    define: () => entries,
    keeper: { isHere: true, method: (_, decide) => (request) => decide(request, 0) },
    authority: { confirmKeeper: async () => {} },
  })
}

t.test('a version is not committed once another keeper has had the ranks free its file', async (t) => {
  const spec = { ranks: [0, 1], keep: 1, durable: true, lastVersion: 0, versions: [], pending: [] }
  const entry = { id: 'id', name: 'policy', spec }
  const ledger = ledgerOf(entry)
  const commit = ({ version, image }) =>
    ledger.commit({ id: 'id', version, facts: { image, bytes: 8, checksum: 0 } })
  await commit(await ledger.begin({ id: 'id' }))

  const second = await ledger.begin({ id: 'id' })
  entry.spec = { ...entry.spec, pending: [] }
  await t.rejects(commit(second), { code: 'RANK_UNAVAILABLE', retryable: true })
  t.strictSame(
    entry.spec.versions.map(({ version }) => version),
    [1],
  )
})
