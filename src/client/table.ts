import {
  SAFETENSORS_TYPE,
  type Tensor,
  decodeSafetensors,
  encodeSafetensors,
} from '../contract/safetensors.js'
import {
  type Keys,
  type Rows,
  type Vectors,
  keyTensors,
  keysOfTensors,
  tensorOf,
  vectorTensor,
  vectorsOfTensor,
  widen,
} from './tensors.js'
import { type Call, type CallOptions, type Transport, jsonBody } from './transport.js'
import type { TableDefinition, TableInfo } from './types.js'

export interface LookupOptions extends CallOptions {
  missing?: 'error' | 'zeros'
  pooling?: 'sum' | 'mean' | 'max'
  /** Where each bag starts in `keys`, and last the number of keys. */
  offsets?: ArrayLike<number>
  weights?: ArrayLike<number>
}

export interface LookupResult {
  /** One row per key, or per bag, end to end. 16-bit tables are widened, which is exact. */
  vectors: Float32Array
  dim: number
  /** With `missing: 'zeros'`: whether each key exists. */
  found?: boolean[]
}

export interface DeleteOptions extends CallOptions {
  /** Give your own to repeat a change safely after this client has given up, or from another process. */
  idempotencyKey?: string
}

export interface WriteOptions extends DeleteOptions {
  mode?: 'set' | 'add'
}

function tensorBody(tensors: Record<string, Tensor>): Call['body'] {
  return { type: SAFETENSORS_TYPE, data: encodeSafetensors(tensors) }
}

function lookupRequest(
  keys: Keys,
  { missing, pooling, offsets, weights }: LookupOptions,
): Pick<Call, 'query' | 'body'> {
  // An empty list does not show which key tensors the table takes, and JSON need not say.
  if (keys.length === 0)
    return { body: jsonBody({ keys: [], missing, pooling, offsets: offsets && Array.from(offsets) }) }
  const tensors = keyTensors(keys)
  if (offsets) tensors.offsets = tensorOf('I64', BigInt64Array.from(offsets, BigInt))
  if (weights) tensors.weights = tensorOf('F32', Float32Array.from(weights))
  return { query: { missing, pooling }, body: tensorBody(tensors) }
}

/** A table by name. Making one sends nothing, and the table need not exist yet. */
export class Table {
  readonly #transport: Transport
  readonly #path: string

  constructor(
    transport: Transport,
    readonly name: string,
  ) {
    this.#transport = transport
    this.#path = `/v1/tables/${encodeURIComponent(name)}`
  }

  /** Harmless when the table exists with the same definition. */
  create(definition: TableDefinition, { signal }: CallOptions = {}): Promise<TableInfo> {
    const body = jsonBody(definition)
    return this.#transport.json<TableInfo>(
      { method: 'PUT', path: this.#path, body, repeat: 'safe', signal },
      'id',
    )
  }

  describe({ signal }: CallOptions = {}): Promise<TableInfo> {
    return this.#transport.json<TableInfo>({ method: 'GET', path: this.#path, repeat: 'read', signal }, 'id')
  }

  async drop({ signal }: CallOptions = {}): Promise<void> {
    await this.#transport.done({ method: 'DELETE', path: this.#path, repeat: 'unsent', signal })
  }

  async rename(to: string, { replace, signal }: CallOptions & { replace?: boolean } = {}): Promise<void> {
    const call = this.#post('rename', { body: jsonBody({ to, replace }), repeat: 'unsent', signal })
    await this.#transport.json<TableInfo>(call, 'id')
  }

  async lookup(keys: Keys, options: LookupOptions = {}): Promise<LookupResult> {
    const call = this.#post('lookup', {
      ...lookupRequest(keys, options),
      accept: SAFETENSORS_TYPE,
      repeat: 'read',
      signal: options.signal,
    })
    const { tensors } = await this.#transport.send(call, decodeSafetensors)
    const vectors = tensors.get('vectors')!
    const found = tensors.get('found')
    return {
      vectors: widen(vectorsOfTensor(vectors)),
      dim: vectors.shape[1]!,
      ...(found && { found: Array.from(found.data, Boolean) }),
    }
  }

  /** Lands exactly once, however often it is retried. */
  async write(
    keys: Keys,
    vectors: Vectors,
    { mode, idempotencyKey, signal }: WriteOptions = {},
  ): Promise<void> {
    if (keys.length === 0) return
    const body = tensorBody({ ...keyTensors(keys), vectors: vectorTensor(vectors, keys.length) })
    const call = this.#post('write', { query: { mode }, body, repeat: 'keyed', idempotencyKey, signal })
    await this.#transport.json<{ written: number }>(call, 'written')
  }

  /** Gives the number of rows that existed. Lands exactly once, so a late retry erases no newer write. */
  async delete(keys: Keys, { idempotencyKey, signal }: DeleteOptions = {}): Promise<number> {
    if (keys.length === 0) return 0
    const body = tensorBody(keyTensors(keys))
    const call = this.#post('delete', { body, repeat: 'keyed', idempotencyKey, signal })
    return (await this.#transport.json<{ deleted: number }>(call, 'deleted')).deleted
  }

  /** Every row, a page of at most `limit` at a time, in the table's own dtype. CONFLICT means: start over. */
  async *scan({ limit, signal }: CallOptions & { limit?: number } = {}): AsyncGenerator<Rows, void> {
    let cursor: string | undefined
    do {
      const call = this.#post('scan', {
        body: jsonBody({ cursor, limit }),
        accept: SAFETENSORS_TYPE,
        repeat: 'read',
        signal,
      })
      const { tensors, metadata } = await this.#transport.send(call, decodeSafetensors)
      const keys = keysOfTensors(tensors)
      if (keys.length > 0) yield { keys, vectors: vectorsOfTensor(tensors.get('vectors')!) }
      cursor = metadata.next
    } while (cursor)
  }

  #post(action: string, call: Omit<Call, 'method' | 'path'>): Call {
    return { method: 'POST', path: `${this.#path}/${action}`, ...call }
  }
}
