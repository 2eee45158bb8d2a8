// word2vec, which fastText's .vec follows: a line "ROWS DIM", then the rows as text or as raw float32.
import { isUtf8 } from 'node:buffer'
import { bytesOf } from '../../contract/dtypes.js'
import { quote } from '../../contract/errors.js'
import { limits } from '../../contract/limits.js'
import { SpacedRows } from './glove.js'
import { type InputFile, headOf } from './input-file.js'
import { type RowCursor, type RowFile, checkDim } from './keyed-rows.js'
import { CARRIAGE_RETURN, LINE_FEED, SPACE, countBreaks, isBlank } from './lines.js'
import { type ReadOptions, counted } from './rows.js'

const HEADER_BYTES = 1024
/** How far to look for the rest of a phrase. */
const WORD_BYTES = 64

export interface Word2vecHeader {
  rows: number
  dim: number
  lengthBytes: number
}

export function parseWord2vecHeader(head: Buffer): Word2vecHeader | undefined {
  const text = head.toString('latin1', 0, HEADER_BYTES)
  const match = /^(?:\xef\xbb\xbf)?[ \t\r\n]*(\d{1,15})[ \t]+(\d{1,15})[ \t]*(\r\n?|\n|$)/.exec(text)
  return match ? { rows: Number(match[1]), dim: Number(match[2]), lengthBytes: match[0].length } : undefined
}

const isControl = (byte: number) => byte < SPACE
const isImplausible = (value: number) => value !== 0 && !(Math.abs(value) > 1e-15 && Math.abs(value) < 1e10)

/**
 * The first space ends a key. gensim also writes keys with a space in them, which no reader can tell from the start of a
 * vector; what follows is then read askew, and shows as text where numbers should be or numbers where text should.
 */
class BinaryRows implements RowCursor {
  #bytes: Buffer = Buffer.alloc(0)
  #next: number
  #row = 0
  #key: Buffer = this.#bytes
  /** The last key with the word after it, if its vector starts like one. */
  #phrase: string | undefined
  readonly #values: Float32Array
  readonly #valueBytes: Buffer

  constructor(
    private readonly file: InputFile,
    { dim, lengthBytes }: Word2vecHeader,
    private readonly trustsValues: boolean,
  ) {
    this.#next = lengthBytes
    this.#values = new Float32Array(dim)
    this.#valueBytes = bytesOf(this.#values)
  }

  get place(): string {
    return `row ${this.#row}`
  }

  async *blocks(): AsyncGenerator<RowCursor, void> {
    for await (const chunk of this.file.chunks()) {
      const used = Math.min(this.#next, this.#bytes.length)
      this.#bytes = Buffer.concat([this.#bytes.subarray(used), chunk])
      this.#next -= used
      yield this
    }
    if (this.#bytes.subarray(this.#next).every(isBlank)) return
    throw this.#phrase
      ? this.#spaceInKey(this.#row)
      : this.file.error(`the file is cut short in row ${this.#row + 1}`)
  }

  next(): boolean {
    const bytes = this.#bytes
    // The original tool ends each vector with a newline and gensim does not.
    while (bytes[this.#next] === LINE_FEED || bytes[this.#next] === CARRIAGE_RETURN) this.#next++
    const space = bytes.indexOf(SPACE, this.#next)
    if ((space < 0 ? bytes.length : space) - this.#next > limits.stringKeyBytes)
      throw this.file.error(
        `row ${this.#row + 1}: no space ends the key within ${limits.stringKeyBytes} bytes`,
      )
    const end = space + 1 + this.#valueBytes.length
    if (space < 0 || end > bytes.length) return false
    this.#key = bytes.subarray(this.#next, space)
    if (this.#phrase && this.#key.some(isControl)) throw this.#spaceInKey(this.#row)
    bytes.copy(this.#valueBytes, 0, space + 1, end)
    this.#phrase = this.#phraseAt(space)
    this.#row++
    if (this.#phrase && !this.trustsValues && this.#values.some(isImplausible))
      throw this.#spaceInKey(this.#row)
    this.#next = end
    return true
  }

  key(): Buffer | string {
    const { encoding } = this.file
    return encoding === undefined ? this.#key : new TextDecoder(encoding).decode(this.#key, { stream: true })
  }

  readValues(out: Float32Array, at: number): void {
    out.set(this.#values, at)
  }

  #phraseAt(space: number): string | undefined {
    const bytes = this.#bytes
    let end = space + 1
    while (end < space + WORD_BYTES && bytes[end]! > SPACE) end++
    const isWord =
      bytes[end] === SPACE &&
      (end > space + 1 || this.#key.length === 0) &&
      isUtf8(bytes.subarray(space, end))
    return isWord ? bytes.toString('utf8', this.#next, end) || ' ' : undefined
  }

  #spaceInKey(row: number): Error {
    return this.file.error(
      `row ${row}: the key seems to be ${quote(this.#phrase)}, and binary word2vec cannot hold a space in a key; ` +
        'save it as text (binary=False), or with _ for each space',
    )
  }
}

async function* exactly(
  count: number,
  file: InputFile,
  blocks: AsyncIterable<RowCursor>,
): AsyncGenerator<RowCursor, void> {
  const promise = `the first line promises ${counted(count, 'row')}`
  const remedy = 'correct that line, or pass --format glove if it is a row'
  let seen = 0
  for await (const rows of blocks) {
    yield {
      get place() {
        return rows.place
      },
      key: () => rows.key(),
      readValues: (out, at) => rows.readValues(out, at),
      next() {
        if (!rows.next()) return false
        if (++seen > count) throw file.error(`${rows.place} is one too many, as ${promise}; ${remedy}`)
        return true
      },
    }
  }
  if (seen < count)
    throw file.error(`${promise}, but the file ends after ${seen}; if it is not cut short, ${remedy}`)
}

export async function openWord2vec(
  file: InputFile,
  form: 'text' | 'binary',
  { format }: ReadOptions,
): Promise<RowFile> {
  const head = await headOf(form === 'text' ? file.text() : file.chunks(), HEADER_BYTES)
  const header = parseWord2vecHeader(head)
  if (!header) {
    const firstLine = quote(head.toString().split('\n')[0])
    throw file.error(
      `line 1 is ${firstLine}, not word2vec's "ROWS DIM"; without that line the format is glove`,
    )
  }
  const { rows, dim, lengthBytes } = header
  checkDim(file, dim)
  const isNamed = format !== undefined
  const remedies =
    dim > 1
      ? ' (if that line is itself a row, pass --format glove; if keys end in numbers, --format word2vec)'
      : ''
  const layout = {
    firstLine: Math.max(1, countBreaks(head, 0, lengthBytes)) + 1,
    dim,
    dimOrigin: `the first line promises ${dim}${remedies}`,
    indented: isBlank(head[0]),
    trustsDim: isNamed,
  }
  const cursor = () =>
    form === 'text' ? new SpacedRows(file, layout) : new BinaryRows(file, header, isNamed)
  return { file, dim, keyType: 'string', blocks: () => exactly(rows, file, cursor().blocks()) }
}
