// A disk that fails or hangs under a running rank.
import t from 'tap'
import { until } from '../support/cluster.js'
import { DROP_ALL } from './image.js'
import { BROKEN_EXIT_CODE, NO_HANG, clusterOnDisks, isRunning } from './machines.js'

const TABLE = '/v1/tables/sums'
const DEFINITION = { dim: 1, keyType: 'uint64' }

async function rankWithTable(t, limits) {
  const [rank] = (await clusterOnDisks(t, { ranks: 1, limits })).ranks
  await rank.start()
  await rank.must('PUT', TABLE, DEFINITION)
  return rank
}

/** Gives no reply if the rank ends, and throws if it hangs. */
function attempt(rank, method, path, body, headers) {
  return rank.request(method, path, body, headers, NO_HANG).catch((error) => {
    if (error.code === 'UND_ERR_HEADERS_TIMEOUT') throw new Error(`${method} ${path} hung`)
  })
}

function addOne(rank, key) {
  const body = { keys: [key], vectors: [[1]], mode: 'add' }
  return attempt(rank, 'POST', `${TABLE}/write`, body, { 'idempotency-key': `add ${key}` })
}

async function sumOf(rank, key) {
  return (await rank.must('POST', `${TABLE}/lookup`, { keys: [key], missing: 'zeros' })).vectors[0][0]
}

async function endsItself(t, rank, reply) {
  t.not(reply?.status, 200)
  t.not(reply?.body.outcome, 'none', 'what may have landed is not denied')
  await until('the rank to end', () => !isRunning(rank), 20_000)
  t.equal((await rank.kill()).code, BROKEN_EXIT_CODE)
}

async function restart(rank) {
  rank.disk.crash()
  rank.disk.inject()
  await rank.start()
}

t.test('EIO from a sync ends the rank, and the repeated write lands once, for good', async (t) => {
  const rank = await rankWithTable(t)
  rank.disk.inject({ action: 'EIO', at: '^sync ', lasting: true })
  await endsItself(t, rank, await addOne(rank, 1))
  await restart(rank)
  t.equal((await addOne(rank, 1)).status, 200)
  await rank.kill()
  rank.disk.cut(DROP_ALL)
  await rank.start()
  t.equal(await sumOf(rank, 1), 1)
})

t.test('a sync that hangs ends the rank', async (t) => {
  const rank = await rankWithTable(t, { syncMs: 1000 })
  rank.disk.inject({ action: 'hang', at: '^sync ', lasting: true })
  await endsItself(t, rank, await addOne(rank, 1))
})

t.test('one ENOSPC at any call gives DISK_FULL with nothing changed, or ends the rank', async (t) => {
  const rank = await rankWithTable(t)
  const changes = {
    write: { make: (id) => addOne(rank, id), count: (id) => sumOf(rank, id) },
    create: {
      make: (id) => attempt(rank, 'PUT', `/v1/tables/t${id}`, DEFINITION),
      count: async (id) => Number((await rank.get(`/v1/tables/t${id}`)).status === 200),
    },
  }
  const failures = () => rank.disk.calls().filter(({ action }) => action)
  // The number of calls can vary, so the one after each sync, which tends to commit, is also aimed at by itself.
  const sweeps = [{ at: '.' }, { at: '^sync ', later: 1 }, { at: '^write ', shortWrite: true }].flatMap(
    (calls) => Object.keys(changes).map((name) => [name, calls]),
  )
  let id = 0
  for (const [name, calls] of sweeps) {
    const { make, count } = changes[name]
    for (let nth = 1; ; nth++) {
      id++
      const before = failures().length
      rank.disk.inject({ action: 'ENOSPC', nth, ...calls, statfsAgrees: true })
      const reply = await make(id)
      rank.disk.inject()
      const failed = failures()[before]
      if (!failed) {
        t.ok(nth > 1, `a ${name} has met the fault`)
        break
      }
      const what = `${name}, with ENOSPC at ${failed.call}`
      if (reply?.body.code === 'DISK_FULL') t.equal(await count(id), 0, what)
      else if (!reply || reply.status >= 300) await endsItself(t, rank, reply).then(() => restart(rank))
      t.ok((await make(id))?.status < 300, `${what}: it can be repeated`)
      t.equal(await count(id), 1, what)
    }
  }
})
