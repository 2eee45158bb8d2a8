// Every op on the whole cluster, then every reduction with every dtype that the engine claims, against results
// worked out here. The values are small enough to be exact in any dtype.
import type { Capabilities } from '../../../schemas/engines.js'
import type { Client, CollectiveRequest } from '../../client/index.js'
import { type Op, opNames, type Reduction } from '../../contract/collectives.js'
import { HcomdError } from '../../contract/errors.js'
import { type Report, requireSame, Skipped } from './report.js'

type Vectors = (number[] | null)[]

export interface Case {
  fields?: Partial<CollectiveRequest>
  inputs?: Vectors
  outputs?: Vectors
}

const COUNT = 3

function times<T>(count: number, make: (index: number) => T): T[] {
  return Array.from({ length: count }, (_, index) => make(index))
}

export function casesFor(size: number, elementBytes: number): Record<Op, Case> {
  const each = <T>(make: (rank: number) => T): T[] => times(size, make)
  const root = size - 1
  const only = (rank: number, vector: number[]): Vectors => each((other) => (other === rank ? vector : null))
  const block = (from: number, to: number, count = COUNT): number[] =>
    times(count, (at) => (from * size + to) * COUNT + at)
  const summed = (to: number, count = COUNT): number[] =>
    times(count, (at) => each((from) => block(from, to)[at]!).reduce((sum, value) => sum + value))
  const own = each((from) => block(from, 0))
  const toAll = each((from) => each((to) => block(from, to)).flat())

  const counts = each((rank) => 1 + (rank % COUNT))
  const countMatrix = each((from) => each((to) => 1 + ((from + 2 * to) % COUNT)))
  const uneven = (from: number, to: number): number[] => block(from, to, countMatrix[from]![to])
  const unevenInputs = each((from) => each((to) => uneven(from, to)).flat())
  const unevenOutputs = each((to) => each((from) => uneven(from, to)).flat())
  const ranges = countMatrix.map((row) =>
    row.map((count, to) => [{ offset: to * COUNT * elementBytes, length: count * elementBytes }]),
  )

  return {
    allreduce: { inputs: own, outputs: each(() => summed(0)) },
    reduce: { fields: { root }, inputs: own, outputs: only(root, summed(0)) },
    broadcast: { fields: { root }, inputs: only(root, own[root]!), outputs: each(() => own[root]!) },
    allgather: { inputs: own, outputs: each(() => own.flat()) },
    gather: { fields: { root }, inputs: own, outputs: only(root, own.flat()) },
    scatter: { fields: { root }, inputs: only(root, toAll[root]!), outputs: each((to) => block(root, to)) },
    reducescatter: { inputs: toAll, outputs: each((to) => summed(to)) },
    alltoall: { inputs: toAll, outputs: each((to) => each((from) => block(from, to)).flat()) },
    alltoallv: { fields: { countMatrix }, inputs: unevenInputs, outputs: unevenOutputs },
    alltoallvc: { fields: { countMatrix }, inputs: unevenInputs, outputs: unevenOutputs },
    allgatherv: {
      fields: { counts },
      inputs: each((from) => block(from, 0, counts[from])),
      outputs: each(() => each((from) => block(from, 0, counts[from])).flat()),
    },
    reducescatterv: {
      fields: { counts },
      inputs: each((from) => each((to) => block(from, to, counts[to])).flat()),
      outputs: each((to) => summed(to, counts[to])),
    },
    gatheralltoallv: {
      fields: { ranges },
      inputs: toAll.map((input, from) => input.slice(0, root * COUNT + countMatrix[from]![root]!)),
      outputs: unevenOutputs,
    },
    sendrecv: { fields: { from: 0, to: root }, inputs: only(0, own[0]!), outputs: only(root, own[0]!) },
    barrier: { fields: { dtype: undefined } },
  }
}

/** The first and the last rank give values that matter, and the others one that changes nothing. */
export function reductionCase(size: number, reduce: Reduction): Case {
  const [first, last] = [
    [2, 7, 4],
    [6, 3, 4],
  ] as const
  const [neutral, result] = {
    sum: [
      [0, 0, 0],
      [8, 10, 8],
    ],
    prod: [
      [1, 1, 1],
      [12, 21, 16],
    ],
    min: [
      [9, 9, 9],
      [2, 3, 4],
    ],
    max: [
      [1, 1, 1],
      [6, 7, 4],
    ],
    avg: [
      [4, 5, 4],
      [4, 5, 4],
    ],
  }[reduce as Exclude<Reduction, 'adasum'>]
  const inputs = times(size, (rank) => [...(rank === 0 ? first : rank === size - 1 ? last : neutral!)])
  return { fields: { reduce }, inputs, outputs: times(size, () => (size === 1 ? inputs[0]! : result!)) }
}

/** The older chips do not take every op on every set of ranks, and the engine says so. */
export function skipIfUnsupported(error: unknown): never {
  throw error instanceof HcomdError && error.code === 'UNSUPPORTED' ? new Skipped(error.message) : error
}

/** Gives the algorithm, which on HCCL is the call that carried the op. */
async function run(
  client: Client,
  op: Op,
  { fields, inputs, outputs = [] }: Case,
): Promise<string | undefined> {
  const job = await client.collective({ op, dtype: 'int32', inputs, ...fields }).catch(skipIfUnsupported)
  outputs.forEach((expected, rank) => {
    requireSame(`the output of rank ${rank}`, job.outputs?.[rank]?.map(Number) ?? [], expected ?? [])
  })
  return job.algorithm
}

export async function checkCollectives(
  report: Report,
  client: Client,
  size: number,
  { ops }: Capabilities,
): Promise<void> {
  report.heading('Collectives')
  const cases = casesFor(size, Int32Array.BYTES_PER_ELEMENT)
  for (const op of opNames) await report.check(op, () => run(client, op, cases[op]))

  for (const reduce of ['sum', 'prod', 'min', 'max', 'avg'] as const) {
    const dtypes = ops.allreduce?.reduce?.[reduce] ?? []
    await report.check(`allreduce with ${reduce}`, async () => {
      const { fields, ...vectors } = reductionCase(size, reduce)
      const failures: string[] = []
      for (const dtype of dtypes) {
        await run(client, 'allreduce', { fields: { ...fields, dtype }, ...vectors }).catch((error: Error) => {
          if (error instanceof Skipped) throw error
          failures.push(`${dtype}: ${error.message}`)
        })
      }
      if (failures.length > 0) throw new Error(failures.join('\n'))
      return dtypes.join(' ')
    })
  }
}
