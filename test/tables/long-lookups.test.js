// Pooled lookups whose rows would be gigabytes, though their replies are small.
import { readFileSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import t from 'tap'
import { SAFETENSORS_TYPE, encodeSafetensors } from '../../dist/src/contract/safetensors.js'
import { needsUcx } from '../cluster/needs-ucx.js'
import { startCluster, until } from '../support/cluster.js'
import { floatsOf, makeTable, postTensors, rawKeys, tensor } from './forms.js'

const cluster = await startCluster(t, { serverIds: ['a', needsUcx.skip ? 'a' : 'b'] })
const [first] = cluster.ranks

/** Its keys go round `cycle`. */
function oneBag(count, cycle) {
  const keys = { dtype: 'U64', shape: [count], data: Buffer.alloc(count * 8, rawKeys(cycle)) }
  return { keys, offsets: tensor('I64', [0, count]) }
}

/** In hundredths of a second. */
function cpuOf({ pid }) {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, 'utf8').split(' ').slice(13, 15)
  return Number(user) + Number(system)
}

t.test('one is answered, from one moment, while its rows are being written', async (t) => {
  const dim = 1024
  const rowOf = (value) => Array(dim).fill(value)
  const table = await makeTable(first, { dim, keyType: 'index', rows: 4, durable: false })
  let writing = true
  const writer = (async () => {
    for (let step = 1; writing; step++)
      await first.must('POST', `${table}/write`, {
        keys: [0, 1, 2, 3],
        vectors: [1, 1, -1, -1].map((sign) => rowOf(sign * (step % 9))),
      })
  })()
  const reply = await postTensors(first, `${table}/lookup?pooling=sum`, oneBag(600_000, [0, 1, 2, 3]))
  writing = false
  await writer
  t.equal(reply.status, 200)
  t.strictSame(floatsOf(reply.tensors.get('vectors').data), rowOf(0))
})

t.test('they hold up no other lookup, and stop on every rank when their clients leave', async (t) => {
  const table = await makeTable(first, { dim: 65_536, keyType: 'index', rows: 2, durable: false })
  const leaving = new AbortController()
  const before = cluster.ranks.map(cpuOf)
  const abandoned = Array.from({ length: 6 }, () =>
    first
      .request(
        'POST',
        `${table}/lookup?pooling=sum`,
        encodeSafetensors(oneBag(2 ** 20, [0, 1])),
        { 'content-type': SAFETENSORS_TYPE },
        { signal: leaving.signal },
      )
      .then(
        ({ status }) => status,
        ({ name }) => name,
      ),
  )
  await until('both ranks to be at work', () =>
    cluster.ranks.every((rank, at) => cpuOf(rank) > before[at] + 20),
  )
  for (const count of [40, 400]) {
    const keys = rawKeys(Array.from({ length: count }, (_, i) => i % 2))
    t.equal((await first.request('POST', `${table}/lookup`, keys, {}, { headersTimeout: 5000 })).status, 200)
  }
  leaving.abort()
  t.ok((await Promise.all(abandoned)).includes('AbortError'))
  await until(
    'both ranks to rest',
    async () => {
      const earlier = cluster.ranks.map(cpuOf)
      await sleep(500)
      return cluster.ranks.every((rank, at) => cpuOf(rank) - earlier[at] < 3)
    },
    5000,
  )
})
