// The files of --keys and --vocab, which name the rows of a matrix.
import { quote } from '../../contract/errors.js'
import { isRecord } from '../../contract/safetensors.js'
import { refuseOtherContent } from './detect.js'
import { CHUNK_BYTES, type InputFile, headOf, startsWith } from './input-file.js'
import { opensJsonObject, readJson } from './json-file.js'
import { openKeyLines } from './key-lines.js'
import {
  type Key,
  type KeyColumn,
  KeyReader,
  KeySurvey,
  isIdLike,
  isKeyName,
  mayBeKeyName,
  textColumn,
} from './keys.js'
import { NPY_MAGIC, readNpyKeys } from './npy.js'
import { type ReadOptions, counted } from './rows.js'

/** Models round their embedding matrix up to a multiple of this, past the end of the vocabulary. */
const PADDING_MULTIPLE = 64
const MOST_PADDING = 0.05
const IF_PADDED = '; if the last rows are padding, pass --padded to leave them out'

/** There must be a key for each row, as one too few shifts all that follow. */
function checkCount(
  file: InputFile,
  count: number,
  rows: number,
  { padded, notify }: ReadOptions,
  hint = count < rows ? IF_PADDED : '',
): void {
  if (count === rows) return
  if (count > rows || !padded)
    throw file.error(`it has ${counted(count, 'key')}, but the matrix has ${counted(rows, 'row')}${hint}`)
  notify(`the matrix is padded with ${counted(rows - count, 'row')} past the last key, left out`)
}

/** One key a line. They are counted in a pass of their own. */
async function readTextKeys(file: InputFile, rows: number, options: ReadOptions): Promise<KeyColumn> {
  const source = await openKeyLines(file, options)
  const [all, belowFirst] = [new KeySurvey(), new KeySurvey()]
  let count = 0
  let first = ''
  let firstBlankLine: number | undefined
  for await (const line of source.blocks()) {
    while (line.next()) {
      const key = line.key()?.toString() ?? ''
      if (++count === 1) first = key
      else belowFirst.add(file, line, key)
      all.add(file, line, key)
      if (line.number !== count) firstBlankLine ??= count
    }
  }
  const aboveIds = belowFirst.hasOnlyIds && !isIdLike(first)
  const isOneOver = count === rows + 1
  const header =
    source.hasHeader ||
    (options.header === undefined
      ? isOneOver && (aboveIds || mayBeKeyName(first))
      : options.header && count !== rows)
  const seemsHeader =
    options.header ??
    (options.vocab === undefined &&
      (aboveIds ? !options.keyType : isKeyName(first) && /^[a-z]+$/i.test(first)))
  if (!header && count === rows && seemsHeader && !(options.header && !aboveIds && !mayBeKeyName(first))) {
    throw file.error(
      `${quote(first)} seems to be a header, and below it are ${counted(count - 1, 'key')} for ${counted(rows, 'row')}; ` +
        'add the missing key, or pass --no-header if that line is one',
    )
  }
  if (header) count--
  // A blank line may be a token, so the keys after it could each get the row before their own.
  if (count < rows && firstBlankLine)
    throw file.error(
      `it has ${counted(count, 'key')}, but the matrix has ${counted(rows, 'row')}; blank lines, such as line ${firstBlankLine}, hold no key. ` +
        'Remove them, or give each a word if it stands for a row',
    )
  checkCount(
    file,
    count,
    rows,
    options,
    !header && isOneOver ? `; if ${quote(first)} is a header, pass --header` : undefined,
  )
  if (header) options.notify(`${quote(first)} in ${file.path} is taken as a header`)
  const keyType = options.keyType ?? (header ? belowFirst : all).keyType(options)
  return {
    keyType,
    count,
    async *chunks(size) {
      const reader = new KeyReader(keyType, options)
      const keys: Key[] = []
      let skips = header
      for await (const line of source.blocks()) {
        for (; line.next(); skips = false)
          if (!skips && keys.push(reader.read(file, line, line.key())) === size) yield keys.splice(0)
      }
      if (keys.length > 0) yield keys
      reader.finish()
    },
  }
}

/** A tokenizer.json lists tokens in order (Unigram) or maps them to ids; a vocab.json is that map alone. */
function tokensWithIds(file: InputFile, json: unknown): [token: unknown, id: unknown][] {
  const { model, added_tokens: added } = json as Record<string, unknown>
  if (!isRecord(model)) return Object.entries(json as object)
  const { vocab } = model
  if (typeof vocab !== 'object' || vocab === null) throw file.error('this tokenizer has no model.vocab')
  const listed = Array.isArray(vocab)
    ? vocab.map((entry: unknown, id): [unknown, unknown] => [Array.isArray(entry) ? entry[0] : entry, id])
    : Object.entries(vocab)
  const extra = Array.isArray(added) ? added.filter(isRecord) : []
  return [...listed, ...extra.map(({ content, id }): [unknown, unknown] => [content, id])]
}

async function readTokenizer(file: InputFile, rows: number, options: ReadOptions): Promise<KeyColumn> {
  const byId = new Map<number, string>()
  let count = 0
  for (const [token, id] of tokensWithIds(file, await readJson(file))) {
    if (typeof token !== 'string' || typeof id !== 'number' || !Number.isSafeInteger(id) || id < 0)
      throw file.error(
        `${quote(token)} has the id ${quote(id)}; give a tokenizer.json, vocab.json or vocab.txt`,
      )
    byId.set(id, token)
    count = Math.max(count, id + 1)
  }
  for (let id = 0; id < count && !options.padded; id++) {
    if (!byId.has(id))
      throw file.error(`no token has the id ${id}; to leave out the rows that have none, pass --padded`)
  }
  const padded = options.padded || (rows % PADDING_MULTIPLE === 0 && rows - count <= rows * MOST_PADDING)
  checkCount(
    file,
    count,
    rows,
    { ...options, padded },
    `. Is it the vocabulary of another model?${count < rows ? ` Or,${IF_PADDED.slice(1)}` : ''}`,
  )
  return textColumn(
    file,
    count,
    (first, length) => Array.from({ length }, (_, index) => byId.get(first + index)),
    options,
  )
}

/** As json.dump writes a list of words or ids. */
async function readJsonList(file: InputFile, options: ReadOptions): Promise<KeyColumn> {
  const keys = (await readJson(file)) as unknown[]
  const keyType = options.keyType ?? (typeof keys[0] === 'number' ? 'uint64' : 'string')
  return textColumn(file, keys.length, (first, length) => keys.slice(first, first + length), {
    ...options,
    keyType,
  })
}

function opensJsonList(head: Buffer): boolean {
  return /^\uFEFF?\s*\[\s*("([^"\\\n]|\\.)*"|-?\d+)\s*,/.test(head.toString())
}

/** Its lines would pass for keys. */
function refuseWrappedJson(file: InputFile, head: Buffer): void {
  const [above, line] = /^\uFEFF?\s*((?:```|\/\/|#).*)/.exec(head.toString()) ?? []
  if (above === undefined) return
  const rest = head.subarray(Buffer.byteLength(above))
  if (opensJsonObject(rest) || opensJsonList(rest))
    throw file.error(`${quote(line)} stands above its JSON; remove the code fence or comment`)
}

export async function readKeyFile(file: InputFile, rows: number, options: ReadOptions): Promise<KeyColumn> {
  const stored = await headOf(file.chunks(), CHUNK_BYTES)
  let keys: KeyColumn
  if (startsWith(stored, NPY_MAGIC)) keys = readNpyKeys(file, options)
  else {
    refuseOtherContent(file, stored, 'an npy, JSON or text file of keys')
    const head = await headOf(file.text(), 4096)
    refuseWrappedJson(file, head)
    if (opensJsonObject(head)) return readTokenizer(file, rows, options)
    if (!opensJsonList(head)) return readTextKeys(file, rows, options)
    keys = await readJsonList(file, options)
  }
  checkCount(file, keys.count, rows, options)
  return keys
}
