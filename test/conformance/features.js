// What every engine does beyond the plain ops: transfers, fusion, plans, the overflow check, many jobs at once.
import { randomBytes } from 'node:crypto'
import { decode, encode } from './elements.js'
import { faultOf, inline, joinPath, partPath } from './forms.js'
import { supports } from './grid.js'
import { caseOf, reduced } from './reference.js'

const WAIT = '/v1/collectives?wait=true'

export async function transferTests(t, { cluster, regionPairs }) {
  const bytes = 1_500_000
  const rank = cluster.size - 1
  const [[remote]] = regionPairs
  for (const [, local] of regionPairs) {
    for (const type of ['read', 'write']) {
      await t.test(`a ${type} of thousands of items, with the local end in ${local}`, async (t) => {
        const parts = [...cluster.ranks.map(({ rank }) => [remote, rank]), [local, rank]]
        const expected = parts.map(() => randomBytes(bytes))
        await Promise.all(
          parts.map((part, at) => cluster.next().must('PUT', partPath(...part), expected[at])),
        )

        const items = []
        for (let at = 0, offset = 0; at < 3000; at++) {
          const length = at === 1500 ? 1_100_003 : (at * 37) % 200
          const item = {
            remoteRank: at % cluster.size,
            remote: { region: remote, offset: bytes - offset - length },
            local: { region: local, offset },
            length,
          }
          const ends = [
            expected[item.remoteRank].subarray(item.remote.offset),
            expected.at(-1).subarray(offset),
          ]
          const [from, to] = type === 'read' ? ends : ends.reverse()
          from.copy(to, 0, 0, length)
          items.push(item)
          offset += length + (at % 3)
        }
        const job = await cluster.next().must('POST', '/v1/transfers?wait=true', { type, rank, items })
        const total = items.reduce((sum, { length }) => sum + length, 0)
        t.has(job, { kind: 'transfer', state: 'succeeded' })
        t.has(job.ranks.at(-1), { rank, doneBytes: total, totalBytes: total })
        for (const [at, part] of parts.entries()) {
          t.ok(
            expected[at].equals(await cluster.next().must('GET', partPath(...part, `length=${bytes}`))),
            part.join(' on rank '),
          )
        }
      })
    }
  }
}

export async function fusionTests(t, { cluster, groups, engine, regionPairs }) {
  const { name, ranks } = groups.at(-1)
  const [, region] = regionPairs.at(-1)
  const counts = [5, 0, 1000, 3, 270_000, 1, 64, 4096, 77, 2]
  const starts = counts.map((_, at) => counts.slice(at + 1).reduce((start, count) => start + count + 1, 0))
  const length = starts[0] + counts[0]
  const tensors = counts.map((count, at) => ({ region, offset: 4 * starts[at], count }))
  const cases = [
    [{ byIndex: [0, 3, 4, 9] }, 'sum', [0, 3, 4, 9]],
    [{ bySize: [0.4, 99.6] }, 'avg', [3, 9]],
    [{ byIndex: [5] }, 'adasum', [5, 9]],
  ]
  for (const [setting, reduce, segments] of cases) {
    const request = { op: 'allreduce', dtype: 'float32', group: name, reduce, tensors }
    if (!supports(engine, request)) continue
    await t.test(
      `a fused ${reduce} with ${JSON.stringify(setting)} reduces each tensor in place`,
      async (t) => {
        await cluster.next().must('PUT', `/v1/groups/${name}/fusion`, setting)
        const inputs = ranks.map((_, member) =>
          Array.from({ length }, (_, i) => (i * (member + 1) + member) % 9),
        )
        await Promise.all(
          ranks.map((rank, member) =>
            cluster.ranks[rank].must('PUT', partPath(region, rank), encode('float32', inputs[member])),
          ),
        )
        t.has(await cluster.next().must('POST', WAIT, request), { segments })

        const results = counts.map((count, at) =>
          reduced(
            reduce,
            inputs.map((input) => input.slice(starts[at], starts[at] + count)),
          ),
        )
        for (const [member, rank] of ranks.entries()) {
          const expected = inputs[member]
          results.forEach((result, at) => result.forEach((value, i) => (expected[starts[at] + i] = value)))
          const output = decode(
            'float32',
            await cluster.ranks[rank].must('GET', partPath(region, rank, `length=${4 * length}`)),
          )
          t.equal(
            expected.findIndex((value, i) => !(Math.abs(output[i] - value) < 1e-4)),
            -1,
            `rank ${rank}, gaps included`,
          )
        }
      },
    )
  }
}

export async function planTests(t, { cluster, groups, engine, regionPairs }) {
  const group = groups.at(-1)
  const size = group.ranks.length
  const [input, output] = regionPairs[0].map((region) => ({ region }))

  await t.test('a plan says what the job then uses', async (t) => {
    for (const algorithm of [undefined, ...engine.algorithms.filter((name) => name !== 'pairwise')]) {
      for (const op of algorithm ? ['allreduce', 'allgather'] : ['allreduce', 'reducescatter', 'alltoall']) {
        const request = { op, dtype: 'float32', group: group.name, count: 30_000, input, output, algorithm }
        const plan = await cluster.next().must('POST', '/v1/collectives/plan', request)
        const job = await cluster.next().must('POST', WAIT, request)
        const [inputs, outputs] = {
          allreduce: [1, 1],
          allgather: [1, size],
          reducescatter: [size, 1],
          alltoall: [size, size],
        }[op]
        const used = plan.estimated ? {} : { steps: job.steps, scratchBytes: job.scratchBytes }
        const sizes = { inputBytes: 120_000 * inputs, outputBytes: 120_000 * outputs }
        t.has(plan, { algorithm: job.algorithm, fits: true, ...sizes, ...used }, `${op} as ${job.algorithm}`)
      }
    }
  })

  await t.test('shape stands for count, and gives outputShape', async (t) => {
    const shapes = { allreduce: [2 * size, 3], allgather: [2 * size * size, 3], reducescatter: [2, 3] }
    for (const [op, outputShape] of Object.entries(shapes)) {
      const request = { op, dtype: 'float32', group: group.name, shape: [2 * size, 3] }
      const job = await cluster
        .next()
        .must('POST', WAIT, { ...request, inputs: group.ranks.map(() => Array(6 * size).fill(1)) })
      t.strictSame([job.outputShape, job.outputs[0].length], [outputShape, outputShape[0] * 3], op)
      t.has(await cluster.next().must('POST', '/v1/collectives/plan', request), { outputShape })
    }
  })

  await t.test('checkFinite counts the outputs that are not finite on each rank', async (t) => {
    const request = { op: 'reducescatter', dtype: 'float32', group: group.name, checkFinite: true }
    const inputs = group.ranks.map(() => Array(4 * size).fill(1))
    inputs[0].splice(1, 3, 'NaN', 1, '-Infinity')
    const { ranks } = await cluster.next().must('POST', WAIT, { ...request, inputs })
    t.strictSame(
      ranks.map(({ nonFinite }) => nonFinite),
      [{ count: 2, firstIndex: 1 }, ...Array(size - 1).fill({ count: 0 })],
    )
    const [{ headers }] = await Promise.all(
      group.ranks.map((rank, member) =>
        cluster.ranks[rank].post(joinPath('finite', request), encode('float32', inputs[member].map(Number))),
      ),
    )
    t.has(headers, { 'hcomd-non-finite': '2', 'hcomd-first-non-finite': '1' })
  })
}

export async function crowdTests(t, { cluster, groups }) {
  await t.test(
    'hundreds of jobs at once, on overlapping groups and through every rank, all end right',
    async (t) => {
      const cases = Array.from({ length: 300 }, (_, at) =>
        caseOf(groups[at % groups.length], 1 + at, {
          op: ['allreduce', 'allgather', 'alltoall'][at % 3],
          dtype: 'int32',
          timeoutMs: 200_000,
        }),
      )
      const faults = await Promise.all(cases.map(async (each) => faultOf(each, await inline(cluster, each))))
      t.strictSame(faults.filter(Boolean), [])
    },
  )
}
