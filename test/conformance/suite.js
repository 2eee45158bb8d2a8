// The one suite for every engine and link. It reads the default engine's capability table, expects UNSUPPORTED
// outside it, and checks the host engine's arithmetic only there.
import { startCluster } from '../support/cluster.js'
import { arithmeticTests } from './arithmetic.js'
import { crowdTests, fusionTests, planTests, transferTests } from './features.js'
import { gridTests } from './grid.js'
import { attachedJoinTests, featureTests, weightsTests } from './services.js'

/** Spread over the cluster and ending at its last rank, so that group ranks are not world ranks. */
function ranksOf(size, worldSize) {
  return Array.from({ length: size }, (_, member) => Math.ceil(((member + 1) * worldSize) / size) - 1)
}

/**
 * `options` are those of `startCluster`, and:
 * - `sizes`: the group sizes to try, rising; by default the whole cluster.
 * - `largeBytes`: of a message that the engine cuts into several chunks.
 * - `cluster`: one that is running already.
 *
 * Gives the cluster, which runs until `t` ends.
 */
export async function conformanceSuite(t, { sizes, largeBytes = 1_200_000, cluster, ...options } = {}) {
  cluster ??= await startCluster(t, options)
  await cluster.allUp()
  let turn = 0
  // Requests go to each rank in turn, members of the job or not.
  cluster.next = () => cluster.ranks[turn++ % cluster.size]

  const engine = (await cluster.next().must('GET', '/v1/engines')).items.find((item) => item.default)
  const groups = (sizes ?? [cluster.size]).map((size) => ({
    name: `of-${size}`,
    ranks: ranksOf(size, cluster.size),
  }))
  for (const { name, ranks } of groups) await cluster.next().must('PUT', `/v1/groups/${name}`, { ranks })
  // A 310P makes its first communicator before it has any device region.
  await cluster.next().must('POST', '/v1/collectives?wait=true', { op: 'barrier' })
  const regionPairs = []
  for (const location of engine.locations) {
    regionPairs.push([`${location}-in`, `${location}-out`])
    const bytes = Math.max(largeBytes, 1_500_000) + 2 ** 16
    for (const name of regionPairs.at(-1))
      await cluster.next().must('PUT', `/v1/regions/${name}`, { bytes, location })
  }

  const context = { cluster, engine, groups, regionPairs, largeBytes }
  await gridTests(t, context)
  if (engine.name === 'host' && groups.at(-1).ranks.length > 1) await arithmeticTests(t, context)
  for (const tests of [transferTests, fusionTests, planTests, crowdTests]) await tests(t, context)
  for (const tests of [attachedJoinTests, weightsTests, featureTests]) await tests(t, context)
  return cluster
}
