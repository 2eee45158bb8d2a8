// Which of the arrays in a safetensors or npz file holds the vectors, and which their keys.
import { quote } from '../../contract/errors.js'
import type { InputFile } from './input-file.js'
import { type KeyColumn, isKeyName } from './keys.js'
import type { Matrix } from './matrix.js'
import { type ReadOptions, keyFileOf } from './rows.js'

const LISTED_ARRAYS = 40
const SCALES_NAME = /scale|absmax|zero|bias/i
/** What models call their table of tokens. */
export const TOKEN_EMBEDDINGS =
  /(^|\.)(embed_tokens|word_embeddings|tok_embeddings|token_embedding|wte|embed_in|shared|embeddings?)(\.weight)?$/

export interface NamedArray {
  name: string
  /** As the format names it. */
  dtype: string
  shape: number[]
  /** `codes` are 8 bits or fewer, which is how quantised rows are stored. */
  holds: 'floats' | 'codes' | 'other'
  matrix(): Matrix | Promise<Matrix>
  keys(): KeyColumn | Promise<KeyColumn>
}

/** Embeddings come first, as a whole model has hundreds of tensors. */
function describe(arrays: NamedArray[]): string {
  const isEmbedding = ({ name }: NamedArray) => Number(/emb|wte/i.test(name))
  const listed = arrays
    .toSorted((a, b) => isEmbedding(b) - isEmbedding(a))
    .slice(0, LISTED_ARRAYS)
    .map(({ name, dtype, shape }) => `\n  ${quote(name)} ${quote(dtype).slice(1, -1)} [${shape.join(', ')}]`)
  const more = arrays.length - listed.length
  return `${listed.join('') || ' none'}${more > 0 ? `\n  and ${more} more` : ''}`
}

function refuseScales(file: InputFile, arrays: NamedArray[], floats: NamedArray): void {
  const codes = arrays.find(({ holds, shape }) => {
    if (holds === 'floats' || shape.length !== 2) return false
    return (
      SCALES_NAME.test(floats.name) ||
      (holds === 'codes' && shape[0] === floats.shape[0] && shape[1]! > floats.shape[1]!)
    )
  })
  if (!codes) return
  throw file.error(
    `${quote(codes.name)} is quantised (${codes.dtype}), and ${quote(floats.name)} seems to hold its scales. Save the rows as floats ` +
      'and import them with --dtype int8; or name that tensor with --tensor, if it is the one that you want',
  )
}

export function chooseVectors(
  file: InputFile,
  arrays: NamedArray[],
  wanted: string | undefined,
  isModel = false,
): NamedArray {
  const matrices = arrays.filter(({ holds, shape }) => holds === 'floats' && shape.length === 2)
  if (matrices.length === 0)
    throw file.error(`it holds no matrix of F16, BF16, F32 or F64. Its tensors:${describe(arrays)}`)
  const tokenTables = matrices.filter(({ name }) => isModel && TOKEN_EMBEDDINGS.test(name))
  if (wanted === undefined && tokenTables.length === 1) return tokenTables[0]!
  if (wanted === undefined && matrices.length === 1) {
    refuseScales(file, arrays, matrices[0]!)
    return matrices[0]!
  }
  const chosen = matrices.find(({ name }) => name === wanted)
  if (chosen) return chosen
  const other = arrays.find(({ name }) => name === wanted)
  const cause =
    wanted === undefined
      ? `it holds ${matrices.length} float matrices`
      : `it has no float matrix named ${quote(wanted)}${other ? `, which is ${other.dtype} [${other.shape.join(', ')}]` : ''}`
  throw file.error(`${cause}; choose one with --tensor:${describe(matrices)}`)
}

function chooseKeys(
  file: InputFile,
  arrays: NamedArray[],
  vectors: NamedArray,
  { keyColumn }: ReadOptions,
): NamedArray | undefined {
  const lists = arrays.filter(({ shape }) => shape.length > 0 && shape.slice(1).every((size) => size === 1))
  if (keyColumn !== undefined) {
    const given = lists.find(({ name }) => name === keyColumn)
    if (!given)
      throw file.error(
        `it has no list named ${quote(keyColumn)}; choose one with --key-column:${describe(lists)}`,
      )
    return given
  }
  const others = lists.filter((list) => list !== vectors && !list.name.endsWith('position_ids'))
  const fitting = others.filter(({ shape }) => shape[0] === vectors.shape[0])
  const isNamed = ({ name }: NamedArray) => isKeyName(name) || name === 'keyBytes'
  const named = fitting.filter(isNamed)
  if (named.length === 1) return named[0]
  const possible = named.length > 0 ? named : fitting.filter(({ holds }) => holds === 'other')
  if (possible.length > 0) {
    const choice = `pass --key-column ${possible.map(({ name }) => quote(name)).join(' or ')} to take the keys from there`
    throw file.error(
      `it has an entry for each row of ${quote(vectors.name)} in another tensor; ${choice}, or --no-keys to number the rows`,
    )
  }
  // Keys of the wrong length are a fault, unless they may be another matrix's.
  const isOnlyMatrix = arrays.every(
    (array) => array === vectors || array.holds !== 'floats' || array.shape.length !== 2,
  )
  return isOnlyMatrix ? others.find(isNamed) : undefined
}

/** `vectors` with the keys that the file holds for them, if those are wanted. */
export async function matrixAmong(
  file: InputFile,
  arrays: NamedArray[],
  vectors: NamedArray,
  options: ReadOptions,
): Promise<Matrix> {
  const keys =
    options.noKeys || keyFileOf(options) !== undefined
      ? undefined
      : chooseKeys(file, arrays, vectors, options)
  if (keys && keys.shape[0] !== vectors.shape[0]) {
    throw file.error(
      `${quote(keys.name)} has ${keys.shape[0]} keys, but ${quote(vectors.name)} has ${vectors.shape[0]} rows; to number the rows, pass --no-keys`,
    )
  }
  if (keys && options.keyColumn === undefined && vectors.name !== 'vectors')
    options.notify(`the keys are taken from ${quote(keys.name)}`)
  return { ...(await vectors.matrix()), ownKeys: await keys?.keys() }
}
