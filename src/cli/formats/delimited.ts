// CSV and TSV: on each line a key, and its numbers in a column each or all in one.
import { quote } from '../../contract/errors.js'
import { Cells } from './cells.js'
import { type ColumnChoice, chooseColumns } from './column-choice.js'
import { NumberRun, isNumber } from './decimal.js'
import { type Top, findTop, namesOf, widthOf } from './header-row.js'
import type { InputFile } from './input-file.js'
import { type RowCursor, type RowFile, blocksOf } from './keyed-rows.js'
import { Lines, QUOTED_LINE_BREAK, TAB, isBlank } from './lines.js'
import { parseList, readPlainList } from './list-cell.js'
import { type ReadOptions, counted } from './rows.js'
import { sampleCells } from './separator.js'
import { numberOf } from './values.js'

/** Either a decimal comma or one between thousands. */
const UNCLEAR_COMMA = /^-?[1-9]\d{0,2},\d{3}$/

interface Layout extends ColumnChoice {
  delimiter: number
  firstLine: number
  header?: string[]
  names?: string[]
  width: number
  dim: number
  decimalMark: '.' | ','
}

class DelimitedRows implements RowCursor {
  readonly lines: Lines
  readonly #cells: Cells
  readonly #run: NumberRun
  /** By column: where its value goes, or -1; and how many columns from there on go side by side. */
  readonly #targets: Int32Array
  readonly #runLengths: Int32Array
  readonly #lastUsed: number
  readonly #headerStart: Buffer | undefined

  constructor(
    private readonly file: InputFile,
    private readonly layout: Layout,
  ) {
    const { delimiter, width, values, isList, decimalMark, header } = layout
    this.lines = new Lines(file, delimiter)
    this.#cells = new Cells(this.lines, delimiter)
    this.#run = new NumberRun(
      delimiter,
      decimalMark.charCodeAt(0) === delimiter ? -1 : decimalMark.charCodeAt(0),
    )
    this.#targets = new Int32Array(width).fill(-1)
    this.#runLengths = new Int32Array(width + 1)
    for (let at = values.length - 1; at >= 0; at--) {
      const column = values[at]!
      this.#targets[column] = at
      if (!isList)
        this.#runLengths[column] = 1 + (values[at + 1] === column + 1 ? this.#runLengths[column + 1]! : 0)
    }
    this.#lastUsed = this.#targets.findLastIndex((target) => target >= 0)
    this.#headerStart = header && Buffer.from(header[0]!)
  }

  get place(): string {
    return this.lines.place
  }

  next(): boolean {
    while (this.lines.next()) if (this.lines.number >= this.layout.firstLine && this.#isRow()) return true
    return false
  }

  key(): Buffer | null {
    return this.#cells.keyIn(this.file, this.layout.key!)
  }

  readValues(out: Float32Array, at: number): void {
    const cells = this.#cells
    const { bytes, end } = this.lines
    const { width, isList } = this.layout
    let column = 0
    for (cells.rewind(); column < width; column++) {
      const length = this.#runLengths[column]!
      if (length > 0) {
        const first = at + this.#targets[column]!
        const count = this.#run.read(bytes, cells.at, end, out, first, first + length)
        cells.at = this.#run.at
        column += count - 1
        if (count > 0) continue
        column++
      }
      if (!cells.nextWellFormed(this.file)) break
      const target = this.#targets[column]!
      if (target < 0) continue
      if (isList) this.#readList(column, out, at)
      else out[at + target] = this.#readNumber(column)
    }
    if (column <= this.#lastUsed) throw this.#wrongWidth()
    while (cells.next()) if (cells.text() !== '') throw this.#wrongWidth()
  }

  /** Not a line of bare delimiters, nor the header again, which comes of joining files. */
  #isRow(): boolean {
    const cells = this.#cells
    const start = this.#headerStart
    cells.rewind()
    cells.next()
    const isEmpty =
      cells.start === cells.end ||
      isBlank(this.lines.bytes[cells.start]) ||
      isBlank(this.lines.bytes[cells.end - 1])
    if (!isEmpty && !(start?.length === cells.end - cells.start && cells.content().equals(start))) return true
    const texts = cells.texts()
    const { header } = this.layout
    return (
      texts.some((text) => text !== '') && !header?.every((name, column) => name === (texts[column] ?? ''))
    )
  }

  #cellError(column: number, cause: string): Error {
    const name = this.layout.names?.[column]
    return this.file.error(
      `${this.#cells.place}, column ${column + 1}${name ? ` (${quote(name)})` : ''}: ${cause}`,
    )
  }

  #readNumber(column: number): number {
    const text = this.#cells.text()
    const { decimalMark } = this.layout
    const plain = text.replace(',', '.')
    const value = numberOf(isNumber(plain) ? plain : text)
    if (typeof value === 'string') {
      const isWord = /is not a number$/.test(value) && /^\p{L}/u.test(text)
      throw this.#cellError(
        column,
        `${value}${isWord ? '; if this column holds no values, choose those that do with --vector-column' : ''}`,
      )
    }
    if (!text.includes(decimalMark === '.' ? ',' : '.')) return value
    throw this.#cellError(
      column,
      `${quote(text)} differs from the decimal mark "${decimalMark}" that the first rows suggest; save all numbers with that one, and without marks between thousands`,
    )
  }

  #readList(column: number, out: Float32Array, at: number): void {
    const cells = this.#cells
    const { dim, firstLine } = this.layout
    if (readPlainList(this.lines.bytes, cells.start, cells.end, out, at, dim)) return
    const values = parseList(cells.text())
    if (typeof values === 'string') throw this.#cellError(column, values)
    if (values.length !== dim)
      throw this.#cellError(
        column,
        `it has ${counted(values.length, 'number')}, but line ${firstLine} has ${dim}`,
      )
    out.set(values, at)
  }

  #wrongWidth(): Error {
    const { width, dim, firstLine, delimiter, key, isList } = this.layout
    const cells = this.#cells.texts()
    const found = widthOf({ line: 0, cells })
    if (delimiter === TAB && /^"(?!.*"$)/.test(cells[0]!))
      return this.file.error(`${this.place} ${QUOTED_LINE_BREAK}`)
    if (key === 0 && !isList && width === dim + 1)
      return this.file.error(
        `${this.place} has ${counted(found - 1, 'number')} after the key ${quote(cells[0])}, but line ${firstLine} has ${dim}`,
      )
    return this.file.error(
      `${this.place}, which starts ${quote(cells[0])}, has ${counted(found, 'column')}, but line ${firstLine} has ${width}`,
    )
  }
}

function findDecimalMark(
  file: InputFile,
  { rows }: Top,
  columns: number[],
  separator: string,
  { notify }: ReadOptions,
): '.' | ',' {
  const marked = rows.flatMap(({ line, cells }) =>
    columns
      .map((column) => ({ line, cell: cells[column] ?? '' }))
      .filter(({ cell }) => /[.,]/.test(cell) && isNumber(cell.replace(',', '.'))),
  )
  const [first] = marked
  if (!first) return separator === ';' ? ',' : '.'
  if (first.cell.includes('.')) return '.'
  const fact = `the comma in ${quote(first.cell)} (line ${first.line})`
  if (separator !== ';' && marked.every(({ cell }) => cell.includes('.') || UNCLEAR_COMMA.test(cell)))
    throw file.error(
      `${fact} may be a decimal mark or part thousands; save the numbers with a decimal point and nothing between thousands`,
    )
  notify(`${fact} is taken as a decimal mark`)
  return ','
}

export async function openDelimited(
  file: InputFile,
  separator: string,
  options: ReadOptions,
): Promise<RowFile> {
  const top = findTop(file, await sampleCells(file, separator), options)
  const { header, rows } = top
  const first = rows[0]!
  const names = namesOf(file, top, options)
  const width = names?.length ?? widthOf(first)
  // Footers and repeated headers say nothing of the columns.
  const telling = rows.filter(
    (row) => row === first || (row.cells.length >= width && row.cells.join() !== header?.cells.join()),
  )
  const columns = Array.from({ length: width }, (_, at) => ({
    name: names?.[at],
    samples: telling.map(({ cells }) => cells[at] ?? ''),
  }))
  const choice = chooseColumns(file, columns, `line ${first.line}`, options)

  let dim = choice.values.length
  if (choice.isList) {
    const values = parseList(first.cells[choice.values[0]!] ?? '')
    const place = `line ${first.line}, column ${choice.values[0]! + 1}`
    if (typeof values === 'string' || values.length === 0)
      throw file.error(`${place}: ${typeof values === 'string' ? values : 'it has no numbers'}`)
    dim = values.length
  }
  const layout: Layout = {
    ...choice,
    delimiter: separator.charCodeAt(0),
    firstLine: first.line,
    header: header?.cells,
    names,
    width,
    dim,
    decimalMark: choice.isList ? '.' : findDecimalMark(file, top, choice.values, separator, options),
  }
  return {
    file,
    dim,
    valueNames: names && choice.values.map((column) => names[column]!),
    mayHaveTotals: true,
    blocks() {
      const cursor = new DelimitedRows(file, layout)
      return blocksOf(cursor.lines.blocks(), cursor)
    },
  }
}
