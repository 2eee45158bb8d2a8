// Weights on three servers whose ranks are lost, and whose disks are damaged.
import { readFileSync, readdirSync, rmSync, truncateSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { startWorker, usedBytes } from '../attach/worker.js'
import { needsUcx } from '../cluster/needs-ucx.js'
import { startCluster, until } from '../support/cluster.js'
import { tempDir } from '../support/processes.js'
import { MiB, allHold, digestOf, download, fileOf, publish, versionsPath } from './files.js'
import { killAtRandom } from './kills.js'

const KEYED = { 'idempotency-key': 'first' }

await t.test('on three servers', needsUcx, async (t) => {
  const cluster = await startCluster(t, {
    serverIds: ['a', 'b', 'b', 'c'],
    args: ['--socket-dir', tempDir()],
  })
  await cluster.allUp()
  const { ranks } = cluster
  const worker = startWorker(t)
  const { id } = await ranks[0].must('PUT', '/v1/weights/safe', {})
  await ranks[0].must('PUT', '/v1/weights/fleeting', { durable: false, keep: 1 })

  const fileOn = (rank, version) => {
    const folder = join(ranks[rank].dataDir, 'weights', id)
    return join(
      folder,
      readdirSync(folder).find((name) => name.startsWith(`${version}-`)),
    )
  }
  async function copiesOnServerB(name) {
    const inodes = new Set()
    for (const rank of ranks.slice(1, 3)) {
      const memory = await worker.attach(rank, `${versionsPath(name)}/latest/attach`)
      inodes.add(await memory.call('inode'))
      await memory.call('close')
    }
    return inodes.size
  }

  await t.test('a version longer than a slice reaches all, with one copy a server', async (t) => {
    const file = fileOf(1, 100 * MiB + 1)
    t.has((await publish(ranks[3], 'fleeting', file)).body, {
      state: 'succeeded',
      engine: 'host',
      algorithm: 'ring',
    })
    t.strictSame(await download(ranks[2], 'fleeting'), [1, digestOf(file)])
    t.equal(await copiesOnServerB('fleeting'), 1)
    await publish(ranks[0], 'fleeting', fileOf(2))
  })

  await t.test('a rank that is lost in a delivery is skipped, and catches up without rank 0', async (t) => {
    await publish(ranks[0], 'safe', fileOf(1), '', KEYED)
    ranks[1].signal('SIGSTOP')
    const publishing = publish(ranks[3], 'safe', fileOf(2, MiB))
    await ranks[1].kill()
    t.has((await publishing).body, { state: 'succeeded', version: 2, skippedRanks: [1] })
    t.has(
      (await ranks[2].must('GET', '/v1/weights/safe')).ranks,
      [2, null, 2, 2].map((version) => ({ version })),
    )

    await Promise.all([ranks[0].kill(), ranks[2].kill()])
    await ranks[3].sees(0, 'down')
    t.has((await publish(ranks[3], 'safe', fileOf(3))).body, {
      code: 'RANK_UNAVAILABLE',
      ranks: [0],
      outcome: 'none',
    })
    await ranks[1].start()
    t.strictSame(await download(ranks[1], 'safe', 'latest?timeoutMs=30000'), [2, digestOf(fileOf(2, MiB))])
    t.strictSame(await download(ranks[1], 'fleeting', 'latest?timeoutMs=30000'), [2, digestOf(fileOf(2))])
  })

  await t.test('durable versions outlive the cluster, and damage is found and mended', async (t) => {
    await cluster.kill()
    const flip = (path) =>
      writeFileSync(
        path,
        readFileSync(path).map((byte, at) => (at === 500 ? byte ^ 1 : byte)),
      )
    for (const rank of [0, 1, 2, 3]) flip(fileOn(rank, 1))
    flip(fileOn(0, 2))
    truncateSync(fileOn(2, 2), 10)
    rmSync(ranks[1].dataDir, { recursive: true })

    await Promise.all(ranks.slice(0, 3).map((rank) => rank.start()))
    t.equal(await download(ranks[0], 'safe'), 'RANK_UNAVAILABLE')
    await ranks[3].start()
    await allHold(ranks[0], 'safe', 2)
    const file = fileOf(2, MiB)
    for (const rank of ranks) t.strictSame(await download(rank, 'safe'), [2, digestOf(file)])
    t.equal(await copiesOnServerB('safe'), 1)
    t.match(ranks[0].log, /is damaged: it does not match its checksum/)
    await until('the files to be mended', () =>
      [0, 2].every((rank) => readFileSync(fileOn(rank, 2)).equals(file)),
    )
    t.strictSame(await Promise.all([download(ranks[1], 'safe', 1), download(ranks[1], 'fleeting')]), [
      'DATA_LOST',
      'DATA_LOST',
    ])
    t.has((await publish(ranks[1], 'safe', { from: 1 })).body, { code: 'DATA_LOST' })
    t.has((await publish(ranks[1], 'fleeting', fileOf(3))).body, { version: 3 })
  })

  await t.test('a late retry makes no second version, though every rank has restarted', async (t) => {
    t.has((await publish(ranks[1], 'safe', fileOf(9), '', KEYED)).body, { code: 'CONFLICT' })
    t.has((await publish(ranks[1], 'safe', fileOf(1), '', KEYED)).body, { state: 'succeeded', version: 1 })
    t.has(await ranks[1].must('GET', '/v1/weights/safe'), { version: 2 })
  })

  await t.test('no reader sees a torn version while publishers and ranks are killed', async (t) => {
    const seed = Date.now() % 2 ** 31
    t.comment(`seed ${seed}`)
    await t.resolves(killAtRandom(t, cluster, { kills: 3, seed }))
    for (const name of ['safe', 'fleeting', 'churn']) await ranks[0].must('DELETE', `/v1/weights/${name}`)
    await until('all memory to be free', async () =>
      (await Promise.all(ranks.map(usedBytes))).every((used) => used === 0),
    )
  })
})
