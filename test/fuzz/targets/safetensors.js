// The tensors of a body that is taken have the sizes of their shapes, and are all of its data.
import assert from 'node:assert/strict'
import { decodeSafetensors, encodeSafetensors } from '../../../dist/src/contract/safetensors.js'
import { sum } from '../../faults/numbers.js'
import { mutateSafetensors } from '../mutate.js'
import { isTaken } from '../refusals.js'

const FILE = encodeSafetensors(
  {
    keys: { dtype: 'U64', shape: [2], data: Buffer.alloc(16) },
    vectors: { dtype: 'BF16', shape: [2, 3], data: Buffer.alloc(12) },
    empty: { dtype: 'F32', shape: [0, 7], data: Buffer.alloc(0) },
    scalar: { dtype: 'U8', shape: [], data: Buffer.alloc(1) },
  },
  { note: 'text' },
)

export function safetensors() {
  return (random, show) =>
    isTaken(['INVALID_REQUEST', 'TOO_LARGE'], () => {
      const file = show(mutateSafetensors(random, FILE))
      const { tensors, metadata } = decodeSafetensors(file)
      for (const { dtype, shape, data } of tensors.values()) {
        const bits = Number(/\d+/.exec(dtype)?.[0] ?? 8)
        assert.equal(
          8 * data.length,
          shape.includes(0) ? 0 : shape.reduce((count, size) => count * size, bits),
        )
      }
      assert.equal(
        sum([...tensors.values()].map(({ data }) => data.length)),
        file.length - 8 - file.readUInt32LE(),
      )
      assert.ok(Object.values(metadata).every((value) => typeof value === 'string'))
    })
}
