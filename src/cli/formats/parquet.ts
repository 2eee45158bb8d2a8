// Parquet: a column of keys, and the vector as one column of lists or a column for each value.
import { setImmediate as nextTurn } from 'node:timers/promises'
import {
  type FileMetaData,
  type RowGroup,
  type SchemaTree,
  parquetMetadataAsync,
  parquetSchema,
} from 'hyparquet'
import { HcomdError, quote } from '../../contract/errors.js'
import { type FieldCursor, openFields } from './fields.js'
import { noRows } from './header-row.js'
import type { InputFile } from './input-file.js'
import type { RowFile } from './keyed-rows.js'
import { SAMPLED_LINES } from './lines.js'
import { ParquetColumn } from './parquet-column.js'
import type { ReadOptions } from './rows.js'

/** Between turns of the event loop, which sends one batch while the next is decoded. */
const BLOCK_ROWS = 512

/** A column that holds values. Its name is that of the list that it is in, and has a dot for each struct. */
interface Leaf {
  name: string
  schemaPath: SchemaTree[]
}

function leavesOf(schemaPath: SchemaTree[], names: string[] = [], inList = false): Leaf[] {
  const { children, element } = schemaPath.at(-1)!
  if (children.length === 0) return [{ name: names.join('.'), schemaPath }]
  const isList = element.converted_type === 'LIST' || element.logical_type?.type === 'LIST'
  return children.flatMap((child) => {
    const isWrapper = (isList || inList) && children.length === 1
    return leavesOf([...schemaPath, child], isWrapper ? names : [...names, child.element.name], isList)
  })
}

function damaged(file: InputFile, error: unknown, place = ''): HcomdError {
  if (error instanceof HcomdError) return error
  return file.error(
    `${place}the Parquet data is damaged, cut short or of a kind that is not read: ${quote((error as Error).message)}`,
  )
}

class ParquetRows implements FieldCursor {
  #row = -1
  #blockEnd = 0
  #columns: [number, ParquetColumn][] = []
  readonly #fields: unknown[] = []

  constructor(
    private readonly file: InputFile,
    private readonly metadata: FileMetaData,
    private readonly leaves: Leaf[],
  ) {}

  /** From 0, as pandas counts. */
  get place(): string {
    return `row ${this.#row}`
  }

  get progress(): number {
    return this.#row / Number(this.metadata.num_rows)
  }

  async *blocks(wanted: number[]): AsyncGenerator<FieldCursor, void> {
    for (const group of this.metadata.row_groups) {
      const groupEnd = this.#blockEnd + Number(group.num_rows)
      this.#columns = wanted.map((column) => [column, this.#open(group, column)])
      while (this.#blockEnd < groupEnd) {
        this.#blockEnd = Math.min(groupEnd, this.#blockEnd + BLOCK_ROWS)
        yield this
        await nextTurn()
      }
    }
  }

  next(): boolean {
    if (this.#row + 1 === this.#blockEnd) return false
    this.#row++
    try {
      for (const [at, column] of this.#columns) this.#fields[at] = column.next()
    } catch (error) {
      throw damaged(this.file, error, `${this.place}: `)
    }
    return true
  }

  field(column: number): unknown {
    return this.#fields[column]
  }

  #open(group: RowGroup, column: number): ParquetColumn {
    const chunk = group.columns[column]?.meta_data
    if (!chunk) throw damaged(this.file, new Error('a row group lacks a column'))
    return new ParquetColumn(this.file, chunk, this.leaves[column]!.schemaPath)
  }
}

/** A column at a time, so that only one page is held. One that cannot be read is at fault only if it is chosen. */
async function sampleOf(rows: ParquetRows, column: number): Promise<unknown[]> {
  const sample: unknown[] = []
  try {
    for await (const row of rows.blocks([column])) {
      while (row.next()) if (sample.push(row.field(column)) === SAMPLED_LINES) return sample
    }
    return sample
  } catch (error) {
    if (error instanceof HcomdError && /not supported/.test(error.message)) return [true]
    throw error
  }
}

async function readLayout(file: InputFile): Promise<[FileMetaData, Leaf[]]> {
  const slice = (start: number, end = file.sizeBytes) => file.read(start, end - start).buffer as ArrayBuffer
  try {
    const metadata = await parquetMetadataAsync({ byteLength: file.sizeBytes, slice })
    return [metadata, leavesOf([parquetSchema(metadata)])]
  } catch (error) {
    throw damaged(file, error)
  }
}

export async function openParquet(file: InputFile, options: ReadOptions): Promise<RowFile> {
  const [metadata, leaves] = await readLayout(file)
  if (!metadata.row_groups.some((group) => group.num_rows > 0)) throw noRows(file, 'the file has no rows')
  const rows = () => new ParquetRows(file, metadata, leaves)
  const samples: unknown[][] = []
  for (const column of leaves.keys()) samples.push(await sampleOf(rows(), column))
  const names = leaves.map(({ name }) => name)
  const opened = openFields(
    { file, names, samples, firstPlace: 'row 0', blocks: (wanted) => rows().blocks(wanted) },
    options,
  )
  const isHalf = (name: string) =>
    leaves[names.indexOf(name)]!.schemaPath.at(-1)!.element.logical_type?.type === 'FLOAT16'
  return { ...opened, dtype: opened.valueNames!.every(isHalf) ? 'float16' : 'float32' }
}
