// The rules that only the host engine promises.
import { encode } from './elements.js'
import { joinPath } from './forms.js'
import { reduced } from './reference.js'

export async function arithmeticTests(t, { cluster, groups, engine }) {
  const group = groups.at(-1)
  const size = group.ranks.length
  const phased = engine.algorithms.filter((algorithm) => algorithm !== 'pairwise')
  /** The members after those given send `neutral`. */
  const allreduce = async (fields, given, neutral) => {
    const inputs = group.ranks.map((_, member) => given[member] ?? given[0].map(() => neutral))
    const request = { op: 'allreduce', group: group.name, ...fields, inputs }
    const { outputs } = await cluster.next().must('POST', '/v1/collectives?wait=true', request)
    if (new Set(outputs.map(String)).size > 1)
      throw new Error(`the members differ: ${JSON.stringify(outputs)}`)
    return outputs[0]
  }

  for (const algorithm of phased) {
    await t.test(`arithmetic of ${algorithm}`, async (t) => {
      for (const reduce of ['min', 'max']) {
        for (const dtype of ['float16', 'bfloat16', 'float32', 'float64']) {
          const inputs = [
            [1, 'NaN', 3, 4],
            [1, 2, 3, 'NaN'],
          ]
          const neutral = reduce === 'min' ? 'Infinity' : '-Infinity'
          t.strictSame(
            await allreduce({ dtype, reduce, algorithm }, inputs, neutral),
            [1, 'NaN', 3, 'NaN'],
            `${reduce} of ${dtype} keeps NaN`,
          )
        }
      }
      t.strictSame(
        await allreduce(
          { dtype: 'int8', algorithm },
          [
            [127, -128],
            [1, -1],
          ],
          0,
        ),
        [-128, 127],
        'int8 wraps',
      )
      t.strictSame(
        await allreduce({ dtype: 'uint64', reduce: 'prod', algorithm }, [['18446744073709551615'], [2]], 1),
        ['18446744073709551614'],
        'uint64 wraps',
      )
      t.strictSame(
        await allreduce({ dtype: 'float16', reduce: 'avg', algorithm }, [[60000], [60000]], 60000),
        [60000],
        'float16 accumulates in float32',
      )
      if (size >= 3)
        t.strictSame(
          await allreduce({ dtype: 'bfloat16', algorithm }, [[256], [1], [1]], 0),
          [258],
          'bfloat16 too',
        )

      const rough = group.ranks.map((_, member) =>
        Array.from({ length: 5000 }, (_, i) => Math.sin(i + member * 0.37) * 10 ** (i % 7)),
      )
      const path = joinPath('bits', { op: 'allreduce', dtype: 'float32', group: group.name, algorithm })
      const bits = new Set()
      for (let run = 0; run < 3; run++) {
        const replies = group.ranks.map((rank, member) =>
          cluster.ranks[rank].must('POST', path, encode('float32', rough[member])),
        )
        for (const output of await Promise.all(replies)) bits.add(output.toString('base64'))
      }
      t.equal(bits.size, 1, 'every member gets the same bits, on every run')
    })
  }

  await t.test('an int64 past 2^53 is read exactly, as a bare number too', async (t) => {
    const inputs = ['[9007199254740993]', '[1]', ...Array(size - 2).fill('[0]')]
    const text = `{"op":"allreduce","dtype":"int64","group":"${group.name}","inputs":[${inputs}]}`
    const { outputs } = await cluster.next().must('POST', '/v1/collectives?wait=true', text)
    t.strictSame(outputs, Array(size).fill(['9007199254740994']))
  })

  await t.test('adasum', async (t) => {
    const adasum = { dtype: 'float64', reduce: 'adasum' }
    t.strictSame(
      await allreduce(
        adasum,
        [
          [3, 0],
          [0, 4],
        ],
        0,
      ),
      [3, 4],
      'orthogonal vectors add, and zeros change nothing',
    )
    t.strictSame(
      await allreduce(
        adasum,
        [
          [2, 4],
          [2, 4],
        ],
        0,
      ),
      [2, 4],
      'equal vectors average',
    )
    const inputs = group.ranks.map((_, member) =>
      Array.from({ length: 999 }, (_, i) => Math.cos(i * (member + 1) * 0.01) + 0.3),
    )
    const expected = reduced('adasum', inputs)
    const output = await allreduce(adasum, inputs)
    t.ok(
      expected.every((value, i) => Math.abs(value - output[i]) < 1e-12),
      'matches the float64 reference',
    )
  })

  await t.test('a deterministic group folds in group order, whatever the size', async (t) => {
    await cluster.next().must('PUT', '/v1/groups/deterministic', { ranks: group.ranks, deterministic: true })
    for (const length of [7, 70_000]) {
      const inputs = group.ranks.map((_, member) =>
        Float32Array.from({ length }, (_, i) => Math.sin(i + member) * 10 ** (member % 4)),
      )
      const expected = encode(
        'float32',
        inputs.reduce((a, b) => a.map((value, i) => value + b[i])),
      )
      const path = joinPath('fold', { op: 'allreduce', dtype: 'float32', group: 'deterministic' })
      const outputs = await Promise.all(
        group.ranks.map((rank, member) =>
          cluster.ranks[rank].must('POST', path, encode('float32', inputs[member])),
        ),
      )
      t.ok(
        outputs.every((output) => output.equals(expected)),
        `${length} elements`,
      )
    }
  })
}
