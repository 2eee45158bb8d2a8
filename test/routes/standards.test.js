// What proxies, probes and generated clients expect of HTTP.
import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { connect } from 'node:net'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import t from 'tap'
import { parse } from 'yaml'
import { examples } from '../../dist/schemas/examples.js'
import { startCluster, until } from '../support/cluster.js'
import { ROOT } from '../support/processes.js'
import { fileOf } from '../weights/files.js'

const [rank] = (await startCluster(t, { limits: { measuredTables: 2 } })).ranks
const { port } = new URL(rank.url)

/** Gives what the rank has said by the time that it matches `pattern`. */
function talk(t) {
  const socket = connect(port, '127.0.0.1').on('error', () => {})
  t.teardown(() => socket.destroy())
  let heard = ''
  socket.on('data', (data) => (heard += data))
  return (text, pattern) => (socket.write(text), until(String(pattern), () => pattern.test(heard) && heard))
}

t.test('every example works as /docs fills it in', async (t) => {
  const { paths } = parse(readFileSync(join(ROOT, 'openapi.yaml'), 'utf8'))
  const operations = Object.entries(paths).flatMap(([path, all]) =>
    Object.entries(all).map(([method, each]) => ({ path, method, ...each })),
  )
  const filled = ({ example, schema }) => example ?? schema.default
  const byId = ({ path }) => path.includes('{id}')
  const needsExample = (each) =>
    !byId(each) && (each.requestBody || each.parameters?.some(({ required }) => required))
  t.strictSame(
    operations
      .filter((each) => needsExample(each) && !examples[each.operationId])
      .map(({ operationId }) => operationId),
    [],
  )

  // These take a file, which a user chooses, or a second worker.
  const before = {
    publishWeights: () => rank.must('POST', '/v1/weights/policy/versions?wait=true', fileOf(1)),
    swapTables: () => rank.must('PUT', '/v1/tables/items', examples.putTable.body),
    joinCollective: async () =>
      void fetch(`http://127.0.0.1:${Number(port) + 1}/v1/collectives/step/join?op=barrier&round=1`, {
        method: 'POST',
      }),
  }
  for (const id of Object.keys(examples).filter((id) => id !== 'loadRows')) {
    const {
      path,
      method,
      parameters = [],
      requestBody,
    } = operations.find(({ operationId }) => operationId === id)
    const given = (place) =>
      Object.fromEntries(
        parameters
          .filter((each) => each.in === place && filled(each) !== undefined)
          .map((each) => [each.name, filled(each)]),
      )
    const url = `${path.replace(/{(\w+)}/g, (_, name) => given('path')[name])}?${new URLSearchParams(given('query'))}`
    await before[id]?.()
    const { status, body } = await rank.request(
      method.toUpperCase(),
      url,
      requestBody?.content['application/json']?.example,
      given('header'),
    )
    t.ok(status < 300, id, { body })
  }
})

t.test('HEAD is as GET, without the body', async (t) => {
  await rank.must('PUT', '/v1/regions/large', { bytes: 1 << 26 })
  for (const path of [
    '/healthz',
    '/readyz',
    '/',
    '/docs',
    '/console/main.js',
    '/v1/limits',
    '/v1/tables/absent',
    '/v1/regions/large/ranks/1',
  ]) {
    const [got, head] = [await rank.get(path), await rank.request('HEAD', path)]
    const factsOf = ({ status, headers }) => [status, headers['content-type'], headers['content-length']]
    t.strictSame([factsOf(head), head.bytes.length], [factsOf(got), 0], path)
  }
})

t.test('100 Continue comes only when the body is wanted', async (t) => {
  const head = (path, bytes, method = 'POST') =>
    `${method} ${path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nExpect: 100-continue\r\nContent-Length: ${bytes}\r\n\r\n`
  t.match(await talk(t)(head('/v1/lookups', 1 << 30), /TOO_LARGE/), /^HTTP\/1.1 413 .*connection: close/is)
  for (const [path, method, body] of [
    ['/v1/lookups', 'POST', '{"lookups":[]}'],
    ['/v1/regions/large/ranks/0', 'PUT', 'bytes'],
  ]) {
    const say = talk(t)
    await say(head(path, body.length, method), /^HTTP\/1.1 100/)
    t.match(await say(body, /HTTP\/1.1 [2-5]/), /HTTP\/1.1 (20\d|400)/)
  }
})

t.test('errors are problems with a type, and say what becomes of the connection', async (t) => {
  t.match(
    await talk(t)(`GET /healthz HTTP/1.1\r\nX: ${'x'.repeat(20_000)}\r\n\r\n`, /}/),
    /^HTTP\/1.1 431 .*application\/problem\+json.*"type":"urn:hcomd:error:TOO_LARGE"/s,
  )
  t.match(await talk(t)('NOT HTTP\r\n\r\n', /}/), /^HTTP\/1.1 400 .*problem\+json/s)
  t.match((await rank.get('/v1/tables/absent')).headers, {
    connection: 'keep-alive',
    'keep-alive': 'timeout=72',
  })
  const socket = connect(port, '127.0.0.1')
  socket.write('GET /v1/tables/absent HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n')
  t.match(String(await once(socket, 'data')), /connection: close/i)
  await once(socket.resume(), 'close')
})

t.test("Location keeps a proxy's prefix", async (t) => {
  const locationUnder = async (prefix) =>
    (await rank.post('/v1/collectives', { op: 'barrier' }, { 'x-forwarded-prefix': prefix })).headers.location
  t.match(await locationUnder('/ml/hcomd/'), /^\/ml\/hcomd\/v1\/jobs\/[\w-]+$/)
  t.match(await locationUnder('//other.example'), /^\/v1\/jobs\/[\w-]+$/)
})

t.test('KServe takes a null id, 32-bit keys and batches', async (t) => {
  await rank.must('PUT', '/v1/tables/rows', { dim: 1, keyType: 'index', rows: 4 })
  await rank.must('POST', '/v1/tables/rows/write', { keys: [0, 1, 2, 3], vectors: [[0], [10], [20], [30]] })
  const outputs = [{ name: 'VECTORS', datatype: 'FP32', shape: [2, 2, 1], data: [30, 20, 10, 0] }]
  const inference = (fields) => ({
    id: null,
    inputs: [{ name: 'KEYS', datatype: 'INT32', shape: [2, 2], ...fields }],
  })
  const infer = (...request) => rank.post('/v2/models/rows/infer', ...request)
  for (const data of [
    [3, 2, 1, 0],
    [
      [3, 2],
      [1, 0],
    ],
  ])
    t.strictSame((await infer(inference({ data }))).body.outputs, outputs)
  t.match((await infer(inference({ data: [[3], [2, 1, 0]] }))).body.error, /in other rows/)
  for (const datatype of ['INT32', 'UINT32']) {
    const json = Buffer.from(JSON.stringify(inference({ datatype, parameters: { binary_data_size: 16 } })))
    const body = Buffer.concat([json, Buffer.from(Int32Array.of(3, 2, 1, 0).buffer)])
    t.strictSame(
      (await infer(body, { 'inference-header-content-length': json.length })).body.outputs,
      outputs,
    )
  }
})

t.test('metrics count each table, in a bounded number of series, and the true lag', async (t) => {
  for (const name of ['cache', 'x', 'y'])
    await rank.must('PUT', `/v1/tables/${name}`, { dim: 1, keyType: 'uint64', maxRows: 10 })
  const keys = [...Array(400).keys()]
  await rank.must('POST', '/v1/tables/cache/lookup', { keys: [1, 2, 3], missing: 'zeros' })
  await rank.must('POST', '/v1/tables/cache/write', { keys, vectors: keys.map(() => [1]) })
  const valuesOf = async (series) =>
    String(await rank.must('GET', '/metrics'))
      .split('\n')
      .filter((line) => line.startsWith(series))
      .map((line) => Number(line.split(' ').at(-1)))
  const ofCache = async (name) => (await valuesOf(`hcomd_table_${name}{table="cache"}`))[0]
  await until('the eviction', async () => (await ofCache('rows')) <= 10)
  t.strictSame(
    [await ofCache('lookups_total'), await ofCache('lookup_keys_total'), await ofCache('absent_keys_total')],
    [1, 3, 3],
  )
  t.ok((await ofCache('evicted_rows_total')) > 100 && (await ofCache('bytes')) > 0)
  t.strictSame(
    [
      (await valuesOf('hcomd_table_rows')).length,
      (await valuesOf('hcomd_table_rows{table="(other)"}')).length,
    ],
    [3, 1],
  )
  await sleep(1600)
  t.ok((await valuesOf('nodejs_eventloop_lag_min_seconds'))[0] < 0.4, "the monitor's own interval is no lag")
  rank.signal('SIGSTOP')
  await sleep(1300)
  rank.signal('SIGCONT')
  await sleep(100)
  t.ok((await valuesOf('nodejs_eventloop_lag_max_seconds'))[0] > 0.7)
})
