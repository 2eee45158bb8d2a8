// Tells a file's format from its first bytes, never from its name.
import { isNumber } from './decimal.js'
import { CHUNK_BYTES, type InputFile, headOf, startsWith } from './input-file.js'
import { opensJsonObject } from './json-file.js'
import { NPY_MAGIC } from './npy.js'
import type { ImportFormat } from './rows.js'
import { opensSafetensors } from './safetensors.js'
import { type Word2vecHeader, parseWord2vecHeader } from './word2vec.js'

const SAVE_AS = 'save the vectors as safetensors, npy or Parquet'
const unpack = (name: string, command: string) =>
  `compressed with ${name}; unpack it, as in: ${command} FILE | hcomd import TABLE -`

/* eslint-disable no-control-regex */
const NOT_READ: [start: RegExp, what: string][] = [
  [/^\xba\x16\x4f\x2f/, 'a fastText model, not word2vec; import the .vec file that comes with it'],
  [/^\x80[\x02-\x05]/, `a Python pickle; ${SAVE_AS}`],
  [/^version https:\/\/git-lfs/, 'a Git LFS pointer, not the data; run git lfs pull'],
  [/^BZh[1-9](1AY&SY|\x17rE8P)/, unpack('bzip2 (.bz2)', 'bzip2 -dc')],
  [/^\xfd7zXZ\0/, unpack('xz', 'xz -dc')],
  [/^\x28\xb5\x2f\xfd/, unpack('zstd', 'zstd -dc')],
  [/^\x04\x22\x4d\x18/, unpack('lz4', 'lz4 -dc')],
  [/^7z\xbc\xaf/, 'a 7z archive; unpack it first'],
  [/^[^]{257}ustar[\0 ]/, 'a tar archive; unpack it first'],
  [/^\x89HDF/, `HDF5; ${SAVE_AS}`],
  [/^GGUF[^]\0/, `a GGUF model; ${SAVE_AS}`],
  [/^ARROW1\0|^\xff\xff\xff\xff/, `an Arrow or Feather file; ${SAVE_AS}`],
  [/^SQLite format 3\0/, 'an SQLite database; export the rows as CSV'],
  [/^\xd0\xcf\x11\xe0/, 'an Excel workbook; save it as CSV'],
  [
    /^\s*<(!doctype html|html[\s>]+<|html lang|\?xml )/i,
    'a web page or XML, as a failed download leaves; download it again',
  ],
]
const CONTROL_CHARACTER = /[\x00-\x08\x0e-\x1f]/
/* eslint-enable no-control-regex */

/** Names what a file is, if it is neither one of the binary formats nor text that can be read. */
export function refuseOtherContent(file: InputFile, head: Buffer, wanted: string): void {
  const start = head.toString('latin1', 0, 512)
  const [, what] = NOT_READ.find(([pattern]) => pattern.test(start)) ?? []
  if (what) throw file.error(`this is ${what}`)
  if (file.encoding !== undefined) return
  const isBigEndian = /^\xfe\xff|^\0[^\0]\0/.test(start)
  if (isBigEndian || /^\xff\xfe|^[^\0]\0[^\0]\0/.test(start))
    throw file.error(`this seems to be UTF-16 text; pass --encoding ${isBigEndian ? 'utf-16be' : 'utf-16le'}`)
  if (start.includes('\0') && !/\d[\r\n]/.test(start))
    throw file.error(`this is not ${wanted}; if it is text, name its encoding with --encoding`)
}

/** A text row that is broken must get the text reader's message, and never pass for raw floats. */
function isBinaryWord2vec(head: Buffer, { dim, lengthBytes }: Word2vecHeader): boolean {
  const body = head.toString('latin1', lengthBytes).replace(/^[ \t\r\n]+/, '')
  const words = body
    .split(/[\r\n]/, 1)[0]!
    .split(/[ \t]+/)
    .filter(Boolean)
  if (words.length >= dim && words.slice(-dim).every(isNumber)) return false
  const vectorStart = body.indexOf(' ') + 1
  const vector = body.slice(vectorStart, vectorStart + dim * Float32Array.BYTES_PER_ELEMENT)
  const decoded = new TextDecoder().decode(Buffer.from(vector, 'latin1'), { stream: true })
  return CONTROL_CHARACTER.test(body) || decoded.includes('\uFFFD')
}

/** Undefined for text in columns, whose separator tells GloVe, CSV and TSV apart. */
export async function detectFormat(file: InputFile): Promise<ImportFormat | undefined> {
  const stored = await headOf(file.chunks(), CHUNK_BYTES)
  if (startsWith(stored, NPY_MAGIC)) return 'npy'
  if (opensSafetensors(stored) && /^\s*\{/.test(stored.toString('latin1', 8, 64))) return 'safetensors'
  if (startsWith(stored, Buffer.from('PK\x03\x04'))) return 'npz'
  if (startsWith(stored, Buffer.from('PAR1\x15'))) return 'parquet'
  const header = parseWord2vecHeader(stored)
  if (header) return isBinaryWord2vec(stored, header) ? 'word2vec-binary' : 'word2vec'
  refuseOtherContent(file, stored, 'npy, npz, safetensors, Parquet, word2vec or UTF-8 text')

  const head = await headOf(file.text(), CHUNK_BYTES)
  if (parseWord2vecHeader(head)) return 'word2vec'
  if (opensJsonObject(head) && /"weight_map"\s*:/.test(head.toString('latin1'))) return 'safetensors'
  // Also JSON of other shapes, and with a comment or a code fence above it: that reader says what is wrong with them.
  return /^\uFEFF?((\/\/|#|```).*[\r\n])?[\s[]*\{\s*"([^"\\\n]|\\.)*"\s*:/.test(
    head.toString('utf8', 0, 4096),
  )
    ? 'jsonl'
    : undefined
}
