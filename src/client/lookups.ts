// What a table's lookup and a lookup of features share.
import {
  SAFETENSORS_TYPE,
  type Tensor,
  decodeSafetensors,
  encodeSafetensors,
} from '../contract/safetensors.js'
import { TABLE_ID_HEADER, parseTableIds } from '../contract/table-ids.js'
import { vectorsOfTensor, widen } from './tensors.js'
import type { Call, CallOptions, ReplyHeaders } from './transport.js'

export interface AbsenceOptions {
  /** What an absent key gives: an error, zeros, its initial row, or, in a bag, nothing. */
  missing?: 'error' | 'zeros' | 'init' | 'skip'
  /** What the keys of a shard that cannot be served give. */
  unavailable?: 'error' | 'zeros'
}

export interface TableCallOptions extends CallOptions {
  /** From an earlier lookup. The call gives CONFLICT if a name has another table by now. */
  tableIds?: readonly string[]
}

export interface ChangeOptions extends TableCallOptions {
  /** Give your own to repeat a change safely after this client has given up, or from another process. */
  idempotencyKey?: string
}

export interface StepOptions {
  /** In place of the optimizer's own. */
  lr?: number
  /** Multiplies the gradients. */
  scale?: number
  /** The number of this update, from 1. Adam needs it. */
  step?: number
}

export interface LookupResult {
  /** One row per key, or per bag, end to end. 16-bit tables are widened, which is exact. */
  vectors: Float32Array
  dim: number
  /** Whether each key exists, where one that does not is no error. */
  found?: boolean[]
  /** With `unavailable: 'zeros'`. */
  unavailableRanks?: number[]
  /** Of the tables that answered. */
  tableIds?: string[]
}

export function tensorBody(tensors: Record<string, Tensor>): Call['body'] {
  return { type: SAFETENSORS_TYPE, data: encodeSafetensors(tensors) }
}

export function decodeLookup(body: Uint8Array, headers: ReplyHeaders): LookupResult {
  const { tensors, metadata } = decodeSafetensors(body)
  const vectors = tensors.get('vectors')!
  const found = tensors.get('found')
  return {
    vectors: widen(vectorsOfTensor(vectors)),
    dim: vectors.shape[1]!,
    ...(found && { found: Array.from(found.data, Boolean) }),
    ...(metadata.unavailableRanks && { unavailableRanks: JSON.parse(metadata.unavailableRanks) as number[] }),
    tableIds: parseTableIds(headers[TABLE_ID_HEADER]),
  }
}
