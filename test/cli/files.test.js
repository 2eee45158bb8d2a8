import { execFileSync } from 'node:child_process'
import { chmodSync, readFileSync, readdirSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import t from 'tap'
import { Client } from '../../dist/src/client/index.js'
import { problem, startRelay } from '../client/proxy.js'
import { float32, npy, raw, safetensors, save } from '../formats/vector-files.js'
import { startCluster, until } from '../support/cluster.js'
import { ROOT, startHcomd, tempDir } from '../support/processes.js'

const cluster = await startCluster(t, { ranks: 3, token: 'files-token' })
const clients = cluster.urls.map((url) => new Client(url, { token: 'files-token' }))
const [client] = clients
const env = { HCOMD_URL: cluster.urls[1], HCOMD_TOKEN: 'files-token', HCOMD_REPLACE: '0' }
const start = (...args) => startHcomd(args, { env })
const hcomd = (...args) => start(...args).ended

const names = async () => (await client.tables()).map(({ name }) => name)
const isStaging = (name) => name.startsWith('_import.')
const vectorsOf = async (name, keys, through = client) => [
  ...(await through.table(name).lookup(keys)).vectors,
]
const manyRows = (count, value) => Array.from({ length: count }, (_, row) => `w${row} ${value}\n`).join('')

t.test('every row of a file reads back through every rank', async (t) => {
  const path = join(ROOT, 'examples/words.txt')
  t.match(await hcomd('import', 'words', path), {
    code: 0,
    stdout: 'Imported words from glove: 12 rows of 4 float32, string keys.\n',
    stderr: /100% \| 12 rows/,
  })
  const rows = readFileSync(path, 'utf8')
    .trim()
    .split('\n')
    .map((line) => line.split(' '))
  for (const through of clients) {
    t.strictSame(
      await vectorsOf(
        'words',
        rows.map(([key]) => key),
        through,
      ),
      rows.flatMap((row) => row.slice(1).map(Number)),
    )
  }
})

t.test('an existing table is replaced only when asked, and duplicates are counted', async (t) => {
  const path = save('cat 1\ndog 2\ncat 3\n')
  t.match(await hcomd('import', 'words', path), { code: 1, stderr: /CONFLICT.*--replace/ })
  t.match(await hcomd('import', 'words', path, '--replace', '--force'), {
    code: 0,
    stdout: /2 rows of 1 .*\n1 duplicate key/,
  })
  t.strictSame(await vectorsOf('words', ['cat', 'dog']), [3, 2])
})

t.test('a fault late in a file leaves the old table and nothing else', async (t) => {
  const broken = save(`${manyRows(20_000, 1)}cat 1 2\n`)
  t.match(await hcomd('import', 'words', broken, '--replace'), {
    code: 1,
    stdout: /^$/,
    stderr: /line 20001 has 2 numbers/,
  })
  t.strictSame(await names(), ['words'])
  t.strictSame(await vectorsOf('words', ['cat']), [3])
})

t.test('readers of a table that is replaced see the old rows or the new', async (t) => {
  const keys = Array.from({ length: 50 }, (_, index) => `w${index * 400}`)
  await hcomd('import', 'live', save(manyRows(20_000, 1)))
  const replacing = start('import', 'live', save(manyRows(20_000, 2)), '--replace')
  const seen = new Set()
  const readOnce = async (through) => seen.add([...new Set(await vectorsOf('live', keys, through))].join())
  while (replacing.exitCode === null) await Promise.all(clients.map(readOnce))
  await readOnce(client)
  t.strictSame([...seen], ['1', '2'])
})

t.test('an interrupted import leaves no table and no memory behind', async (t) => {
  const usedBytes = async () => (await client.cluster()).ranks[0].memory.usedBytes
  const before = await usedBytes()
  const path = save(manyRows(1_000_000, 1))
  for (const signal of ['SIGINT', 'SIGKILL']) {
    const importing = start('import', 'cut', path)
    await until('staged rows', async () =>
      (await client.tables()).some(({ name, rowCount }) => isStaging(name) && rowCount > 0),
    )
    importing.kill(signal)
    // As npm passes a Ctrl-C on.
    await sleep(5)
    importing.kill(signal)
    const ended = await importing.ended
    if (signal === 'SIGINT') t.match(ended, { code: 1, stderr: /stopped by SIGINT/ })
    else await until('the lease to run out', async () => !(await names()).some(isStaging))
    t.strictSame((await names()).sort(), ['live', 'words'], signal)
    await until('the memory to come back', async () => (await usedBytes()) <= before)
  }
})

t.test('an export to safetensors imports back exactly', async (t) => {
  const half = raw(Uint16Array.of(0x3f80, 0x8000, 0x0001, 0x7f80))
  const sources = {
    string: save('"a,\nb",0.1\n😀,-2\n'),
    uint64: save(
      safetensors({
        vectors: ['BF16', [2, 2], half],
        keys: ['U64', [2], raw(BigUint64Array.of(2n ** 64n - 1n, 0n))],
      }),
    ),
    index: save(npy('<f2', [2, 2], half)),
  }
  async function contents(name) {
    const { keyType, dtype, dim, rows } = await client.table(name).describe()
    const pages = []
    for await (const page of client.table(name).scan({ limit: 1 })) pages.push(page)
    return { keyType, dtype, dim, rows, pages: pages.sort((a, b) => (a.keys[0] < b.keys[0] ? -1 : 1)) }
  }
  const roundTrip = async ([keyType, source]) => {
    const path = join(tempDir(), 'table.safetensors')
    await hcomd('import', keyType, source)
    t.match(await hcomd('export', keyType, path), { code: 0, stdout: /2 rows/ })
    await hcomd('import', `${keyType}-again`, path)
    const again = await contents(`${keyType}-again`)
    t.equal(again.keyType, keyType)
    t.strictSame(again, await contents(keyType))
  }
  await Promise.all(Object.entries(sources).map(roundTrip))
})

t.test('an index table is exported in row order', async (t) => {
  const values = float32(Array.from({ length: 20_000 }, (_, row) => row))
  await hcomd('import', 'ordered', save(npy('<f4', [20_000, 1], values)))
  const path = join(tempDir(), 'ordered.npy')
  await hcomd('export', 'ordered', path)
  t.ok(readFileSync(path).subarray(128).equals(values))
})

t.test('an export keeps the modes of the files that it replaces, also while it runs', async (t) => {
  const folder = tempDir()
  const [matrix, keys] = ['words.npy', 'keys.txt'].map((name) => join(folder, name))
  const modes = () =>
    readdirSync(folder)
      .sort()
      .map((name) => statSync(join(folder, name)).mode & 0o777)
  for (const [path, mode] of [
    [matrix, 0o600],
    [keys, 0o660],
  ]) {
    writeFileSync(path, '')
    chmodSync(path, mode)
  }
  let meanwhile
  const url = await startRelay(t, cluster.urls[0], (path, pass) => {
    if (path.endsWith('/scan')) meanwhile = modes()
    return pass()
  })
  t.has(await hcomd('export', 'words', matrix, '--keys', keys, '--url', url), { code: 0 })
  t.strictSame(meanwhile, [0o660, 0o660, 0o600, 0o600])
  t.strictSame(modes(), [0o660, 0o600])
})

t.test('an export whose cursor is refused starts over, but not for ever', async (t) => {
  const refusing = (refuses) => {
    let pages = 0
    return startRelay(t, cluster.urls[0], (path, pass) =>
      path.endsWith('/scan') && refuses(++pages) ? problem(409, 'CONFLICT') : pass(),
    )
  }
  const [folder, values] = [tempDir(), float32(Array.from({ length: 20_000 }, (_, row) => row))]
  const path = join(folder, 'ordered.npy')
  const always = await refusing((page) => page % 2 === 0)
  t.match(await hcomd('export', 'ordered', path, '--url', always), { code: 1, stderr: /CONFLICT/ })
  t.strictSame(readdirSync(folder), [])
  const once = await refusing((page) => page === 2)
  t.match(await hcomd('export', 'ordered', path, '--url', once), { code: 0, stderr: /starts over/ })
  t.ok(readFileSync(path).subarray(128).equals(values))
})

t.test('an import whose rename fails says what became of the table', async (t) => {
  const badGateway = { status: 502, body: 'Bad Gateway' }
  async function replaceWith(value, rename, afterwards = (pass) => pass()) {
    let renamed = false
    const url = await startRelay(t, cluster.urls[0], (path, pass) => {
      if (renamed) return afterwards(pass)
      renamed = path.endsWith('/rename')
      return renamed ? rename(pass) : pass()
    })
    const ended = await hcomd('import', 'words', save(`cat ${value}\ndog 2\n`), '--replace', '--url', url)
    return { ...ended, cat: (await vectorsOf('words', ['cat']))[0] }
  }
  const landed = (pass) => pass().then(() => badGateway)
  t.match(await replaceWith(4, landed), { code: 0, cat: 4 })
  t.match(await replaceWith(5, () => badGateway), { code: 1, stderr: /changed nothing/, cat: 4 })
  const refused = () => problem(503, 'RANK_UNAVAILABLE', { outcome: 'none', detail: 'rank 2 is away' })
  t.match(await replaceWith(6, refused), { code: 1, stderr: /rank 2 is away\n.*changed nothing/, cat: 4 })
  const blind = await replaceWith(7, landed, () => ({ status: 500, body: 'proxy error' }))
  const { id } = await client.table('words').describe()
  t.match(blind, { code: 1, stderr: new RegExp(`not known whether words .* ${id}`), cat: 7 })
  t.notOk((await names()).some(isStaging))
})

t.test('an export replaces no pipe', async (t) => {
  const pipe = join(tempDir(), 'pipe.npy')
  execFileSync('mkfifo', [pipe])
  t.match(await hcomd('export', 'words', pipe, '--format', 'parquet'), { code: 1, stderr: /regular file/ })
  t.ok(statSync(pipe).isFIFO())
})

t.test('a lookup that fails still prints all its rows to a slow reader', async (t) => {
  await client.table('wide').create({ dim: 4096, keyType: 'string' })
  await client.table('wide').write(['a'], new Float32Array(4096).fill(0.125))
  const command = [process.execPath, join(ROOT, 'dist/src/cli/main.js'), 'lookup', 'wide', '--json', 'absent']
  const printed = execFileSync('sh', ['-c', '"$@" | (sleep 1; cat)', 'sh', ...command, ...'aaaaaaaa'], {
    env: { ...process.env, ...env },
    stdio: 'pipe',
  })
  t.equal(JSON.parse(printed).vectors.length, 9)
})

t.test('an export that cannot be whole writes nothing', async (t) => {
  const folder = tempDir()
  t.match(await hcomd('export', 'words', join(folder, 'words.bin')), { code: 2, stderr: /--format/ })
  await cluster.ranks[2].kill()
  t.match(await hcomd('export', 'words', join(folder, 'words.vec')), { code: 1, stderr: /rank 2 is not up/ })
  t.strictSame(readdirSync(folder), [])
})
