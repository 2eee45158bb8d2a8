import { formatJsonRows } from '../../base/addon/floats.js'
import type { Budget, Hold } from '../../base/budget.js'
import { type TableDtype, dtypes } from '../../contract/dtypes.js'
import { type Metadata, type TensorShape, encodeHeader } from '../../contract/safetensors.js'
import type { PreparedLookup } from './prepared-lookup.js'
import { bufferBytesFor, giveBuffer, takeBuffer } from './reply-buffers.js'

/** Room for a safetensors header, so that the rows need not be copied behind one. */
const HEADROOM_BYTES = 512
/** The longest number, in the two copies that making the text needs. */
export const JSON_BYTES_PER_VALUE = 2 * 24
/** Where the addon notes a key's row. */
const POINTER_BYTES = 8

/** A lookup's result, in a pooled buffer. Whoever gets one must `release` it, once its reply has left. */
export class FoundRows {
  readonly dtype: TableDtype
  readonly rowCount: number
  readonly dim: number
  readonly rows: Buffer
  /** With `missing: "zeros"`, a byte per key. */
  readonly found: Buffer | undefined
  /** Also counts what is made from the rows. */
  readonly hold: Hold
  #buffer: Buffer | undefined

  /** Throws BUSY. */
  constructor(budget: Budget, { table, keys, dtype, rowCount, rowsBytes, marksFound }: PreparedLookup) {
    const rowsEnd = HEADROOM_BYTES + rowsBytes
    const length = bufferBytesFor(rowsEnd + (marksFound ? keys.count : 0))
    this.hold = budget.take('replyBytesInFlight', length + keys.bytes.byteLength + keys.count * POINTER_BYTES)
    this.dtype = dtype
    this.rowCount = rowCount
    this.dim = table.spec.dim
    this.#buffer = takeBuffer(length)
    this.rows = this.#buffer.subarray(HEADROOM_BYTES, rowsEnd)
    this.found = marksFound ? this.#buffer.subarray(rowsEnd, rowsEnd + keys.count) : undefined
  }

  /** The text of `{vectors, found?}`. Throws BUSY. */
  async toJson(): Promise<Buffer> {
    const heldBefore = this.hold.bytes
    this.hold.add(
      this.rowCount * this.dim * JSON_BYTES_PER_VALUE + (this.found?.length ?? 0) * JSON_BYTES_PER_VALUE,
    )
    const found = this.found ? `,"found":${JSON.stringify(Array.from(this.found, Boolean))}` : ''
    const vectors = await formatJsonRows(this.dtype, this.rows, this.dim)
    const text = Buffer.concat([Buffer.from('{"vectors":'), vectors, Buffer.from(`${found}}`)])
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
}
