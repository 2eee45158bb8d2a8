// Tells a file's format from its first bytes, never from its name.
import { parseNumber } from './decimal.js'
import { findDelimiter } from './delimited.js'
import { type InputFile, startsWith } from './input-file.js'
import { opensJsonObject } from './json-file.js'
import { NPY_MAGIC } from './npy.js'
import type { ImportFormat } from './rows.js'
import { opensSafetensors } from './safetensors.js'
import { type Word2vecHeader, parseWord2vecHeader } from './word2vec.js'

const SAMPLED_LINES = 50

const NOT_READ: [magic: string, what: string][] = [
  ['\xba\x16\x4f\x2f', 'a fastText model, not word2vec; import the .vec file that comes with it'],
  [
    'PK\x03\x04',
    'a zip archive; unzip it (an .npz holds .npy files), or save a workbook as CSV and a .pt as safetensors',
  ],
  ['\x80\x02', 'a Python pickle; save the vectors as safetensors, npy or word2vec'],
  ['\x80\x04\x95', 'a Python pickle; save the vectors as safetensors, npy or word2vec'],
  ['version https://git-lfs', 'a Git LFS pointer, not the data; run git lfs pull'],
]

// eslint-disable-next-line no-control-regex
const CONTROL_CHARACTER = /[\x00-\x08\x0e-\x1f]/

export function sampleLines(head: Buffer): string[] {
  return head.toString('latin1').split(/[\r\n]+/, SAMPLED_LINES)
}

/** A text row that is broken must get the text reader's message, and never pass for raw floats. */
function isBinaryWord2vec(head: Buffer, { dim, lengthBytes }: Word2vecHeader): boolean {
  const body = head.toString('latin1', lengthBytes).replace(/^[ \t\r\n]+/, '')
  const words = body
    .split(/[\r\n]/, 1)[0]!
    .split(/[ \t]+/)
    .filter(Boolean)
  if (words.length > dim && words.slice(-dim).every((word) => parseNumber(word) !== undefined)) return false
  const vectorStart = body.indexOf(' ') + 1
  const vector = body.slice(vectorStart, vectorStart + dim * Float32Array.BYTES_PER_ELEMENT)
  const decoded = new TextDecoder().decode(Buffer.from(vector, 'latin1'), { stream: true })
  return CONTROL_CHARACTER.test(body) || decoded.includes('\uFFFD')
}

export function detectFormat(file: InputFile, head: Buffer): ImportFormat {
  if (startsWith(head, NPY_MAGIC)) return 'npy'
  if (opensSafetensors(head) || opensJsonObject(head)) return 'safetensors'
  for (const [magic, what] of NOT_READ) {
    if (startsWith(head, Buffer.from(magic, 'latin1'))) throw file.error(`this is ${what}`)
  }
  const header = parseWord2vecHeader(head)
  if (header) return isBinaryWord2vec(head, header) ? 'word2vec-binary' : 'word2vec'
  if (head.subarray(0, 64).includes(0)) {
    throw file.error(
      'this is not npy, safetensors, word2vec or UTF-8 text; if it is text, such as UTF-16, save it as UTF-8',
    )
  }
  const delimiter = findDelimiter(sampleLines(head))
  if (!delimiter) return 'glove'
  return delimiter === '\t' ? 'tsv' : 'csv'
}
