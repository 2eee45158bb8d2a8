// Which headers are taken, as a body and as a file.
import t from 'tap'
import { decodeSafetensors } from '../../dist/src/contract/safetensors.js'
import { allowed, malformed } from './safetensors-cases.js'
import { load, refusal, rowsOf, withLength } from './vector-files.js'

t.test('a malformed one is refused', async (t) => {
  for (const [fault, [bytes, message]] of Object.entries(malformed)) {
    t.throws(() => decodeSafetensors(bytes), refusal(message), fault)
    await t.rejects(load(bytes, { format: 'safetensors' }), refusal(message), fault)
  }
})

t.test('all that the format allows may lie beside the wanted tensor', async (t) => {
  for (const [what, bytes] of Object.entries(allowed)) {
    t.equal(decodeSafetensors(bytes).tensors.get('m').data.length, 4, what)
    t.strictSame(await rowsOf(bytes), [[0n, [0]]], what)
  }
})

t.test('a header is bounded before it is parsed', async (t) => {
  t.throws(() => decodeSafetensors(withLength('{}'.padEnd(2 ** 20 + 1))), { code: 'TOO_LARGE' })
  t.equal(decodeSafetensors(withLength('{}'.padEnd(2 ** 20))).tensors.size, 0)
  await t.rejects(load(withLength(`{"a":${'['.repeat(1 << 20)}`)), refusal(/nests deeper/))
  await t.rejects(load(withLength(`{"a":[${'[],'.repeat(1 << 21)}`)), refusal(/more than \d+ values/))
})
