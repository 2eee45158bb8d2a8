// What must hold of tables on any number of ranks and either link.
import { startCluster } from '../support/cluster.js'
import { contract } from './contract.js'
import { makeTable, refused } from './forms.js'
import { againstModel } from './model.js'
import { races } from './races.js'
import { refusals } from './refusals.js'
import { neighbours, swaps } from './serving.js'
import { training } from './training.js'
import { waysInto } from './ways.js'

async function losingARank(t, cluster) {
  const [first, last] = [cluster.ranks[0], cluster.ranks.at(-1)]
  const keys = cluster.ranks.map(({ rank }) => rank)
  const vectors = keys.map((key) => [key + 1])
  const make = (durable) =>
    makeTable(first, { dim: 1, keyType: 'index', rows: cluster.size, durable }, keys, vectors)
  const [kept, volatile] = [await make(true), await make(false)]

  await last.kill()
  const lookup = await first.post(`${kept}/lookup`, { keys, missing: 'zeros' })
  refused(t, lookup, 503, 'RANK_UNAVAILABLE')
  t.match(lookup.body, { ranks: [last.rank], retryable: true })
  t.strictSame(
    await first.must('POST', `${kept}/lookup`, { keys: [0] }),
    { vectors: [[1]] },
    'other shards go on',
  )
  const write = await first.post(`${kept}/write`, { keys, vectors, mode: 'add' })
  t.match(write.body, { code: 'RANK_UNAVAILABLE', outcome: 'none' })
  const described = await first.must('GET', kept)
  t.strictSame([described.rowCount, described.shards.at(-1).state], [undefined, 'unavailable'])

  await last.start()
  for (const rank of [first, last]) {
    t.strictSame(await rank.must('POST', `${kept}/lookup`, { keys }), { vectors })
    refused(
      t,
      await rank.post(`${volatile}/lookup`, { keys, missing: 'zeros' }),
      410,
      'DATA_LOST',
      /not durable/,
    )
    refused(t, await rank.post(`${volatile}/write`, { keys: [last.rank], vectors: [[1]] }), 410, 'DATA_LOST')
    refused(t, await rank.post(`${volatile}/scan`, {}), 410, 'DATA_LOST')
  }
  t.equal((await last.delete(volatile)).status, 204)
}

export async function tableSuite(t, clusterOptions, { losesRank = true } = {}) {
  const cluster = await startCluster(t, clusterOptions)
  await contract(t, cluster)
  await t.test('against a model', (t) => againstModel(t, cluster))
  await races(t, cluster)
  if (cluster.size !== 2) {
    const ways = await waysInto(t, cluster.ranks)
    for (const tests of [training, neighbours, swaps, refusals]) await tests(t, cluster, ways)
  }
  if (cluster.size > 1 && losesRank)
    await t.test('a killed rank is unavailable, never zeros', (t) => losingARank(t, cluster))
}
