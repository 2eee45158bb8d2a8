// One line of JSON that carries its own checksum.
import { crc32 } from 'node:zlib'

const opening = (json: Uint8Array) => `{"crc32":"${crc32(json).toString(16).padStart(8, '0')}","value":`
const OPENING_BYTES = opening(new Uint8Array()).length

export function seal(value: unknown): Buffer {
  const json = Buffer.from(JSON.stringify(value))
  return Buffer.concat([Buffer.from(opening(json)), json, Buffer.from('}\n')])
}

/** Undefined unless the first line is what `seal` gave. */
export function unseal<T>(bytes: Buffer): T | undefined {
  const end = bytes.indexOf('}\n')
  const json = bytes.subarray(OPENING_BYTES, end)
  const whole = end > 0 && bytes.toString('latin1', 0, OPENING_BYTES) === opening(json)
  return whole ? (JSON.parse(json.toString()) as T) : undefined
}
