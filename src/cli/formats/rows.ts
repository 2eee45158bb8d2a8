import type { Rows } from '../../client/tensors.js'
import type { KeyType, TableDtype } from '../../contract/dtypes.js'

export const importFormats = [
  'safetensors',
  'npy',
  'npz',
  'parquet',
  'jsonl',
  'glove',
  'word2vec',
  'word2vec-binary',
  'csv',
  'tsv',
] as const
export type ImportFormat = (typeof importFormats)[number]

export type TextKeyType = Exclude<KeyType, 'index'>

/** Tells the user of a choice made for them, or of a conversion. */
export type Notify = (notice: string) => void

export const badKeyChoices = ['error', 'skip', 'replace'] as const

export interface ReadOptions {
  format?: ImportFormat
  tensor?: string
  vocab?: string
  keys?: string
  noKeys?: boolean
  padded?: boolean
  keyColumn?: string
  vectorColumn?: string
  keyType?: TextKeyType
  badKeys?: (typeof badKeyChoices)[number]
  header?: boolean
  delimiter?: string
  encoding?: string
  /** The table's, where the file does not decide it. A value that it cannot hold is refused. */
  dtype?: TableDtype
  /** Refuses NaN and infinity, with this as the remedy. */
  onlyFinite?: string
  notify: Notify
}

/** The file of --keys or --vocab. */
export function keyFileOf({ keys, vocab }: ReadOptions): string | undefined {
  return keys ?? vocab
}

export function takesOwnKeys(options: ReadOptions): boolean {
  return !options.noKeys && keyFileOf(options) === undefined
}

export interface RowLayout {
  keyType: KeyType
  dtype: TableDtype
  dim: number
}

export interface Batch extends Rows {
  /** How much of the file has been read, from 0 to 1. */
  progress: number
}

/** A file as every reader presents it. */
export interface RowSource extends RowLayout {
  /** The size of an index table. */
  rows?: number
  /** Each call reads from the start. A fault further on in the file is thrown here. */
  batches(): AsyncIterable<Batch>
}

const BATCH_VALUES = 2 ** 19
/** So few that a batch of the longest keys still fits in one request. */
const BATCH_KEYS = 8192

export function batchRows(dim: number): number {
  return Math.min(BATCH_KEYS, Math.ceil(BATCH_VALUES / dim))
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`
}

/** Made at its first use, as that loads ICU's tables. */
let numeric: Intl.Collator | undefined

/** For a sort that puts 2 before 10. */
export function inNumericOrder(a: string, b: string): number {
  return (numeric ??= new Intl.Collator('en', { numeric: true })).compare(a, b)
}
