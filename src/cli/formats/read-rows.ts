// Opens whatever is to be imported, and gives its rows with their keys.
import { statSync } from 'node:fs'
import { invalid, quote } from '../../contract/errors.js'
import { openDelimited } from './delimited.js'
import { detectFormat } from './detect.js'
import { type ModelFolder, findModel, listParts } from './folders.js'
import { openGlove } from './glove.js'
import { isNoRows, noRows } from './header-row.js'
import { type InputFile, InputFiles, STANDARD_INPUT, headOf, reading } from './input-file.js'
import { opensJsonObject } from './json-file.js'
import { readKeyFile } from './key-files.js'
import { type RowFile, checkDim, keyedSource } from './keyed-rows.js'
import { type Keyless, type Matrix, joinKeys, keylessOfMatrix, keylessOfRows, stacked } from './matrix.js'
import { TOKEN_EMBEDDINGS, chooseVectors, matrixAmong } from './named-arrays.js'
import { readNpyMatrix } from './npy.js'
import {
  type Batch,
  type ImportFormat,
  type ReadOptions,
  type RowSource,
  keyFileOf,
  takesOwnKeys,
} from './rows.js'
import { listSafetensors } from './safetensors.js'
import { findSeparator } from './separator.js'
import { openWord2vec } from './word2vec.js'

type Part = (RowFile | Matrix) & { format: ImportFormat }
type Opened = [source: RowSource, format: ImportFormat]

const READ_IN_PLACE: ImportFormat[] = ['npy', 'npz', 'safetensors', 'parquet']
const ONLY_PARTS = 'a folder must hold only the parts of one table'
const IN_COLUMNS: ImportFormat[] = ['csv', 'tsv', 'glove']

/** A flag that would do nothing shows a misunderstanding, which may be of the file. */
function refuseIdleFlags(file: InputFile, format: ImportFormat, options: ReadOptions): void {
  const hasNames = !['npy', 'word2vec', 'word2vec-binary'].includes(format)
  const forKeyFile = keyFileOf(options) !== undefined
  const idle = [
    options.tensor !== undefined &&
      format !== 'safetensors' &&
      format !== 'npz' &&
      '--tensor is for safetensors and npz',
    options.vectorColumn !== undefined && !hasNames && '--vector-column is for files with columns or tensors',
    options.keyColumn !== undefined &&
      !hasNames &&
      !forKeyFile &&
      '--key-column is for files with columns or tensors',
    options.delimiter !== undefined &&
      !IN_COLUMNS.includes(format) &&
      !forKeyFile &&
      '--delimiter is for CSV',
  ].find(Boolean)
  if (idle) throw file.error(`${idle}, and this is ${format}`)
}

async function openColumns(file: InputFile, options: ReadOptions): Promise<Part> {
  const { format, delimiter } = options
  let separator =
    delimiter ?? (format === 'tsv' ? '\t' : format === 'glove' ? ' ' : await findSeparator(file))
  if (format === 'csv' && delimiter === undefined && separator === ' ') separator = ','
  const isGlove = separator === ' ' && delimiter === undefined
  const found = isGlove ? 'glove' : separator === '\t' ? 'tsv' : 'csv'
  refuseIdleFlags(file, found, options)
  return {
    ...(await (isGlove ? openGlove(file, options) : openDelimited(file, separator, options))),
    format: found,
  }
}

/** Libraries are loaded for the format that needs them. */
async function openAs(
  format: ImportFormat,
  file: InputFile,
  files: InputFiles,
  options: ReadOptions,
): Promise<RowFile | Matrix> {
  if (format === 'npy') return readNpyMatrix(file)
  if (format === 'parquet') return (await import('./parquet.js')).openParquet(file, options)
  if (format === 'jsonl') return (await import('./json-lines.js')).openJsonLines(file, options)
  if (format === 'word2vec') return openWord2vec(file, 'text', options)
  if (format === 'word2vec-binary') return openWord2vec(file, 'binary', options)
  const named = { ...options, tensor: options.tensor ?? options.vectorColumn }
  const list = format === 'npz' ? (await import('./npz.js')).listNpz : listSafetensors
  const arrays = await list(file, files, named)
  return matrixAmong(file, arrays, chooseVectors(file, arrays, named.tensor), named)
}

async function openPart(file: InputFile, files: InputFiles, options: ReadOptions): Promise<Part> {
  const head = await headOf(file.chunks(), 4096)
  if (head.length === 0) throw noRows(file, 'the file is empty')
  const format = options.format ?? (await detectFormat(file))
  if (format === undefined || IN_COLUMNS.includes(format)) return openColumns(file, options)
  refuseIdleFlags(file, format, options)
  if (file.gzipped && READ_IN_PLACE.includes(format) && !opensJsonObject(head))
    throw file.error(`${format} is read in place; gunzip it first`)
  return { ...(await openAs(format, file, files, options)), format }
}

function requireAlike(first: Part, part: Part): void {
  const factsOf = (each: Part) => ({
    'the format': 'read' in each ? each.format : each.format.replace('tsv', 'csv'),
    'the dim': each.dim,
    'the dtype': each.dtype ?? 'float32',
    'the keys': 'read' in each ? (each.ownKeys?.keyType ?? 'row numbers') : undefined,
    'the columns': 'read' in each ? undefined : each.valueNames?.join(),
  })
  const expected: Record<string, unknown> = factsOf(first)
  for (const [fact, value] of Object.entries(factsOf(part))) {
    if (value === undefined || expected[fact] === undefined || value === expected[fact]) continue
    throw part.file.error(
      `it has ${fact} ${quote(value)}, but ${first.file.path} has ${quote(expected[fact])}; ${ONLY_PARTS}`,
    )
  }
}

/** Spark writes a part for each task, even one that had no rows. */
async function openFolder(folder: string, files: InputFiles, options: ReadOptions): Promise<Part[]> {
  const parts: Part[] = []
  const rowless: InputFile[] = []
  for (const file of listParts(folder).map((path) => files.open(path))) {
    try {
      parts.push(await openPart(file, files, options))
    } catch (error) {
      if (!isNoRows(error)) throw error
      rowless.push(file)
    }
  }
  if (parts.length === 0) throw invalid(`${folder}: none of its files has a row`)
  // One line of text must be the header, and not what a failed download left of a part.
  const startOf = async (file: InputFile) => (await headOf(file.text(), 4096)).toString('latin1').trim()
  for (const file of parts[0]!.format === 'parquet' ? [] : rowless) {
    const start = await startOf(file)
    if (!(await startOf(parts[0]!.file)).startsWith(start))
      throw file.error(
        `${quote(start)} is neither a row nor the header of ${parts[0]!.file.path}; ${ONLY_PARTS}`,
      )
  }
  for (const part of parts) requireAlike(parts[0]!, part)
  return parts
}

async function withKeyFile(source: Keyless, files: InputFiles, options: ReadOptions): Promise<RowSource> {
  const path = keyFileOf(options)
  if (path === undefined) return joinKeys(source, undefined)
  const keyType = options.keyType ?? (options.vocab === undefined ? undefined : 'string')
  return joinKeys(source, await readKeyFile(await files.receive(path), source.rows, { ...options, keyType }))
}

async function sourceOf(parts: Part[], files: InputFiles, options: ReadOptions): Promise<RowSource> {
  const first = parts[0]!
  checkDim(first.file, first.dim)
  if (!('read' in first)) {
    const rowFiles = parts as RowFile[]
    return takesOwnKeys(options)
      ? keyedSource(rowFiles, options)
      : withKeyFile(await keylessOfRows(rowFiles, options), files, options)
  }
  const matrices = parts as Matrix[]
  if (!first.ownKeys) return withKeyFile(keylessOfMatrix(stacked(matrices), options), files, options)
  const sources = matrices.map((matrix) => joinKeys(keylessOfMatrix(matrix, options), matrix.ownKeys))
  async function* batches(): AsyncGenerator<Batch, void> {
    for (const [done, source] of sources.entries())
      for await (const batch of source.batches())
        yield { ...batch, progress: (done + batch.progress) / sources.length }
  }
  return { ...sources[0]!, batches }
}

/** The table of tokens under the tokenizer's words, unless flags say otherwise. */
async function openModel(
  { weights, vocab }: ModelFolder,
  files: InputFiles,
  given: ReadOptions,
): Promise<Opened> {
  const file = files.open(weights)
  let options: ReadOptions = { ...given, tensor: given.tensor ?? given.vectorColumn }
  if ((await detectFormat(file)) !== 'safetensors')
    throw file.error('this is not a safetensors file or index')
  const arrays = await listSafetensors(file, files, options)
  const vectors = chooseVectors(file, arrays, options.tensor, true)
  const isOfTokens =
    options.tensor === undefined ||
    TOKEN_EMBEDDINGS.test(vectors.name) ||
    /lm_head|embed_out/.test(vectors.name)
  // The tokenizer is the model's own, so rows beyond it are padding.
  if (vocab && isOfTokens && takesOwnKeys(options) && options.keyColumn === undefined)
    options = { ...options, vocab, padded: true }
  options.notify(
    `the rows are ${quote(vectors.name)} of ${weights}${options.vocab ? `, and the keys are from ${options.vocab}` : ''}`,
  )
  const matrix = await matrixAmong(file, arrays, vectors, options)
  return [await sourceOf([{ ...matrix, format: 'safetensors' }], files, options), 'safetensors']
}

async function open(path: string, files: InputFiles, options: ReadOptions): Promise<Opened> {
  if (options.keys !== undefined && options.vocab !== undefined)
    throw invalid('give --keys or --vocab, not both')
  const isFolder = path !== STANDARD_INPUT && reading(path, () => statSync(path)).isDirectory()
  const model = isFolder && findModel(path)
  if (model) return openModel(model, files, options)
  const parts = isFolder
    ? await openFolder(path, files, options)
    : [await openPart(await files.receive(path), files, options)]
  return [await sourceOf(parts, files, options), parts[0]!.format]
}

/** Opens a file, a folder or standard input, and the files that go with it, for as long as `use` runs. */
export async function readRows<T>(
  path: string,
  options: ReadOptions,
  use: (source: RowSource, format: ImportFormat) => Promise<T>,
): Promise<T> {
  const files = new InputFiles(options.encoding)
  try {
    const [source, format] = await open(path, files, options)
    if (options.keyType && options.keyType !== source.keyType)
      throw invalid(`${path}: --key-type is for keys that a file holds, and these rows are numbered`)
    return await use(source, format)
  } finally {
    files.close()
  }
}
