// The other collectives, a small allreduce, 16-bit floats, more ranks, remote reads and fusion, each beside a peer.
import { randomBytes } from 'node:crypto'
import { join } from 'node:path'
import { Client, type Region } from '../src/client/index.js'
import { bytesOf } from '../src/contract/dtypes.js'
import { startCluster } from './cluster.js'
import { type Bench, type Measure, quantile, type Suite } from './harness.js'
import { collective, gloo, medianMs, MiB, OpenMpi, PEERS, warmedUp } from './jobs.js'

const LARGE = { bytes: 64 * MiB, runs: 20 }
const FLOAT_ALLREDUCE = { op: 'allreduce', dtype: 'float32' } as const
const GRADIENTS = 200
const GRADIENT_ELEMENTS = 4096

async function fill(region: Region, parts: Uint8Array[]): Promise<void> {
  await region.create({ bytes: parts[0]!.length })
  for (const [rank, data] of parts.entries()) await region.write(rank, data)
}

async function expect(region: Region, rank: number, expected: Buffer): Promise<void> {
  if (!expected.equals(Buffer.from(await region.read(rank))))
    throw new Error(`${region.name} is wrong on rank ${rank}`)
}

async function compareRemoteRead(bench: Bench, client: Client): Promise<void> {
  const { bytes, runs } = LARGE
  const program = join(bench.tempDir(), 'memcpy')
  await bench.run('cc', ['-O2', '-o', program, join(PEERS, 'memcpy.c')])
  const place = { region: 'read' }
  const request = {
    type: 'read',
    rank: 0,
    items: [{ remoteRank: 1, remote: place, local: place, length: bytes }],
  }
  await bench.compare({
    name: 'remote read of 64 MiB',
    unit: 'ms',
    async ours() {
      const data = randomBytes(bytes)
      await fill(client.region(place.region), [Buffer.alloc(bytes), data])
      const ms = await medianMs(runs, () => client.request('POST', '/v1/transfers?wait=true', request))
      await expect(client.region(place.region), 0, data)
      return ms
    },
    peerName: 'one memcpy',
    peer: async () => quantile((await bench.run(program, [bytes, runs])).trim().split('\n').map(Number), 0.5),
    bar: 1.3,
  })
}

async function compareFusion(bench: Bench, client: Client): Promise<void> {
  const region = 'gradients'
  const places = Array.from({ length: GRADIENTS }, (_, at) => ({
    region,
    offset: at * GRADIENT_ELEMENTS * 4,
  }))
  const gradients = (factor: number): Buffer =>
    bytesOf(Float32Array.from({ length: GRADIENTS * GRADIENT_ELEMENTS }, (_, at) => factor * (at % 251)))
  // In place, the first sum makes 1 + 2 and each further one doubles it.
  const checked =
    (runs: number, step: () => Promise<unknown>): Measure =>
    async () => {
      await fill(client.region(region), [gradients(1), gradients(2)])
      const ms = await medianMs(runs, step)
      for (const rank of [0, 1]) await expect(client.region(region), rank, gradients(3 * 2 ** (runs - 1)))
      return ms
    }
  const tensors = places.map((place) => ({ ...place, count: GRADIENT_ELEMENTS }))
  await bench.compare({
    name: `${GRADIENTS} gradients of 16 KiB, fused`,
    unit: 'ms',
    ours: checked(50, () =>
      client.request('POST', '/v1/collectives?wait=true', { ...FLOAT_ALLREDUCE, tensors }),
    ),
    peerName: 'separate calls',
    peer: checked(5, async () => {
      for (const input of places)
        await client.request('POST', '/v1/collectives?wait=true', {
          ...FLOAT_ALLREDUCE,
          count: GRADIENT_ELEMENTS,
          input,
        })
    }),
    bar: 0.1,
  })
}

export const suite: Suite = async (bench) => {
  const mpi = await OpenMpi.build(bench)
  const cluster = await warmedUp(await startCluster(bench))
  for (const op of ['broadcast', 'allgather', 'reducescatter', 'alltoall'] as const) {
    const ours = collective(cluster, { op, dtype: 'float32' }, LARGE)
    await bench.compare({
      name: `${op} of 64 MiB`,
      unit: 'ms',
      ours,
      peerName: 'Open MPI',
      peer: mpi.collective(op, LARGE),
      bar: 1,
    })
  }
  for (const dtype of ['float16', 'bfloat16'] as const) {
    const ours = collective(cluster, { op: 'allreduce', dtype }, LARGE)
    const peer = collective(cluster, FLOAT_ALLREDUCE, LARGE)
    await bench.compare({
      name: `${dtype} allreduce of 64 MiB`,
      unit: 'ms',
      ours,
      peerName: 'float32',
      peer,
      bar: 1.3,
    })
  }
  await compareRemoteRead(bench, new Client(cluster.urls[0]))
  await compareFusion(bench, new Client(cluster.urls[0]))

  for (const ranks of [4, 8]) {
    const name = `allreduce of 64 MiB on ${ranks} ranks`
    if (!bench.wants(name)) continue
    const larger = await startCluster(bench, { ranks })
    const size = { ...LARGE, runs: 7 }
    const ours = collective(larger, FLOAT_ALLREDUCE, size)
    await bench.compare({
      name,
      unit: 'ms',
      ours,
      peerName: 'Open MPI',
      peer: mpi.collective('allreduce', size, ranks),
    })
    await larger.stop()
  }

  // Last, as they alone need torch.
  for (const [ranks, bar] of [
    [2, 1],
    [4, 1.2],
  ] as const) {
    const name = `allreduce of 4 KiB on ${ranks} ranks`
    if (!bench.wants(name)) continue
    const members = ranks === 2 ? cluster : await warmedUp(await startCluster(bench, { ranks }))
    await bench.compare({
      name,
      unit: 'ms',
      ours: collective(members, FLOAT_ALLREDUCE, { bytes: 4096, runs: 2000 }),
      peerName: 'torch.distributed on Gloo',
      peer: gloo(bench, 'gloo_allreduce.py', ranks, [ranks, 4096, 2000]),
      bar,
    })
  }
}
