// Pages through a table. A row that is there from the first page to the last comes exactly once.
import { formatJsonRows } from '../../base/addon/floats.js'
import { type Batch, rowBytesOf } from '../../base/addon/tables.js'
import type { Cluster, DataMethod } from '../../base/cluster/cluster.js'
import { bytesOf, dtypes } from '../../contract/dtypes.js'
import { HcomdError, invalid, quote } from '../../contract/errors.js'
import { requireWithin } from '../../contract/limits.js'
import { encodeSafetensors } from '../../contract/safetensors.js'
import type { TableSpec } from './definition.js'
import { JSON_BYTES_PER_VALUE } from './found-rows.js'
import { keyTensors, keyText, rawKeys } from './keys.js'
import { type LocalTable, type TableCollection, localTable, shardOf } from './local-table.js'
import type { Lookups } from './lookups.js'
import type { ReplyBuffers } from './reply-buffers.js'

export interface ScanRequest {
  cursor?: string
  limit?: number
}

export type ScanForm = 'json' | 'safetensors'

interface Place {
  rank: number
  position: number
}

interface PageRequest {
  id: string
  position: number
  mostRows: number
  mostBytes: number
}

const DEFAULT_ROWS = 1000
const PAGE_BYTES = 32 << 20
const COPIES_OF_A_PAGE = 3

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
      await formatJsonRows(dtype, this.#rows(), dim),
      Buffer.from('}'),
    ])
  }

  toSafetensors(): Buffer {
    const { keyType, dtype, dim } = this.spec
    const data = this.#rows()
    const vectors = {
      dtype: dtypes[dtype].safetensors,
      shape: [data.length / rowBytesOf(this.spec), dim],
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
  readonly #page: DataMethod<PageRequest, { count: number; next?: number }>

  constructor(
    private readonly cluster: Cluster,
    tables: TableCollection,
    private readonly lookups: Lookups,
    private readonly buffers: ReplyBuffers,
  ) {
    this.#page = cluster.dataMethod('table.scan', async ({ id, position, mostRows, mostBytes }) => {
      const { memory } = shardOf(localTable(tables, id), cluster.rank)
      const { keys, rows, next } = await memory.scan(position, mostRows, mostBytes)
      return { result: { count: keys.count, next }, payload: Buffer.concat([rows, keys.bytes]) }
    })
  }

  /** Gives the reply's bytes. */
  async run(
    table: LocalTable,
    { cursor, limit = DEFAULT_ROWS }: ScanRequest,
    form: ScanForm,
  ): Promise<Buffer> {
    requireWithin('scanRows', limit, 'rows in a page')
    const start = cursor === undefined ? { rank: 0, position: 0 } : this.#placeOf(table, cursor)
    const { keyType, dim, dtype } = table.spec
    const values = Math.min(limit * dim, PAGE_BYTES / dtypes[dtype].bytes)
    const bytesPerValue = form === 'json' ? JSON_BYTES_PER_VALUE : COPIES_OF_A_PAGE * dtypes[dtype].bytes
    return this.buffers.whileHolding(values * bytesPerValue, async () => {
      const [batches, next] = await (keyType === 'index'
        ? this.#inKeyOrder(table, start, limit)
        : this.#rankByRank(table, start, limit))
      const page = new Page(table.spec, batches, next && `${table.id}.${next.rank}.${next.position}`)
      return form === 'json' ? page.toJson() : page.toSafetensors()
    })
  }

  #placeOf(table: LocalTable, cursor: string): Place {
    const [, id, rank, position] = /^([0-9a-f]{16})\.(\d{1,3})\.(\d{1,15})$/.exec(cursor) ?? []
    if (id === undefined || Number(rank) >= this.cluster.worldSize) {
      throw invalid(`cursor is ${quote(cursor)}; it must be the "next" of an earlier page`)
    }
    if (id !== table.id) {
      throw new HcomdError(
        'CONFLICT',
        'the cursor is of another table, or of one that was replaced; scan from the start',
      )
    }
    return { rank: Number(rank), position: Number(position) }
  }

  async #inKeyOrder(table: LocalTable, { position }: Place, limit: number): Promise<[Batch[], Place?]> {
    const left = Math.max(0, table.spec.rows! - position)
    const count = Math.min(limit, left, Math.floor(PAGE_BYTES / rowBytesOf(table.spec)))
    const bytes = bytesOf(new BigUint64Array(count).map((_, i) => BigInt(position + i)))
    const found = await this.lookups.run(table, rawKeys(bytes))
    const batch = { keys: { count, bytes }, rows: Buffer.from(found.rows) }
    found.release()
    return [[batch], count < left ? { rank: 0, position: position + count } : undefined]
  }

  async #rankByRank(table: LocalTable, { rank, position }: Place, limit: number): Promise<[Batch[], Place?]> {
    const batches: Batch[] = []
    let mostRows = limit
    let mostBytes = PAGE_BYTES
    // Asking on with no room left finds the next row, so that the last page is never an empty one.
    for (; rank < this.cluster.worldSize; rank++, position = 0) {
      const { result, payload } = await this.#page(rank, { id: table.id, position, mostRows, mostBytes })
      const rowsBytes = result.count * rowBytesOf(table.spec)
      batches.push({
        rows: payload.subarray(0, rowsBytes),
        keys: { count: result.count, bytes: payload.subarray(rowsBytes) },
      })
      if (result.next !== undefined) return [batches, { rank, position: result.next }]
      mostRows -= result.count
      mostBytes = Math.max(0, mostBytes - payload.byteLength)
    }
    return [batches]
  }
}
