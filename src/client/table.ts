import { viewAs } from '../contract/dtypes.js'
import { SAFETENSORS_TYPE, decodeSafetensors } from '../contract/safetensors.js'
import {
  type AbsenceOptions,
  type ChangeOptions,
  type LookupResult,
  type StepOptions,
  type TableCallOptions,
  decodeLookup,
  tensorBody,
} from './lookups.js'
import {
  type Keys,
  type Rows,
  type Vectors,
  keyTensors,
  keysOfTensors,
  tensorOf,
  vectorTensor,
  vectorsOfTensor,
} from './tensors.js'
import { Resource } from './resource.js'
import { type Call, type CallOptions, type Transport, jsonBody } from './transport.js'
import type { TableDefinition, TableInfo, TablePatch } from './types.js'

export type { LookupResult }

export interface LookupOptions extends TableCallOptions, AbsenceOptions {
  pooling?: 'sum' | 'mean' | 'max'
  /** Where each bag starts in `keys`, and last the number of keys. */
  offsets?: ArrayLike<number>
  weights?: ArrayLike<number>
}

export type DeleteOptions = ChangeOptions

export interface WriteOptions extends ChangeOptions, StepOptions {
  mode?: 'set' | 'add' | 'insert' | 'gradient'
}

/** `count` says how many rows `vectors` holds, end to end; by default one. */
export type NearestQuery = { keys: Keys } | { vectors: Vectors; count?: number }

export interface NearestOptions extends TableCallOptions {
  k?: number
  metric?: 'cosine' | 'dot' | 'l2'
}

/** A list for each query, best first. */
export interface NearestResult {
  keys: Rows['keys'][]
  scores: Float32Array[]
}

function lookupRequest(
  keys: Keys,
  { missing, unavailable, pooling, offsets, weights }: LookupOptions,
): Pick<Call, 'query' | 'body'> {
  const options = { missing, unavailable, pooling }
  // An empty list does not show which key tensors the table takes, and JSON need not say.
  if (keys.length === 0)
    return { body: jsonBody({ keys: [], ...options, offsets: offsets && Array.from(offsets) }) }
  const tensors = keyTensors(keys)
  if (offsets) tensors.offsets = tensorOf('I64', BigInt64Array.from(offsets, BigInt))
  if (weights) tensors.weights = tensorOf('F32', Float32Array.from(weights))
  return { query: options, body: tensorBody(tensors) }
}

function decodeNearest(body: Uint8Array): NearestResult {
  const { tensors } = decodeSafetensors(body)
  const { shape, data } = tensors.get('scores')!
  const [count, k] = shape as [number, number]
  const cut = <List>(all: { slice(from: number, to: number): List }) =>
    Array.from({ length: count }, (_, query) => all.slice(query * k, (query + 1) * k))
  return { keys: cut<Rows['keys']>(keysOfTensors(tensors)), scores: cut(viewAs(Float32Array, data)) }
}

export class Table extends Resource<TableDefinition, TableInfo> {
  constructor(transport: Transport, name: string) {
    super(transport, 'tables', name)
  }

  /** Null takes a `ttlMs` or `maxRows` away. */
  patch(fields: TablePatch, { signal }: CallOptions = {}): Promise<TableInfo> {
    const body = jsonBody(fields)
    return this.transport.json<TableInfo>(
      { method: 'PATCH', path: this.path, body, repeat: 'safe', signal },
      'id',
    )
  }

  /** Gives up the rows of the shards that are lost, so that they take writes again. */
  discardLost({ signal }: CallOptions = {}): Promise<TableInfo> {
    return this.transport.json<TableInfo>(this.#post('discard-lost', { repeat: 'safe', signal }), 'id')
  }

  async rename(to: string, { replace, signal }: CallOptions & { replace?: boolean } = {}): Promise<void> {
    const call = this.#post('rename', { body: jsonBody({ to, replace }), repeat: 'unsent', signal })
    await this.transport.json<TableInfo>(call, 'id')
  }

  async lookup(keys: Keys, options: LookupOptions = {}): Promise<LookupResult> {
    const call = this.#post('lookup', {
      ...lookupRequest(keys, options),
      accept: SAFETENSORS_TYPE,
      repeat: 'read',
      tableIds: options.tableIds,
      signal: options.signal,
    })
    return this.transport.send(call, decodeLookup)
  }

  /** Exact. With `keys`, each key's own row is left out. */
  async nearest(
    query: NearestQuery,
    { k, metric, tableIds, signal }: NearestOptions = {},
  ): Promise<NearestResult> {
    const count = 'keys' in query ? query.keys.length : (query.count ?? 1)
    if (count === 0) return { keys: [], scores: [] }
    const body = tensorBody(
      'keys' in query ? keyTensors(query.keys) : { vectors: vectorTensor(query.vectors, count) },
    )
    const call = this.#post('nearest', {
      query: { k, metric },
      body,
      accept: SAFETENSORS_TYPE,
      repeat: 'read',
      tableIds,
      signal,
    })
    return this.transport.send(call, decodeNearest)
  }

  /** Lands exactly once, however often it is retried. */
  async write(keys: Keys, vectors: Vectors, options: WriteOptions = {}): Promise<void> {
    if (keys.length === 0) return
    const { mode, lr, scale, step, tableIds, idempotencyKey, signal } = options
    const body = tensorBody({ ...keyTensors(keys), vectors: vectorTensor(vectors, keys.length) })
    const call = this.#post('write', {
      query: { mode, lr, scale, step },
      body,
      repeat: 'keyed',
      tableIds,
      idempotencyKey,
      signal,
    })
    await this.transport.json<{ written: number }>(call, 'written')
  }

  /** Gives the number of rows that existed. Lands exactly once, so a late retry erases no newer write. */
  async delete(keys: Keys, { tableIds, idempotencyKey, signal }: DeleteOptions = {}): Promise<number> {
    if (keys.length === 0) return 0
    const body = tensorBody(keyTensors(keys))
    const call = this.#post('delete', { body, repeat: 'keyed', tableIds, idempotencyKey, signal })
    return (await this.transport.json<{ deleted: number }>(call, 'deleted')).deleted
  }

  /** Every row, a page of at most `limit` at a time, as a lookup gives it. CONFLICT means: start over. */
  async *scan({ limit, signal }: CallOptions & { limit?: number } = {}): AsyncGenerator<Rows, void> {
    let cursor: string | undefined
    do {
      const call = this.#post('scan', {
        body: jsonBody({ cursor, limit }),
        accept: SAFETENSORS_TYPE,
        repeat: 'read',
        signal,
      })
      const { tensors, metadata } = await this.transport.send(call, decodeSafetensors)
      const keys = keysOfTensors(tensors)
      if (keys.length > 0) yield { keys, vectors: vectorsOfTensor(tensors.get('vectors')!) }
      cursor = metadata.next
    } while (cursor)
  }

  #post(action: string, call: Omit<Call, 'method' | 'path'>): Call {
    return { method: 'POST', path: `${this.path}/${action}`, ...call }
  }
}
