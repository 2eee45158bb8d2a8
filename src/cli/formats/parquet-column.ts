// One column of a Parquet row group, a page at a time. hyparquet decodes the pages; its own reader would hold the
// whole group as JavaScript arrays, and pandas puts a million rows in one.
import { crc32 } from 'node:zlib'
import type { ColumnMetaData, DecodedArray, SchemaTree } from 'hyparquet'
import { compressors } from 'hyparquet-compressors'
import { parquetHeader, readPage } from 'hyparquet/src/column.js'
import { DEFAULT_PARSERS, convert } from 'hyparquet/src/convert.js'
import { getMaxDefinitionLevel, isFlatColumn } from 'hyparquet/src/schema.js'
import { bytesOf } from '../../contract/dtypes.js'
import type { InputFile } from './input-file.js'

/** A page's header has no stated length, and is long only with statistics of long text. */
const HEADER_BYTES = [4096, 16 << 20]
const MAX_PAGE_BYTES = 1 << 30
/** Text stays bytes, as decoding would hide what is not UTF-8. */
const parsers = { ...DEFAULT_PARSERS, stringFromBytes: bytesOf }
const NO_LEVELS = new Uint8Array()

type Decoder = Parameters<typeof readPage>[2]

function readerOf(bytes: Buffer): { view: DataView; offset: number } {
  return { view: new DataView(bytes.buffer, bytes.byteOffset, bytes.length), offset: 0 }
}

export class ParquetColumn {
  readonly #decoder: Decoder
  readonly #end: number
  readonly #isList: boolean
  /** The definition level of a value that is there. */
  readonly #present: number
  #position: number
  #dictionary: DecodedArray | undefined
  #values: DecodedArray = []
  #definitions: ArrayLike<number> = NO_LEVELS
  #repetitions: ArrayLike<number> = NO_LEVELS
  /** Places in the page's levels, and in its values, which leave out nulls. */
  #level = 0
  #levels = 0
  #value = 0

  constructor(
    private readonly file: InputFile,
    chunk: ColumnMetaData,
    schemaPath: SchemaTree[],
  ) {
    const { element } = schemaPath.at(-1)!
    this.#decoder = {
      ...chunk,
      pathInSchema: chunk.path_in_schema,
      element,
      schemaPath,
      parsers,
      compressors,
    }
    this.#position = Number(chunk.dictionary_page_offset || chunk.data_page_offset)
    this.#end = this.#position + Number(chunk.total_compressed_size)
    this.#isList = schemaPath.some((node) => node.element.repetition_type === 'REPEATED')
    this.#present = getMaxDefinitionLevel(schemaPath)
  }

  /** The next row's value. A list that is null or empty comes as null. */
  next(): unknown {
    if (!this.#hasMore()) throw new Error('a column has fewer rows than its group')
    if (!this.#isList) return this.#nextItem()
    const [start, definitions, repetitions] = [this.#level, this.#definitions, this.#repetitions]
    let end = start
    while (
      end < this.#levels &&
      definitions[end] === this.#present &&
      (end === start || repetitions[end] !== 0)
    )
      end++
    // Nearly always the row is whole within the page, and its values are taken as they lie.
    if (end > start && end < this.#levels && repetitions[end] === 0 && ArrayBuffer.isView(this.#values)) {
      this.#level = end
      return this.#values.subarray(this.#value, (this.#value += end - start))
    }
    const items = [this.#nextItem()]
    while (this.#hasMore() && this.#repetitions[this.#level] !== 0) items.push(this.#nextItem())
    return items.length === 1 && items[0] === null ? null : items
  }

  #nextItem(): unknown {
    const definition = this.#definitions[this.#level++] ?? this.#present
    return definition === this.#present ? this.#values[this.#value++] : null
  }

  #hasMore(): boolean {
    while (this.#level === this.#levels && this.#position < this.#end) this.#readPage()
    return this.#level < this.#levels
  }

  #readHeader([bytes, ...more] = HEADER_BYTES): ReturnType<typeof parquetHeader> {
    try {
      const reader = readerOf(this.file.readUpTo(this.#position, bytes!))
      const header = parquetHeader(reader)
      if (reader.offset >= bytes!) throw new Error('the header of a page has no end')
      this.#position += reader.offset
      return header
    } catch (error) {
      if (more.length === 0) throw error
      return this.#readHeader(more)
    }
  }

  #readPage(): void {
    const header = this.#readHeader()
    if (!(header.uncompressed_page_size <= MAX_PAGE_BYTES))
      throw new Error(`a page claims ${header.uncompressed_page_size} bytes`)
    const bytes = this.file.read(this.#position, header.compressed_page_size)
    this.#position += bytes.length
    if (header.crc !== undefined && bytes.length > 0 && crc32(bytes) !== header.crc >>> 0)
      throw new Error('a page does not match its checksum')
    const {
      data = [],
      definitionLevels,
      repetitionLevels,
    } = readPage(readerOf(bytes), header, this.#decoder, this.#dictionary, 0)
    if (header.type === 'DICTIONARY_PAGE') {
      this.#dictionary = convert(data, this.#decoder)
      return
    }
    // Bytes would pass for text.
    this.#values = data instanceof Uint8Array ? Array.from(data) : data
    this.#definitions = definitionLevels ?? NO_LEVELS
    this.#repetitions = repetitionLevels ?? NO_LEVELS
    this.#levels = isFlatColumn(this.#decoder.schemaPath)
      ? data.length
      : this.#definitions.length || data.length
    this.#level = this.#value = 0
  }
}
