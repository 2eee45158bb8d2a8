// What the collective suites share: a checked collective timed by the REST client, and Open MPI doing the same.
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { Workload, type WorkloadOp, type WorkloadOptions } from '../src/cli/workload.js'
import { Client } from '../src/client/index.js'
import type { BenchCluster } from './cluster.js'
import { type Bench, type Measure, quantile } from './harness.js'
import { PYTHON } from './python.js'

export const MiB = 2 ** 20
export const PEERS = fileURLToPath(new URL('../../bench/peers', import.meta.url))

/** Enough requests for the JIT to have compiled a job's path, as it has in a service that is in use. */
const WARM_UP_JOBS = 3000

export interface Size {
  bytes: number
  runs: number
  /** New inputs before each run, untimed. */
  rewrite?: boolean
}

export async function medianMs(runs: number, once: () => Promise<unknown>): Promise<number> {
  const times: number[] = []
  for (let run = 0; run < runs; run++) {
    const started = performance.now()
    await once()
    times.push(performance.now() - started)
  }
  return quantile(times, 0.5)
}

export function collective(
  { urls }: BenchCluster,
  options: WorkloadOptions,
  { bytes, runs, rewrite }: Size,
): Measure {
  const client = new Client(urls[0])
  return async () => {
    const workload = new Workload(client, options, [...urls.keys()])
    await workload.open(bytes)
    for (let run = 0; run < 5; run++) await workload.time()
    const times: number[] = []
    for (let run = 0; run < runs; run++) {
      if (run === 0 || rewrite) await workload.rewriteInputs()
      times.push((await workload.time()).ms)
    }
    const wrong = await workload.countWrong()
    if (wrong > 0) throw new Error(`${options.op} gave ${wrong} wrong elements`)
    await workload.close()
    return quantile(times, 0.5)
  }
}

export async function warmedUp(cluster: BenchCluster): Promise<BenchCluster> {
  const runs = Math.ceil((2 * WARM_UP_JOBS) / cluster.urls.length)
  await collective(cluster, { op: 'allreduce', dtype: 'float32' }, { bytes: 4096, runs })()
  return cluster
}

/** Shared pages count in proportion. */
export function memoryMiB(pid: number): number {
  return Number(/^Pss:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/smaps_rollup`, 'utf8'))![1]) / 1024
}

/** `script` is in peers/, and takes its rank and a store's file before `args`. */
export function gloo(bench: Bench, script: string, ranks: number, args: (string | number)[]): Measure {
  return async () => {
    const store = join(bench.tempDir(), 'store')
    const env = { ...process.env, GLOO_SOCKET_IFNAME: 'lo' }
    const [output] = await Promise.all(
      Array.from({ length: ranks }, (_, rank) =>
        bench.run(PYTHON, [join(PEERS, script), rank, store, ...args], { env }),
      ),
    )
    // Gloo prints a line of its own first.
    return Number(output!.trim().split('\n').at(-1))
  }
}

export class OpenMpi {
  private constructor(
    private readonly bench: Bench,
    private readonly program: string,
  ) {}

  static async build(bench: Bench): Promise<OpenMpi> {
    const program = join(bench.tempDir(), 'mpi_collectives')
    await bench.run('mpicc', ['-O2', '-o', program, join(PEERS, 'mpi_collectives.c')])
    return new OpenMpi(bench, program)
  }

  /** `vader` is its shared memory. With these malloc settings its temporary buffers are not mapped anew each time. */
  collective(
    op: WorkloadOp,
    { bytes, runs, rewrite }: Size,
    ranks = 2,
    link: 'vader' | 'tcp' = 'vader',
  ): Measure {
    const env = { ...process.env, MALLOC_MMAP_MAX_: '0', MALLOC_TRIM_THRESHOLD_: '-1' }
    const transport = [
      '--mca',
      'pml',
      'ob1',
      '--mca',
      'btl',
      `self,${link}`,
      '--mca',
      'btl_tcp_if_include',
      'lo',
    ]
    const args = ['--allow-run-as-root', '--oversubscribe', '-n', ranks, ...transport, this.program]
    return async () =>
      Number(await this.bench.run('mpirun', [...args, op, bytes, runs, rewrite ? 1 : 0], { env }))
  }
}
