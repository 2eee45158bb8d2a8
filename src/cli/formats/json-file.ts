import { quote } from '../../contract/errors.js'
import { type InputFile, headOf } from './input-file.js'

/** Several times the largest published tokenizers. */
const MAX_JSON_BYTES = 256 * 1024 * 1024

/** Whether `head` opens a JSON object, and is not a list of words that starts with a brace. */
export function opensJsonObject(head: Buffer): boolean {
  return /^(\xef\xbb\xbf)?\s*\{\s*"([^"\\\n]|\\.)*"\s*:/.test(head.toString('latin1', 0, 4096))
}

export async function readJson(file: InputFile): Promise<unknown> {
  const bytes = await headOf(file.text(), MAX_JSON_BYTES + 1)
  if (bytes.length > MAX_JSON_BYTES) throw file.error(`JSON of over ${MAX_JSON_BYTES} bytes is not read`)
  try {
    return JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(bytes))
  } catch (error) {
    throw file.error(`this is not valid JSON: ${quote((error as Error).message)}`)
  }
}
