import { invalid } from '../../contract/errors.js'
import { findDelimiter, readDelimited } from './delimited.js'
import { detectFormat, sampleLines } from './detect.js'
import { readGlove } from './glove.js'
import { type InputFile, InputFiles } from './input-file.js'
import { opensJsonObject } from './json-file.js'
import { readKeyFile } from './key-files.js'
import { type Matrix, matrixSource } from './matrix.js'
import { readNpyMatrix } from './npy.js'
import type { ImportFormat, ReadOptions, RowSource } from './rows.js'
import { readSafetensorsMatrix } from './safetensors.js'
import { readWord2vec } from './word2vec.js'

const HEAD_BYTES = 256 * 1024

async function withKeys(matrix: Matrix, files: InputFiles, options: ReadOptions): Promise<RowSource> {
  const { keys, vocab, notify } = options
  if (keys !== undefined && vocab !== undefined) throw invalid('give --keys or --vocab, not both')
  const path = keys ?? vocab
  if (path === undefined) return matrixSource(matrix, matrix.ownKeys?.(), notify)
  const keyType = vocab === undefined ? options.keyType : 'string'
  return matrixSource(
    matrix,
    await readKeyFile(files.open(path), matrix.rows, { ...options, keyType }),
    notify,
  )
}

async function openSource(
  file: InputFile,
  head: Buffer,
  format: ImportFormat,
  files: InputFiles,
  options: ReadOptions,
): Promise<RowSource> {
  if (options.tensor !== undefined && format !== 'safetensors') {
    throw file.error(`--tensor is for safetensors, and this is ${format}`)
  }
  if (format === 'npy' || format === 'safetensors') {
    if (file.gzipped && !opensJsonObject(head))
      throw file.error(`${format} is read in place; gunzip it first`)
    const matrix =
      format === 'npy' ? readNpyMatrix(file) : await readSafetensorsMatrix(file, files, options.tensor)
    return withKeys(matrix, files, options)
  }
  if ((options.keys ?? options.vocab) !== undefined) {
    throw file.error(
      `--keys and --vocab are for npy and safetensors; this is ${format}, which has its own keys`,
    )
  }
  switch (format) {
    case 'glove':
      return readGlove(file, options)
    case 'word2vec':
      return readWord2vec(file, 'text', options)
    case 'word2vec-binary':
      return readWord2vec(file, 'binary', options)
    case 'csv':
      return readDelimited(file, findDelimiter(sampleLines(head)) ?? ',', options)
    case 'tsv':
      return readDelimited(file, '\t', options)
  }
}

/** Opens a vector file of any format, and the files that go with it, for as long as `use` runs. */
export async function readRows<T>(
  path: string,
  options: ReadOptions,
  use: (source: RowSource, format: ImportFormat) => Promise<T>,
): Promise<T> {
  const files = new InputFiles()
  try {
    const file = files.open(path)
    const head = await file.head(HEAD_BYTES)
    if (head.length === 0) throw file.error('the file is empty')
    const format = options.format ?? detectFormat(file, head)
    const source = await openSource(file, head, format, files, options)
    if (options.keyType && options.keyType !== source.keyType) {
      throw file.error(
        `--key-type is for keys that are written as text, and these are ${source.keyType} keys`,
      )
    }
    return await use(source, format)
  } finally {
    files.close()
  }
}
