// What stands on an engine or beside it: joins on attached memory, weights, and pooled lookups of features.
import { startWorker } from '../attach/worker.js'
import { digestOf, download, fileOf, publish } from '../weights/files.js'
import { decode, encode, sizeOf } from './elements.js'
import { faultOf, joinPath } from './forms.js'
import { caseOf, ops } from './reference.js'

export async function attachedJoinTests(t, { cluster, groups }) {
  await t.test('every op joined by place, on memory that a worker has mapped', async (t) => {
    const group = groups.at(-1)
    const outputOffset = 2 ** 16
    await cluster.next().must('PUT', '/v1/regions/mapped', { bytes: 2 * outputOffset, attachable: true })
    const worker = startWorker(t)
    const parts = []
    for (const rank of group.ranks)
      parts.push(await worker.attach(cluster.ranks[rank], '/v1/regions/mapped/attach'))

    const faults = []
    for (const op of ops.filter((op) => op !== 'barrier')) {
      const dtype = 'float32'
      const testCase = caseOf(group, 131, { op, dtype })
      const { request, inputs, expected } = testCase
      const bytesOf = (member) => expected[member].length * sizeOf(dtype)
      for (const [member, part] of parts.entries()) {
        await part.write(0, encode(dtype, inputs[member] ?? []))
        if (expected[member]) await part.write(outputOffset, Buffer.alloc(bytesOf(member)))
      }
      const replies = await Promise.all(
        group.ranks.map((rank, member) => {
          const input = { inputRegion: 'mapped', inputGeneration: parts[member].generation }
          return cluster.ranks[rank].post(
            joinPath(`mapped-${op}`, { ...request, ...input, outputRegion: 'mapped', outputOffset }),
          )
        }),
      )
      const outputs = []
      for (const [member, part] of parts.entries())
        outputs.push(expected[member] && decode(dtype, await part.read(outputOffset, bytesOf(member))))
      const fault = faultOf(testCase, {
        error: replies.find(({ status }) => status !== 200)?.body,
        outputs,
        untouched: 0,
      })
      if (fault) faults.push(`${testCase.title}: ${fault}`)
    }
    t.strictSame(faults, [])
  })
}

export async function weightsTests(t, { cluster, largeBytes, regionPairs }) {
  await t.test('weights reach every rank whole, from an upload and from each kind of region', async (t) => {
    await cluster.next().must('PUT', '/v1/weights/conforming', { durable: false })
    for (const [at, region] of [undefined, ...regionPairs.map(([name]) => name)].entries()) {
      const [file, rank] = [fileOf(at, largeBytes), cluster.next()]
      if (region) await rank.must('PUT', `/v1/regions/${region}/ranks/${rank.rank}?offset=3`, file)
      t.has((await publish(rank, 'conforming', region ? { region, offset: 3 } : file)).body, {
        state: 'succeeded',
      })
      const held = await Promise.all(cluster.ranks.map((each) => download(each, 'conforming')))
      t.same(held, Array(cluster.size).fill([at + 1, digestOf(file)]))
    }
  })
}

export async function featureTests(t, { cluster, regionPairs }) {
  await t.test(
    'features are pooled and trained, and their rows then land in each kind of region',
    async (t) => {
      const keys = Array.from({ length: 4 * cluster.size }, (_, key) => key)
      const tables = ['users', 'items']
      for (const [at, name] of tables.entries()) {
        const definition = { dim: 2, keyType: 'uint64', durable: false, optimizer: { type: 'sgd', lr: 0.5 } }
        await cluster.next().must('PUT', `/v1/tables/${name}`, definition)
        await cluster
          .next()
          .must('POST', `/v1/tables/${name}/write`, { keys, vectors: keys.map((key) => [key, at]) })
      }
      // One sample, whose bags are all the users and item 3.
      const batch = { tables, values: [...keys, 3], lengths: [keys.length, 1] }
      const total = keys.reduce((sum, key) => sum + key)
      t.same((await cluster.next().must('POST', '/v1/features/lookup', batch)).vectors, [[total, 0, 3, 1]])

      await cluster.next().must('POST', '/v1/features/gradient', { ...batch, gradients: [[2, -2, 0, 0]] })
      for (const [region] of regionPairs) {
        const output = { rank: cluster.size - 1, region }
        await cluster.next().must('POST', '/v1/tables/users/lookup', { keys, output })
        const rows = await cluster
          .next()
          .must('GET', `/v1/regions/${region}/ranks/${output.rank}?length=${8 * keys.length}`)
        t.same(
          [...decode('float32', rows)],
          keys.flatMap((key) => [key - 1, 1]),
          region,
        )
      }
    },
  )
}
