import { readFileSync } from 'node:fs'
import t from 'tap'
import { startCluster, until } from '../support/cluster.js'
import { runHcomd } from '../support/processes.js'

const TOKEN = 'the-token-itself'
const PEER_SECRET = 'the-peer-secret-itself'
const cluster = await startCluster(t, {
  token: TOKEN,
  args: (rank) => ['--peer-secret', PEER_SECRET, ...(rank === 1 ? ['--log-level', 'trace'] : [])],
})
const [quiet, verbose] = cluster.ranks
const keys = Array.from({ length: 20 }, (_, key) => key)
const lookUp = (rank, headers) => rank.post('/v1/tables/t/lookup', { keys }, headers)
const linesOf = (rank) =>
  rank.log
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line))
const logged = (rank, wanted) => until('a log line', () => linesOf(rank).find(wanted))

async function scrape() {
  const samples = String(await quiet.must('GET', '/metrics')).matchAll(/^(hcomd_.*) (\S+)$/gm)
  return Object.fromEntries(Array.from(samples, ([, series, value]) => [series, Number(value)]))
}

await quiet.must('PUT', '/v1/tables/t', { dim: 2, keyType: 'uint64' })
await quiet.must('POST', '/v1/tables/t/write', { keys, vectors: keys.map((key) => [key, 0]) })

t.test('metrics count what happened', async (t) => {
  for (let round = 0; round < 3; round++) await lookUp(quiet)
  await quiet.must('POST', '/v1/collectives?wait=true', {
    op: 'allreduce',
    dtype: 'int32',
    inputs: [[1], [2]],
  })
  await quiet.must('POST', '/v1/messages?to=0', Buffer.from('hello'))
  await scrape()
  const metrics = await scrape()
  t.has(metrics, {
    hcomd_lookup_duration_seconds_count: 3,
    'hcomd_lookup_duration_seconds_bucket{le="30"}': 3,
    'hcomd_lookup_duration_seconds_bucket{le="+Inf"}': 3,
    hcomd_lookup_rows_total: 60,
    hcomd_lookup_bytes_total: 480,
    hcomd_written_rows_total: 20,
    hcomd_journal_commits_total: 1,
    'hcomd_jobs_total{op="allreduce",state="succeeded"}': 1,
    hcomd_job_bytes_total: 8,
    hcomd_job_queue_depth: 0,
    hcomd_log_lines_dropped_total: 0,
    'hcomd_budget_used_bytes{share="mailboxBytes"}': 5,
    'hcomd_peer_up{peer="1"}': 1,
    'hcomd_http_request_duration_seconds_count{method="POST",route="/v1/tables/:name/lookup",status="200"}': 3,
  })
  t.ok(
    metrics.hcomd_memory_used_bytes > 0 && metrics.hcomd_memory_used_bytes < metrics.hcomd_memory_limit_bytes,
  )
  t.equal((await quiet.get('/metrics', { authorization: undefined })).status, 401)
})

t.test('no name or path makes a new series', async (t) => {
  async function seriesAfter(name) {
    await quiet.get(`/v1/tables/${name}`)
    await quiet.get(`/${name}`)
    return Object.keys(await scrape())
  }
  t.strictSame(await seriesAfter('one'), await seriesAfter('another'))
})

t.test('by default a change is logged and a lookup is not', async (t) => {
  await quiet.put('/v1/tables/last', { dim: 1, keyType: 'string' }, { 'x-request-id': 'mine-1' })
  t.has(await logged(quiet, ({ reqId }) => reqId === 'mine-1'), {
    msg: 'PUT /v1/tables/last',
    names: ['last'],
    rank: 0,
  })
  t.notMatch(quiet.log, /lookup/)
})

t.test("an error's request id finds its line", async (t) => {
  const { headers } = await verbose.get('/v1/tables/absent', { 'x-request-id': 'not "plain"' })
  t.match(headers['x-request-id'], /^[0-9a-f]+-\d+$/)
  t.match(await logged(verbose, ({ reqId }) => reqId === headers['x-request-id']), { code: 'NOT_FOUND' })
})

t.test('at debug level a line ties a request to its job', async (t) => {
  const { body } = await verbose.post('/v1/collectives', { op: 'barrier' }, { 'x-request-id': 'mine-3' })
  t.has(await logged(verbose, ({ jobId }) => jobId === body.id), { reqId: 'mine-3' })
})

t.test('the pages are open, and serve nothing but themselves', async (t) => {
  const statusOf = async (path) => (await quiet.get(path, { authorization: undefined })).status
  for (const path of ['/', '/console/main.js', '/console/console.css', '/docs', '/docs/json'])
    t.equal(await statusOf(path), 200, path)
  for (const path of ['/console/', '/console/main.d.ts', '/console/absent.js', '/console/..%2fapp.js'])
    t.match(String(await statusOf(path)), /^4/, path)
  t.equal(await statusOf('/v1/tables'), 401)
})

t.test('no level logs a secret', async (t) => {
  await verbose.get(`/v1/cluster?token=${TOKEN}`)
  await verbose.get('/v1/cluster', { authorization: `Basic ${TOKEN}` })
  await lookUp(verbose, { 'x-request-id': 'mine-2' })
  await logged(verbose, ({ reqId }) => reqId === 'mine-2')
  t.notMatch(verbose.log + quiet.log, new RegExp(`${TOKEN}|${PEER_SECRET}`))
})

t.test('neither the process list, nor help, nor a usage error shows a secret', async (t) => {
  const secrets = new RegExp(`${TOKEN}|${PEER_SECRET}`)
  t.notMatch(readFileSync(`/proc/${quiet.pid}/cmdline`, 'utf8'), secrets)
  const env = { HCOMD_TOKEN: TOKEN, HCOMD_PEER_SECRET: PEER_SECRET }
  const help = (await runHcomd(['up', '--help'], { env })).stdout
  t.notMatch(help, secrets)
  t.notMatch(help.split('Examples:')[1], /--token|--peer-secret/)
  for (const args of [
    ['status', `--peer-secret=${PEER_SECRET}`],
    ['serve', '--rank', '0', '--peers', `http://me:${TOKEN}@127.0.0.1:1`],
  ]) {
    const { code, stderr } = await runHcomd(args)
    t.strictSame([code, secrets.test(stderr)], [2, false], stderr)
  }
})

t.test('a lost peer shows in the metrics, and does not flood the log', async (t) => {
  await verbose.kill()
  await quiet.sees(1, 'down')
  const startMs = performance.now()
  await Promise.all(Array.from({ length: 50 }, () => lookUp(quiet)))
  const mostLines = 1 + (performance.now() - startMs) / 5000
  t.has(await scrape(), { 'hcomd_peer_up{peer="1"}': 0, 'hcomd_peer_losses_total{peer="1"}': 1 })
  await logged(quiet, ({ code, reqId }) => code === 'RANK_UNAVAILABLE' && reqId)
  t.ok(linesOf(quiet).filter(({ msg }) => /lookup failed/.test(msg)).length <= mostLines)
})
