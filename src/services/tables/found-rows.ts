import { formatJsonRows } from '../../base/addon/floats.js'
import type { Target } from '../../base/addon/lookups.js'
import type { Budget, Hold } from '../../base/budget.js'
import { bufferBytesFor, giveBuffer, takeBuffer } from '../../base/buffer-pool.js'
import { type VectorDtype, dtypes } from '../../contract/dtypes.js'
import { type Metadata, type TensorShape, encodeHeader } from '../../contract/safetensors.js'
import type { PreparedLookup, TableRead } from './prepared-lookup.js'

/** Room for a safetensors header, so that the rows need not be copied behind one. */
const HEADROOM_BYTES = 512
/** The longest number, in the two copies that making the text needs. */
export const JSON_BYTES_PER_VALUE = 2 * 24
/** Where the addon notes a key's row. */
const POINTER_BYTES = 8

/** A lookup's result, in a pooled buffer. Whoever gets one must `release` it, once its reply has left. */
export class FoundRows {
  readonly dtype: VectorDtype
  readonly rowCount: number
  readonly dim: number
  readonly rows: Buffer
  /** A byte per key, where an absent or unavailable one is no error. */
  readonly found: Buffer | undefined
  /** With `unavailable: "zeros"`. */
  readonly unavailableRanks: Set<number> | undefined
  /** Each read of the lookup, with its part of `rows` and `found`. */
  readonly reads: (TableRead & Target)[]
  /** Also counts what is made from the rows. */
  readonly hold: Hold
  #buffer: Buffer | undefined

  /** Throws BUSY. */
  constructor(budget: Budget, lookup: PreparedLookup) {
    const { reads, dtype, rowCount, dim, rowsBytes, marksFound } = lookup
    let keyCount = 0
    let keyBytes = 0
    for (const { keys } of reads) {
      keyCount += keys.count
      keyBytes += keys.bytes.byteLength
    }
    const rowsEnd = HEADROOM_BYTES + rowsBytes
    const length = bufferBytesFor(rowsEnd + (marksFound ? keyCount : 0))
    this.hold = budget.take('replyBytesInFlight', length + keyBytes + keyCount * POINTER_BYTES)
    this.dtype = dtype
    this.rowCount = rowCount
    this.dim = dim
    this.#buffer = takeBuffer(length)
    this.rows = this.#buffer.subarray(HEADROOM_BYTES, rowsEnd)
    this.found = marksFound ? this.#buffer.subarray(rowsEnd, rowsEnd + keyCount) : undefined
    this.unavailableRanks = lookup.allowsUnavailable ? new Set() : undefined
    this.reads = this.#place(reads)
  }

  /** What a reply has beside the rows. */
  get marks(): { found?: boolean[]; unavailableRanks?: number[] } {
    return { found: this.found && Array.from(this.found, Boolean), unavailableRanks: this.#sortedRanks() }
  }

  /** The text of `{vectors}` with the `marks`. Throws BUSY. */
  async toJson(): Promise<Buffer> {
    const heldBefore = this.hold.bytes
    this.hold.add(
      this.rowCount * this.dim * JSON_BYTES_PER_VALUE + (this.found?.length ?? 0) * JSON_BYTES_PER_VALUE,
    )
    const rest = this.found ? `,${JSON.stringify(this.marks).slice(1)}` : '}'
    const vectors = await formatJsonRows(this.dtype, this.rows, this.dim)
    const text = Buffer.concat([Buffer.from('{"vectors":'), vectors, Buffer.from(rest)])
    // Twice, as /v1/lookups and /v1/rpc put it inside a longer text.
    this.hold.resize(heldBefore + 2 * text.length)
    return text
  }

  /** Valid until `release`, as `rows` is. */
  toSafetensors(metadata?: Metadata): Buffer {
    const shapes: Record<string, TensorShape> = {
      vectors: { dtype: dtypes[this.dtype].safetensors, shape: [this.rowCount, this.dim] },
    }
    if (this.found) shapes.found = { dtype: 'BOOL', shape: [this.found.length] }
    if (this.unavailableRanks)
      metadata = { ...metadata, unavailableRanks: JSON.stringify(this.#sortedRanks()) }
    const header = encodeHeader(shapes, metadata)
    const end = HEADROOM_BYTES + this.rows.length + (this.found?.length ?? 0)
    const start = HEADROOM_BYTES - header.length
    if (start < 0) {
      this.hold.resize(this.hold.bytes + end)
      return Buffer.concat([header, this.#buffer!.subarray(HEADROOM_BYTES, end)])
    }
    header.copy(this.#buffer!, start)
    return this.#buffer!.subarray(start, end)
  }

  /** Pass false while a socket may still be reading the bytes. May be repeated. */
  release(reusable = true): void {
    if (this.#buffer && reusable) giveBuffer(this.#buffer)
    this.#buffer = undefined
    this.hold.release()
  }

  #sortedRanks(): number[] | undefined {
    return this.unavailableRanks && [...this.unavailableRanks].sort((a, b) => a - b)
  }

  #place(reads: TableRead[]): (TableRead & Target)[] {
    const { rows, found, dtype, dim } = this
    let rowsAt = 0
    let keyAt = 0
    return reads.map(({ table, name, keys, pooling }) => {
      const stride = pooling || table.spec.dtype !== dtype ? dim : 0
      if (reads.length === 1) return { table, name, keys, pooling, stride, rows, found }
      const start = rowsAt
      rowsAt += (pooling ? 1 : keys.count) * table.spec.dim * dtypes[dtype].bytes
      const end = pooling ? rowsAt + rows.length - dim * dtypes[dtype].bytes : rowsAt
      const own = {
        rows: rows.subarray(start, Math.max(start, end)),
        found: found?.subarray(keyAt, (keyAt += keys.count)),
      }
      return { table, name, keys, pooling, stride, ...own }
    })
  }
}
