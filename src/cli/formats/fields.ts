// Rows whose fields have types of their own, as JSON Lines and Parquet give them.
import { quote } from '../../contract/errors.js'
import { type SampledColumn, chooseColumns } from './column-choice.js'
import type { InputFile } from './input-file.js'
import type { RowCursor, RowFile } from './keyed-rows.js'
import { type Placed, isIdLike } from './keys.js'
import { parseList } from './list-cell.js'
import { type ReadOptions, counted } from './rows.js'
import { numberOf } from './values.js'

export interface FieldCursor extends Placed, Pick<RowCursor, 'next' | 'progress'> {
  /** A number, a bigint, text as a string or as bytes, an array, or null. */
  field(column: number): unknown
}

export interface FieldFile {
  file: InputFile
  names: string[]
  /** The first rows, by column, and where the first is. */
  samples: unknown[][]
  firstPlace: string
  /** Only `columns` will be asked for. */
  blocks(columns: number[]): AsyncIterable<FieldCursor>
}

const isText = (value: unknown): value is string | Buffer =>
  typeof value === 'string' || Buffer.isBuffer(value)
const isNumeric = (value: unknown) => typeof value === 'number' || typeof value === 'bigint'
const isArray = (value: unknown): value is ArrayLike<unknown> =>
  Array.isArray(value) || (ArrayBuffer.isView(value) && !isText(value))

function sampledColumn(name: string, values: unknown[]): SampledColumn {
  const holdsNumbers = (list: ArrayLike<unknown>) =>
    Array.from(list)
      .flat()
      .some((item) => isNumeric(item) || typeof numberOf(item) === 'number')
  const textOf = (value: unknown) =>
    value == null || (isArray(value) && value.length === 0)
      ? ''
      : isArray(value)
        ? holdsNumbers(value) && '[0]'
        : (isText(value) || isNumeric(value)) && value.toString()
  const samples = values.map(textOf)
  return {
    name,
    samples: samples.map((sample) => sample || ''),
    opaque: samples.find((sample) => sample !== '') === false,
  }
}

/** Gives the items of a vector, or why there are none. */
function itemsOf(value: unknown): ArrayLike<unknown> | string {
  if (isText(value)) return parseList(value.toString())
  if (!isArray(value))
    return `${quote(value ?? null)} is not a list of numbers; fill it in, or remove the row`
  // A batch of one.
  return value.length === 1 && isArray(value[0]) ? value[0] : value
}

export function openFields(source: FieldFile, options: ReadOptions): RowFile {
  const { file, names, samples, firstPlace } = source
  if (names.length === 0) throw file.error(`${firstPlace} has no fields`)
  const columns = names.map((name, at) => sampledColumn(name, samples[at]!))
  const { key, values, isList } = chooseColumns(file, columns, firstPlace, options)
  const fault = (place: string, column: number, cause: string) =>
    file.error(`${place}, ${quote(names[column])}: ${cause}`)
  const [list] = values as [number]
  const first = isList ? itemsOf(samples[list]![0]) : values
  if (typeof first === 'string') throw fault(firstPlace, list, first)
  const dim = first.length
  const keys = key === undefined ? [] : samples[key]!.filter((value) => value != null)
  if (
    keys.length > 0 &&
    !options.keyType &&
    keys.every((value) => isText(value) && isIdLike(value.toString()))
  )
    options.notify(
      `${quote(names[key!])} is stored as text, so the keys are strings; --key-type uint64 makes them ids`,
    )

  function valueOf(row: FieldCursor, column: number, item: unknown): number {
    const value = numberOf(Buffer.isBuffer(item) ? item.toString() : item)
    if (typeof value === 'string') throw fault(row.place, column, value)
    return value
  }

  function readValues(row: FieldCursor, out: Float32Array, at: number): void {
    if (!isList)
      return values.forEach((column, index) => (out[at + index] = valueOf(row, column, row.field(column))))
    const items = itemsOf(row.field(list))
    if (typeof items === 'string') throw fault(row.place, list, items)
    if (items.length !== dim)
      throw fault(row.place, list, `it has ${counted(items.length, 'number')}, but ${firstPlace} has ${dim}`)
    if (items instanceof Float32Array) return out.set(items, at)
    for (let index = 0; index < dim; index++) {
      const item = items[index]
      out[at + index] = typeof item === 'number' && Math.abs(item) < 1e38 ? item : valueOf(row, list, item)
    }
  }

  return {
    file,
    dim,
    keyType: isText(keys[0]) ? 'string' : 'uint64',
    valueNames: values.map((column) => names[column]!),
    async *blocks() {
      for await (const row of source.blocks(key === undefined ? values : [key, ...values])) {
        yield {
          get place() {
            return row.place
          },
          get progress() {
            return row.progress
          },
          next: () => row.next(),
          key: () => row.field(key!),
          readValues: (out, at) => readValues(row, out, at),
        }
      }
    },
  }
}
