// Clusters on the stand-in CANN, which test/cann-standin/README.md describes.
import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { startCluster, until } from '../support/cluster.js'
import { ROOT, tempDir } from '../support/processes.js'

export const STANDIN = join(ROOT, 'build/cann-standin')
if (!existsSync(join(STANDIN, 'lib64/libhccl.so'))) throw new Error('first run: npm run build:standin')

/** A table of `servers`, each a count of ranks. Rank R has device R unless `devices` says otherwise, so that a fault can name it. */
function writeRankTable(folder, servers, devices, superPod) {
  let rank = 0
  const device = () => ({
    device_id: `${devices?.[rank] ?? rank}`,
    device_ip: `192.0.2.${rank + 1}`,
    rank_id: `${rank++}`,
  })
  const list = servers.map((ranks, at) => ({
    server_id: `server-${at}`,
    device: Array.from({ length: ranks }, device),
  }))
  const table = { version: '1.0', status: 'completed', server_count: `${servers.length}`, server_list: list }
  if (superPod)
    table.super_pod_list = [{ super_pod_id: '0', server_list: list.map(({ server_id }) => ({ server_id })) }]
  const path = join(folder, 'rank-table.json')
  writeFileSync(path, JSON.stringify(table))
  return path
}

/**
 * The options of `startCluster`, with `servers`, `devices` and `superPod` for a rank table, `faults` to start with, and
 * `machine` to share the NPUs of another cluster. The cluster gains `inject(...lines)`, which replaces the faults,
 * `calls(symbol)` from the trace, `reaches(rank, peer, path)`, and `envOf(rank)` for a process beside that rank.
 */
export async function startOnStandin(
  t,
  model,
  { servers, devices, superPod, machine, faults = [], args = [], env, ...options } = {},
) {
  const folder = tempDir()
  const [tracePath, faultsPath] = [join(folder, 'trace'), join(folder, 'faults')]
  const inject = (...lines) => {
    writeFileSync(`${faultsPath}.new`, lines.join('\n'))
    renameSync(`${faultsPath}.new`, faultsPath)
  }
  const trace = () =>
    readFileSync(tracePath, 'utf8')
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line))
  inject(...faults)
  writeFileSync(tracePath, '')
  machine ??= folder
  const serverOf = servers?.flatMap((ranks, at) => Array(ranks).fill(at))
  const envOf = (rank) => ({
    ASCEND_HOME_PATH: STANDIN,
    CANN_STANDIN: model,
    CANN_STANDIN_MACHINE: `${machine}/${serverOf?.[rank] ?? 0}`,
    CANN_STANDIN_SUPER_POD: superPod ? machine : undefined,
    CANN_STANDIN_TRACE: tracePath,
    CANN_STANDIN_FAULTS: faultsPath,
    ...env,
  })
  const cluster = await startCluster(t, {
    ranks: servers?.reduce((total, ranks) => total + ranks),
    ...options,
    args: [
      '--engine',
      'hccl',
      ...(servers ? ['--rank-table', writeRankTable(folder, servers, devices, superPod)] : []),
      ...args,
    ],
    env: envOf,
  })
  return Object.assign(cluster, {
    inject,
    machine,
    envOf,
    calls: (symbol) => trace().filter(({ call }) => call === symbol),
    violations: () => trace().filter(({ violation }) => violation),
    pathOf: async (rank, peer) =>
      (await cluster.ranks[rank].must('GET', '/v1/cluster')).ranks[peer].remoteAccess,
    /** A path is set up when it is first needed, so this reads a byte by it. */
    async reaches(rank, peer, path) {
      const own = cluster.ranks[rank]
      await cluster.allUp()
      await own.must('PUT', '/v1/regions/probe-far', { bytes: 1, ranks: [peer] })
      await own.must('PUT', '/v1/regions/probe-near', { bytes: 1, ranks: [rank], location: 'device' })
      const items = [
        { remoteRank: peer, remote: { region: 'probe-far' }, local: { region: 'probe-near' }, length: 1 },
      ]
      const isReached = async () => {
        await own.post('/v1/transfers?wait=true', { type: 'read', rank, items })
        return (await cluster.pathOf(rank, peer)) === path
      }
      await until(`rank ${rank} to reach rank ${peer} by ${path}`, isReached, 60_000)
      for (const name of ['probe-far', 'probe-near']) await own.must('DELETE', `/v1/regions/${name}`)
    },
  })
}
