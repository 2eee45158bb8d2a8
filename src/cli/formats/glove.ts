// GloVe text: on each line a key, then its numbers, with blanks between. A key may be a phrase, and nothing quotes it.
import { quote } from '../../contract/errors.js'
import { isFraction } from './column-choice.js'
import { NumberRun, isNumber, isWhole } from './decimal.js'
import { openDelimited } from './delimited.js'
import { type SampledLine, type Top, findTop } from './header-row.js'
import type { InputFile } from './input-file.js'
import { type RowCursor, type RowFile, blocksOf } from './keyed-rows.js'
import { Lines, SPACE, isBlank, sampleLines } from './lines.js'
import { isBareList, isBracketedList } from './list-cell.js'
import { type ReadOptions, counted, takesOwnKeys } from './rows.js'
import { standApart } from './separator.js'
import { numberOf } from './values.js'

export interface SpacedLayout {
  firstLine: number
  dim: number
  /** Where `dim` comes from, to end the sentence "... has 3 numbers, but". */
  dimOrigin: string
  /** Then blanks at the start of a line are no key. */
  indented: boolean
  /** All that comes before the last `dim` numbers is the key, however it looks. */
  trustsDim?: boolean
}

/** Each row is parsed as it is met, since only its numbers tell where its key ends. */
export class SpacedRows implements RowCursor {
  readonly #lines: Lines
  readonly #run = new NumberRun(SPACE)
  readonly #values: Float32Array
  #key: Buffer | null | undefined

  constructor(
    private readonly file: InputFile,
    private readonly layout: SpacedLayout,
  ) {
    this.#lines = new Lines(file)
    this.#values = new Float32Array(layout.dim)
  }

  get place(): string {
    return this.#lines.place
  }

  blocks(): AsyncIterable<RowCursor> {
    return blocksOf(this.#lines.blocks(), this)
  }

  next(): boolean {
    this.#key = undefined
    while (this.#lines.next()) if (this.#lines.number >= this.layout.firstLine) return true
    return false
  }

  key(): Buffer | null {
    if (this.#key === undefined) this.#key = this.#parsePlain() ?? this.#parseAny()
    return this.#key
  }

  readValues(out: Float32Array, at: number): void {
    this.key()
    out.set(this.#values, at)
  }

  #parsePlain(): Buffer | undefined {
    const { bytes, start, trimmedEnd: end } = this.#lines
    const { dim } = this.layout
    let keyEnd = start
    while (keyEnd < end && !isBlank(bytes[keyEnd])) keyEnd++
    const isPlain =
      keyEnd > start &&
      this.#run.read(bytes, keyEnd + 1, end, this.#values, 0, dim) === dim &&
      this.#run.at > end
    return isPlain ? bytes.subarray(start, keyEnd) : undefined
  }

  #parseAny(): Buffer | null {
    const { bytes, start, trimmedEnd } = this.#lines
    const { dim, dimOrigin, indented, trustsDim } = this.layout
    const words = [...bytes.toString('latin1', start, trimmedEnd).matchAll(/[^ \t]+/g)]
    const texts = words.map(([word]) => Buffer.from(word, 'latin1').toString())
    const keyWords = words.length - dim
    const indent = words[0]!.index
    const isKeyless = keyWords === 0 && indent > 0 && !indented
    const [inKey, values] = [texts.slice(1, Math.max(1, keyWords)).filter(isNumber), texts.slice(-dim)]
    // Counting from the right would hide a number too many in the key, so a key's numbers must be written unlike values.
    const fits =
      (keyWords > 0 || isKeyless) &&
      values.every(isNumber) &&
      (inKey.length === 0 || trustsDim || standApart(inKey, values))
    const firstValue = fits ? keyWords : texts.findIndex((text, at) => at > 0 && isNumber(text))
    const numbers = firstValue < 0 ? [] : texts.slice(firstValue).map(numberOf)
    const fault =
      numbers.find((number) => typeof number === 'string') ??
      (keyWords === 1 && values.map(numberOf).find((number) => typeof number === 'string'))
    if (fault) throw this.file.error(`${this.place}: ${fault}`)
    if (!fits) {
      const key = texts.slice(0, firstValue < 0 ? undefined : firstValue).join(' ')
      throw this.file.error(
        `${this.place} has ${counted(numbers.length, 'number')} after the key ${quote(key)}, but ${dimOrigin}`,
      )
    }
    this.#values.set(numbers as number[])
    // The word is itself a blank, and one more follows it.
    if (isKeyless) return indent > 1 ? bytes.subarray(start, start + indent - 1) : null
    const last = words[keyWords - 1]!
    return bytes.subarray(start + indent, start + last.index + last[0].length)
  }
}

/** Whether this is a table as R, pandas and savetxt write one with spaces, which has no phrases for keys. */
function isInColumns({ header, rows }: Top, options: ReadOptions): boolean {
  const [key, ...rest] = rows[0]!.cells as [string, ...string[]]
  if ((options.keyColumn ?? options.vectorColumn) !== undefined || (!takesOwnKeys(options) && isNumber(key)))
    return true
  const startsWithFloat = ({ cells }: SampledLine) =>
    isFraction(cells[0]!) || /^-?\d\.\d{9,}e/.test(cells[0]!)
  if (options.keyType !== 'string' && rows.slice(0, 2).every(startsWithFloat)) return true
  if (options.format !== undefined) return false
  const isListOrComma = (cell: string) =>
    cell === '[' || isBracketedList(cell) || isBareList(cell) || /^-?\d+,\d+$/.test(cell)
  return (
    rows.every(({ cells }) => /^"[^"]/.test(cells[0]!)) ||
    rest.some(isListOrComma) ||
    (header !== undefined && rows.every(({ cells }) => [0, 1].includes(cells.length - header.cells.length)))
  )
}

export async function openGlove(file: InputFile, options: ReadOptions): Promise<RowFile> {
  const indents = new Map<number, number>()
  const sample = await sampleLines(new Lines(file), (line) => {
    const text = line.text()
    indents.set(line.number, text.search(/[^ \t]/))
    return { line: line.number, cells: text.split(/[ \t]+/).filter(Boolean) }
  })
  const top = findTop(file, sample, options)
  const { line, cells } = top.rows[0]!
  if (isInColumns(top, options)) {
    // Ids are strings here too, unless they are written as floats.
    const keyType = isNumber(cells[0]!) && !isWhole(cells[0]!) ? undefined : 'string'
    return { ...(await openDelimited(file, ' ', options)), keyType }
  }

  const indented = top.rows.every((row) => indents.get(row.line)! > 0)
  const keyIsBlank = !indented && indents.get(line)! > 1
  const lastOfKey = cells.findLastIndex((cell, at) => !isNumber(cell) || (at === 0 && !keyIsBlank))
  // If the last word is a broken number, the row's own message says so.
  const dim = cells.length - 1 - lastOfKey || cells.length - 1
  if (dim === 0) throw file.error(`line ${line} has no numbers like 0.25 after its key: ${quote(cells[0])}`)
  const layout = { firstLine: line, dim, dimOrigin: `line ${line} (${quote(cells[0])}) has ${dim}`, indented }
  return { file, dim, keyType: 'string', blocks: () => new SpacedRows(file, layout).blocks() }
}
