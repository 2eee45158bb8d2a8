// The files of --keys and --vocab, which name the rows of a matrix.
import { quote } from '../../contract/errors.js'
import { isRecord } from '../../contract/safetensors.js'
import { type InputFile, startsWith } from './input-file.js'
import { opensJsonObject, readJson } from './json-file.js'
import {
  KEY_COLUMN_NAME,
  type KeyColumn,
  checkKey,
  decodeKey,
  isIntegerKey,
  spans,
  typedKeys,
} from './keys.js'
import { readLines } from './lines.js'
import { NPY_MAGIC, readNpyKeys } from './npy.js'
import { type ReadOptions, counted } from './rows.js'

/** Models round their embedding matrix up to a multiple of this, past the end of the vocabulary. */
const PADDING_MULTIPLE = 64
const MOST_PADDING = 0.05

function wrongCount(file: InputFile, count: number, rows: number, hint = ''): Error {
  return file.error(`it has ${counted(count, 'key')}, but the matrix has ${counted(rows, 'row')}${hint}`)
}

async function* textKeys(file: InputFile): AsyncGenerator<{ line: number; key: string }, void> {
  for await (const { number, bytes } of readLines(file))
    yield { line: number, key: decodeKey(file, `line ${number}`, bytes) }
}

/** One key a line. The count is checked in a pass of its own, since one line too few shifts every later key. */
async function readTextKeys(file: InputFile, rows: number, options: ReadOptions): Promise<KeyColumn> {
  let count = 0
  let first = ''
  let restAreIntegers = true
  let firstBlankLine: number | undefined
  for await (const { line, key } of textKeys(file)) {
    if (++count === 1) first = key
    else restAreIntegers &&= isIntegerKey(key)
    if (line !== count) firstBlankLine ??= count
  }
  const looksLikeHeader = KEY_COLUMN_NAME.test(first) || (restAreIntegers && !isIntegerKey(first))
  const header = options.header ?? (count === rows + 1 && looksLikeHeader)
  if (header) count--
  if (count !== rows) {
    const blank =
      count < rows && firstBlankLine ? `; blank lines, such as line ${firstBlankLine}, hold no key` : ''
    throw wrongCount(
      file,
      count,
      rows,
      count === rows + 1 ? `; if ${quote(first)} is a header, pass --header` : blank,
    )
  }
  if (header) options.notify(`${quote(first)} in ${file.path} is taken as a header`)
  const keyType =
    options.keyType ?? (restAreIntegers && (header || isIntegerKey(first)) ? 'uint64' : 'string')
  return {
    keyType,
    count,
    async *chunks(size) {
      const all = textKeys(file)
      if (header) await all.next()
      const keys: string[] = []
      for await (const { line, key } of all) {
        checkKey(file, `line ${line}`, key, keyType)
        if (keys.push(key) === size) yield typedKeys(keys.splice(0), keyType)
      }
      if (keys.length > 0) yield typedKeys(keys, keyType)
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

async function readTokenizer(file: InputFile, rows: number, { notify }: ReadOptions): Promise<KeyColumn> {
  const byId = new Map<number, string>()
  for (const [token, id] of tokensWithIds(file, await readJson(file))) {
    if (typeof token !== 'string' || !Number.isSafeInteger(id)) {
      throw file.error(
        `${quote(token)} has the id ${quote(id)}; give a tokenizer.json, vocab.json or vocab.txt`,
      )
    }
    checkKey(file, `id ${id as number}`, token, 'string')
    byId.set(id as number, token)
  }
  const count = byId.size
  const padded = count < rows && rows % PADDING_MULTIPLE === 0 && rows - count <= rows * MOST_PADDING
  if (count !== rows && !padded)
    throw wrongCount(file, count, rows, '; is it the vocabulary of another model?')
  for (let id = 0; id < count; id++) if (!byId.has(id)) throw file.error(`no token has the id ${id}`)
  if (padded)
    notify(`the matrix is padded with ${counted(rows - count, 'row')} past the last token, left out`)
  return {
    keyType: 'string',
    count,
    *chunks(size) {
      for (const [first, length] of spans(count, size))
        yield Array.from({ length }, (_, index) => byId.get(first + index)!)
    },
  }
}

export async function readKeyFile(file: InputFile, rows: number, options: ReadOptions): Promise<KeyColumn> {
  const head = await file.head(4096)
  if (opensJsonObject(head)) return readTokenizer(file, rows, options)
  if (!startsWith(head, NPY_MAGIC)) return readTextKeys(file, rows, options)
  const keys = readNpyKeys(file)
  if (keys.count !== rows) throw wrongCount(file, keys.count, rows)
  return keys
}
