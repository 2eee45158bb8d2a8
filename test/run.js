// Runs the test files that are named, or every *.test.js, side by side. tap's own runner adds a second of CPU to each
// for its module loaders, and cannot start the long ones first.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { closeSync, openSync, readFileSync, readdirSync } from 'node:fs'
import { availableParallelism } from 'node:os'
import { join } from 'node:path'
import { ROOT, cleanEnv, tempDir } from './support/processes.js'

/** A test spends part of its time waiting for ranks. */
const AT_ONCE = Math.min(availableParallelism() + 2, 8)
const TIMEOUT_S = 300
/** For tap to say where a file was when its time ran out. */
const GRACE_S = 20
/** These start first, so that none is left to run alone at the end. */
const LONG = /^test\/(backup|conformance|hccl|storage|tables|weights)\//
const STRICT_PATTERNS = import.meta.resolve('./support/strict-patterns.js')

function allFiles() {
  const files = readdirSync(join(ROOT, 'test'), { recursive: true })
    .filter((name) => name.endsWith('.test.js'))
    .map((name) => `test/${name}`)
  return files.sort().sort((a, b) => LONG.test(b) - LONG.test(a))
}

/** Each file has a process group, so that no rank outlives it. */
const groups = new Set()
function endGroup(id) {
  groups.delete(id)
  try {
    process.kill(-id, 'SIGKILL')
  } catch {
    // It was empty.
  }
}
process.on('exit', () => groups.forEach(endGroup))
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => process.exit(1))

async function run(file) {
  // Not a pipe, which a stray process would hold open.
  const log = join(tempDir(), 'log')
  const fd = openSync(log, 'w')
  const child = spawn(process.execPath, ['--import', STRICT_PATTERNS, file], {
    cwd: ROOT,
    env: cleanEnv({ TAP_TIMEOUT: TIMEOUT_S }),
    stdio: ['ignore', fd, fd],
    detached: true,
    timeout: (TIMEOUT_S + GRACE_S) * 1000,
    killSignal: 'SIGKILL',
  })
  closeSync(fd)
  groups.add(child.pid)
  const [code, signal] = await once(child, 'exit')
  endGroup(child.pid)
  const output = readFileSync(log, 'utf8')
  // Without its plan, a file has ended before its tests did.
  return { passed: code === 0 && /^1\.\.\d+/m.test(output), end: signal ?? `exit code ${code}`, output }
}

const waiting = process.argv.length > 2 ? process.argv.slice(2) : allFiles()
const count = waiting.length
const failed = []
const secondsSince = (startMs) => `${((performance.now() - startMs) / 1000).toFixed(1)} s`

async function work() {
  for (let file; (file = waiting.shift());) {
    const startMs = performance.now()
    const { passed, end, output } = await run(file)
    console.log(`${passed ? 'ok' : 'not ok'} ${file} (${secondsSince(startMs)}${passed ? '' : `, ${end}`})`)
    if (!passed) failed.push(file)
    const isShown = (line) => /# (SKIP|TODO)/.test(line) || !(passed || /^\s*(ok \d|1\.\.\d|$)/.test(line))
    for (const line of output.split('\n').filter(isShown)) console.log(`  ${line}`)
  }
}

await Promise.all(Array.from({ length: AT_ONCE }, work))
console.log(`${count - failed.length} of ${count} files passed in ${secondsSince(0)}`)
for (const file of failed) console.log(`failed: ${file}`)
process.exitCode = failed.length > 0 ? 1 : 0
