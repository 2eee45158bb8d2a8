// Every way in, whether HTTP, /v1/rpc or KServe, becomes one of these. A new option is read here and nowhere else.
import type { Pooling, Read } from '../../base/addon/tables.js'
import type { Caller } from '../../base/caller.js'
import { type TableDtype, dtypes } from '../../contract/dtypes.js'
import { HcomdError, invalid } from '../../contract/errors.js'
import { limits, requireWithin } from '../../contract/limits.js'
import { type Arrays, offsetsOf, refuseOtherTensors, weightsOf } from './arrays.js'
import { keyTensorNames, keysOf } from './keys.js'
import type { LocalTable } from './local-table.js'

export interface LookupRequest extends Arrays {
  missing?: 'error' | 'zeros'
  pooling?: Pooling['mode']
}

/** Who asks, and what the lookups of one call share. */
export interface LookupCall {
  caller: Caller
  /** For a reply in JSON: how many numbers it is to print so far. */
  json?: { values: number; byRequest?: Map<LookupRequest, number> }
}

/** Checked whole, with its table resolved. */
export interface PreparedLookup extends Read {
  table: LocalTable
  /** Absent keys are zeros, and the reply says which were found. */
  marksFound: boolean
  /** Of the result. */
  dtype: TableDtype
  rowCount: number
  rowsBytes: number
}

async function poolingOf(request: LookupRequest, keyCount: number): Promise<Pooling> {
  const mode = request.pooling
  const offsets = offsetsOf(request)
  if (!mode) throw invalid('offsets and weights need "pooling": sum, mean or max')
  if (!offsets?.length)
    throw invalid('pooling needs offsets: where each bag starts, and last the number of keys')
  const weights = await weightsOf(request)
  if (weights && mode !== 'sum') throw invalid(`weights go with pooling "sum" only, not "${mode}"`)
  if (weights && weights.length !== keyCount) {
    throw invalid(`there are ${keyCount} keys and ${weights.length} weights; send one weight per key`)
  }
  return { mode, offsets, weights }
}

/** For keys that are packed and checked already. */
export function lookupOf(
  table: LocalTable,
  { keys, pooling, caller }: Read,
  marksFound = false,
): PreparedLookup {
  const dtype = pooling ? 'float32' : table.spec.dtype
  const rowCount = pooling ? pooling.offsets.length - 1 : keys.count
  const rowsBytes = rowCount * table.spec.dim * dtypes[dtype].bytes
  requireWithin('replyBytes', rowsBytes, 'bytes of rows')
  return { table, keys, pooling, caller, marksFound, dtype, rowCount, rowsBytes }
}

/** A lookup that starts over, on a table that has replaced its own, counts once. */
function countJsonValues(
  json: NonNullable<LookupCall['json']>,
  request: LookupRequest,
  values: number,
): void {
  json.values += values - (json.byRequest?.get(request) ?? 0)
  ;(json.byRequest ??= new Map()).set(request, values)
  if (json.values <= limits.jsonReplyValues) return
  const detail = `a JSON reply holds at most ${limits.jsonReplyValues} numbers (jsonReplyValues); ask for fewer rows, or use a binary form`
  throw new HcomdError('TOO_LARGE', detail)
}

export async function prepareLookup(
  table: LocalTable,
  request: LookupRequest,
  { caller, json }: LookupCall,
): Promise<PreparedLookup> {
  const { keyType, dim } = table.spec
  const { pooling: mode, offsets, weights, tensors } = request
  const keys = keysOf(request, keyType)
  refuseOtherTensors(request, [...keyTensorNames(keyType), 'offsets', 'weights'])
  const pools = mode ?? offsets ?? weights ?? (tensors?.has('offsets') || tensors?.has('weights'))
  const pooling = pools ? await poolingOf(request, keys.count) : undefined
  const lookup = lookupOf(table, { keys, pooling, caller }, request.missing === 'zeros')
  if (json) countJsonValues(json, request, lookup.rowCount * dim)
  return lookup
}
