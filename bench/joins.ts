// Two worker processes allreduce their own tensors: in attached memory beside Open MPI, and as bodies beside Gloo.
import { Client } from '../src/client/index.js'
import { startCluster } from './cluster.js'
import { type Measure, quantile, type Suite } from './harness.js'
import { gloo, MiB, OpenMpi } from './jobs.js'
import { startWorkers } from './workers.js'

const WARM_UP_RUNS = 5
/** Until the JIT has compiled a join's path, as it has in a service that is in use. */
const WARM_UP_JOINS = 500

export const suite: Suite = async (bench) => {
  const mpi = await OpenMpi.build(bench)
  const { urls } = await startCluster(bench)
  const attached = { bytes: 64 * MiB, runs: 15, rewrite: true }
  const bodies = { bytes: 16 * MiB, runs: 50 }
  await new Client(urls[0]).region('grads').create({ bytes: 2 * attached.bytes, attachable: true })
  const workers = startWorkers(bench, urls)
  for (const byPlace of [true, false])
    await Promise.all(workers.map((worker) => worker.call('allreduce', 4096, WARM_UP_JOINS, byPlace)))

  /** A collective is done when its slowest rank is. */
  const allreduce =
    ({ bytes, runs }: typeof bodies, byPlace: boolean): Measure =>
    async () => {
      const times = await Promise.all(
        workers.map((worker) => worker.call<number[]>('allreduce', bytes, WARM_UP_RUNS + runs, byPlace)),
      )
      return quantile(times[0]!.map((ms, run) => Math.max(ms, times[1]![run]!)).slice(WARM_UP_RUNS), 0.5)
    }
  await bench.compare({
    name: 'two workers allreduce 64 MiB of attached memory, rewritten each time',
    unit: 'ms',
    ours: allreduce(attached, true),
    peerName: 'Open MPI',
    peer: mpi.collective('allreduce', attached),
    bar: 0.5,
  })
  await bench.compare({
    name: 'two workers allreduce 16 MiB, joined with bodies',
    unit: 'ms',
    ours: allreduce(bodies, false),
    peerName: 'torch.distributed on Gloo',
    peer: gloo(bench, 'gloo_large.py', 2, ['allreduce', 2, bodies.bytes, bodies.runs]),
    bar: 1.5,
  })
}
