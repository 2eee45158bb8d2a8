// The backward pass of a lookup: gradients are summed by key here, and each owner updates its rows once.
import {
  type LookupGradient,
  type TableGradients,
  quickChecksum,
  sumGradients,
} from '../../base/addon/tables.js'
import type { Hold } from '../../base/budget.js'
import { giveBuffer, takeBuffer } from '../../base/buffer-pool.js'
import { type Idempotency, idempotencyOf } from '../../base/idempotency/keys.js'
import { crcOf } from '../../base/storage/frames.js'
import { type VectorDtype, bytesOf, isQuantized, vectorDtypeOf } from '../../contract/dtypes.js'
import { HcomdError, invalid } from '../../contract/errors.js'
import { requireWithin } from '../../contract/limits.js'
import { type Arrays, type WantedMatrix, matrixOf, requireFinite } from './arrays.js'
import type { Deliveries, WriteShare } from './deliveries.js'
import type { LocalTable } from './local-table.js'
import { type StepOptions, largestMoveOf, stepSizeOf } from './optimizers.js'
import type { TableRead } from './prepared-lookup.js'

/** Moving a finite value by less than this leaves it finite: half of what rounds the largest up. */
export const HARMLESS_MOVE: Record<VectorDtype, number> = {
  float16: 8,
  bfloat16: 2 ** 118,
  float32: 2 ** 102,
}

export interface GradientRead extends TableRead {
  /** See `LookupGradient`. */
  counted?: Uint8Array
  /** Also for a row that is deleted while the gradient is on its way. */
  onlyPresent?: boolean
}

export function requireFloats({ table, name }: Pick<TableRead, 'table' | 'name'>, write: string): void {
  const { dtype } = table.spec
  if (!isQuantized(dtype)) return
  throw new HcomdError(
    'UNSUPPORTED',
    `${name ?? 'this table'} is ${dtype}, which cannot take ${write}; train a float table, and set its rows here`,
  )
}

/** By table. Refuses one that cannot be trained so. */
export function stepSizesOf(
  reads: readonly Omit<TableRead, 'keys'>[],
  options: StepOptions,
): Map<LocalTable, number> {
  return new Map(
    reads.map((read) => {
      requireFloats(read, 'a gradient')
      const { optimizer } = read.table.spec
      if (!optimizer)
        throw invalid(
          `${read.name ?? 'this table'} has no optimizer; give it one when it is created, or use "mode": "add"`,
        )
      return [read.table, stepSizeOf(optimizer, options)]
    }),
  )
}

/** A key's record keeps only a CRC of its request, and hashing a step's gradients would take longer than applying them. */
function idempotencyFor(
  key: string | undefined,
  reads: readonly TableRead[],
  floats: Uint8Array,
  { lr, scale, step }: StepOptions,
): Idempotency | undefined {
  return idempotencyOf(key, () => {
    const arrays = reads.flatMap(({ keys, pooling }) =>
      [keys.bytes, pooling?.offsets, pooling?.weights].filter((array) => array !== undefined),
    )
    const shapes = reads.map(({ name, keys, pooling }) => [name, keys.count, pooling?.mode])
    return [
      JSON.stringify([
        'gradient',
        shapes,
        lr,
        scale,
        step,
        crcOf(arrays.map(bytesOf)),
        quickChecksum(floats),
      ]),
    ]
  })
}

/** By table, its reads with their columns or rows of `floats`. */
function lookupsOf(
  reads: readonly GradientRead[],
  floats: Uint8Array,
  stride: number,
): Map<LocalTable, LookupGradient[]> {
  const lookups = new Map<LocalTable, LookupGradient[]>()
  let at = 0
  for (const { table, keys, pooling, counted } of reads) {
    const start = at
    at += (pooling ? 1 : keys.count) * table.spec.dim * 4
    const gradients = floats.subarray(start, pooling ? undefined : at)
    lookups.set(table, [...(lookups.get(table) ?? []), { keys, pooling, counted, gradients, stride }])
  }
  return lookups
}

function roomBytesOf({ spec }: LocalTable, lookups: LookupGradient[]): number {
  const bytes = lookups.reduce((sum, { keys }) => sum + keys.count * spec.dim * 4 + keys.bytes.byteLength, 0)
  return 8 * (Math.ceil(bytes / 8) + spec.shardCount)
}

async function refuseNotFinite(
  reads: readonly TableRead[],
  floats: Uint8Array,
  matrix: WantedMatrix,
): Promise<never> {
  await requireFinite(floats, matrix, 'an optimizer')
  const weights = reads.flatMap(({ pooling }) => [...(pooling?.weights ?? [])])
  const at = weights.findIndex((weight) => !Number.isFinite(weight))
  if (at >= 0) throw invalid(`weights[${at}] is ${weights[at]}; an optimizer takes only finite values`)
  throw invalid(
    "a key's gradients are not finite in float32 once they are summed and scaled; send smaller ones",
  )
}

export class Gradients {
  constructor(private readonly deliveries: Deliveries) {}

  /** `matrix` says how the request has the gradient of what `reads` gave. Gives the number of keys. */
  async apply(
    reads: readonly GradientRead[],
    request: Arrays & StepOptions,
    matrix: WantedMatrix,
    key?: string,
  ): Promise<number> {
    const stepSizes = stepSizesOf(reads, request)
    const keyRowsBytes = reads.reduce((sum, { table, keys }) => sum + keys.count * table.spec.dim * 4, 0)
    requireWithin('gradientBytes', keyRowsBytes, 'bytes of gradients, at a row for each key,')
    // The sums, and their copy in the messages.
    await this.deliveries.holding(2 * keyRowsBytes, async (hold: Hold) => {
      const floats = await matrixOf(request, matrix, 'float32', (values) => hold.add(4 * values))
      const byTable = [...lookupsOf(reads, floats, matrix.dim)]
      const sizes = byTable.map(([table, lookups]) => roomBytesOf(table, lookups))
      const buffer = takeBuffer(sizes.reduce((sum, bytes) => sum + bytes))
      try {
        let at = 0
        const tables = byTable.map(([{ reader }, lookups], i): TableGradients => ({
          reader,
          lookups,
          room: buffer.subarray(at, (at += sizes[i]!)),
        }))
        const summing = sumGradients(tables, request.scale ?? 1)
        const idempotency = idempotencyFor(key, reads, floats, request)
        const sums = await summing
        if (sums.some(({ largest }) => !Number.isFinite(largest)))
          await refuseNotFinite(reads, floats, matrix)
        let risky = false
        const shares = byTable.flatMap(([table], i): WriteShare[] => {
          const { optimizer, dim, dtype } = table.spec
          const { batches, largest } = sums[i]!
          const stepSize = stepSizes.get(table)!
          risky ||= !(largestMoveOf(optimizer!, dim, stepSize, largest) < HARMLESS_MOVE[vectorDtypeOf(dtype)])
          return batches.map((batch, shard) => ({
            table,
            shard,
            write: { kind: 'gradient', stepSize, onlyPresent: reads[0]!.onlyPresent, ...batch },
          }))
        })
        await this.deliveries.deliver({ shares, idempotency, risky, hold })
      } finally {
        giveBuffer(buffer)
      }
    })
    return reads.reduce((sum, { keys }) => sum + keys.count, 0)
  }
}
