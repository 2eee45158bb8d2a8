// Which column of a CSV, JSON Lines or Parquet file holds the keys, and which the vector. What is open is refused.
import { quote } from '../../contract/errors.js'
import { isNullMark, isNumber, isWhole } from './decimal.js'
import type { InputFile } from './input-file.js'
import { isIdLike, isKeyName } from './keys.js'
import { isBareList, isBracketedList } from './list-cell.js'
import { type ReadOptions, inNumericOrder, keyFileOf, takesOwnKeys } from './rows.js'

export interface SampledColumn {
  /** Undefined in a file with no header. */
  name?: string
  /** Its first values, as text. */
  samples: string[]
  /** Of a type that is neither a key nor a value, such as a time. */
  opaque?: boolean
}

/** Columns count from 0. */
export interface ColumnChoice {
  key?: number
  values: number[]
  /** The one column of `values` holds whole vectors. */
  isList: boolean
}

type Kind = 'empty' | 'ids' | 'numbers' | 'list' | 'text' | 'mixed' | 'opaque'

interface Column extends SampledColumn {
  at: number
  kind: Kind
}

/** What pandas, R and Spark call the row numbers that they add. */
const ROW_NUMBERS_NAME = /^(|unnamed: \d+|__index_level_0__|index|level_0)$/i
const VECTOR_NAME = /emb|vec|feature|factor/i
const LABEL_NAME = /^(.*[_ ])?(label|class|cluster|category|target|count|freq(uency)?|year|time(stamp)?)$/i
const LISTED_COLUMNS = 12

const isValue = (cell: string) => isNumber(cell.replace(',', '.'))
export const isFraction = (cell: string): boolean =>
  isValue(cell) && /\d/.test(cell) && !isWhole(cell) && !isIdLike(cell)

function kindOf({ samples, opaque }: SampledColumn, at: number): Kind {
  const cells = samples.filter((cell) => cell !== '' && !isNullMark(cell))
  const isList = (cell: string) => isBracketedList(cell) || isBareList(cell)
  if (opaque) return 'opaque'
  if (cells.length === 0) return 'empty'
  if (cells.every((cell) => isWhole(cell) || isIdLike(cell))) return 'ids'
  // The first column is mostly of keys, and any one word may look like a list.
  if (at === 0 ? cells.every(isList) : isList(cells[0]!)) return 'list'
  if (cells.every(isValue)) return 'numbers'
  return cells.every((cell) => !isValue(cell) && /\p{L}.*\p{L}|^\p{L}/su.test(cell)) ? 'text' : 'mixed'
}

/** Columns of one vector are named alike: e0, e1, e2, or x, y, z. */
function familyOf(name = ''): string {
  return /^[a-z]$/i.test(name) ? 'a letter' : name.toLowerCase().replace(/\d+/g, '0')
}

function countsUp({ samples }: Column): boolean {
  return [0, 1].some((first) => samples.every((cell, row) => cell === String(first + row)))
}

function labelOf({ name, at }: Column): string {
  return name ? quote(name) : `column ${at + 1}`
}

class Chooser {
  readonly #columns: Column[]
  readonly #hasNames: boolean

  constructor(
    private readonly file: InputFile,
    sampled: SampledColumn[],
    private readonly firstPlace: string,
    private readonly options: ReadOptions,
  ) {
    this.#columns = sampled.map((column, at) => ({ ...column, at, kind: kindOf(column, at) }))
    this.#hasNames = sampled.some(({ name }) => name !== undefined)
  }

  choose(): ColumnChoice {
    const { vectorColumn, keyColumn } = this.options
    const given = vectorColumn === undefined ? undefined : this.#givenValues(vectorColumn)
    const others = this.#columns.filter((column) => !given?.includes(column))
    // With a file of keys, --key-column is about that file.
    const key =
      keyColumn !== undefined && keyFileOf(this.options) === undefined
        ? this.#givenKey(keyColumn)
        : takesOwnKeys(this.options)
          ? this.#findKey(others, given !== undefined)
          : undefined
    if (key && given?.includes(key))
      throw this.file.error(`${labelOf(key)} is in both --key-column and --vector-column`)
    const values =
      given ??
      this.#findValues(
        others.filter((column) => column !== key),
        key,
      )
    if (values.length > 1 && values.some(({ kind }) => kind === 'list'))
      throw this.#unclear(
        '--vector-column takes one column of lists, or columns of single numbers',
        '--vector-column',
      )
    return { key: key?.at, values: values.map(({ at }) => at), isList: values[0]!.kind === 'list' }
  }

  #unclear(cause: string, flags: string): Error {
    const columns = this.#columns
    const labels = columns.map(
      (column) => `${column.at + 1} ${quote(column.name ?? column.samples[0] ?? '')}`,
    )
    if (labels.length > LISTED_COLUMNS)
      labels.splice(LISTED_COLUMNS - 4, labels.length - LISTED_COLUMNS, '...')
    const range = flags.includes('--vector-column') ? ' (names or numbers, as a,b,c or FIRST..LAST)' : ''
    return this.file.error(`${cause}; choose with ${flags}${range}. The columns are ${labels.join(', ')}`)
  }

  #named(name: string): Column | undefined {
    const named = (same: (text?: string) => boolean) => this.#columns.find((column) => same(column.name))
    return named((text) => text === name) ?? named((text) => text?.toLowerCase() === name.toLowerCase())
  }

  #numbered(text: string): Column | undefined {
    return /^\d+$/.test(text) ? this.#columns[Number(text) - 1] : undefined
  }

  #givenKey(text: string): Column {
    const named = this.#named(text)
    // pandas names columns of values 0, 1, 2.
    const column =
      named?.kind === 'numbers' ? (this.#numbered(text) ?? named) : (named ?? this.#numbered(text))
    if (!column) throw this.#unclear(`it has no column ${quote(text)}`, '--key-column')
    return column
  }

  /** Digits are names if all of the list are names, and otherwise numbers. */
  #givenValues(list: string): Column[] {
    const items = this.#named(list) ? [[list]] : list.split(',').map((item) => item.trim().split('..', 2))
    const allNamed = items.flat().every((text) => this.#named(text))
    const find = (text: string) => {
      const column = allNamed ? this.#named(text) : (this.#numbered(text) ?? this.#named(text))
      if (!column) throw this.#unclear(`it has no column ${quote(text)}`, '--vector-column')
      return column.at
    }
    return items.flatMap(([first, last = first]) => {
      if (find(first!) > find(last!))
        throw this.#unclear(`${quote(last)} comes before ${quote(first)}`, '--vector-column')
      return this.#columns.slice(find(first!), find(last!) + 1)
    })
  }

  #mayBeKey({ kind, samples, at }: Column): boolean {
    if (kind === 'list' || kind === 'opaque') return false
    if (at === 0 && (this.options.keyType === 'string' || kind === 'empty')) return true
    return (
      kind !== 'empty' && kind !== 'numbers' && !(samples.length > 1 && samples.slice(0, 2).every(isFraction))
    )
  }

  #isRowNumbers({ name, kind }: Column): boolean {
    return name !== undefined && kind === 'ids' && ROW_NUMBERS_NAME.test(name)
  }

  #isInFamily(column: Column): boolean {
    const family = familyOf(column.name)
    return (
      this.#hasNames && this.#columns.some((other) => other !== column && familyOf(other.name) === family)
    )
  }

  #findKey(columns: Column[], valuesAreGiven: boolean): Column {
    const possible = columns.filter((column) => this.#mayBeKey(column))
    const standApart = valuesAreGiven || columns.some(({ kind }) => kind === 'list')
    const choices = standApart
      ? this.#keysBesideVector(possible, valuesAreGiven)
      : this.#keysAmongValues(possible)
    if (choices.length === 1) return choices[0]!
    if (choices.length > 1) {
      const cause = `the keys may be ${choices.slice(0, 3).map(labelOf).join(' or ')}`
      throw this.#unclear(cause, standApart ? '--key-column' : '--key-column and --vector-column')
    }
    throw this.file.error(
      `${this.firstPlace} starts with ${quote(this.#columns[0]!.samples[0])}, so the rows seem to have no keys; ` +
        'pass --no-keys to number them, --keys with a file of their keys, or --key-column if they are in this one',
    )
  }

  #keysBesideVector(possible: Column[], valuesAreGiven: boolean): Column[] {
    const narrowed = (columns: Column[], keep: (column: Column) => boolean) =>
      columns.some(keep) ? columns.filter(keep) : columns
    let choices = narrowed(possible, (column) => !this.#isRowNumbers(column))
    choices = narrowed(choices, ({ name = '' }) => !LABEL_NAME.test(name))
    choices = narrowed(choices, ({ name = '' }) => isKeyName(name))
    // "id" beside "shop_id".
    choices = narrowed(choices, ({ name = '' }) => /^_?(id|key|pk|word|token)$/i.test(name))
    const firstWins = (valuesAreGiven || !this.#hasNames) && choices[0]?.at === 0 && !countsUp(choices[0])
    return firstWins ? choices.slice(0, 1) : choices
  }

  /** The first column, unless another has a better claim. */
  #keysAmongValues(possible: Column[]): Column[] {
    const [first, second] = this.#columns as [Column, Column?]
    const named = possible.filter(({ name = '' }) => isKeyName(name))
    // In Parquet, pandas puts its index last.
    const isWords = ({ kind, name = '' }: Column) =>
      kind === 'text' || (kind === 'mixed' && name !== '' && ROW_NUMBERS_NAME.test(name))
    if (possible[0] !== first) return named.length > 0 ? named : possible.filter(isWords)
    if (this.#isRowNumbers(first)) {
      const rivals = possible.filter((column) => column !== first && !this.#isInFamily(column))
      const isClear =
        rivals[0] === second &&
        (named.length === 1 ? named[0] === second : second?.kind === 'text' && countsUp(first))
      if (isClear && second) return [second]
      if (rivals.length > 0 && this.#columns.length > 2) return [first, ...rivals]
    }
    if (second && this.#isIdAfterRowNumber(first, second)) return [first, second]
    // savetxt writes ids as floats too, and then only fractions beside them set them apart.
    const asFloats =
      !this.#hasNames && first.kind === 'ids' && !first.samples.some(isWhole) && !this.options.keyType
    if (
      asFloats &&
      !(first.samples.length > 1 && this.#columns.slice(1).every(({ kind }) => kind === 'numbers'))
    )
      return []
    if (named.length === 1 && first.kind === 'ids' && this.#isInFamily(first)) return named
    return [first, ...named.filter((column) => column !== first)]
  }

  /** With no names to go by: rows that are numbered, then integers far beyond all the values. */
  #isIdAfterRowNumber(first: Column, second: Column): boolean {
    const values = this.#columns.slice(2)
    if (values.length < 2 || first.samples.length < 2 || !countsUp(first) || second.kind !== 'ids')
      return false
    const least = Math.min(...second.samples.map(Number))
    return values.every(
      ({ kind, samples }) =>
        kind === 'numbers' && samples.every((cell) => 10 * Math.abs(Number(cell)) < least),
    )
  }

  #findValues(columns: Column[], key: Column | undefined): Column[] {
    const lists = columns.filter(({ kind }) => kind === 'list')
    const isAside = (column: Column) =>
      this.#isRowNumbers(column) || (!key && this.#mayBeKey(column) && isKeyName(column.name ?? ''))
    const rest = columns.filter((column) => !isAside(column))
    if (lists.length > 0) return [this.#findList(lists, rest)]

    const isText = (column: Column) =>
      column.kind === 'opaque' ||
      (this.#hasNames
        ? column.kind === 'text' && !this.#isInFamily(column)
        : !key &&
          column.at === 0 &&
          ['text', 'mixed'].includes(column.kind) &&
          !isFraction(column.samples[0]!))
    const values = rest.filter((column) => !isText(column) && (column.kind !== 'empty' || column.name !== ''))
    if (values.length === 0)
      throw this.#unclear(`${this.firstPlace} has no numbers or list of numbers`, '--vector-column')
    const stranger = this.#strangerAmong(values, key)
    if (stranger)
      throw this.#unclear(`${labelOf(stranger)} may or may not be part of the vector`, '--vector-column')
    const texts = rest.filter(isText)
    if (texts.length > 0)
      this.options.notify(`${texts.map(labelOf).join(', ')} left out, as no numbers are there`)
    return this.#inOrderOfNames(values)
  }

  #findList(lists: Column[], columns: Column[]): Column {
    const named = lists.filter(({ name = '' }) => VECTOR_NAME.test(name))
    if (named.length === 1) return named[0]!
    const isBare = !isBracketedList(lists[0]!.samples[0]!)
    const rivals = columns.filter(
      ({ kind }) => kind === 'list' || kind === 'numbers' || (isBare && kind === 'ids'),
    )
    if (rivals.length === 1) return lists[0]!
    throw this.#unclear(
      `the vector may be in ${rivals.slice(0, 3).map(labelOf).join(' or ')}`,
      '--vector-column',
    )
  }

  #strangerAmong(values: Column[], key: Column | undefined): Column | undefined {
    const [first] = values as [Column]
    if (values.length < 2) return undefined
    if (!this.#hasNames) {
      const mayBeIds = !key && first.at === 0 && first.samples.length > 1 && first.samples.every(isWhole)
      return mayBeIds && values.some(({ kind }) => kind === 'numbers') ? first : undefined
    }
    const sizes = new Map<string, number>()
    for (const { name } of values) sizes.set(familyOf(name), (sizes.get(familyOf(name)) ?? 0) + 1)
    if (sizes.size < values.length) return values.find(({ name }) => sizes.get(familyOf(name)) === 1)
    return values.find(({ name = '', kind }) => kind === 'ids' && (LABEL_NAME.test(name) || isKeyName(name)))
  }

  /** Tools that sort names put e10 before e2. */
  #inOrderOfNames(values: Column[]): Column[] {
    const names = values.map(({ name = '' }) => name.toLowerCase())
    const family = familyOf(names[0])
    const hasOrder = names.every((name) =>
      /\d/.test(name) ? familyOf(name) === family : /^[xyz]$/.test(name),
    )
    if (!hasOrder) return values
    const sorted = values.toSorted((a, b) => inNumericOrder(a.name!, b.name!))
    if (sorted.some((column, at) => column !== values[at]))
      this.options.notify(`the values are taken in the order of their names, from ${labelOf(sorted[0]!)} on`)
    return sorted
  }
}

/** `firstPlace` is the line or row of the first sample. */
export function chooseColumns(
  file: InputFile,
  columns: SampledColumn[],
  firstPlace: string,
  options: ReadOptions,
): ColumnChoice {
  return new Chooser(file, columns, firstPlace, options).choose()
}
