// Ranks that are killed, frozen, stopped and wiped, and what is left of their copies.
import { cpSync, rmSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import t from 'tap'
import { usedBytes } from '../attach/worker.js'
import { definitions, writeStep, writeTrained } from '../storage/trained-tables.js'
import { until } from '../support/cluster.js'
import { runHcomd, tempDir } from '../support/processes.js'
import { openSocket } from '../support/sockets.js'
import { MiB, fileOf } from '../weights/files.js'
import { counters, range, startReplicated, untilWhole, wipe } from './support.js'

/** Keyed adds and lookups through `via` until `during` has ended. Gives what went wrong. */
async function underLoad(table, via, name, during) {
  let [count] = await table.read(via)
  const wrong = []
  let ended = false
  const adds = (async () => {
    for (let round = 0; !ended; round++) {
      const { status, body } = await table.add(via, `${name} ${round}`)
      if (status !== 200) return void wrong.push(body)
      count++
    }
  })()
  const lookups = (async () => {
    while (!ended) {
      const least = count
      const seen = await table.read(via).catch((error) => [error.message])
      if (!seen.every((each) => each >= least && each <= count + 1)) wrong.push({ least, seen })
    }
  })()
  await sleep(100)
  await during().finally(() => (ended = true))
  await Promise.all([adds, lookups])
  const last = await table.read(via)
  return last.join() === String(count) ? wrong : [...wrong, { count, last }]
}

t.test('three ranks on two servers, with two copies', async (t) => {
  const cluster = await startReplicated(t, { serverIds: ['a', 'a', 'b'] })
  const [first, second, third] = cluster.ranks
  const table = await counters(first, 'counters')

  await t.test('each shard has its copies on different servers', async (t) => {
    const { replicas, minCopies, shards } = await second.must('GET', table.path)
    const inSync = (...ranks) => ranks.map((rank) => ({ rank, inSync: true }))
    t.strictSame([replicas, minCopies], [2, 1])
    t.strictSame(
      shards.map(({ copies }) => copies),
      [inSync(0, 2), inSync(1, 2), inSync(2, 0)],
    )
  })

  const noticed = (via, victim) => async () => (await via.sees(victim.rank, 'down'), table.read(via))
  for (const [victim, via] of [
    [first, second],
    [third, first],
  ]) {
    await t.test(`rank ${victim.rank} is killed, and comes back`, async (t) => {
      t.strictSame(
        await underLoad(table, via, `kill ${victim.rank}`, () =>
          victim
            .kill()
            .then(noticed(via, victim))
            .then(() => victim.start())
            .then(() => untilWhole(via)),
        ),
        [],
      )
    })
  }

  await t.test('a frozen primary is replaced, and serves nothing stale as it wakes', async (t) => {
    first.signal('SIGSTOP')
    const startMs = performance.now()
    t.equal((await table.add(second, 'while frozen')).status, 200)
    t.ok(performance.now() - startMs < 4000, 'within 4 s')
    const [count] = await table.read(second)
    const waiting = range(8, () => first.post(`${table.path}/lookup`, { keys: table.keys }))
    await sleep(50)
    first.signal('SIGCONT')
    for (const { status, body } of await Promise.all(waiting))
      t.ok(status === 503 || body.vectors.every(([value]) => value === count), `answered ${status}`)
    await untilWhole(second)
  })

  await t.test('a rank that is stopped waits for a copy that has fallen behind', async (t) => {
    third.signal('SIGSTOP')
    t.equal((await table.add(second, 'without a backup')).status, 200)
    const counts = await table.read(second)
    const stopping = first.kill('SIGTERM')
    await sleep(200)
    third.signal('SIGCONT')
    t.equal((await stopping).code, 0)
    t.strictSame(await table.read(second), counts)
    await first.start()
    await untilWhole(second)
  })

  await t.test(
    'a rolling restart fails no request, keyed or not, and both probes wait for the copies',
    async (t) => {
      for (const victim of cluster.ranks) {
        const via = cluster.ranks[(victim.rank + 1) % 3]
        const plain = await counters(via, `plain-${victim.rank}`)
        const statuses = []
        let ended = false
        const adding = (async () => {
          while (!ended) statuses.push((await plain.add(via)).status)
        })()
        const restart = async () => {
          t.equal((await victim.kill('SIGTERM')).code, 0)
          victim.spawn()
          await victim.ready(victim === second ? '/v2/health/ready' : '/readyz')
          const { shards } = await victim.must('GET', table.path)
          t.strictSame(
            shards.flatMap(({ copies }) => copies.filter(({ inSync }) => !inSync)),
            [],
          )
        }
        t.strictSame(
          await underLoad(table, via, `stop ${victim.rank}`, restart).finally(() => (ended = true)),
          [],
        )
        await adding
        t.strictSame([[...new Set(statuses)], await plain.read(via)], [[200], [statuses.length]])
        await via.must('DELETE', plain.path)
      }
    },
  )

  await t.test('a retry lands once, also on a copy that was rebuilt from pages', async (t) => {
    await table.add(first, 'once')
    const before = await table.read(first)
    t.strictSame(await underLoad(table, first, 'wipe', () => wipe(third).then(() => third.start())), [])
    const [count] = await table.read(first)
    t.ok(count > before[0])
    await untilWhole(first)
    await second.kill()
    t.equal((await table.add(third, 'once')).status, 200)
    t.strictSame(await table.read(third), [count])
    await second.start()
  })

  await t.test('status, metrics and events show a copy that is missing', async (t) => {
    await untilWhole(first)
    const { messages: events } = await openSocket(t, `${first.url}/v1/events`)
    await second.kill()
    await table.read(first)
    const { code, stdout } = await runHcomd(['status', '--url', first.url])
    t.equal(code, 1)
    t.match(stdout, /counters .* 1 short of copies/)
    t.match(stdout, /counters +1 +rank 1 missing, rank 2 primary/)
    t.match(String(await first.must('GET', '/metrics')), /^hcomd_shards_short_of_copies 1$/m)
    const copies = [
      { rank: 1, inSync: false },
      { rank: 2, inSync: true },
    ]
    t.match(
      events.find(({ type }) => type === 'shard'),
      { table: 'counters', shard: 1, rank: 2, copies },
    )
  })

  await t.test('tables are made, swapped and dropped while a rank is down, rank 0 too', async (t) => {
    await second.start()
    for (const [victim, via] of [
      [first, third],
      [third, second],
    ]) {
      await untilWhole(via)
      await victim.kill()
      await via.sees(victim.rank, 'down')
      await via.must('PUT', '/v1/weights/policy', {})
      const { version, skippedRanks } = await via.must(
        'POST',
        '/v1/weights/policy/versions?wait=true',
        fileOf(1),
      )
      t.strictSame([version, skippedRanks], [victim === first ? 1 : 2, [victim.rank]], 'weights too')
      const made = await counters(via, 'made')
      await made.add(via)
      const [old] = await table.read(via)
      await via.must(
        'POST',
        '/v1/swaps',
        { pairs: [['made', 'counters']] },
        { 'idempotency-key': `swap ${victim.rank}` },
      )
      t.strictSame([await table.read(via), await made.read(via)], [[1], [old]])
      await via.must('DELETE', made.path)
      await victim.start()
      t.strictSame([await table.read(victim), (await victim.get(made.path)).status], [[1], 404])
      await table.add(via)
    }
    await untilWhole(first)
    const records = await cluster.etcd.client().list('shards/')
    t.equal(records.size, 3, 'dropped tables leave no records')
  })

  await t.test(
    'without etcd, shards whose copies are all up go on, and a failover waits for it',
    async (t) => {
      await cluster.etcd.kill()
      t.strictSame(await underLoad(table, second, 'no etcd', () => sleep(2500)), [])
      t.match((await first.put('/v1/tables/other', { dim: 1, keyType: 'uint64' })).body, {
        code: 'RANK_UNAVAILABLE',
        detail: /etcd/,
        outcome: 'none',
      })
      t.match(await first.must('GET', '/v1/cluster'), { etcd: { state: 'down' } })
      t.strictSame(
        await underLoad(table, first, 'both', () => second.kill().then(() => cluster.etcd.start())),
        [],
      )
      await second.start()
    },
  )
})

t.test('a rank that is losing all its peers does not take the place of the keeper', async (t) => {
  const cluster = await startReplicated(t)
  await cluster.allUp()
  const [keeper, silent, alone] = cluster.ranks
  const revision = async () => (await cluster.etcd.client().get('catalog')).revision
  const before = await revision()
  silent.signal('SIGSTOP')
  await keeper.kill()
  t.match((await alone.put('/v1/weights/policy', {})).body, { code: 'RANK_UNAVAILABLE' })
  t.equal(await revision(), before)
  silent.signal('SIGCONT')
})

t.test('a version that was on its way when the keeper was lost keeps no memory', async (t) => {
  const cluster = await startReplicated(t)
  await cluster.allUp()
  const [keeper, publisher, other] = cluster.ranks
  await publisher.must('PUT', '/v1/weights/policy', {})
  const { id } = await publisher.must('POST', '/v1/weights/policy/versions', fileOf(1, 64 * MiB))
  await keeper.kill()
  await publisher.must('GET', `/v1/jobs/${id}?wait=true`)
  const { version } = await publisher.must('GET', '/v1/weights/policy')
  if (version !== null) return t.pass('it was committed first', { skip: true })
  for (const rank of [publisher, other])
    t.ok(await until('its memory to be free', async () => (await usedBytes(rank)) < MiB, 10_000))
})

t.test('nor does a table that was being made', async (t) => {
  const cluster = await startReplicated(t, { args: ['--silence-ms', 60_000] })
  await cluster.allUp()
  const [keeper, via, slow] = cluster.ranks
  slow.signal('SIGSTOP')
  const making = via.put('/v1/tables/large', { dim: 64, keyType: 'index', rows: 100_000 })
  await until('its parts', async () => (await usedBytes(via)) > 8 * MiB)
  await keeper.kill()
  slow.signal('SIGCONT')
  await making
  await via.must('PUT', '/v1/groups/any', { ranks: [1] })
  t.ok(await until('their memory to be free', async () => (await usedBytes(via)) < MiB, 10_000))
})

t.test('optimizer state, times and expiry are on every copy', async (t) => {
  const { ranks } = await startReplicated(t)
  const [first, second, third] = ranks
  // The same steps go to tables of both names. Only the later ones will have lost their primaries.
  for (const prefix of ['a', 'b']) await writeTrained(first, prefix)
  const rowsOf = (via, prefix) =>
    Promise.all(
      Object.keys(definitions).map((name) =>
        via.must('POST', `/v1/tables/${prefix}-${name}/lookup`, { keys: range(290, String) }),
      ),
    )
  await writeStep(first, 'a', 6, 290)
  const wanted = await rowsOf(first, 'a')
  await wipe(second)
  await second.start()
  await untilWhole(first)
  const fleeting = await counters(first, 'fleeting', { ttlMs: 1500 })
  await fleeting.add(first)
  await first.kill()
  await third.sees(0, 'down')
  await writeStep(third, 'b', 6, 290)
  t.strictSame(await rowsOf(second, 'b'), wanted)
  await until('the rows to expire', async () => (await third.must('GET', fleeting.path)).rowCount === 0)
  await first.start()
  await untilWhole(first)
  t.equal((await first.must('GET', fleeting.path)).rowCount, 0, 'a copy that was away gets the deletes')
})

t.test('copies are added, required, lost and given up', async (t) => {
  const cluster = await startReplicated(t, { replicas: 1 })
  const [first, second, third] = cluster.ranks
  const table = await counters(first, 'counters')
  const patch = (fields) => first.request('PATCH', table.path, fields)

  await t.test('PATCH adds copies to a live table, and takes them away', async (t) => {
    const grow = async () => (await patch({ replicas: 3 }), untilWhole(first))
    t.strictSame(await underLoad(table, second, 'grow', grow), [])
    t.match(await first.must('PUT', table.path, { dim: 1, keyType: 'uint64' }), { replicas: 3, minCopies: 2 })
    t.strictSame(
      await underLoad(table, second, 'shrink', async () => (await patch({ replicas: 2 }), untilWhole(first))),
      [],
    )
    const copiesOn = async (rank) =>
      String(await rank.must('GET', '/metrics'))
        .match(/^hcomd_copies.*/gm)
        .join()
    t.match(await copiesOn(third), /"primary"} 1,.*"backup"} 1,.*"learner"} 0/)
    t.match((await patch({ replicas: 4 })).body, { code: 'INVALID_REQUEST', detail: /only 3 ranks/ })
    t.match((await patch({ minCopies: 3 })).body, { code: 'INVALID_REQUEST', detail: /above replicas/ })
  })

  await t.test('with fewer than minCopies, writes are refused and lookups go on', async (t) => {
    await patch({ minCopies: 2 })
    const before = await table.read(first)
    await third.kill()
    await until('the copies to be left out', async () =>
      (await first.must('GET', table.path)).shards.every(({ copies }) =>
        copies.every(({ rank, inSync }) => rank !== 2 || !inSync),
      ),
    )
    t.match((await table.add(first)).body, {
      code: 'RANK_UNAVAILABLE',
      detail: /1 of the 2 copies/,
      outcome: 'none',
      ranks: [2],
    })
    t.strictSame(await table.read(second), before)
    await patch({ minCopies: null })
    t.equal((await table.add(first)).status, 200)
  })

  await t.test('a copy that missed a write is never served, until the shard is given up', async (t) => {
    const kept = tempDir()
    await second.kill()
    cpSync(second.dataDir, kept, { recursive: true })
    await third.start()
    t.match((await first.post(`${table.path}/lookup`, { keys: table.keys })).body, {
      code: 'RANK_UNAVAILABLE',
      ranks: [1],
    })
    const lose = async () => {
      await wipe(second)
      await second.start()
      t.match((await third.post(`${table.path}/lookup`, { keys: table.keys })).body, {
        code: 'DATA_LOST',
        ranks: [1],
      })
    }
    await lose()
    await wipe(second)
    cpSync(kept, second.dataDir, { recursive: true })
    await second.start()
    await untilWhole(first)
    t.equal((await table.read(third)).length, 1, 'its folder can still be put back')

    await third.kill()
    await table.add(first, 'after the kill')
    await second.kill()
    await third.start()
    await lose()
    const { shards } = await first.must('POST', `${table.path}/discard-lost`)
    t.match(shards[1], { state: 'up', rowCount: 0 })
    await untilWhole(first)
    await second.kill()
    t.match(
      (await third.must('GET', table.path)).shards[1],
      { rank: 2, rowCount: 0 },
      'the stale copy was emptied too',
    )
    await second.start()
  })

  await t.test('a backup is restored with its copies', async (t) => {
    const folder = tempDir()
    rmSync(folder, { recursive: true })
    await untilWhole(first)
    await table.add(first)
    t.match(await runHcomd(['backup', folder, '--url', first.url]), { code: 0 })
    await third.kill()
    t.match(await runHcomd(['restore', folder, '--suffix', '-again', '--url', first.url]), { code: 0 })
    await third.start()
    await untilWhole(first)
    await second.kill()
    const rowsOf = (path) => third.must('POST', `${path}/lookup`, { keys: table.keys })
    t.strictSame(await rowsOf(`${table.path}-again`), await rowsOf(table.path))
  })
})
