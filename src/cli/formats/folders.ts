// A folder as the thing to import: a model as Hugging Face saves it, or the parts of one table.
import { existsSync, readdirSync, statSync } from 'node:fs'
import { basename, join } from 'node:path'
import { invalid } from '../../contract/errors.js'
import { reading } from './input-file.js'
import { inNumericOrder } from './rows.js'

const WEIGHTS = ['model.safetensors.index.json', 'model.safetensors']
const VOCABULARIES = ['tokenizer.json', 'vocab.json', 'vocab.txt']
const MOST_DEPTH = 8

export interface ModelFolder {
  /** A safetensors file, or the index of several. */
  weights: string
  vocab?: string
}

/** Undefined if it is no model's. */
export function findModel(folder: string): ModelFolder | undefined {
  const names = reading(folder, () => readdirSync(folder))
  const pathOf = (choices: string[]) =>
    choices.filter((name) => names.includes(name)).map((name) => join(folder, name))[0]
  const vocab = pathOf(VOCABULARIES)
  if (!vocab && !pathOf(['config.json', ...WEIGHTS])) return undefined
  const indexes = names.filter((name) => name.endsWith('.safetensors.index.json'))
  const others = indexes.length > 0 ? indexes : names.filter((name) => name.endsWith('.safetensors'))
  const weights =
    pathOf(WEIGHTS) ?? (others.length === 1 && !/-of-\d+/.test(others[0]!) ? pathOf(others) : undefined)
  if (weights) return { weights, vocab }
  throw invalid(
    `${folder}: this seems to be a model, but it has no ${WEIGHTS.join(' or ')}; save it as safetensors, or name a file in it`,
  )
}

function filesUnder(folder: string, depth: number): string[] {
  if (depth > MOST_DEPTH) throw invalid(`${folder}: folders nest deeper than ${MOST_DEPTH}`)
  return reading(folder, () => readdirSync(folder))
    .filter((name) => !/^[_.]/.test(name))
    .sort(inNumericOrder)
    .map((name) => join(folder, name))
    .flatMap((path) =>
      reading(path, () => statSync(path)).isDirectory() ? filesUnder(path, depth + 1) : [path],
    )
}

/** In the order of their names, with 2 before 10. Names that start with _ or . are markers and checksums. */
export function listParts(folder: string): string[] {
  if (existsSync(join(folder, '_temporary')) && !existsSync(join(folder, '_SUCCESS')))
    throw invalid(`${folder}: it has _temporary and no _SUCCESS, so the job that writes it has not finished`)
  if (existsSync(join(folder, '_delta_log')))
    throw invalid(
      `${folder}: this is a Delta table, whose files also hold rows that were replaced; write it out as plain Parquet`,
    )
  const paths = filesUnder(folder, 0)
  if (paths.length === 0) throw invalid(`${folder}: the folder has no files to import`)
  const total = /\d-of-(\d+)/.exec(basename(paths[0]!))?.[1]
  if (total !== undefined && paths.length < Number(total))
    throw invalid(
      `${folder}: its files are named as ${Number(total)} parts, but it has ${paths.length}; fetch the others`,
    )
  return paths
}
