// etcd itself: moving to it, losing its data, and reaching it with TLS and a login.
import { execFileSync } from 'node:child_process'
import { randomUUID } from 'node:crypto'
import { cpSync, readFileSync, rmSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import t from 'tap'
import { startRelay } from '../client/proxy.js'
import { certify } from '../support/certificates.js'
import { startCluster, until } from '../support/cluster.js'
import { startEtcd } from '../support/etcd.js'
import { runHcomd, tempDir } from '../support/processes.js'
import { counters, range, untilWhole } from './support.js'

t.test('a stale swap loses, and a listing has every key', async (t) => {
  const etcd = (await startEtcd(t)).client()
  const made = await etcd.swap('key', 0, 'first')
  const changed = await etcd.swap('key', made.revision, 'second')
  for (const stale of [0, made.revision]) t.strictSame(await etcd.swap('key', stale, 'third'), changed)
  t.equal(await etcd.swap('absent', changed.revision, 'third'), undefined)
  // On a busy machine a try can time out.
  const store = (at) => etcd.swap(`many/${at}`, 0, String(at)).catch(() => undefined)
  await Promise.all(range(2100, (at) => until('a key to be stored', () => store(at), 60_000)))
  t.equal((await etcd.list('many/')).size, 2100)
  const last = await etcd.swap('many/last', 0, 'last')
  t.strictSame([...(await etcd.list('many/', last.revision - 1)).keys()], ['many/last'])
  t.equal((await etcd.list('many/', last.revision)).size, 0)
  t.equal((await etcd.list('many/', changed.revision)).size, 2101, 'changes come in pages too')
  await etcd.deleteAll('many/')
  t.strictSame([(await etcd.list('many/')).size, await etcd.get('key')], [0, changed])
})

t.test('a cluster moves to etcd, and outlives the loss of its data', async (t) => {
  const etcd = await startEtcd(t)
  const [member] = etcd.members
  const cluster = await startCluster(t, { ranks: 3 })
  const [first, second, third] = cluster.ranks
  const table = await counters(first, 'counters')
  await table.add(first, 'old')

  await t.test('without etcd, asking for replicas says how to get them', async (t) => {
    const refusal = { code: 'UNSUPPORTED', detail: /--etcd/ }
    t.match((await second.put('/v1/tables/two', { dim: 1, keyType: 'uint64', replicas: 2 })).body, refusal)
    t.match((await second.request('PATCH', table.path, { replicas: 2 })).body, refusal)
    t.match(await runHcomd(['up', '--replicas', 2]), { stderr: /--replicas needs --etcd/ })
    t.match(await first.must('GET', table.path), {
      replicas: 1,
      shards: range(3, (rank) => ({ copies: [{ rank, inSync: true }] })),
    })
  })

  await t.test('its first start with --etcd seeds it, and PATCH adds the copies', async (t) => {
    await cluster.kill()
    cluster.options.args = etcd.flags
    await cluster.start()
    await table.add(third, 'old')
    t.strictSame(await table.read(second), [1])
    await second.must('PATCH', table.path, { replicas: 2 })
    await untilWhole(first)
    await first.kill()
    // Without a key, a write that is sent to the dead rank is not repeated.
    t.equal((await table.add(second, 'after the kill')).status, 200)
    t.strictSame(await table.read(third), [2])
  })

  await t.test("from then on a folder does not start without it, or with another cluster's", async (t) => {
    cluster.options.args = []
    t.match(await first.spawn().ended, { code: 1, stderr: /uses etcd.*pass --etcd/ })
    cluster.options.args = etcd.flags
    const other = await startCluster(t, { ranks: 1, args: [...etcd.flags, '--etcd-prefix', '/other'] })
    t.match(await first.spawn({ args: ['--etcd-prefix', '/other'] }).ended, {
      code: 1,
      stderr: /own --etcd-prefix/,
    })
    await other.kill()
  })

  const snapshot = tempDir()
  await t.test(
    'when its data is lost the ranks go on, and a restart of them all seeds it from the furthest copies',
    async (t) => {
      // Rank 0 is still down, so its copies lack these.
      t.equal((await table.add(second)).status, 200)
      await etcd.kill()
      member.wipe()
      await etcd.start()
      await until(
        'the ranks to notice',
        () =>
          /empty .*hcomd/.test(second.log) ||
          second.must('GET', '/v1/cluster').then(({ etcd }) => /empty/.test(etcd.reason)),
      )
      t.equal((await table.add(third)).status, 200)
      first.spawn()
      await sleep(1500)
      t.equal((await etcd.client().list('shards/')).size, 0, 'one rank does not seed it while others serve')
      t.equal(await etcd.client().get('catalog'), undefined)
      await cluster.kill('SIGTERM')
      await cluster.start()
      await untilWhole(first)
      for (const rank of cluster.ranks) t.strictSame(await table.read(rank), [4])
    },
  )

  await t.test('an etcd that has gone back in time is refused', async (t) => {
    await etcd.kill()
    cpSync(member.dataDir, snapshot, { recursive: true })
    await etcd.start()
    await third.kill()
    t.equal((await table.add(first, 'after the snapshot')).status, 200)
    await sleep(1000)
    await cluster.kill()
    await etcd.kill()
    rmSync(member.dataDir, { recursive: true })
    cpSync(snapshot, member.dataDir, { recursive: true })
    await etcd.start()
    t.match(await first.spawn().ended, { code: 1, stderr: /etcd has gone back in time.*empty/ })
    await etcd.client({ prefix: '/' }).deleteAll('hcomd/')
    await cluster.start()
    t.strictSame(await table.read(third), [5])
  })
})

t.test('a change whose answer from etcd was lost is on every rank once its retry is answered', async (t) => {
  const etcd = await startEtcd(t)
  let isLosing = false
  const relay = await startRelay(t, etcd.members[0].url, async (path, pass) => {
    const reply = await pass()
    if (!isLosing || !path.endsWith('/txn')) return reply
    isLosing = false
    return { status: 503, headers: {}, body: '' }
  })
  const { ranks } = await startCluster(t, { ranks: 3, args: ['--etcd', relay] })
  const [keeper, , other] = ranks
  const [live, fresh] = [await counters(keeper, 'live'), await counters(keeper, 'fresh')]
  for (const table of [live, fresh, fresh]) await table.add(keeper)
  await untilWhole(keeper)
  async function twice(...request) {
    isLosing = true
    t.match((await keeper.request(...request)).body, { code: 'RANK_UNAVAILABLE', outcome: 'unknown' })
    await keeper.must(...request)
  }
  for (const count of [2, 1, 2]) {
    await twice('POST', '/v1/swaps', { pairs: [['live', 'fresh']] }, { 'idempotency-key': randomUUID() })
    t.strictSame(await live.read(other), [count])
  }
  for (const maxRows of [100, 200, 300]) {
    await twice('PATCH', live.path, { maxRows })
    t.has(await other.must('GET', live.path), { maxRows })
  }
})

t.test('a copy that was dropped comes back, however its rank missed that', async (t) => {
  const etcd = await startEtcd(t)
  let isTroubled = false
  // Swaps land without an answer, and reads are slow.
  const relay = await startRelay(t, etcd.members[0].url, async (path, pass) => {
    const reply = await pass()
    if (!isTroubled) return reply
    return path.endsWith('/txn') ? { status: 503, headers: {}, body: '' } : sleep(500, reply)
  })
  const flags = ['--replicas', 2, '--silence-ms', 60_000]
  const args = (rank) => [...(rank === 1 ? ['--etcd', relay] : etcd.flags), ...flags]
  const [keeper, , backup] = (await startCluster(t, { ranks: 3, args })).ranks
  const table = await counters(keeper, 'counters')
  await table.add(keeper)
  await untilWhole(keeper)
  const client = etcd.client()
  const key = `shards/${(await keeper.must('GET', table.path)).id}/1`
  const recordIn = ({ value }) => JSON.parse(value)
  const untilCopies = (count) =>
    until(`${count} copies`, async () => recordIn(await client.get(key)).inSync.length === count, 20_000)

  await t.test('when no rank was told', async (t) => {
    // For the reads that follow a start.
    await sleep(1000)
    const stored = await client.get(key)
    const record = recordIn(stored)
    const inSync = record.inSync.filter(({ rank }) => rank === record.primary)
    await client.swap(key, stored.revision, JSON.stringify({ ...record, inSync }))
    await t.resolves(untilCopies(2))
  })

  await t.test('when its primary read of its own swap before the answer came', async (t) => {
    isTroubled = true
    backup.signal('SIGSTOP')
    await untilCopies(1)
    backup.signal('SIGCONT')
    await sleep(1000)
    // A rank that lacks a new table's records reads them all.
    const making = keeper.put('/v1/tables/new', { dim: 1, keyType: 'uint64' })
    await sleep(2000)
    isTroubled = false
    await making
    await t.resolves(untilCopies(2))
  })
})

t.test('TLS, a client certificate and a login', async (t) => {
  const ca = certify('ca')
  // With a login, the gateway takes no client certificate that has a common name.
  const [server, client] = [certify('etcd', { by: ca }), certify('client', { by: ca, subject: '/O=hcomd' })]
  const tls = { ca: ca.pem, cert: client.pem, key: readFileSync(client.key, 'utf8') }
  const serving = [
    '--cert-file',
    server.cert,
    '--key-file',
    server.key,
    '--trusted-ca-file',
    ca.cert,
    '--client-cert-auth',
  ]
  const etcd = await startEtcd(t, { tls, args: [...serving, '--bcrypt-cost', 4] })
  const reach = [
    '--endpoints',
    etcd.members[0].url,
    '--cacert',
    ca.cert,
    '--cert',
    client.cert,
    '--key',
    client.key,
  ]
  for (const command of [
    'user add root:root',
    'user grant-role root root',
    'user add ranks:secret',
    'role add ranks',
    'role grant-permission ranks --prefix readwrite /hcomd/',
    'user grant-role ranks ranks',
    'auth enable',
  ])
    execFileSync('etcdctl', [...reach, ...command.split(' ')], { stdio: 'pipe' })

  const secure = [...etcd.flags, '--etcd-ca', ca.cert, '--etcd-cert', client.cert, '--etcd-key', client.key]
  const cluster = await startCluster(t, { ranks: 1, start: false })
  const [rank] = cluster.ranks
  const login = (password) => ({
    args: [...secure, '--etcd-user', 'ranks'],
    env: { HCOMD_ETCD_PASSWORD: password },
  })
  t.match(await rank.spawn({ args: etcd.flags }).ended, { code: 1, stderr: /certificate.*check --etcd/ })
  const wrong = await rank.spawn(login('guess')).ended
  t.match(wrong, { code: 1, stderr: /authentication failed/ })
  t.notMatch(wrong.stderr, /guess/)
  await rank.start(login('secret'))
  await counters(rank, 'before')
  // It forgets its tokens.
  await etcd.kill()
  etcd.members[0].spawn()
  await until(
    'a new login',
    async () => (await rank.put('/v1/tables/after', { dim: 1, keyType: 'uint64' })).status < 300,
  )
  t.equal((await rank.must('GET', '/v1/tables')).items.length, 2)
})
