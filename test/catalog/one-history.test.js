// Once a rename or drop is answered, no rank serves what was there before.
import { rmSync } from 'node:fs'
import t from 'tap'
import { whyNoUcx } from '../cluster/needs-ucx.js'
import { startCluster, until } from '../support/cluster.js'
import { makeTable } from '../tables/forms.js'
import { Wire } from './wire.js'

const peersOf = []
const args = (rank) => ['--silence-ms', 1500, '--peers', peersOf[rank].join()]
const cluster = await startCluster(t, { ranks: 3, args, start: false })
const [first, second, third] = cluster.ranks
const wires = await Promise.all([first, first, second].map((rank) => Wire.to(t, rank)))
const [secondToFirst, thirdToFirst, thirdToSecond] = wires
peersOf.push(cluster.urls, cluster.urls.with(0, secondToFirst.url), [
  thirdToFirst.url,
  thirdToSecond.url,
  third.url,
])
await cluster.start()

t.afterEach(async () => {
  for (const wire of wires) wire.mend()
  await cluster.allUp()
})

/** Key 2 is rank 2's. */
const definition = { dim: 1, keyType: 'index', rows: 3 }
const tableOf = (value) => makeTable(first, definition, [2], [[value]])
const nameOf = (path) => path.split('/').at(-1)
const replace = (rank, path, by) => rank.post(`${by}/rename`, { to: nameOf(path), replace: true })
const write = (rank, path, value) => rank.post(`${path}/write`, { keys: [2], vectors: [[value]] })
const read = async (rank, path) => (await rank.post(`${path}/lookup`, { keys: [2] })).body.vectors?.[0][0]
/** An empty body is a Buffer, which matches any pattern. */
const factsOf = ({ body }) => ({ ...body })
const inTheWay = (rank) => ({
  code: 'RANK_UNAVAILABLE',
  ranks: [rank],
  outcome: 'none',
  detail: /gone for good/,
})
/** Only the catalog that drops an entry has its tombstone. */
const dropOf = async (path) => new RegExp(`"id":"${(await first.must('GET', path)).id}","version"`)

async function cutThirdOff() {
  for (const wire of [thirdToFirst, thirdToSecond]) wire.reject()
  await Promise.all([first.sees(2, 'down'), third.sees(0, 'down')])
}

await t.test('a cut-off rank goes on serving, and blocks changes to what it has a part of', async (t) => {
  const [old, fresh] = [await tableOf(1), await tableOf(2)]
  await first.must('PUT', '/v1/regions/with', { bytes: 8, ranks: [2] })
  await first.must('PUT', '/v1/regions/without', { bytes: 8, ranks: [0, 1] })
  await first.must('PUT', '/v1/groups/with', { ranks: [1, 2] })
  const leased = await makeTable(first, { ...definition, leaseMs: 1000 })
  await cutThirdOff()
  t.match(factsOf(await replace(second, old, fresh)), inTheWay(2))
  for (const path of [old, '/v1/regions/with', '/v1/groups/with'])
    t.match(factsOf(await first.delete(path)), inTheWay(2), path)
  await t.resolves(first.must('DELETE', '/v1/regions/without'))
  t.equal((await write(third, old, 3)).status, 200)

  for (const wire of wires) wire.mend()
  await cluster.allUp()
  t.strictSame([await read(first, old), await read(first, fresh)], [3, 2])
  await until('the lease to end', async () => (await third.get(leased)).status === 404)
})

await t.test('a rank that freezes unnoticed refuses the change, and the tables go on', async (t) => {
  const [old, fresh] = [await tableOf(1), await tableOf(2)]
  third.signal('SIGSTOP')
  t.match(factsOf(await replace(first, old, fresh)), inTheWay(2))
  third.signal('SIGCONT')
  await cluster.allUp()
  t.strictSame([await read(third, old), await read(second, fresh)], [1, 2])
})

await t.test('a rank that is cut off just before the commit has stopped serving by the answer', async (t) => {
  const [old, fresh, other] = [await tableOf(1), await tableOf(2), await tableOf(5)]
  thirdToSecond.reject()
  const cut = thirdToFirst.dropFrom(await dropOf(old))
  t.equal((await replace(first, old, fresh)).status, 200)
  await cut
  t.match(factsOf(await write(third, old, 3)), { code: 'RANK_UNAVAILABLE', ranks: [0], outcome: 'none' })
  t.strictSame([await read(third, old), await read(third, other)], [undefined, 5])
  for (const wire of wires) wire.mend()
  await cluster.allUp()
  t.equal(await read(third, old), 2)
})

await t.test('when rank 0 dies after its commit, the outcome is unknown and no write is lost', async (t) => {
  const [old, fresh, other] = [await tableOf(1), await tableOf(2), await tableOf(5)]
  const commit = await dropOf(old)
  const cuts = [secondToFirst, thirdToFirst].map((wire) => wire.dropFrom(commit))
  const replacing = replace(second, old, fresh)
  await Promise.all(cuts)
  await first.kill()
  for (const wire of wires) wire.mend()
  t.match(factsOf(await replacing), { code: 'RANK_UNAVAILABLE', outcome: 'unknown' })
  await third.sees(0, 'down')
  t.strictSame([(await write(third, old, 3)).status, (await write(third, other, 6)).status], [503, 200])
  t.match(factsOf(await second.delete(other)), { code: 'RANK_UNAVAILABLE', ranks: [0], outcome: 'none' })
  await first.start()
  await cluster.allUp()
  t.equal(await read(third, old), 2)
})

await t.test(
  'a dead rank blocks nothing, unless a cut-off one could restart it on an old catalog',
  async (t) => {
    const table = await tableOf(1)
    await first.must('PUT', '/v1/regions/pair', { bytes: 8, ranks: [0, 1] })
    await second.kill()
    await t.resolves(first.must('DELETE', table))
    await cutThirdOff()
    t.match(factsOf(await first.delete('/v1/regions/pair')), { code: 'RANK_UNAVAILABLE', outcome: 'none' })
    await second.start()
    t.equal((await second.get(table)).status, 404)
  },
)

await t.test('an empty rank takes the place of one that is gone for good', async (t) => {
  const table = await tableOf(1)
  await cutThirdOff()
  await third.kill()
  t.match(factsOf(await first.delete(table)), inTheWay(2))
  rmSync(third.dataDir, { recursive: true })
  for (const wire of wires) wire.mend()
  await third.start()
  await t.resolves(first.must('DELETE', table))
})

await t.test('on another server, a neighbour or a farewell proves an end', { skip: whyNoUcx }, async (t) => {
  const far = await startCluster(t, { serverIds: ['a', 'b', 'b'] })
  const [keeper, neighbour, victim] = far.ranks
  const tables = [await makeTable(keeper, definition), await makeTable(keeper, definition)]
  await victim.kill()
  await t.resolves(keeper.must('DELETE', tables[0]))
  await victim.start()
  await far.allUp()
  await Promise.all([neighbour.kill('SIGTERM'), victim.kill('SIGTERM')])
  await t.resolves(keeper.must('DELETE', tables[1]))
})
