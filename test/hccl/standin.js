// Clusters on the stand-in CANN, which test/cann-standin/README.md describes.
import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { startCluster, until } from '../support/cluster.js'
import { ROOT, tempDir } from '../support/processes.js'

export const STANDIN = join(ROOT, 'build/cann-standin')
if (!existsSync(join(STANDIN, 'lib64/libhccl.so'))) throw new Error('first run: npm run build:standin')

/** A table of `servers`, each a count of ranks. Rank R has device R, so that a fault can name it. */
function writeRankTable(folder, servers) {
  let rank = 0
  const device = () => ({ device_id: `${rank}`, device_ip: `192.0.2.${rank + 1}`, rank_id: `${rank++}` })
  const list = servers.map((ranks, at) => ({
    server_id: `server-${at}`,
    device: Array.from({ length: ranks }, device),
  }))
  const table = { version: '1.0', status: 'completed', server_count: `${servers.length}`, server_list: list }
  const path = join(folder, 'rank-table.json')
  writeFileSync(path, JSON.stringify(table))
  return path
}

/**
 * The options of `startCluster`, with `servers` for a rank table and `faults` to start with. The cluster gains
 * `inject(...lines)`, which replaces the faults, `calls(symbol)` from the trace, and `reaches(rank, peer, path)`.
 */
export async function startOnStandin(t, model, { servers, faults = [], args = [], env, ...options } = {}) {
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
  const cluster = await startCluster(t, {
    ranks: servers?.reduce((total, ranks) => total + ranks),
    ...options,
    args: [
      '--engine',
      'hccl',
      ...(servers ? ['--rank-table', writeRankTable(folder, servers)] : []),
      ...args,
    ],
    env: {
      ASCEND_HOME_PATH: STANDIN,
      CANN_STANDIN: model,
      CANN_STANDIN_TRACE: tracePath,
      CANN_STANDIN_FAULTS: faultsPath,
      ...env,
    },
  })
  return Object.assign(cluster, {
    inject,
    calls: (symbol) => trace().filter(({ call }) => call === symbol),
    violations: () => trace().filter(({ violation }) => violation),
    pathOf: async (rank, peer) =>
      (await cluster.ranks[rank].must('GET', '/v1/cluster')).ranks[peer].remoteAccess,
    reaches: (rank, peer, path) =>
      until(
        `rank ${rank} to reach rank ${peer} by ${path}`,
        async () => (await cluster.pathOf(rank, peer)) === path,
        60_000,
      ),
  })
}
