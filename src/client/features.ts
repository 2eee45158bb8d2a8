import { invalid } from '../contract/errors.js'
import { SAFETENSORS_TYPE } from '../contract/safetensors.js'
import {
  type AbsenceOptions,
  type ChangeOptions,
  type LookupResult,
  type StepOptions,
  type TableCallOptions,
  decodeLookup,
  tensorBody,
} from './lookups.js'
import { type Keys, type Vectors, keyTensors, tensorOf, vectorTensor, widen } from './tensors.js'
import { type Call, type Transport, jsonBody } from './transport.js'

export interface FeatureOptions extends AbsenceOptions {
  pooling?: 'sum' | 'mean' | 'max' | 'none'
}

/** Strings and integers may be mixed, for tables of both kinds. That is sent as JSON, which is slower. */
export type FeatureValues = Keys | readonly (string | number | bigint)[]

interface Batch {
  values: FeatureValues
  lengths: ArrayLike<number>
  weights?: ArrayLike<number>
  gradients?: Vectors
}

/** An empty list does not show which key tensors the tables take either. */
function needsJson(values: FeatureValues): boolean {
  if (!Array.isArray(values)) return values.length === 0
  return (
    values.length === 0 ||
    values.some((value) => (typeof value === 'string') !== (typeof values[0] === 'string'))
  )
}

function listsOf(vectors: Vectors, rows: number): number[][] {
  const floats = vectors instanceof Float64Array ? vectors : widen(vectors)
  const dim = vectorTensor(vectors, rows).shape[1]!
  return Array.from({ length: rows }, (_, row) => Array.from(floats.subarray(row * dim, (row + 1) * dim)))
}

/**
 * Some tables that are looked up together. `values` and `lengths` are as in TorchRec's KeyedJaggedTensor: a length
 * for each table and sample, table by table, and the keys of those bags end to end.
 */
export class Features {
  readonly #transport: Transport

  constructor(
    transport: Transport,
    readonly tables: readonly string[],
    readonly options: FeatureOptions,
  ) {
    this.#transport = transport
  }

  /** A row for each sample, with the tables side by side; with `pooling: 'none'`, one for each value. */
  async lookup(
    values: FeatureValues,
    lengths: ArrayLike<number>,
    { weights, tableIds, signal }: TableCallOptions & Pick<Batch, 'weights'> = {},
  ): Promise<LookupResult> {
    const call = this.#post('lookup', { values, lengths, weights }, {})
    return this.#transport.send(
      { ...call, accept: SAFETENSORS_TYPE, repeat: 'read', tableIds, signal },
      decodeLookup,
    )
  }

  /** `gradients` has the shape of what that lookup gave. Lands exactly once, however often it is retried. */
  async gradient(
    values: FeatureValues,
    lengths: ArrayLike<number>,
    gradients: Vectors,
    { weights, lr, scale, step, ...options }: ChangeOptions & StepOptions & Pick<Batch, 'weights'> = {},
  ): Promise<void> {
    const { tableIds, idempotencyKey, signal } = options
    const call = this.#post('gradient', { values, lengths, weights, gradients }, { lr, scale, step })
    await this.#transport.json<{ written: number }>(
      { ...call, repeat: 'keyed', tableIds, idempotencyKey, signal },
      'written',
    )
  }

  #post(
    action: string,
    { values, lengths, weights, gradients }: Batch,
    more: StepOptions,
  ): Omit<Call, 'repeat'> {
    const { tables } = this
    const { pooling, missing, unavailable } = this.options
    const options = { pooling, missing, unavailable, ...more }
    const route = { method: 'POST', path: `/v1/features/${action}` } as const
    const rows = pooling === 'none' ? values.length : lengths.length / tables.length
    if (!Number.isInteger(rows))
      throw invalid(`${lengths.length} lengths are not as many for each of ${tables.length} tables`)
    const odd =
      lengths instanceof Int32Array
        ? -1
        : Array.prototype.findIndex.call(lengths, (length: number) => length !== length >>> 0)
    if (odd >= 0) throw invalid(`lengths[${odd}] is ${lengths[odd]}; it must be a whole number of values`)
    if (needsJson(values)) {
      const arrays = {
        values: Array.from<unknown>(values),
        lengths: Array.from(lengths),
        weights: weights && Array.from(weights),
      }
      const lists = gradients && (rows > 0 ? listsOf(gradients, rows) : [])
      return { ...route, body: jsonBody({ tables, ...arrays, gradients: lists, ...options }) }
    }
    const { keys, keyOffsets, keyBytes } = keyTensors(values as Keys)
    // Widest elements first, so that each tensor starts aligned.
    const tensors = {
      ...(keys ? { values: keys } : { keyOffsets: keyOffsets! }),
      ...(gradients && { gradients: vectorTensor(gradients, rows) }),
      lengths:
        lengths instanceof Int32Array ? tensorOf('I32', lengths) : tensorOf('U32', Uint32Array.from(lengths)),
      ...(weights && { weights: tensorOf('F32', Float32Array.from(weights)) }),
      ...(keyBytes && { keyBytes }),
    }
    return { ...route, query: { tables: tables.join(), ...options }, body: tensorBody(tensors) }
  }
}
