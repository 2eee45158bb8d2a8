// Every way in, whether HTTP, /v1/rpc or KServe, becomes one of these. A new option is read here and nowhere else.
import type { Manner, Missing, Read } from '../../base/addon/lookups.js'
import type { Pooling } from '../../base/addon/tables.js'
import type { Caller } from '../../base/caller.js'
import { type VectorDtype, dtypes, vectorDtypeOf } from '../../contract/dtypes.js'
import { HcomdError, invalid } from '../../contract/errors.js'
import { limits, requireWithin } from '../../contract/limits.js'
import { type Arrays, offsetsOf, refuseOtherTensors, weightsOf } from './arrays.js'
import { keyTensorNames, keysOf } from './keys.js'
import type { LocalTable } from './local-table.js'

export interface LookupOptions {
  missing?: Missing
  unavailable?: 'error' | 'zeros'
}

export interface LookupRequest extends Arrays, LookupOptions {
  pooling?: Pooling['mode']
}

/** Who asks, and what the lookups of one call share. */
export interface LookupCall {
  caller: Caller
  /** For a reply in JSON: how many numbers it is to print so far. */
  json?: { values: number }
}

export interface TableRead extends Read {
  table: LocalTable
  /** Of a feature: what the request calls its table. */
  name?: string
}

/** Checked whole, with its tables resolved. Pooled reads lie side by side in the result, others one after another. */
export interface PreparedLookup extends Manner {
  reads: TableRead[]
  /** The keys of a shard that cannot be served give zeros. */
  allowsUnavailable: boolean
  /** The reply says which keys were found. */
  marksFound: boolean
  /** Of the result. */
  dtype: VectorDtype
  rowCount: number
  dim: number
  rowsBytes: number
}

export async function bagWeightsOf(
  request: Arrays,
  mode: Pooling['mode'] | 'none',
  keyCount: number,
): Promise<Float32Array | undefined> {
  const weights = await weightsOf(request)
  if (weights && mode !== 'sum') throw invalid(`weights go with pooling "sum" only, not "${mode}"`)
  if (weights && weights.length !== keyCount) {
    throw invalid(`there are ${keyCount} keys and ${weights.length} weights; send one weight per key`)
  }
  return weights
}

async function bagsOf(request: LookupRequest, keyCount: number): Promise<Pooling> {
  const mode = request.pooling
  const offsets = offsetsOf(request)
  if (!mode) throw invalid('offsets and weights need "pooling": sum, mean or max')
  if (!offsets?.length)
    throw invalid('pooling needs offsets: where each bag starts, and last the number of keys')
  return { mode, offsets, weights: await bagWeightsOf(request, mode, keyCount) }
}

export function requireMissingFits(reads: readonly TableRead[], missing: Missing | undefined): void {
  if (missing === 'skip' && !reads[0]!.pooling)
    throw invalid('"missing": "skip" leaves keys out of bags, so it needs pooling')
  const lacking = missing === 'init' ? reads.find(({ table }) => !table.spec.init) : undefined
  if (lacking)
    throw invalid(
      `"missing": "init" needs a table that has an init, and ${lacking.name ?? 'this one'} has none`,
    )
}

/** For keys that are packed and checked already. `asFloats` widens 16-bit rows. */
export function lookupOf(
  reads: TableRead[],
  { caller, json }: LookupCall,
  { missing = 'error', unavailable }: LookupOptions = {},
  asFloats = false,
): PreparedLookup {
  requireMissingFits(reads, missing)
  const { pooling, table } = reads[0]!
  const dtype = pooling || asFloats ? 'float32' : vectorDtypeOf(table.spec.dtype)
  const rowCount = pooling ? pooling.offsets.length - 1 : reads.reduce((sum, { keys }) => sum + keys.count, 0)
  const dim = pooling ? reads.reduce((sum, { table }) => sum + table.spec.dim, 0) : table.spec.dim
  const rowsBytes = rowCount * dim * dtypes[dtype].bytes
  requireWithin('replyBytes', rowsBytes, 'bytes of rows')
  if (json && (json.values += rowCount * dim) > limits.jsonReplyValues) {
    const detail = `a JSON reply holds at most ${limits.jsonReplyValues} numbers (jsonReplyValues); ask for fewer rows, or use a binary form`
    throw new HcomdError('TOO_LARGE', detail)
  }
  const allowsUnavailable = unavailable === 'zeros'
  const marksFound = missing !== 'error' || allowsUnavailable
  return { reads, caller, missing, allowsUnavailable, marksFound, dtype, rowCount, dim, rowsBytes }
}

export async function prepareLookup(
  table: LocalTable,
  request: LookupRequest,
  call: LookupCall,
): Promise<PreparedLookup> {
  const { keyType } = table.spec
  const { pooling: mode, offsets, weights, tensors } = request
  const keys = keysOf(request, keyType)
  refuseOtherTensors(request, [...keyTensorNames(keyType), 'offsets', 'weights'])
  const pools = mode ?? offsets ?? weights ?? (tensors?.has('offsets') || tensors?.has('weights'))
  const pooling = pools ? await bagsOf(request, keys.count) : undefined
  return lookupOf([{ table, keys, pooling }], call, request)
}
