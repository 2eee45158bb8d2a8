// Allreduce beside Open MPI on shared memory: 2 ranks, float32, out of place.
import { startCluster } from './cluster.js'
import type { Suite } from './harness.js'
import { collective, MiB, OpenMpi, warmedUp } from './jobs.js'

export const suite: Suite = async (bench) => {
  const mpi = await OpenMpi.build(bench)
  const cluster = await warmedUp(await startCluster(bench))
  for (const rewrite of [false, true]) {
    for (const { bytes, runs, bar } of [
      { bytes: 64 * MiB, runs: rewrite ? 7 : 20, bar: 0.35 },
      { bytes: 4 * MiB, runs: rewrite ? 50 : 300, bar: 1 },
    ]) {
      const size = { bytes, runs, rewrite }
      await bench.compare({
        name: `allreduce of ${bytes / MiB} MiB${rewrite ? ', inputs rewritten' : ''}`,
        unit: 'ms',
        ours: collective(cluster, { op: 'allreduce', dtype: 'float32' }, size),
        peerName: 'Open MPI',
        peer: mpi.collective('allreduce', size),
        bar: rewrite ? undefined : bar,
      })
    }
  }
}
