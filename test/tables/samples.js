// Seeded tables and batches, each table beside its reference.
import { seeded } from '../faults/numbers.js'
import { makeTable } from './forms.js'
import { ReferenceTable, assertClose } from './reference.js'

export const range = (length, itemAt = (at) => at) => Array.from({ length }, (_, at) => itemAt(at))

export class Samples {
  constructor(seed) {
    this.below = seeded(seed)
  }

  oneOf = (items) => items[this.below(items.length)]
  float = () => Math.fround(this.below(2 ** 24) / 2 ** 23 - 1)
  rows = (count, dim) => range(count, () => range(dim, this.float))

  /** The fields of a lookup of features. Some bags are empty. */
  batch(tables, samples, isWanted = () => true) {
    const bags = tables.flatMap((table) =>
      range(samples, () =>
        range(this.below(5), () => this.oneOf(table.keys)).filter((key) => isWanted(table, key)),
      ),
    )
    return {
      tables: tables.map(({ name }) => name),
      values: bags.flat(),
      lengths: bags.map(({ length }) => length),
    }
  }
}

export async function nameOfNew(rank, definition, keys, vectors) {
  return (await makeTable(rank, definition, keys, vectors)).split('/').at(-1)
}

/** With `keyCount` keys to choose from, none of them written yet. */
export async function referenceTable(rank, fields, keyCount = 24) {
  const { keyType } = fields
  const init = { type: 'normal', mean: 0, std: 0.5, seed: 3 }
  const definition = { init, rows: keyType === 'index' ? keyCount : undefined, ...fields }
  const name = await nameOfNew(rank, definition)
  const keys = range(
    keyCount,
    (at) => ({ index: at, uint64: at * 2 ** 40 + 7, string: `kéy ${at}` })[keyType],
  )
  const { vectors } = await rank.must('POST', `/v1/tables/${name}/lookup`, { keys, missing: 'init' })
  const initial = new Map(keys.map((key, at) => [key, vectors[at].map(Math.fround)]))
  return new ReferenceTable(name, definition, initial)
}

/** Gives how many rows it compared. */
export async function assertSameRows(rank, table) {
  const { name, keys, definition } = table
  const { vectors, found } = await rank.must('POST', `/v1/tables/${name}/lookup`, { keys, missing: 'zeros' })
  const what = `the rows of ${JSON.stringify(definition)}`
  assertClose([found.map(Number)], [keys.map((key) => Number(table.rows.has(key)))], `which of ${what} exist`)
  assertClose(
    vectors,
    keys.map((key) => table.vectorOf(key)),
    what,
  )
  return table.rows.size
}
