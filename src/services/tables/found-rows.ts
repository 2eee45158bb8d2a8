import { formatJsonRows } from '../../base/addon/floats.js'
import { type TableDtype, dtypes } from '../../contract/dtypes.js'
import { type Metadata, type TensorShape, encodeHeader } from '../../contract/safetensors.js'
import type { ReplyBuffers } from './reply-buffers.js'

/** Room for a safetensors header, so that the rows need not be copied behind one. */
const HEADROOM_BYTES = 512
/** The longest number, in the two copies that making the text needs. */
export const JSON_BYTES_PER_VALUE = 2 * 24

/** A lookup's result, in a pooled buffer. Whoever gets one must `release` it. */
export class FoundRows {
  readonly rows: Buffer
  /** With `missing: "zeros"`, a byte per key. */
  readonly found: Buffer | undefined
  #buffer: Buffer | undefined

  constructor(
    private readonly buffers: ReplyBuffers,
    readonly dtype: TableDtype,
    readonly rowCount: number,
    readonly dim: number,
    foundCount?: number,
  ) {
    const rowsEnd = HEADROOM_BYTES + rowCount * dim * dtypes[dtype].bytes
    this.#buffer = buffers.take(rowsEnd + (foundCount ?? 0))
    this.rows = this.#buffer.subarray(HEADROOM_BYTES, rowsEnd)
    this.found = foundCount === undefined ? undefined : this.#buffer.subarray(rowsEnd, rowsEnd + foundCount)
  }

  /** The text of `{vectors, found?}`, in memory of its own. */
  toJson(): Promise<Buffer> {
    return this.buffers.whileHolding(this.rowCount * this.dim * JSON_BYTES_PER_VALUE, async () => {
      const found = this.found ? `,"found":${JSON.stringify(Array.from(this.found, Boolean))}` : ''
      const vectors = await formatJsonRows(this.dtype, this.rows, this.dim)
      return Buffer.concat([Buffer.from('{"vectors":'), vectors, Buffer.from(`${found}}`)])
    })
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
    if (start < 0) return Buffer.concat([header, this.#buffer!.subarray(HEADROOM_BYTES, end)])
    header.copy(this.#buffer!, start)
    return this.#buffer!.subarray(start, end)
  }

  /** Pass false while a socket may still be reading the bytes. May be repeated. */
  release(reusable = true): void {
    if (this.#buffer) this.buffers.give(this.#buffer, reusable)
    this.#buffer = undefined
  }
}
