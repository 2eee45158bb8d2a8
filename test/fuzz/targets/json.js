// A body is taken exactly when JSON.parse takes it, and the long integers of its arrays are those of its text.
import assert from 'node:assert/strict'
import { isLosslessNumber, parse } from 'lossless-json'
import { exactItems, parseJson } from '../../../dist/src/contract/json.js'
import { mutateBytes, pick } from '../mutate.js'
import { isTaken } from '../refusals.js'

const BODIES = [
  '{"keys": [1, 9007199254740993, "18446744073709551615", -9223372036854775807], "missing": "zeros"}',
  '{"lookups": [{"table": "a\\"[", "keys": [12345678901234567890]}, {"k\\u0065ys": [[1.5e3, 10000000000000001]]}]}',
  '[[[9007199254740995, "]", {"a": [0, 9007199254740997], "b": null}]], true, -0.1E+2]',
]
/** Under a longer name, which no field of the API has, integers are not kept. */
const LONGEST_NAME_BYTES = 256
const utf8 = new TextDecoder('utf-8', { fatal: true })

function requireExact(value, lossless) {
  if (typeof value !== 'object' || value === null) return
  for (const name of Object.keys(value).filter((each) => each !== '__proto__')) {
    const text = isLosslessNumber(lossless[name]) && lossless[name].value
    if (Array.isArray(value) && /^-?\d{1,20}$/.test(text))
      assert.equal(BigInt(exactItems(value)[name]), BigInt(text))
    requireExact(value[name], lossless[name])
  }
}

export function json() {
  return async (random, show) => {
    const bytes = show(mutateBytes(random, pick(random, BODIES)))
    const isJson = await isTaken(['SyntaxError', 'TypeError'], () => JSON.parse(utf8.decode(bytes)))
    let value, lossless
    try {
      value = parseJson(bytes)
    } catch (error) {
      if (error.code === 'TOO_LARGE' || (error.code === 'INVALID_REQUEST' && !isJson)) return false
      throw error
    }
    assert.ok(isJson, 'it is not JSON')
    if (bytes.length > LONGEST_NAME_BYTES) return true
    // The other parser refuses a repeated field.
    if (await isTaken(['SyntaxError'], () => (lossless = parse(utf8.decode(bytes)))))
      requireExact(value, lossless)
    return true
  }
}
