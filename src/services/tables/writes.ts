// A write or delete is checked whole and split by shard before any of it is sent.
import { firstNotBelow } from '../../base/addon/floats.js'
import type { Write } from '../../base/addon/shards.js'
import type { Hold } from '../../base/budget.js'
import { idempotencyOf } from '../../base/idempotency/keys.js'
import { dtypes, isQuantized, vectorDtypeOf } from '../../contract/dtypes.js'
import { invalid } from '../../contract/errors.js'
import { type Arrays, type WantedMatrix, matrixOf, refuseOtherTensors, requireFinite } from './arrays.js'
import type { Deliveries } from './deliveries.js'
import { type Gradients, HARMLESS_MOVE, requireFloats } from './gradients.js'
import { keyTensorNames, keysOf } from './keys.js'
import type { LocalTable } from './local-table.js'
import type { StepOptions } from './optimizers.js'

export interface WriteRequest extends Arrays, StepOptions {
  mode?: 'set' | 'add' | 'insert' | 'gradient'
}

/** Whether the add might overflow a row. Refuses values that are not finite. */
async function mightOverflow(
  { keys, rows }: Write,
  { spec }: LocalTable,
  matrix: WantedMatrix,
): Promise<boolean> {
  if ((await firstNotBelow(rows, HARMLESS_MOVE[vectorDtypeOf(spec.dtype)] / keys.count)) === undefined)
    return false
  await requireFinite(rows, matrix, 'an add')
  return true
}

async function quantize(
  { reader, spec }: LocalTable,
  floats: Uint8Array,
  matrix: WantedMatrix,
): Promise<Uint8Array> {
  await requireFinite(floats, matrix, `an ${spec.dtype} table`)
  return reader.encode(floats, (row) =>
    invalid(
      `vectors[${row}] would not read back finite from ${spec.dtype}; its values are too large or too far apart`,
    ),
  )
}

export class Writes {
  constructor(
    private readonly deliveries: Deliveries,
    private readonly gradients: Gradients,
  ) {}

  /** Gives the rows that an insert added, and otherwise the number of keys. */
  write(table: LocalTable, request: WriteRequest, key?: string): Promise<number> {
    const { keyType, dim, dtype } = table.spec
    const kind = request.mode ?? 'set'
    const stray = (['lr', 'scale', 'step'] as const).find((name) => request[name] !== undefined)
    if (stray && kind !== 'gradient')
      throw invalid(`${stray} goes with "mode": "gradient" only, not "${kind}"`)
    if (kind === 'insert' && keyType === 'index')
      throw invalid('an index table has all its rows, so there is none to insert')
    if (kind === 'add') requireFloats({ table }, 'an add')
    const keys = keysOf(request, keyType)
    refuseOtherTensors(request, [...keyTensorNames(keyType), 'vectors'])
    const matrix = { name: 'vectors', rows: { count: keys.count, of: 'key' }, dim } as const
    if (kind === 'gradient') return this.gradients.apply([{ table, keys }], request, matrix, key)

    const given = kind === 'add' ? 'float32' : vectorDtypeOf(dtype)
    // On their way to the owners, keys and rows are each copied twice.
    return this.deliveries.holding(2 * keys.bytes.byteLength, async (hold) => {
      const vectors = await matrixOf(request, matrix, given, (values) =>
        hold.add(2 * values * dtypes[given].bytes),
      )
      const write = {
        kind,
        keys,
        rows: isQuantized(dtype) ? await quantize(table, vectors, matrix) : vectors,
      }
      const risky = kind === 'add' && (await mightOverflow(write, table, matrix))
      return this.#deliver(table, write, key, hold, risky)
    })
  }

  delete(table: LocalTable, request: Arrays, key?: string): Promise<number> {
    const { keyType } = table.spec
    if (keyType === 'index') throw invalid('an index table keeps all its rows; write zeros instead')
    const keys = keysOf(request, keyType)
    refuseOtherTensors(request, keyTensorNames(keyType))
    return this.deliveries.holding(2 * keys.bytes.byteLength, (hold) =>
      this.#deliver(table, { kind: 'delete', keys, rows: new Uint8Array() }, key, hold),
    )
  }

  async #deliver(
    table: LocalTable,
    { kind, keys, rows }: Write,
    key: string | undefined,
    hold: Hold,
    risky = false,
  ): Promise<number> {
    const batches = await table.reader.splitByShard(keys, rows)
    const shares = batches.map((batch, shard) => ({ table, shard, write: { kind, ...batch } }))
    const idempotency = idempotencyOf(key, () => [`${kind} ${keys.count} `, keys.bytes, rows])
    return this.deliveries.deliver({ shares, idempotency, risky, hold })
  }
}
