// Which ranks should have a copy of each shard. It follows from the spec alone, so all ranks agree, and stored tables rely on it.
import type { Cluster } from '../../base/cluster/cluster.js'
import type { TableSpec } from './definition.js'

/** By rank, the lowest rank on its server. One that has not been met counts as a server of its own. */
export function serversOf(cluster: Cluster): number[] {
  const ids = cluster.ranks.map((rank) => cluster.serverIdOf(rank) ?? rank)
  return ids.map((id) => ids.indexOf(id))
}

/**
 * By shard, its ranks, the preferred primary first. Each further copy goes to a server that has the fewest of that
 * shard, and there to the least loaded rank. More `replicas` move no copy.
 */
export function placementOf({ shardCount, replicas = 1, servers }: TableSpec, worldSize: number): number[][] {
  const placement = Array.from({ length: shardCount }, (_, shard) => [shard % worldSize])
  const loads = new Array<number>(worldSize).fill(0)
  for (let copy = 1; copy < replicas; copy++) {
    for (const ranks of placement) {
      const crowdOf = (rank: number) => ranks.filter((other) => servers![other] === servers![rank]).length
      const best = loads
        .map((_, step) => (ranks[0]! + step) % worldSize)
        .filter((rank) => !ranks.includes(rank))
        .reduce((best, rank) =>
          (crowdOf(rank) - crowdOf(best) || loads[rank]! - loads[best]!) < 0 ? rank : best,
        )
      ranks.push(best)
      loads[best]!++
    }
  }
  return placement
}
