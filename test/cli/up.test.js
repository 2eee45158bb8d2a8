import { execSync, spawnSync } from 'node:child_process'
import { once } from 'node:events'
import { cpSync, readFileSync, symlinkSync } from 'node:fs'
import { createRequire } from 'node:module'
import { createServer } from 'node:net'
import { join } from 'node:path'
import { PassThrough } from 'node:stream'
import t from 'tap'
import { startCluster } from '../support/cluster.js'
import { ROOT, cleanEnv, freePorts, runHcomd, startHcomd, tempDir, until } from '../support/processes.js'
import { refused } from '../tables/forms.js'

function isAlive(pid) {
  try {
    return !/\) Z/.test(readFileSync(`/proc/${pid}/stat`, 'utf8'))
  } catch {
    return false
  }
}

async function up(t) {
  const port = await freePorts()
  const child = startHcomd(['up', '--data-dir', tempDir()], { env: { HCOMD_PORT: port } })
  t.teardown(() => child.kill('SIGKILL'))
  await until('up to be ready', () => child.output.stdout.includes('/lookup'), 90_000)
  const pids = [...child.output.stdout.matchAll(/pid (\d+)/g)].map(([, pid]) => Number(pid))
  return { child, pids, url: `http://127.0.0.1:${port}` }
}

await t.test('up prints commands that work, restarts a rank, and stops cleanly', async (t) => {
  const { child, pids, url } = await up(t)
  t.equal(pids.length, 2)
  const commands = child.output.stdout.match(/curl .*/g)
  const paste = (command) =>
    execSync(command, { encoding: 'utf8', stdio: 'pipe', env: cleanEnv({ no_proxy: '127.0.0.1' }) })
  t.equal(commands.map(paste).at(-1), '{"vectors":[[1,2]]}')
  t.match(await runHcomd(['status', '--url', url]), {
    code: 0,
    stdout: /shm .* up\n[^]*demo +string +2 +float32 +1 /,
  })

  process.kill(pids[1], 'SIGKILL')
  await until('the restart', () => /rank 1 ended/.test(child.output.stderr))
  await until('status to pass', async () => (await runHcomd(['status', '--url', url])).code === 0)
  t.equal(paste(commands.at(-1)), '{"vectors":[[1,2]]}')
  child.kill('SIGTERM')
  t.equal((await child.ended).code, 0)
  t.match(await runHcomd(['status', '--url', url]), { code: 1, stderr: /is hcomd running/ })
})

await t.test('killing up leaves no rank behind, not even a stopped one', async (t) => {
  const { child, pids } = await up(t)
  process.kill(pids[0], 'SIGSTOP')
  child.kill('SIGKILL')
  await t.resolves(until('the ranks to end', () => !pids.some(isAlive), 10_000))
})

await t.test('SIGTERM lets a request in flight finish, and refuses new ones', async (t) => {
  const cluster = await startCluster(t)
  const [rank] = cluster.ranks
  await rank.must('PUT', '/v1/regions/r', { bytes: 2 ** 27 })
  const body = new PassThrough()
  const writing = rank.put('/v1/regions/r/ranks/1', body, { 'content-length': String(2 ** 22 + 1) })
  body.write(Buffer.alloc(2 ** 22, 1))
  await until(
    'the write to begin',
    async () => (await rank.must('GET', '/v1/regions/r/ranks/1?length=1'))[0] === 1,
  )
  const ended = cluster.ranks.map(({ process }) => process.ended)
  for (const each of cluster.ranks) {
    each.signal('SIGTERM')
    await until('the drain', () => each.log.includes('draining'))
  }
  refused(t, await rank.get('/readyz'), 503, 'RANK_UNAVAILABLE', /stopping/)
  refused(t, await rank.get('/v1/regions'), 503, 'RANK_UNAVAILABLE', /stopping/)
  body.end(Buffer.of(1))
  t.equal((await writing).status, 204, 'though the other rank was told to stop too')
  t.match(await Promise.all(ended), [{ code: 0 }, { code: 0 }])
})

await t.test('what keeps it from starting is named, with the way out', async (t) => {
  const port = await freePorts()
  const holder = createServer().listen(port + 1, '127.0.0.1')
  await once(holder, 'listening')
  t.match(await runHcomd(['up', '--port', port, '--data-dir', tempDir()]), {
    code: 1,
    stdout: /^$/,
    stderr: new RegExp(`port ${port + 1} is in use.*--port`),
  })
  holder.close()

  for (const args of [
    ['up', '--ranks', '0'],
    ['up', '--memory-limit', 'lots'],
    ['serve', '--rank', '2', '--peers', 'http://127.0.0.1:1'],
    ['nothing'],
  ]) {
    t.match(await runHcomd(args), { code: 2, stderr: /error/ }, args.join(' '))
  }

  const unbuilt = tempDir()
  for (const name of ['dist', 'package.json'])
    cpSync(join(ROOT, name), join(unbuilt, name), { recursive: true })
  symlinkSync(
    join(createRequire(import.meta.url).resolve('commander'), '../..'),
    join(unbuilt, 'node_modules'),
  )
  const node = (args, env) =>
    spawnSync(process.execPath, args, { cwd: unbuilt, env: cleanEnv(env), encoding: 'utf8' })
  t.match(node(['dist/src/cli/main.js', 'up']), { status: 1, stderr: /addon is not built.*npm run build/ })
  t.match(node([join(ROOT, 'native/build.js')], { CXX: 'no-such-compiler' }), {
    status: 1,
    stderr: /cannot find: no-such-compiler[^]*apt-get install/,
  })
})
