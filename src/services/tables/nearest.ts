// Exact nearest neighbours: every owner searches its shard, and the best of their best are the answer.
import type { Batch, BatchSizes, Keys } from '../../base/addon/layout.js'
import { formatJsonRows } from '../../base/addon/floats.js'
import { keyTensors, keyText, packBatch, unpackBatch } from '../../base/addon/layout.js'
import { type Metric, findNearest, mergeNeighbours } from '../../base/addon/nearest.js'
import type { Hold } from '../../base/budget.js'
import type { Caller } from '../../base/caller.js'
import { onAll } from '../../base/cluster/all-ranks.js'
import type { Cluster } from '../../base/cluster/cluster.js'
import { type KeyType, bytesOf } from '../../contract/dtypes.js'
import { invalid } from '../../contract/errors.js'
import { requireWithin } from '../../contract/limits.js'
import { type Metadata, encodeSafetensors } from '../../contract/safetensors.js'
import { type Arrays, matrixOf, refuseOtherTensors, requireFinite } from './arrays.js'
import { keyTensorNames, keysOf } from './keys.js'
import { type LocalTable, type TableCollection, localTable, shardOf } from './local-table.js'
import { type Lookups, keyNotFound } from './lookups.js'
import type { Owners } from './owners.js'
import { lookupOf } from './prepared-lookup.js'
import { type StoppableMethod, stoppableMethod } from './stoppable-method.js'

export interface NearestRequest extends Arrays {
  k?: number
  metric?: Metric
}

interface Search {
  id: string
  shard: number
  k: number
  metric: Metric
}

/** In the addon's heaps, in a message, and as text. */
const BYTES_PER_NEIGHBOUR = 128
const BYTES_PER_ANSWERED = 16

/** As many for each query, best first. */
export class Neighbours {
  constructor(
    private readonly keyType: KeyType,
    private readonly queryCount: number,
    private readonly found: { keys: Keys; scores: Float32Array },
  ) {}

  async toJson(): Promise<Buffer> {
    const { keys, scores } = this.found
    const k = keys.count / this.queryCount
    const lists = Array.from({ length: this.queryCount }, (_, query) =>
      Array.from({ length: k }, (_, at) => keyText(keys, this.keyType, query * k + at)),
    )
    const text = k > 0 ? await formatJsonRows('float32', bytesOf(scores), k) : JSON.stringify(lists)
    return Buffer.concat(
      [`{"keys":${JSON.stringify(lists)},"scores":`, text, '}'].map((part) => Buffer.from(part)),
    )
  }

  toSafetensors(metadata?: Metadata): Buffer {
    const { keys: integers, keyOffsets, keyBytes } = keyTensors([this.found.keys], this.keyType)
    const shape = [this.queryCount, this.found.keys.count / (this.queryCount || 1)]
    const scores = { dtype: 'F32', shape, data: bytesOf(this.found.scores) }
    return encodeSafetensors(
      integers
        ? { keys: { ...integers, shape }, scores }
        : { keyOffsets: keyOffsets!, scores, keyBytes: keyBytes! },
      metadata,
    )
  }
}

export class Nearest {
  readonly #search: StoppableMethod<Search, BatchSizes>

  constructor(
    cluster: Cluster,
    tables: TableCollection,
    private readonly lookups: Lookups,
    private readonly owners: Owners,
  ) {
    this.#search = stoppableMethod(cluster, 'table.nearest', (search: Search, queries, caller) => {
      const table = localTable(tables, search.id)
      const neighbours = (queries.byteLength / 4 / table.spec.dim) * search.k
      return cluster.budget.during(
        'replyBytesInFlight',
        3 * queries.byteLength + neighbours * BYTES_PER_NEIGHBOUR,
        async () => {
          const [result, payload] = packBatch(
            await findNearest(shardOf(table, search.shard).memory, queries, search, caller),
          )
          return { result, payload }
        },
      )
    })
  }

  /** `hold` counts what it takes, and the reply. */
  async run(table: LocalTable, request: NearestRequest, caller: Caller, hold: Hold): Promise<Neighbours> {
    const { id, spec, primaries, reader } = table
    const { k = 10, metric = 'cosine' } = request
    const { queries, own } = await this.#queriesOf(table, request, caller, hold)
    const queryCount = queries.byteLength / 4 / spec.dim
    hold.add(queryCount * (k + 1) * (BYTES_PER_NEIGHBOUR + primaries.length * BYTES_PER_ANSWERED))
    this.owners.requireReachable(primaries.map((_, shard) => ({ table, shard })))
    const answers = await onAll(
      queryCount > 0 ? [...primaries.keys()] : [],
      async (shard): Promise<Batch> => {
        const search = { id, shard, k: own ? k + 1 : k, metric }
        const { result, payload } = await this.owners.one({ table, shard }, (rank) =>
          this.#search(rank, search, queries, caller),
        )
        hold.add(payload.byteLength)
        return unpackBatch(result, payload)
      },
    )
    return new Neighbours(
      spec.keyType,
      queryCount,
      await mergeNeighbours(reader, answers, { queryCount, k, metric, own }),
    )
  }

  async #queriesOf(
    table: LocalTable,
    request: NearestRequest,
    caller: Caller,
    hold: Hold,
  ): Promise<{ queries: Uint8Array; own?: Keys }> {
    const { keyType, dim } = table.spec
    const { tensors, k = 10 } = request
    const byVectors = tensors ? tensors.has('vectors') : request.vectors !== undefined
    const byKeys = tensors ? tensors.has('keys') || tensors.has('keyBytes') : request.keys !== undefined
    if (byVectors === byKeys) throw invalid('nearest takes either "vectors" or "keys", and not both')
    const own = byKeys ? keysOf(request, keyType) : undefined
    refuseOtherTensors(request, own ? keyTensorNames(keyType) : ['vectors'])
    const makeRoom = (values: number) => {
      requireWithin('nearestQueries', values / dim, 'queries')
      requireWithin('nearestResults', (values / dim) * k, 'neighbours')
      hold.add(4 * values)
    }
    const matrix = { name: 'vectors', dim } as const
    let queries: Uint8Array
    if (own) {
      makeRoom(own.count * dim)
      const reads = [{ table, keys: own }]
      const result = await this.lookups.run(lookupOf(reads, { caller }, { missing: 'zeros' }, true))
      const absent = result.found!.indexOf(0)
      queries = new Uint8Array(result.rows)
      result.release()
      if (absent >= 0) throw keyNotFound(reads, 0, absent)
    } else queries = await matrixOf(request, matrix, 'float32', makeRoom)
    await requireFinite(queries, matrix, own ? 'that is the row of one of the keys, and nearest' : 'nearest')
    return { queries, own }
  }
}
