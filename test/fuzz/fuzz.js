// npm run fuzz -- [--seconds 60] [--seed N] [--only PATTERN]
// Gives each file in targets/ an equal share of the time, and exits with 1 if any input broke its parser. The tries run
// in a process of their own, so that a crash or a hang is laid to the input that caused it.
import { fork } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, readFileSync, readdirSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { parseArgs } from 'node:util'
import { ROOT, tempDir } from '../support/processes.js'

const HANG_MS = 120_000

const text = (usual) => ({ type: 'string', default: String(usual) })
const { values } = parseArgs({
  options: { seconds: text(60), seed: text(Date.now() % 2 ** 31), only: text('') },
})
const targets = readdirSync(new URL('targets', import.meta.url)).filter((name) =>
  new RegExp(values.only).test(name),
)
const [seconds, seed] = [Number(values.seconds), Number(values.seed)]
if (!(seconds > 0) || !Number.isInteger(seed) || targets.length === 0)
  throw new Error('--seconds and --seed take numbers, and --only must match a target')

const keptFolder = join(ROOT, 'build/fuzz')
const inputFile = join(tempDir(), 'input')
let [findings, target] = [0, undefined]

function report(cause, input) {
  const path = join(keptFolder, `${target}-${seed}-${++findings}`)
  mkdirSync(keptFolder, { recursive: true })
  writeFileSync(path, input)
  console.log(`FOUND in ${target}, with the input ${path}: ${cause}`)
}

console.log(`fuzz: seed ${seed}`)
writeFileSync(inputFile, '')
const settings = { targets, seed, shareMs: (1000 * seconds) / targets.length, inputFile }
const tries = fork(new URL('tries.js', import.meta.url), [JSON.stringify(settings)], {
  execArgv: ['--max-old-space-size=512'],
  serialization: 'advanced',
  detached: true,
})
/** With the ranks that it has started. */
function endTries() {
  try {
    process.kill(-tries.pid, 'SIGKILL')
  } catch (error) {
    if (error.code !== 'ESRCH') throw error
  }
}
process.on('exit', endTries)
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1))
tries.on('message', ({ begins, cause, input }) => (begins ? (target = begins) : report(cause, input)))
setInterval(() => Date.now() - statSync(inputFile).mtimeMs > HANG_MS && endTries(), 1000).unref()
const [code, signal] = await once(tries, 'exit')
if (code !== 0)
  report(signal === 'SIGKILL' ? 'it hung' : `it ended with ${code ?? signal}`, readFileSync(inputFile))
process.exit(findings > 0 ? 1 : 0)
