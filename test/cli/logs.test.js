// A log that cannot be written.
import { spawnSync } from 'node:child_process'
import { once } from 'node:events'
import { pathToFileURL } from 'node:url'
import t from 'tap'
import { request } from 'undici'
import { limits } from '../../dist/src/contract/limits.js'
import { MAIN, cleanEnv, freePorts, startHcomd, tempDir, until } from '../support/processes.js'

const moduleOf = (path) => JSON.stringify(new URL(path, pathToFileURL(MAIN)))
/** The true limit takes thousands of requests to reach. */
const lowerLimit = `import { limits } from ${moduleOf('../contract/limits.js')}; limits.unwrittenLogBytes = 4096`
const env = { NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(lowerLimit)}` }

/** One rank that logs every request. */
async function up(t, prefix) {
  const port = await freePorts()
  const args = ['up', '--ranks', 1, '--port', port, '--data-dir', tempDir(), '--log-level', 'debug']
  const child = startHcomd(args, { prefix, env })
  t.teardown(() => child.kill('SIGKILL'))
  async function get(path) {
    const { body } = await request(`http://127.0.0.1:${port}${path}`, { headersTimeout: 10_000 })
    return body.text()
  }
  await until('up to be ready', () => /pid \d+/.test(child.output.stdout) || child.exitCode !== null)
  return { child, get }
}

async function droppedLines(get) {
  return Number(/^hcomd_log_lines_dropped_total (.*)/m.exec(await get('/metrics'))?.[1])
}

async function restartsAndStops(t, { child, get }) {
  process.kill(Number(/pid (\d+)/.exec(child.output.stdout)[1]), 'SIGKILL')
  await until('the restart', async () => /"ready"/.test(await get('/readyz').catch(() => '')))
  child.kill('SIGTERM')
  t.strictSame(await once(child, 'exit', { signal: AbortSignal.timeout(limits.drainMs) }), [0, null])
}

await t.test('on a full disk lines are dropped and counted, and all else goes on', async (t) => {
  const running = await up(t, ['sh', '-c', 'exec "$@" 2>/dev/full', 'sh'])
  t.ok((await droppedLines(running.get)) > 0)
  await restartsAndStops(t, running)
})

await t.test('and so with a stderr that nobody reads', async (t) => {
  const running = await up(t)
  const { child, get } = running
  child.stderr.pause()
  t.teardown(() => child.stderr.resume())
  await until('a line to be dropped', async () => {
    for (let count = 0; count < 100; count++) await get(`/${'x'.repeat(256)}`)
    return (await droppedLines(get)) > 0
  })
  await restartsAndStops(t, running)
})

await t.test('lines that wait for their reader get out before an exit, whole and in order', async (t) => {
  const lines = 'Array.from({ length: 10 }, (_, digit) => `${String(digit).repeat(300_000)}\\n`)'
  const script = `import { standardError } from ${moduleOf('../base/log-output.js')}
    for (const line of ${lines}) standardError.write(line)
    process.exit(3)`
  const options = { env: cleanEnv(), encoding: 'utf8', maxBuffer: Infinity }
  const { status, stderr } = spawnSync(process.execPath, ['--input-type=module', '-e', script], options)
  t.equal(status, 3)
  t.ok(stderr === Array.from('0123456789', (digit) => `${digit.repeat(300_000)}\n`).join(''))
})
