// Turns the rows of a file that gives each key beside its numbers into batches.
import { quote } from '../../contract/errors.js'
import { limits } from '../../contract/limits.js'
import { overflowsFloat32 } from './decimal.js'
import type { InputFile } from './input-file.js'
import { checkKey, typedKeys } from './keys.js'
import { type Batch, type Notify, type RowSource, type TextKeyType, batchRows, counted } from './rows.js'

export interface KeyedRow {
  /** "line 7" or "row 7". */
  place: string
  key: string
  values: ArrayLike<number>
}

interface KeyedLayout {
  keyType: TextKeyType
  dim: number
  /** Where `dim` comes from, to end the sentence "... has 3 numbers, but". */
  dimOrigin: string
}

export function checkDim(file: InputFile, dim: number): void {
  if (dim >= 1 && dim <= limits.dim) return
  throw file.error(`its rows have ${dim} values, and a table's have from 1 to ${limits.dim}`)
}

async function* batchesOf(
  file: InputFile,
  rows: AsyncIterable<KeyedRow>,
  { keyType, dim, dimOrigin }: KeyedLayout,
  notify: Notify,
): AsyncGenerator<Batch, void> {
  let keys: string[] = []
  let vectors = new Float32Array(batchRows(dim) * dim)
  let sawNotFinite = false
  const batch = (): Batch => ({
    keys: typedKeys(keys, keyType),
    vectors: vectors.subarray(0, keys.length * dim),
    progress: file.progress,
  })

  for await (const { place, key, values } of rows) {
    if (values.length !== dim) {
      throw file.error(
        `${place} has ${counted(values.length, 'number')} after the key ${quote(key)}, but ${dimOrigin}`,
      )
    }
    checkKey(file, place, key, keyType)
    const start = keys.length * dim
    vectors.set(values, start)
    for (let column = 0; column < dim; column++) {
      if (Number.isFinite(vectors[start + column])) continue
      const value = values[column]!
      if (overflowsFloat32(value)) throw file.error(`${place}: number ${column + 1} is too large for float32`)
      if (!sawNotFinite) notify(`${place} holds ${value}; it is kept, like any later NaN or infinity`)
      sawNotFinite = true
    }
    if (keys.push(key) * dim < vectors.length) continue
    yield batch()
    keys = []
    vectors = new Float32Array(vectors.length)
  }
  if (keys.length > 0) yield batch()
}

export function keyedSource(
  file: InputFile,
  rows: AsyncIterable<KeyedRow>,
  layout: KeyedLayout,
  notify: Notify,
): RowSource {
  const { keyType, dim } = layout
  checkDim(file, dim)
  return { keyType, dim, dtype: 'float32', batches: batchesOf(file, rows, layout, notify) }
}
