import { hash } from 'node:crypto'
import { once } from 'node:events'
import { readFileSync, writeFileSync } from 'node:fs'
import { connect } from 'node:net'
import { join } from 'node:path'
import t from 'tap'
import { Client as Connection } from 'undici'
import { parse } from 'yaml'
import { examples } from '../../dist/schemas/examples.js'
import { startCluster, until } from '../support/cluster.js'
import { ROOT, runHcomd, tempDir } from '../support/processes.js'
import { openSocket } from '../support/sockets.js'
import { refused } from '../tables/forms.js'

const file = join(tempDir(), 'tokens.json')
const OWN = ['a-*', 'words']
const listed = [
  { name: 'reader', token: 'read-all', access: 'read' },
  { name: 'writer', sha256: hash('sha256', 'write-all').toUpperCase(), access: 'write' },
  { name: 'team a', token: 'admin-a', access: 'admin', names: OWN },
  { name: 'server a', token: 'read-a', access: 'read', names: OWN },
]
writeFileSync(file, JSON.stringify(listed))
const cluster = await startCluster(t, { token: 'root', args: ['--tokens', file], env: { TMPDIR: tempDir() } })
const [rank, other] = cluster.ranks
const as = (token) => ({ authorization: `Bearer ${token}` })
const socketAs = (t, token, path) => openSocket(t, rank.url + path, { headers: as(token) })

for (const team of 'ab') {
  await rank.must('PUT', `/v1/tables/${team}-items`, { dim: 1, keyType: 'index', rows: 4 })
  await rank.must('PUT', `/v1/regions/${team}-memory`, { bytes: 64, attachable: true })
  await rank.must('PUT', `/v1/groups/${team}-group`, { ranks: [0, 1] })
  await rank.must('PUT', `/v1/weights/${team}-model`, {})
}

t.test('every route of openapi.yaml has a stated right, and holds a token to it', async (t) => {
  const { paths } = parse(readFileSync(join(ROOT, 'openapi.yaml'), 'utf8'))
  const tooWeak = { read: 'no such token', write: 'read-all', admin: 'write-all' }
  for (const [template, operations] of Object.entries(paths)) {
    for (const [method, { operationId, 'x-right': right }] of Object.entries(operations)) {
      const { params = {}, query, body } = examples[operationId] ?? {}
      const path = `${template.replace(/{(\w+)}/g, (_, name) => params[name] ?? '0')}?${new URLSearchParams(query)}`
      const statusAs = async (token) =>
        (await rank.request(method.toUpperCase(), path, body, as(token))).status
      t.ok(['open', 'read', 'write', 'admin'].includes(right), operationId)
      t.equal(
        await statusAs(tooWeak[right]),
        { open: 200, read: 401 }[right] ?? 403,
        `${operationId} needs ${right}`,
      )
      // Every example names something outside the team's.
      if (body ?? query ?? params.name)
        t.equal(await statusAs('admin-a'), 403, `${operationId} needs its names`)
    }
  }
})

t.test('each name in a request counts, over HTTP and /v1/rpc', async (t) => {
  const place = (team) => ({ region: `${team}-memory` })
  const sum = { op: 'allreduce', dtype: 'int32' }
  const features = (team) => ({ tables: ['a-items', `${team}-items`], values: [0, 1], lengths: [1, 1] })
  const cases = [
    ['tables/a-items/lookup', 'lookup', (team) => ({ keys: [0], output: { rank: 0, ...place(team) } })],
    ['lookups', undefined, (team) => ({ lookups: [{ table: `${team}-items`, keys: [0] }] })],
    [
      'lookups',
      undefined,
      (team) => ({ lookups: [{ table: 'a-items', keys: [0], output: { rank: 0, ...place(team) } }] }),
    ],
    ['features/lookup', 'features/lookup', features],
    [
      'collectives?wait=true',
      'collective',
      (team) => ({ ...sum, count: 1, input: place('a'), output: { ...place(team), offset: 8 } }),
    ],
    ['collectives?wait=true', 'collective', (team) => ({ ...sum, tensors: [{ ...place(team), count: 1 }] })],
    ['collectives?wait=true', 'collective', (team) => ({ op: 'barrier', group: `${team}-group` })],
    [
      'transfers?wait=true',
      'transfer',
      (team) => ({
        type: 'read',
        rank: 0,
        items: [{ remoteRank: 1, remote: place(team), local: place('a'), length: 4 }],
      }),
    ],
    ['snapshots', undefined, (team) => ({ tables: [`${team}-items`] })],
  ]
  const rpc = await socketAs(t, 'admin-a', '/v1/rpc')
  let lastId = 0
  const call = (frame, id = ++lastId) => (
    rpc.send(JSON.stringify({ id, ...frame })),
    rpc.first((reply) => reply.id === id)
  )
  for (const [path, name, bodyOf] of cases) {
    t.ok((await rank.post(`/v1/${path}`, bodyOf('a'), as('admin-a'))).status < 300, path)
    refused(
      t,
      await rank.post(`/v1/${path}`, bodyOf('b'), as('admin-a')),
      403,
      'FORBIDDEN',
      /"team a" does not reach "b-/,
    )
    const frame = { call: name, table: name === 'lookup' ? 'a-items' : undefined }
    if (name) t.equal((await call({ ...frame, body: bodyOf('a') })).error, undefined)
    if (name) t.equal((await call({ ...frame, body: bodyOf('b') })).error.code, 'FORBIDDEN')
  }
  for (const frame of [
    ...['lookup', 'write', 'delete', 'nearest'].map((call) => ({
      call,
      table: 'b-items',
      body: { keys: [0] },
    })),
    { call: 'features/gradient', body: features('b') },
    { call: 'swap', body: { pairs: [['a-items', 'b-items']] }, idempotencyKey: 'key' },
    {
      call: 'join',
      key: 'key',
      body: { ...sum, round: 1, group: 'a-group', inputRegion: 'b-memory', count: 1 },
    },
  ])
    t.equal((await call(frame)).error.code, 'FORBIDDEN', frame.call)

  const key = Buffer.alloc(8)
  refused(
    t,
    await rank.post('/v1/tables/a-items/lookup?outputRank=0&outputRegion=a-memory', key, as('read-a')),
    403,
    'FORBIDDEN',
    /needs write/,
  )
  refused(
    t,
    await rank.post('/v1/features/lookup?tables=a-items,b-items', key, {
      ...as('read-a'),
      'content-type': 'application/x-safetensors',
    }),
    403,
    'FORBIDDEN',
  )
  refused(t, await rank.post('/v1/tables/a-items/rename', { to: 'b-mine' }, as('admin-a')), 403, 'FORBIDDEN')
  for (const odd of [null, [], 7, { lookups: [null, 7] }, { lookups: 'a' }])
    t.equal((await rank.post('/v1/lookups', JSON.stringify(odd), as('read-a'))).status, 400)
})

t.test('lists, jobs, snapshots, events and metrics leave out what a token does not reach', async (t) => {
  const events = await socketAs(t, 'read-a', '/v1/events')
  const run = (team) =>
    other.must('POST', '/v1/collectives?wait=true', {
      op: 'allreduce',
      dtype: 'int32',
      count: 1,
      input: { region: `${team}-memory` },
    })
  await other.must('POST', '/v1/messages?to=0&group=b-group', Buffer.from('b'))
  const [hidden, own] = [await run('b'), await run('a')]
  await events.first(({ job }) => job?.id === own.id && job.state === 'succeeded')
  t.notMatch(JSON.stringify(events.messages), /"b-/)
  for (const path of ['/v1/tables', '/v1/regions', '/v1/groups', '/v1/weights', '/v1/jobs', '/metrics']) {
    const [all, some] = await Promise.all(
      ['read-all', 'read-a'].map(async (token) => String((await rank.get(path, as(token))).bytes)),
    )
    t.strictSame([/"b-/.test(all), /"a-/.test(some), /"b-/.test(some)], [true, true, false], path)
  }
  t.strictSame(
    (await rank.must('POST', '/v2/repository/index', undefined, as('read-a'))).map(({ name }) => name),
    ['a-items'],
  )
  t.equal((await rank.get(`/v1/jobs/${own.id}`, as('read-a'))).status, 200)
  for (const [method, path] of [
    ['GET', `/v1/jobs/${hidden.id}`],
    ['POST', `/v1/jobs/${hidden.id}/cancel`],
    ['GET', `/v1/events?job=${hidden.id}`],
  ])
    refused(t, await rank.request(method, path, undefined, as('admin-a')), 403, 'FORBIDDEN')
  t.strictSame(
    (await rank.must('POST', '/v1/snapshots', {}, as('read-a'))).tables.map(({ name }) => name),
    ['a-items'],
  )
  const whole = await rank.must('POST', '/v1/snapshots', {})
  refused(t, await other.get(`/v1/snapshots/${whole.id}/ranks/0/pages/0`, as('read-a')), 403, 'FORBIDDEN')
})

t.test('what a request names by the way counts too', async (t) => {
  const post = (path, body, headers) => rank.post(`/v1/${path}`, body, { ...as('admin-a'), ...headers })
  refused(t, await post('weights/a-model/versions', { region: 'b-memory' }), 403, 'FORBIDDEN', /b-memory/)
  refused(t, await post('collectives', { op: 'barrier', input: { region: 'a-memory' } }), 403, 'FORBIDDEN')

  const barrier = (team) => ({ op: 'barrier', group: `${team}-group` })
  for (const [team, status] of [
    ['a', 200],
    ['b', 403],
  ]) {
    const job = await rank.must('POST', '/v1/collectives?wait=true', barrier(team))
    t.equal((await post('collectives?wait=true', { ...barrier('a'), after: [job.id] })).status, status)
    await other.must('POST', `/v1/messages?to=0&group=${team}-group`, Buffer.from(team))
    const { id } = await rank.must('POST', '/v1/messages/probe', { group: `${team}-group` })
    t.equal((await post('messages/receive', { id })).status, status)
  }

  const write = (headers) => post('tables/b-items/write', { keys: [0], vectors: [[1]] }, headers)
  t.match((await write()).body, { code: 'FORBIDDEN', outcome: 'none' })
  t.match((await write({ 'idempotency-key': 'again' })).body, { code: 'FORBIDDEN', outcome: 'unknown' })
})

t.test("a name's rights cover its import, and each change is logged with the token's name", async (t) => {
  const importAs = (name) =>
    runHcomd(['import', name, join(ROOT, 'examples/words.txt'), '--url', rank.url], {
      env: { HCOMD_TOKEN: 'admin-a' },
    })
  t.match(await importAs('words'), { code: 0 })
  t.match(await importAs('words2'), { code: 1, stderr: /does not reach/ })
  await rank.must('PATCH', '/v1/tables/words', { maxRows: 99 }, as('admin-a'))
  const rpc = await socketAs(t, 'admin-a', '/v1/rpc')
  rpc.send(
    JSON.stringify({ id: 1, call: 'swap', body: { pairs: [['words', 'a-items']] }, idempotencyKey: 'there' }),
  )
  await rpc.first(({ result }) => result)
  await rank.must('POST', '/v1/swaps', { pairs: [['words', 'a-items']] }, { 'idempotency-key': 'back' })
  await until('the log', () => rank.log.includes('POST /v1/swaps'))
  const changes = rank.log
    .trim()
    .split('\n')
    .map(JSON.parse)
    .filter(({ token }) => token)
    .slice(-5)
  t.match(changes, [
    { token: 'team a', msg: /^PUT \/v1\/tables\/_import\.words/ },
    { token: 'team a', msg: /rename$/, names: [/^_import/, 'words'] },
    { token: 'team a', msg: 'PATCH /v1/tables/words' },
    { token: 'team a', msg: 'swap over /v1/rpc', names: ['words', 'a-items'] },
    { token: '--token', msg: 'POST /v1/swaps' },
  ])
  t.notMatch(rank.log, /admin-a/)
})

t.test('SIGHUP reads the tokens again', async (t) => {
  const reread = async (text, line) => {
    rank.process.output.stderr = ''
    writeFileSync(file, text)
    rank.signal('SIGHUP')
    await until('the log', () => line.test(rank.log))
  }
  const connection = new Connection(rank.url)
  t.teardown(() => connection.destroy())
  const ask = async (
    token,
    request = { method: 'POST', path: '/v1/tables/a-items/lookup', body: Buffer.alloc(8) },
  ) => {
    const { statusCode, body } = await connection.request({
      ...request,
      headers: { ...as(token), 'content-type': 'application/octet-stream' },
    })
    return body.dump().then(() => statusCode)
  }
  t.strictSame(
    [await ask('read-a'), await ask('read-a'), await ask('root', { method: 'GET', path: '/v1/limits' })],
    [200, 200, 200],
  )
  const [kept, revoked] = [
    await socketAs(t, 'read-all', '/v1/events'),
    await socketAs(t, 'read-a', '/v1/rpc'),
  ]
  const { socket: path, ticket } = await rank.must(
    'POST',
    '/v1/regions/a-memory/attach',
    undefined,
    as('admin-a'),
  )
  const attached = connect(path).on('error', () => {})
  attached.write(`${ticket}\n`)
  await once(attached, 'data')

  await reread('[{"name": "x", "token": a-secret-without-quotes}]', /stay as they were/)
  t.match(rank.log, /not JSON.*line 1/)
  t.notMatch(rank.log, /a-secret/)
  t.equal((await rank.get('/v1/tables', as('read-a'))).status, 200)

  const closed = Promise.all([once(revoked, 'close'), once(attached.resume(), 'close')])
  await reread(
    JSON.stringify([
      listed[0],
      { ...listed[2], access: 'read' },
      { name: 'new', token: 'new', access: 'read' },
    ]),
    /read the tokens/,
  )
  await closed
  t.equal(kept.readyState, kept.OPEN)
  t.equal(await ask('read-a'), 401, 'also by the shortcut, on a connection that another token used last')
  t.strictSame(
    [
      await ask('new'),
      await ask('root'),
      (await rank.request('DELETE', '/v1/tables/a-items', undefined, as('admin-a'))).status,
    ],
    [200, 200, 403],
  )
})

t.test('a file that cannot be used stops the start, and says why', async (t) => {
  const entry = { name: 'one', token: 'hidden-text', access: 'read' }
  for (const [entries, stderr] of [
    [{ tokens: [entry] }, /must be a list/],
    [[{ ...entry, access: 'hidden-text' }], /entry 1 has a "access" that is not one of read, write, admin/],
    [[{ ...entry, 'hidden-text': 1 }], /unknown field/],
    [[{ ...entry, names: ['*-items'] }], /may end in \*/],
    [[{ ...entry, names: null }], /"names"/],
    [[entry, { ...entry, name: 'two' }], /entry 2 has the name or the token of an earlier/],
  ]) {
    writeFileSync(file, JSON.stringify(entries))
    const ended = await runHcomd(['up', '--tokens', file, '--data-dir', tempDir()])
    t.match(ended, { code: 1, stderr })
    t.notMatch(ended.stderr, /hidden-text/)
  }
})
