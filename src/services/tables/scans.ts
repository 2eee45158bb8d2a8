// Pages through a table. A row that is there from the first page to the last comes exactly once.
import { formatJsonRows } from '../../base/addon/floats.js'
import {
  type Batch,
  type BatchSizes,
  indexKeys,
  keyTensors,
  keyText,
  packBatch,
  vectorBytesOf,
  unpackBatch,
} from '../../base/addon/layout.js'
import type { Hold } from '../../base/budget.js'
import type { Caller } from '../../base/caller.js'
import type { Cluster, DataMethod } from '../../base/cluster/cluster.js'
import { dtypes, vectorDtypeOf } from '../../contract/dtypes.js'
import { HcomdError, invalid, quote } from '../../contract/errors.js'
import { requireWithin } from '../../contract/limits.js'
import { encodeSafetensors } from '../../contract/safetensors.js'
import type { TableSpec } from './definition.js'
import { JSON_BYTES_PER_VALUE } from './found-rows.js'
import { type LocalTable, type TableCollection, localTable, shardOf } from './local-table.js'
import type { Lookups } from './lookups.js'
import type { Owners } from './owners.js'
import { lookupOf } from './prepared-lookup.js'

export interface ScanRequest {
  cursor?: string
  limit?: number
}

export type ScanForm = 'json' | 'safetensors'

interface Place {
  shard: number
  position: number
  /** Of the shard that `position` is in. */
  generation?: string
}

interface PageRequest extends Place {
  id: string
  mostRows: number
  mostBytes: number
}

const DEFAULT_ROWS = 1000
const PAGE_BYTES = 32 << 20
const COPIES_OF_A_PAGE = 3
const CURSOR = /^([0-9a-f]{16})\.(\d{1,5})\.(\d{1,15})\.([0-9a-f]{0,12})$/

function startOver(cause: string): HcomdError {
  return new HcomdError('CONFLICT', `${cause}; scan from the start`)
}

class Page {
  constructor(
    private readonly spec: TableSpec,
    private readonly batches: Batch[],
    private readonly next: string | undefined,
  ) {}

  async toJson(): Promise<Buffer> {
    const { keyType, dtype, dim } = this.spec
    const keys = this.batches.flatMap(({ keys }) =>
      Array.from({ length: keys.count }, (_, position) => keyText(keys, keyType, position)),
    )
    const opening = `${JSON.stringify({ keys, next: this.next }).slice(0, -1)},"vectors":`
    return Buffer.concat([
      Buffer.from(opening),
      await formatJsonRows(vectorDtypeOf(dtype), this.#rows(), dim),
      Buffer.from('}'),
    ])
  }

  toSafetensors(): Buffer {
    const { keyType, dtype, dim } = this.spec
    const data = this.#rows()
    const vectors = {
      dtype: dtypes[vectorDtypeOf(dtype)].safetensors,
      shape: [data.length / vectorBytesOf(this.spec), dim],
      data,
    }
    // Widest elements first, so that each tensor starts aligned.
    const { keyBytes, ...wide } = keyTensors(
      this.batches.map(({ keys }) => keys),
      keyType,
    )
    return encodeSafetensors(
      { ...wide, vectors, ...(keyBytes && { keyBytes }) },
      this.next ? { next: this.next } : undefined,
    )
  }

  #rows(): Buffer {
    return Buffer.concat(this.batches.map(({ rows }) => rows))
  }
}

export class Scans {
  readonly #page: DataMethod<PageRequest, BatchSizes & { generation: string; next?: number }>

  constructor(
    cluster: Cluster,
    tables: TableCollection,
    private readonly lookups: Lookups,
    private readonly owners: Owners,
  ) {
    this.#page = cluster.dataMethod('table.scan', (page: PageRequest) => {
      const table = localTable(tables, page.id)
      const { memory, generation } = shardOf(table, page.shard)
      if (page.position > 0 && page.generation !== generation)
        throw startOver(
          `rank ${cluster.rank} has restarted or taken over since the cursor was given, and the rows have moved`,
        )
      const { rowCount, bytes } = memory.size
      const usualBytes = Math.min(
        page.mostBytes,
        Math.max(vectorBytesOf(table.spec), bytes / Math.max(1, rowCount)) *
          Math.min(page.mostRows, rowCount),
      )
      return cluster.budget.during('replyBytesInFlight', 2 * Math.ceil(usualBytes), async () => {
        const { next, ...batch } = await memory.scan(page.position, page.mostRows, page.mostBytes)
        const [sizes, payload] = packBatch(batch)
        return { result: { ...sizes, generation, next }, payload }
      })
    })
  }

  /** Gives the reply's bytes, which `hold` counts. */
  async run(
    table: LocalTable,
    { cursor, limit = DEFAULT_ROWS }: ScanRequest,
    form: ScanForm,
    caller: Caller,
    hold: Hold,
  ): Promise<Buffer> {
    requireWithin('scanRows', limit, 'rows in a page')
    const start = cursor === undefined ? { shard: 0, position: 0 } : this.#placeOf(table, cursor)
    const { keyType, dim } = table.spec
    hold.add(Math.min(limit * vectorBytesOf(table.spec), PAGE_BYTES))
    const [batches, next] = await (keyType === 'index'
      ? this.#inKeyOrder(table, start, limit, caller)
      : this.#shardByShard(table, start, limit))
    for (const { keys, rows } of batches) {
      const textBytes = form === 'json' ? keys.count * (dim + 1) * JSON_BYTES_PER_VALUE : 0
      hold.add(COPIES_OF_A_PAGE * (keys.bytes.byteLength + rows.byteLength) + textBytes)
    }
    const page = new Page(
      table.spec,
      batches,
      next && [table.id, next.shard, next.position, next.generation].join('.'),
    )
    const bytes = form === 'json' ? await page.toJson() : page.toSafetensors()
    hold.resize(bytes.length)
    return bytes
  }

  #placeOf(table: LocalTable, cursor: string): Place {
    const [, id, shard, position, generation] = CURSOR.exec(cursor) ?? []
    if (id === undefined || Number(shard) >= table.spec.shardCount) {
      throw invalid(`cursor is ${quote(cursor)}; it must be the "next" of an earlier page`)
    }
    if (id !== table.id) throw startOver('the cursor is of another table, or of one that was replaced')
    return { shard: Number(shard), position: Number(position), generation }
  }

  async #inKeyOrder(
    table: LocalTable,
    { position }: Place,
    limit: number,
    caller: Caller,
  ): Promise<[Batch[], Place?]> {
    const left = Math.max(0, table.spec.rows! - position)
    const keys = indexKeys(
      position,
      Math.min(limit, left, Math.floor(PAGE_BYTES / vectorBytesOf(table.spec))),
    )
    const found = await this.lookups.run(lookupOf([{ table, keys }], { caller }))
    const batch = { keys, rows: Buffer.from(found.rows) }
    found.release()
    return [[batch], keys.count < left ? { shard: 0, position: position + keys.count } : undefined]
  }

  async #shardByShard(
    table: LocalTable,
    { shard, position, generation }: Place,
    limit: number,
  ): Promise<[Batch[], Place?]> {
    const batches: Batch[] = []
    let mostRows = limit
    let mostBytes = PAGE_BYTES
    // Asking on with no room left finds the next row, so that the last page is never an empty one.
    for (; shard < table.primaries.length; shard++, position = 0) {
      const page = { id: table.id, shard, position, generation, mostRows, mostBytes }
      const { result, payload } = await this.owners.one({ table, shard }, (rank) => this.#page(rank, page))
      batches.push(unpackBatch(result, payload))
      if (result.next !== undefined)
        return [batches, { shard, position: result.next, generation: result.generation }]
      mostRows -= result.count
      mostBytes = Math.max(0, mostBytes - payload.byteLength)
    }
    return [batches]
  }
}
