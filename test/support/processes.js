// Real hcomd processes, on ports and in folders of their own.
import { spawn } from 'node:child_process'
import { randomInt } from 'node:crypto'
import { once } from 'node:events'
import { mkdtempSync, rmSync } from 'node:fs'
import { createServer } from 'node:net'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'

export const ROOT = fileURLToPath(new URL('../..', import.meta.url))
/** TESTED_CHECKOUT names another built checkout, to see a test fail on an earlier release. */
export const MAIN = join(process.env.TESTED_CHECKOUT ?? ROOT, 'dist/src/cli/main.js')

const running = new Set()
const folders = []
process.on('exit', () => {
  for (const child of running) child.kill('SIGKILL')
  for (const folder of folders) rmSync(folder, { recursive: true, force: true, maxRetries: 5 })
})

/** Removed when the test process exits. */
export function tempDir() {
  folders.push(mkdtempSync(join(tmpdir(), 'hcomd-test-')))
  return folders.at(-1)
}

/** Without tap's settings or the developer's own. */
export function cleanEnv(extra) {
  const kept = Object.entries(process.env).filter(
    ([name]) => !/^(HCOMD_|TAP|NODE_OPTIONS$|NODE_V8_COVERAGE$)/.test(name),
  )
  return { ...Object.fromEntries(kept), ...extra }
}

/** The child gains `output` ({stdout, stderr} so far) and `ended`, a promise of {code, signal, stdout, stderr}. */
export function startHcomd(args, { env, prefix = [], ...options } = {}) {
  const [command, ...rest] = [...prefix, process.execPath, MAIN, ...args.map(String)]
  // Reading a machine's extra certificates is a tenth of a rank's start.
  const child = spawn(command, rest, {
    env: cleanEnv({ NODE_EXTRA_CA_CERTS: undefined, ...env }),
    ...options,
  })
  running.add(child)
  child.output = { stdout: '', stderr: '' }
  for (const name of ['stdout', 'stderr'])
    child[name].setEncoding('utf8').on('data', (text) => (child.output[name] += text))
  child.ended = once(child, 'close').then(([code, signal]) => {
    running.delete(child)
    return { code, signal, ...child.output }
  })
  return child
}

export function runHcomd(args, options) {
  return startHcomd(args, options).ended
}

/** Polls until `condition` gives something truthy, and returns it. */
export async function until(what, condition, timeoutMs = 30_000) {
  for (const deadline = Date.now() + timeoutMs; Date.now() < deadline; await sleep(20)) {
    const result = await condition()
    if (result) return result
  }
  throw new Error(`waited ${timeoutMs} ms for ${what}`)
}

function hold(...address) {
  const server = createServer().unref()
  return new Promise((resolve) =>
    server.on('error', () => resolve(undefined)).listen(...address, () => resolve(server)),
  )
}

const PORTS_PER_BLOCK = 20

/**
 * The first of 20 free ports, below the range that the kernel hands out. An abstract socket claims the block
 * until this process exits, so test files that run side by side never share one.
 */
export async function freePorts() {
  for (;;) {
    const first = 10_000 + randomInt(1000) * PORTS_PER_BLOCK
    if (!(await hold(`\0hcomd-test-ports-${first}`))) continue
    const probes = await Promise.all(
      Array.from({ length: PORTS_PER_BLOCK }, (_, i) => hold(first + i, '127.0.0.1')),
    )
    await Promise.all(probes.map((server) => server && once(server.close(), 'close')))
    if (probes.every(Boolean)) return first
  }
}
