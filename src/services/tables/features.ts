// A batch of sparse features, as TorchRec's KeyedJaggedTensor has them, cut into a read of each table.
import { type Keys, NO_KEYS, sliceKeys } from '../../base/addon/layout.js'
import type { Pooling } from '../../base/addon/tables.js'
import { viewAs } from '../../contract/dtypes.js'
import { HcomdError, invalid } from '../../contract/errors.js'
import { type JsonFloat, type JsonInteger, exactItems } from '../../contract/json.js'
import { requireWithin } from '../../contract/limits.js'
import { type Arrays, offsetTensor } from './arrays.js'
import { keysOfItems, keysOfTensors } from './keys.js'
import type { LocalTable } from './local-table.js'
import { type LookupOptions, type TableRead, bagWeightsOf } from './prepared-lookup.js'

export interface FeatureRequest extends Arrays, LookupOptions {
  tables: string[]
  values?: JsonInteger[]
  lengths?: number[]
  gradients?: JsonFloat[][]
  pooling?: Pooling['mode'] | 'none'
}

export function featureTensorNames({ tensors }: Arrays): string[] {
  return [...(tensors?.has('keyBytes') ? ['keyBytes', 'keyOffsets'] : ['values']), 'lengths', 'weights']
}

/** The values from one position up to another, as keys of the table at `at`. */
type Slice = (at: number, from: number, to: number) => Keys

function valuesOf(
  { values, tensors, tables: names }: FeatureRequest,
  tables: readonly LocalTable[],
): [count: number, slice: Slice] {
  if (!tensors) {
    requireWithin('keysPerRequest', values!.length, 'values')
    const items = exactItems(values!)
    return [
      items.length,
      (at, from, to) =>
        keysOfItems(items.slice(from, to), tables[at]!.spec.keyType, (i) => `values[${from + i}]`),
    ]
  }
  const areStrings = tensors.has('keyBytes')
  const all = keysOfTensors(tensors, areStrings ? 'string' : 'uint64', 'values')
  const slice: Slice = (at, from, to) => {
    const { keyType } = tables[at]!.spec
    if ((keyType === 'string') === areStrings) return sliceKeys(all, keyType, from, to)
    // A client picks the form by the values that it has, and this table may have none in this batch.
    if (from === to) return NO_KEYS
    const [has, form] = areStrings
      ? ['integer', 'the tensor values']
      : ['string', 'the tensors keyBytes and keyOffsets']
    throw invalid(
      `${names[at]} has ${has} keys: send them as ${form}, or, beside a table of the other kind, in JSON`,
    )
  }
  return [all.count, slice]
}

/** For each table, where each of its bags starts among its values, and last their number. */
function offsetsOf(lengths: ArrayLike<number>, tableCount: number, valueCount: number): Uint32Array[] {
  const samples = lengths.length / tableCount
  if (!Number.isInteger(samples))
    throw invalid(
      `there are ${lengths.length} lengths for ${tableCount} tables; send one for each table and sample, table by table`,
    )
  const all = new Uint32Array(lengths.length + tableCount)
  let total = 0
  const offsets = Array.from({ length: tableCount }, (_, table) => {
    const own = all.subarray(table * (samples + 1), (table + 1) * (samples + 1))
    let end = 0
    for (let sample = 0; sample < samples; sample++)
      own[sample + 1] = end += lengths[table * samples + sample]!
    total += end
    return own
  })
  if (total !== valueCount)
    throw invalid(`the lengths add up to ${total}, but there are ${valueCount} values`)
  return offsets
}

export async function featureReadsOf(
  tables: readonly LocalTable[],
  request: FeatureRequest,
): Promise<TableRead[]> {
  const { tables: names, pooling: mode = 'sum', tensors } = request
  const otherDim = tables.findIndex(({ spec }) => spec.dim !== tables[0]!.spec.dim)
  if (mode === 'none' && otherDim >= 0) {
    const dims = [0, otherDim].map((at) => `${names[at]} has ${tables[at]!.spec.dim}`)
    throw invalid(`"pooling": "none" needs tables of one dim, but ${dims.join(' and ')}`)
  }
  const [count, slice] = valuesOf(request, tables)
  requireWithin(
    'bagsPerRequest',
    tensors?.get('lengths')?.shape[0] ?? request.lengths?.length ?? 0,
    'lengths',
  )
  const bags = offsetsOf(tensors ? offsetTensor(tensors, 'lengths') : request.lengths!, tables.length, count)
  const weights = await bagWeightsOf(request, mode, count)
  let to = 0
  return tables.map((table, at) => {
    const offsets = bags[at]!
    const from = to
    to += offsets.at(-1)!
    const pooling = mode === 'none' ? undefined : { mode, offsets, weights: weights?.subarray(from, to) }
    return { table, name: names[at], keys: slice(at, from, to), pooling }
  })
}

/** The addon knows a key only by its place in one table's share, so its OUT_OF_RANGE is said again. */
export function withValuePosition(error: unknown, reads: readonly TableRead[]): unknown {
  if (!(error instanceof HcomdError) || error.code !== 'OUT_OF_RANGE') return error
  let first = 0
  for (const { table, name, keys } of reads) {
    const { rows } = table.spec
    const values = rows === undefined ? new BigInt64Array() : viewAs(BigInt64Array, keys.bytes)
    const at = values.findIndex((key) => key < 0 || key >= rows!)
    if (at >= 0)
      return new HcomdError(
        'OUT_OF_RANGE',
        `values[${first + at}] is ${values[at]}, but the keys of ${name} are 0 to ${rows! - 1}`,
      )
    first += keys.count
  }
  return error
}
