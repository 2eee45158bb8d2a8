// A cluster with each rank on a host of its own, and the faults that can befall a rank.
import { readFileSync } from 'node:fs'
import { startCluster, until } from '../support/cluster.js'
import { Host } from './network.js'

export const PORT = 7700

/** After `enterNamespaces`. Ranks of one server id still share memory, as they would on one machine. */
export async function startFaultyCluster(t, { serverIds, silenceMs, env, moreArgs }) {
  const hosts = serverIds.map(() => new Host())
  const cluster = await startCluster(t, {
    serverIds,
    token: 'token',
    args: ['--peer-secret', 'secret', '--silence-ms', silenceMs, ...((await moreArgs?.()) ?? [])],
    env,
    prefix: (rank) => hosts[rank].launcher,
    start: false,
  })
  for (const rank of cluster.ranks) {
    rank.host = hosts[rank.rank]
    rank.url = cluster.urls[rank.rank] = `http://${rank.host.address}:${PORT}`
  }
  await cluster.start()
  await cluster.allUp()
  return cluster
}

export function othersOf(victim) {
  return victim.cluster.ranks.filter((rank) => rank !== victim)
}

function cut(victim, spared) {
  victim.host.cutFrom(
    othersOf(victim).map(({ host }) => host),
    spared,
  )
  return () => victim.host.mend()
}

/** Each has taken hold when it resolves, and gives the function that ends it. Clients reach a cut-off rank. */
export const faults = {
  async kill(victim) {
    await victim.kill()
    return () => victim.start()
  },
  async freeze(victim) {
    victim.signal('SIGSTOP')
    await until('the stop', () => /^State:\tT/m.test(readFileSync(`/proc/${victim.pid}/status`, 'utf8')))
    return () => victim.signal('SIGCONT')
  },
  partition: async (victim) => cut(victim, []),
  cutData: async (victim) => cut(victim, [PORT]),
}

/** How long the others may take to name the victim. */
export function detectionLimitMs(fault, silenceMs) {
  return 1000 + (fault === 'kill' ? 0 : silenceMs)
}

/** Only the ucx link can be cut by itself, so those who share the victim's memory notice nothing of that. */
export function witnessesOf(fault, victim) {
  const { serverIds } = victim.cluster.options
  return othersOf(victim).filter(
    ({ rank }) => fault !== 'cutData' || serverIds[rank] !== serverIds[victim.rank],
  )
}
